"""A store that is older than its rooms repeats nothing, however it came back."""

import pytest

from talkbridge import File
from talkbridge.core import Decision
from talkbridge.store.origin import Person
from talkbridge.store.sentinel import SentinelFile
from tests.support.doubles.proxy import Answer
from tests.support.doubles.snag import Snag
from tests.support.harness import Harness
from tests.support.ops import DONE, quiet, recording
from tests.support.phones import propose
from tests.support.rollback import forgotten
from tests.support.saying import contains, ending_line, not_run, saying, snag_refusal


@pytest.fixture(params=["a file put back", "a disk snapshot"])
def either_way(request, monkeypatch):
    if request.param == "a disk snapshot":  # it brings the sentinel back too, so only the room can tell
        opened = SentinelFile.__init__

        def open_unaware(self, *rest):
            opened(self, *rest)
            self.shows_restore = False

        monkeypatch.setattr(SentinelFile, "__init__", open_unaware)


@pytest.mark.slow
def test_what_the_room_shows_is_left_alone_and_no_number_is_reused(harness, ops, either_way):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    with forgotten(harness):
        for text in ("hello", "go 1", "restart web-2", "deny 2", "restart web-3", "go 3", "restart web-4"):
            snag.ask(text)
        harness.wait_for_store(lambda store: not store.posts.rooms_waiting())
        before, asked = harness.bot_messages(), list(ops.asked)
    snag.ask("restart web-5")
    withdrawal, proposal, answer = [message.text for message in harness.bot_messages()[len(before) :]]
    assert withdrawal.startswith("4: withdrawn")
    assert proposal.startswith("5: restart")
    assert answer == "I proposed it."
    assert (ops.ran, ops.asked) == (["web-1", "web-3"], [*asked, "restart web-5"])
    assert snag.approve(1) == snag_refusal("refusal.decided")
    assert "proposals already begun: 1, 3" in harness.audit(event="restored")[-1].detail


@pytest.mark.parametrize("style", ["snag", "chat"])
@pytest.mark.chat_style
def test_an_approval_that_was_in_its_check_at_the_backup_runs_once(harness, ops, gate, style, either_way):
    harness.config["rooms"]["ops"]["style"] = style
    ops.check = gate.then_return(True)
    harness.start(quiet(ops, resume=lambda request, outcomes: ops.asked.append("resumed")))
    harness.ask(harness.bob, "restart web-1")
    harness.alice.post(harness.room, "go 1")
    gate.wait()
    with forgotten(harness):
        gate.open()
        harness.wait_for_row(lambda row: row.text == DONE)
        before = harness.bot_texts()
    assert (harness.bot_texts(), ops.ran, ops.asked) == (before, ["web-1"], ["resumed"])


@pytest.mark.chat_style
def test_an_action_that_was_running_when_the_bridge_ended_is_not_run_again(harness, ops, gate):
    ops.run = gate.pass_through
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    with forgotten(harness):
        harness.alice.react(harness.room, proposal.id, "👍")
        gate.wait()
    assert harness.ending_of(proposal).startswith(saying("outcome_label.unknown"))
    assert ops.ran == ["web-1"]


def test_a_request_that_may_have_begun_is_not_run_and_one_from_the_downtime_is(harness, gate):
    asked = []
    snag = harness.start_with_snag(recording(asked, gate.before(lambda request: "ok", only="slow")))
    with forgotten(harness):
        slow = snag.say("slow")
        gate.wait()
        Snag(harness.bob, harness.room).ask("quick")
        harness.bridge.kill()
        later = snag.say("later")
    assert saying("recovery.forgotten") in snag.hear(slow)
    assert snag.hear(later) == "ok"
    assert [request.text for request in asked] == ["slow", "quick", "later"]


@pytest.mark.chat_style
def test_a_matched_room_that_the_store_has_forgotten_is_not_answered_again(harness):
    harness.match_rooms("direct")
    harness.start(lambda request: request.text)
    with forgotten(harness):
        chat = harness.bob.direct_chat(harness.bot)
        harness.ask(harness.bob, "one", chat)
    harness.ask(harness.bob, "two", chat)
    assert harness.bot_texts(chat, harness.bob) == ["one", "two"]


