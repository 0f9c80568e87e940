"""Talk answers 400 for any exception, so a refusal is final only when its cause is known."""

import pytest

from talkbridge import Step
from talkbridge.store.operations import Delete
from tests.support.doubles.proxy import PASSING_400, Answer, FailAfterwards
from tests.support.harness import simulated
from tests.support.ops import DONE, quiet
from tests.support.saying import not_run, saying

pytestmark = pytest.mark.chat_style

TALK_19 = Answer(400, '{"ocs": {"data": []}}')
FAULTS = pytest.mark.parametrize(
    "fault", [PASSING_400, TALK_19, FailAfterwards()], ids=["Talk 22", "Talk 19", "once stored"]
)


@FAULTS
def test_a_reply_and_a_proposal_arrive_once_after_a_400(harness, ops, fault):
    harness.start(quiet(ops))
    how = saying("proposal_post.approve_by_reaction", command="go 1").partition("👍")[0]
    rules = [harness.proxy.fail(fault, "POST", "/chat/", body) for body in ("You said", how)]
    harness.ask(harness.bob, "ping")
    proposal = harness.ask(harness.bob, "restart web-1")
    assert harness.bot_texts() == ["You said ping", proposal.text]
    assert [rule.hits for rule in rules] == [1, 1]


@FAULTS
def test_the_mark_and_the_ending_are_tried_again_after_a_400(harness, ops, fault):
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.proxy.fail(fault, "POST", "/reaction/", "🚀")
    harness.proxy.fail(fault, "PUT", "/chat/")
    harness.alice.post(harness.room, "go 1")
    assert harness.ending_of(proposal).startswith(saying("outcome_label.done"))
    assert harness.bot_texts()[1:] == [DONE]


@FAULTS
def test_a_reaction_is_added_and_removed_after_a_400(harness, gate, fault):
    harness.start(gate.then_return("pong"))
    harness.proxy.fail(fault, "POST", "/reaction/")
    removal = harness.proxy.fail(fault, "DELETE", "/reaction/")
    asked = harness.bob.post(harness.room, "ping")
    harness.wait_until_posted(1)
    gate.open()
    removal.wait()
    assert (harness.bot_texts(), harness.bob.reactions(harness.room, asked.id)) == (["pong"], {})


def test_a_delete_is_tried_again_after_a_400(harness, ops):
    harness.start(quiet(ops))
    reply = harness.ask(harness.bob, "ping")
    harness.proxy.fail(PASSING_400, "DELETE", "/chat/")
    with harness.store() as store:
        store.posts.add(harness.room, Delete(reply.id))
    assert harness.wait_for_row(lambda row: row.system == "message_deleted").parent_id == reply.id


@pytest.mark.simulator
def test_a_reaction_that_keeps_failing_is_not_added_after_its_removal(harness, gate):
    harness.start(gate.then_return("pong"))
    refused = harness.proxy.fail(PASSING_400, "POST", "/reaction/", times=None)
    asked = harness.bob.post(harness.room, "ping")
    refused.wait()
    gate.open()
    harness.answer_to(asked)
    harness.proxy.wait_until(lambda: any(call.method == "DELETE" for call in harness.proxy.calls))
    refused.lift()
    harness.advance_until_sent()
    assert harness.bob.reactions(harness.room, asked.id) == {}


@pytest.mark.parametrize("version", [19, 22])
def test_a_deleted_request_is_told_from_a_passing_400(clock, tmp_path, gate, version):
    with simulated(clock, tmp_path, now=clock.now, version=version) as harness:
        harness.use_chat_style()
        harness.config["rooms"]["ops"]["style"] = "snag"
        harness.start(gate.then_return("pong"))
        asked = harness.bob.post(harness.room, "ping")
        gate.wait()
        harness.bob.delete(harness.room, asked.id)
        gate.open()
        assert [kind for kind, _ in harness.lost_posts()] == ["reply"]


@pytest.mark.parametrize("style", ["chat", "snag"])
@pytest.mark.simulator
def test_a_proposal_that_cannot_be_shown_is_withdrawn_and_can_be_asked_for_again(harness, ops, style):
    harness.config["rooms"]["ops"]["style"] = style
    harness.start(quiet(ops))
    refused = harness.proxy.fail(PASSING_400, "POST", "/chat/", "go 1", times=None)
    harness.bob.post(harness.room, "restart web-1")
    refused.wait()
    harness.advance_until(lambda store: store.proposals.get(1).state == "withdrawn", step=10)
    harness.advance_until_sent(step=10)
    told = harness.wait_for_row(lambda row: saying("proposal_post.not_shown") in row.text and not row.silent)
    harness.bob.post(harness.room, "restart web-1")
    harness.wait_for_row(lambda row: "go 2" in row.text, after=told.id)


@pytest.mark.simulator
def test_the_asker_hears_when_the_approval_room_will_not_take_the_proposal(harness, ops):
    approvals = harness.add_room("approvals", style="chat")
    harness.start(quiet(ops), approval_room="approvals")
    harness.moe.remove(harness.room, harness.alice)
    harness.moe.set_read_only(approvals, True)
    harness.ask(harness.bob, "restart web-1")
    harness.advance_until(lambda store: store.proposals.get(1).state == "withdrawn", step=10)
    harness.wait_for_row(lambda row: row.text == not_run(saying("proposal_post.not_shown")))


@pytest.mark.simulator
def test_a_mark_that_talk_never_takes_ends_the_proposal_aloud(harness, ops):
    harness.start(quiet(ops))
    harness.ask(harness.bob, "restart web-1")
    refused = harness.proxy.fail(PASSING_400, "POST", "/reaction/", "🚀", times=None)
    harness.alice.post(harness.room, "go 1")
    refused.wait()
    harness.advance_until(lambda store: store.proposals.get(1).state == "stale", step=10)
    harness.wait_for_message(not_run(saying("mark.refused")))


def test_an_answer_that_the_server_finds_too_large_is_named_to_its_asker(harness):
    harness.start(lambda request: "enormous")
    harness.proxy.fail(Answer(413), "POST", "/chat/", "enormous")
    assert harness.ask(harness.bob, "ping").text.startswith(saying("post.not_taken"))
    assert [kind for kind, _ in harness.lost_posts()] == ["reply"]


@pytest.mark.simulator
def test_a_step_is_brought_up_to_date_once_its_room_is_unlocked(harness, gate):
    def work(request):
        yield Step("counting")
        gate.pass_through()
        yield "pong"

    harness.start(work)
    harness.bob.post(harness.room, "ping")
    gate.wait()
    harness.advance_until(lambda store: any(post.message_id for post in store.posts.of_task(1)))
    refused = harness.proxy.fail(Answer(403), "PUT", "/chat/")
    gate.open()
    refused.wait()
    assert harness.bot_texts() == ["✓ Counting", "pong"]
