"""The dialogue kit, as an agent's author uses it."""

from datetime import timedelta

import pytest

from talkbridge import Card, Confirmation, Notice, Reply, Step
from tests.support.ops import Gate, Ops
from tests.support.saying import saying, snag_refusal


def test_five_lines_take_an_agent_from_question_to_effect(dialogue):
    ops = Ops()
    chat = dialogue(ops.agent)
    chat.say("restart web-1").expect("I proposed it", proposal="1: restart the web container for web-1")
    assert ops.ran == []
    chat.approve().expect(
        saying("action_result.verified", result="Restarted web-1.", verification="health check green"),
        outcome="1: done",
    )
    assert ops.ran == ["web-1"]


def test_every_kind_of_output_is_kept(dialogue):
    outputs = [Step("one"), Step("two"), Card("c"), Confirmation("ok"), Notice("n", ok=False), "hello"]
    said = dialogue(lambda request: outputs).say("hi")
    assert (said.reply, said.steps, said.cards) == ("hello", ["one", "two"], ["c"])
    assert (said.confirmations, said.notices, said.failed) == (["ok"], ["Done: failed - n"], False)


def test_a_private_answer_is_marked(dialogue):
    said = dialogue(lambda request: Reply("1234", sensitivity="private")).say("pin")
    assert (said.reply, said.private) == ("1234", True)


def test_a_wrong_expectation_shows_the_dialogue(dialogue):
    chat = dialogue(Ops().agent)
    chat.say("hello")
    with pytest.raises(AssertionError) as failure:
        chat.say("again").expect("goodbye")
    assert str(failure.value).splitlines() == [
        "expected reply containing 'goodbye', got 'You said again'",
        "The dialogue so far:",
        "  alice: hello",
        "  bot [reply]: You said hello",
        "  alice: again",
        "  bot [reply]: You said again",
    ]


def test_checks_that_cannot_pass_or_cannot_fail_are_refused(dialogue):
    chat = dialogue(Ops().agent)
    said = chat.say("hello")
    with pytest.raises(AssertionError, match="expected notice containing 'x', got none"):
        said.expect(notice="x")
    with pytest.raises(AssertionError, match="expected silence"):
        said.expect_silence()
    with pytest.raises(TypeError):
        said.expect()
    with pytest.raises(AssertionError, match="no proposal is open"):
        chat.approve()
    chat.say("restart a")
    chat.say("restart b")
    with pytest.raises(AssertionError, match=r"\[1, 2\] are open"):
        chat.deny()


def test_the_real_rules_decide(dialogue):
    ops = Ops()
    chat = dialogue(ops.agent)
    chat.say("wipe web-1").expect(proposal="Proposal 1 (destructive)")
    chat.approve(user="bob").expect(snag_refusal("refusal.not_approver"))
    chat.deny().expect("Denied: wipe the cache")
    chat.approve(1).expect(saying("refusal.decided"))
    chat.say("hello", user="moe").expect_silence()
    assert (ops.ran, ops.asked) == ([], ["wipe web-1"])


def test_a_decision_can_be_said_as_in_a_room(dialogue):
    chat = dialogue(Ops().agent)
    chat.say("restart web-1")
    chat.say("Go 1.").expect("Restarted web-1.")


@pytest.mark.parametrize("style", ["snag", "chat"])
@pytest.mark.parametrize("approval_class", ["consequential", "destructive"])
def test_approve_gives_the_confirm_phrase(dialogue, ops, style, approval_class):
    ops.actions["wipe"].approval_class = approval_class
    chat = dialogue(ops.agent, style=style)
    chat.say("wipe web-1").expect(proposal=approval_class)
    assert len(chat.approve().expect("Restarted web-1.").outcomes) == 1


def test_what_is_overheard_is_in_the_conversation_and_is_no_request(dialogue):
    chat = dialogue(lambda request: " | ".join(said.text for said in request.conversation()))
    chat.overhear("the disk is full", user="alice")
    assert chat.say("sum up").reply == "the disk is full"


def test_moving_the_clock_expires_a_proposal(dialogue):
    chat = dialogue(Ops().agent)
    chat.say("restart web-1")
    chat.advance(timedelta(hours=23)).expect_silence()
    chat.advance(3600).expect(outcome="1: expired")
    assert chat.open == []


def test_moving_the_clock_times_a_handler_out(dialogue):
    gate = Gate()
    chat = dialogue(lambda request: gate.pass_through(), timeout="1m")
    chat.say("hang", wait=False)
    gate.wait()
    chat.advance(60).expect(saying("job.timed_out", who=saying("code.agent"), seconds=60))
    gate.open()


def test_a_restart_is_a_kill(dialogue):
    ops, gate = Ops(), Gate()
    ops.run = gate.pass_through
    chat = dialogue(ops.agent)
    chat.say("restart web-1")
    chat.restart().expect_silence()
    chat.approve(wait=False)
    gate.wait()
    chat.restart().expect(saying("action_result.unknown", result=saying("execution.interrupted")))
    gate.open()
    assert ops.ran == ["web-1"]


def test_an_agent_that_hangs_fails_the_test(dialogue):
    gate = Gate()
    with pytest.raises(AssertionError, match="still working after"):
        dialogue(lambda request: gate.pass_through(), patience=0.01).say("hang")
    gate.open()


def test_files_quotes_and_context_reach_the_agent(dialogue):
    def describe(request):
        [file] = request.attachments
        return f"{file.name} {file.media_type} {file.read()} {request.quote} {request.context['driving']}"

    said = dialogue(describe).say("look", files={"a.txt": b"hi"}, quote="before", context={"driving": True})
    assert said.reply == "a.txt text/plain b'hi' before True"


def test_several_files_reach_the_agent_in_one_request(dialogue):
    chat = dialogue(lambda request: str([(file.name, file.read()) for file in request.attachments]))
    assert chat.say("look", files={"a": b"1", "b": b"2"}).reply == "[('a', b'1'), ('b', b'2')]"


def test_the_first_listed_user_speaks_unless_another_is_named(dialogue):
    dialogue(lambda request: request.user, users=["carol", "dan"]).say("who?").expect("carol")


def test_proposals_that_nobody_asked_for_leave_room_for_a_persons(dialogue, monkeypatch):
    monkeypatch.setattr("talkbridge.core.proposing.MOST_OPEN", 1)
    chat = dialogue(Ops().agent)
    chat.schedule("restart a")
    assert chat.schedule("restart b").failed
    chat.say("restart c")
    assert chat.open == [1, 2]