@pytest.mark.chat_style
def test_a_proposal_that_the_store_has_forgotten_is_closed_and_a_yes_to_it_is_refused(harness, ops):
    harness.start(quiet(ops))
    with forgotten(harness):
        proposal = harness.ask(harness.bob, "restart web-1")
    assert harness.answer_to(proposal).text.splitlines() == [
        saying("recovery.unknown_outline", number=1),
        ending_line("withdrawn", saying("recovery.lost")),
    ]
    assert harness.ask(harness.alice, "yes", reply_to=proposal.id).text == saying("refusal.withdrawn")
    assert (ops.asked, harness.reread(proposal).text) == ([], proposal.text)


@pytest.mark.chat_style
@pytest.mark.simulator
def test_a_request_whose_only_trace_is_in_another_room_is_not_run_again(harness, ops):
    harness.match_rooms("direct")
    harness.start(quiet(ops), approval_room="ops")
    chat = harness.bob.direct_chat(harness.bot)
    harness.ask(harness.bob, "hello", chat)
    with forgotten(harness):
        silenced = harness.proxy.fail(Answer(503), method="POST", path=f"/chat/{chat}", times=None)
        asked = harness.bob.post(chat, "restart web-1")
        harness.wait_for_row(lambda row: "go 1" in row.text)
        harness.bridge.kill()
        silenced.lift()
    assert saying("recovery.forgotten") in harness.answer_to(asked, harness.bob, chat).text
    assert not any("go 2" in text for text in harness.bot_texts())


@pytest.mark.chat_style
@pytest.mark.simulator
def test_an_asker_who_has_had_the_result_is_not_told_that_it_is_unknown(harness, ops):
    harness.match_rooms("direct")
    harness.start(quiet(ops), approval_room="ops")
    chat = harness.bob.direct_chat(harness.bot)
    harness.ask(harness.bob, "restart web-1", chat)
    proposal = harness.wait_for_row(lambda row: "go 1" in row.text)
    harness.wait_until_idle()
    with forgotten(harness):
        unedited = harness.proxy.fail(Answer(503), method="PUT", path=f"/chat/{harness.room}", times=None)
        harness.alice.post(harness.room, "go 1")
        harness.bob.wait_for(chat, lambda row: row.text == DONE)
        harness.bridge.kill()
        unedited.lift()
    assert harness.ending_of(proposal).startswith(saying("outcome_label.unknown"))
    assert (harness.bot_texts(chat, harness.bob)[1:], ops.ran) == ([DONE], ["web-1"])


@pytest.mark.parametrize("asked", ["before the copy", "after the copy", "in another room"])
@pytest.mark.chat_style
@pytest.mark.simulator
def test_an_asker_whose_result_was_lost_is_told_so(harness, ops, asked):
    harness.match_rooms("direct")
    harness.start(quiet(ops), approval_room="ops")
    room = harness.bob.direct_chat(harness.bot) if asked == "in another room" else harness.room

    def propose():
        request = harness.bob.post(room, "restart web-1")
        proposal = harness.wait_for_row(lambda row: "go 1" in row.text)
        harness.answer_to(request, harness.bob, room)
        harness.wait_until_idle()
        return request, proposal

    made = None if asked == "after the copy" else propose()
    with forgotten(harness):
        request, proposal = made or propose()
        unsent = harness.proxy.fail(Answer(503), method="POST", body=DONE, times=None)
        harness.alice.post(harness.room, "go 1")
        harness.ending_of(proposal)
        harness.bridge.kill()
        unsent.lift()
    told = harness.wait_for_row(
        lambda row: saying("restored_room.result") in row.text, room=room, person=harness.bob
    )
    assert (told.parent_id, ops.ran) == (request.id, ["web-1"])


