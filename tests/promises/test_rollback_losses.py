"""Whoever waits for something that a rollback has lost is told, if their room shows that they wait."""

import pytest

from talkbridge import File
from talkbridge.talk.deciding.marks import MARK
from tests.support.doubles.proxy import Answer
from tests.support.ops import DONE, quiet
from tests.support.rollback import forgotten
from tests.support.saying import contains, saying

pytestmark = [pytest.mark.simulator, pytest.mark.chat_style]


def told(harness, reason, room=None, person=None, **arguments):
    """The bot's message that gives this reason, once it is there."""
    words = saying(reason, **arguments)
    return harness.wait_for_row(lambda row: contains(row.text, words), room=room, person=person)


def answer_past_a_failing_post(harness, request):
    """Let the post fail until the answer has passed it, and end the bridge."""
    harness.advance_until(
        lambda store: not store.posts.any_waiting_in(harness.room) and store.posts.rooms_waiting()
    )
    harness.answer_to(request)
    harness.bridge.kill()


def test_an_asker_whose_answer_passed_its_file_is_told(harness):
    harness.start(lambda request: [File("a.txt", b"1"), "Here."])
    harness.proxy.fail(Answer(503), "PUT", "/dav/", times=None)
    with forgotten(harness):
        request = harness.bob.post(harness.room, "send it")
        answer_past_a_failing_post(harness, request)
    assert told(harness, "restored_room.files").parent_id == request.id


@pytest.mark.parametrize("style", ["chat", "snag"])
def test_an_asker_whose_answer_passed_its_proposal_is_told(harness, ops, style):
    harness.config["rooms"]["ops"]["style"] = style
    harness.start(ops.agent)
    with forgotten(harness):
        unshown = harness.proxy.fail(Answer(503), "POST", "/chat/", body="web container", times=None)
        request = harness.bob.post(harness.room, "restart web-1")
        answer_past_a_failing_post(harness, request)
        unshown.lift()
    assert told(harness, "recovery.forgotten").parent_id == request.id
    harness.bob.post(harness.room, "restart web-2")
    harness.wait_for_store(lambda store: store.proposals.get(2))
    assert ops.asked == ["restart web-1", "restart web-2"]


@pytest.mark.parametrize("fate", ["never shown", "open", "done", "done and told", "in the copy"])
def test_an_asker_who_was_referred_to_the_approval_room_is_told_if_nothing_will_follow(harness, ops, fate):
    harness.match_rooms("direct")
    harness.start(quiet(ops), approval_room="ops")
    chat = harness.bob.direct_chat(harness.bot)
    harness.ask(harness.bob, "hello", chat)

    def fail(room, body=""):
        return harness.proxy.fail(Answer(503), "POST", f"/chat/{room}", body=body, times=None)

    if fate == "in the copy":
        unsent = fail(chat)
        request = harness.bob.post(chat, "restart web-1")
        harness.wait_for_row(lambda row: "go 1" in row.text)
    with forgotten(harness):
        if fate == "in the copy":
            unsent.lift()
            harness.advance_until_sent()
        else:
            unsent = fail(harness.room) if fate == "never shown" else fail(chat, DONE)
            request = harness.ask(harness.bob, "restart web-1", chat).parent_id
        if fate.startswith("done"):
            if fate == "done and told":
                unsent.lift()
            proposal = harness.wait_for_row(lambda row: "go 1" in row.text)
            harness.alice.post(harness.room, "go 1")
            harness.ending_of(proposal)
        if fate == "done and told":
            harness.bob.wait_for(chat, lambda row: row.text == DONE)
        harness.bridge.kill()
        unsent.lift()
    harness.ask(harness.bob, "hello again", chat)
    doubts = [row.parent_id for row in harness.bob.history(chat) if row.text == saying("recovery.forgotten")]
    assert doubts == ([] if fate in ("done and told", "in the copy") else [request])


@pytest.mark.parametrize("form", ["go", "thumb", "both"])
def test_an_approver_whose_half_of_a_quorum_was_lost_is_asked_again_once(harness, ops, form):
    ops.actions["restart"].quorum = 2
    harness.start(quiet(ops), approvers=[harness.alice.id, harness.bob.id])
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.wait_until_idle()
    with forgotten(harness):
        if form != "go":
            harness.alice.react(harness.room, proposal.id, "👍")
            harness.answer_to(proposal)
        if form != "thumb":
            harness.ask(harness.alice, "go 1")
    assert harness.ask(harness.bob, "go 1").text == saying("decision_post.short_of_quorum")
    asked_again = [row for row in harness.bot_messages() if row.text == saying("restored_room.approval")]
    assert [row.parent_id for row in asked_again] == [proposal.id]
    harness.alice.post(harness.room, "go 1")
    assert (harness.ending_of(proposal).startswith(saying("outcome_label.done")), ops.ran) == (
        True,
        ["web-1"],
    )


def test_someone_whose_approval_was_refused_is_not_asked_again(harness, ops):
    ops.actions["restart"].quorum = 2
    harness.start(quiet(ops), approvers=[harness.alice.id, harness.add_person("ann", harness.room).id])
    harness.ask(harness.bob, "restart web-1")
    harness.wait_until_idle()
    with forgotten(harness):
        harness.ask(harness.bob, "go 1")
    harness.ask(harness.bob, "hello")
    assert saying("restored_room.approval") not in harness.bot_texts()


@pytest.mark.parametrize("was_posted", [False, True])
def test_in_snag_style_a_result_that_did_not_follow_its_outcome_line_is_reported_once(
    harness, ops, was_posted
):
    harness.config["rooms"]["ops"]["style"] = "snag"
    harness.start(ops.agent)
    harness.ask(harness.bob, "restart web-1")
    harness.wait_until_idle()
    with forgotten(harness):
        unsent = harness.proxy.fail(Answer(503), "POST", body="Restarted", times=0 if was_posted else None)
        go = harness.alice.post(harness.room, "go 1")
        harness.answer_to(go) if was_posted else harness.wait_for_message("1: done")
        harness.bridge.kill()
        unsent.lift()
    harness.ask(harness.bob, "hello")
    reports = [text for text in harness.bot_texts() if text == saying("restored_room.result")]
    assert (len(reports), ops.ran) == (0 if was_posted else 1, ["web-1"])


@pytest.mark.parametrize("was_posted", [False, True])
def test_the_lost_result_of_an_action_that_was_running_in_the_copy_is_reported(
    harness, ops, gate, was_posted
):
    ops.run = gate.pass_through
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.alice.post(harness.room, "go 1")
    gate.wait()
    harness.wait_until_read(harness.wait_for_row(lambda row: row.text == MARK))
    with forgotten(harness):
        unsent = harness.proxy.fail(Answer(503), "POST", body="Restarted", times=0 if was_posted else None)
        gate.open()
        harness.wait_for_row(lambda row: row.text == DONE) if was_posted else harness.ending_of(proposal)
        harness.bridge.kill()
        unsent.lift()
    harness.ask(harness.bob, "hello")
    reports = [row.parent_id for row in harness.bot_messages() if row.text == saying("restored_room.result")]
    assert (reports, ops.ran) == ([] if was_posted else [proposal.parent_id], ["web-1"])