@pytest.mark.parametrize("was_shared", [False, True])
@pytest.mark.chat_style
@pytest.mark.simulator
def test_a_file_that_was_queued_in_the_copy_arrives_once(harness, gate, was_shared):
    def export(request):
        yield File("a.txt", b"a", caption="Your file")
        gate.pass_through()
        yield "Done."

    refused = harness.proxy.fail(Answer(503), method="PUT", path="/dav/", times=None)
    harness.start(export)
    request = harness.bob.post(harness.room, "export")
    gate.wait()
    with forgotten(harness):
        gate.open()
        if was_shared:
            refused.lift()
            harness.wait_for_row(lambda row: row.text == "Your file")
        harness.answer_to(request)
        harness.bridge.kill()
        refused.lift()
    harness.wait_for_row(lambda row: row.text == "Your file")
    assert sorted(harness.bot_texts()) == ["Done.", "Your file"]


@pytest.mark.chat_style
@pytest.mark.simulator
def test_a_thumb_that_nothing_shows_as_used_counts_after_a_restore(harness, ops):
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.wait_until_idle()
    with forgotten(harness):
        unmarked = harness.proxy.fail(Answer(503), method="POST", path="/reaction/", times=None)
        harness.alice.react(harness.room, proposal.id, "👍")
        harness.ask(harness.bob, "hello")
        harness.bridge.kill()
        unmarked.lift()
    done = saying("outcome_label.done")
    assert (harness.ending_of(proposal).startswith(done), ops.ran) == (True, ["web-1"])


def test_a_plain_restart_finds_nothing(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1"), snag.approve(1)
    harness.bridge.kill()
    harness.start()
    assert (snag.ask("hello"), harness.audit(event="restored")) == ("You said hello", [])


@pytest.mark.simulator
def test_an_action_that_cannot_leave_its_mark_does_not_run(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    harness.proxy.fail(Answer(403), method="POST", path="/reaction/")
    assert snag.approve(1).startswith(not_run(saying("mark.forbidden")))
    assert ops.ran == []


def test_an_approval_from_the_api_that_cannot_be_proved_unused_does_not_run(
    clock, tmp_path, ops, gate, either_way
):
    ops.check = gate.then_return(True)
    with Harness(clock, tmp_path) as harness:
        phone = harness.start_with_phone(ops.agent)
        approval = propose(phone)
        harness.bridge.call(lambda bridge: bridge.core.proposals.decide(approve(1, clock)))
        gate.wait()
        with forgotten(harness):
            gate.open()
            harness.wait_until_idle()
        harness.wait_until_idle()
        unknown = saying("api_status.unknown")
        assert (phone.task(approval["task_id"])["speech"]["status"], ops.ran) == (unknown, ["web-1"])


def test_a_proposal_of_the_api_that_was_open_at_the_backup_cannot_be_approved_again(clock, tmp_path, ops):
    with Harness(clock, tmp_path) as harness:
        phone = harness.start_with_phone(ops.agent)
        approval = propose(phone)
        with forgotten(harness):
            phone.decide(approval)
        assert (phone.decide(approval).status_code, ops.ran) == (409, ["web-1"])


def approve(number, clock):
    return Decision(number=number, verb="approve", person=Person("alice"), channel="api", at=clock.now())


@pytest.mark.chat_style
@pytest.mark.simulator
def test_a_number_is_not_used_again_because_its_room_failed_once_at_the_start(harness, ops, either_way):
    other = harness.add_room("other", style="chat")
    harness.start(quiet(ops))
    with forgotten(harness):
        harness.ask(harness.bob, "restart web-1")
        harness.bridge.kill()
        asked = harness.bob.post(other, "restart web-2")
        harness.proxy.fail(Answer(502), method="GET", path=f"/chat/{harness.room}")
    assert "go 2" in harness.answer_to(asked, room=other).text


@pytest.mark.chat_style
@pytest.mark.simulator
def test_an_asker_whose_waiting_file_was_forgotten_is_told_so(harness):
    harness.start(lambda request: [File("a.txt", b"1"), "Here."])
    harness.proxy.fail(Answer(429), "POST", "shares", times=None)
    with forgotten(harness):
        request = harness.bob.post(harness.room, "send it")
        harness.wait_for_row(lambda row: contains(row.text, saying("file_post.delayed")))
    assert harness.wait_for_row(lambda row: saying("restored_room.files") in row.text).parent_id == request.id
