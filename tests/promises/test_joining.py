"""An approval covers who asked and where the result goes, so few requests may join an equal proposal."""

import pytest

from talkbridge import Agent, Proposal
from tests.support.ops import HEADING, quiet
from tests.support.saying import contains, ending_line, failure, saying, starts

RESULT = "Restarted web-1"


def askers(harness, number):
    entries = harness.audit(proposal=number)
    return [(each.event, each.user) for each in entries if each.event in ("proposed", "joined", "called off")]


def approve(harness, number):
    harness.wait_for_row(lambda row: f"go {number}" in row.text)
    harness.alice.post(harness.room, f"go {number}")
    harness.wait_for_store(lambda store: store.proposals.get(number).ended_at)


def lounge(harness, style="chat"):
    """A second room, with no approver in it."""
    carol = harness.add_person("carol")
    harness.agent_config["users"].append(carol.id)
    token = harness.moe.create_room("lounge", harness.bob, carol, harness.bot)
    harness.config["rooms"]["lounge"] = {"token": token, "agent": "ops", "style": style}
    return carol, token


@pytest.mark.parametrize("style", ["snag", "chat"])
@pytest.mark.chat_style
def test_a_request_from_another_room_is_a_proposal_of_its_own(harness, ops, style):
    carol, room = lounge(harness, style)
    harness.config["rooms"]["ops"]["style"] = style
    harness.match_rooms("direct")
    harness.start(quiet(ops), approval_room="ops")
    chat = harness.bob.direct_chat(harness.bot)
    harness.ask(harness.bob, "restart web-1", chat)
    harness.ask(carol, "restart web-1", room)
    approve(harness, 1)
    assert RESULT in repr(harness.bot_texts(chat, harness.bob))
    assert RESULT not in repr([harness.bot_texts(room), harness.bot_texts()])
    assert (askers(harness, 1), askers(harness, 2)) == (
        [("proposed", harness.bob.id)],
        [("proposed", carol.id)],
    )
    [told] = [text for text in harness.bot_texts() if contains(text, saying("proposal_post.result_to_room"))]
    assert carol.id in told
    assert saying("proposal_post.result_to_room", room="lounge") in told


@pytest.mark.chat_style
def test_two_people_whom_the_approver_cannot_see_get_a_proposal_each(harness, ops):
    carol, room = lounge(harness)
    harness.start(quiet(ops), approval_room="ops")
    for person in (harness.bob, carol, harness.bob):
        harness.ask(person, "restart web-1", room)
    assert [each.user for each in harness.audit(event="proposed")] == [harness.bob.id, carol.id]


@pytest.mark.chat_style
def test_a_request_in_the_approval_room_does_not_bring_a_direct_chats_result_there(harness, ops):
    harness.match_rooms("direct")
    harness.start(quiet(ops), approval_room="ops")
    harness.ask(harness.bob, "restart web-1", harness.bob.direct_chat(harness.bot))
    assert "go 2" in harness.ask(harness.alice, "restart web-1").text
    approve(harness, 1)
    assert RESULT not in repr(harness.bot_texts())


@pytest.mark.chat_style
def test_in_the_room_that_decides_a_colleague_joins_and_is_audited(harness, ops):
    harness.start(quiet(ops))
    harness.ask(harness.bob, "restart web-1"), harness.ask(harness.alice, "restart web-1")
    approve(harness, 1)
    assert (askers(harness, 1), ops.ran) == (
        [("proposed", harness.bob.id), ("joined", harness.alice.id)],
        ["web-1"],
    )


@pytest.mark.chat_style
def test_once_it_is_approved_only_its_own_asker_joins(harness, ops, gate):
    ops.run = gate.pass_through
    harness.start(quiet(ops))
    harness.ask(harness.bob, "restart web-1")
    harness.alice.post(harness.room, "go 1")
    gate.wait()
    assert saying("task_answer.under_way", title=HEADING) in harness.ask(harness.bob, "restart web-1").text
    assert "go 2" in harness.ask(harness.alice, "restart web-1").text
    gate.open()


@pytest.mark.chat_style
def test_nobody_joins_half_a_quorum(harness, ops):
    ops.actions["restart"].quorum = 2
    harness.agent_config["approvers"].append(harness.moe.id)
    harness.start(quiet(ops))
    harness.ask(harness.bob, "restart web-1")
    harness.ask(harness.alice, "go 1")
    assert "go 2" in harness.ask(harness.moe, "restart web-1").text


@pytest.mark.chat_style
def test_nobody_joins_from_a_thread(harness, ops):
    if not harness.has_threads:
        pytest.skip("this Talk has no threads")
    harness.start(quiet(ops))
    harness.ask(harness.bob, "restart web-1")
    thread = harness.alice.start_thread(harness.room, "Web", "hello")
    assert "go 2" in harness.ask(harness.alice, "restart web-1", thread=thread.id).text


@pytest.mark.chat_style
def test_nobody_joins_private_work(harness, ops):
    harness.start(quiet(ops), sensitivity="private")
    harness.ask(harness.bob, "restart web-1")
    assert "go 2" in harness.ask(harness.alice, "restart web-1").text


@pytest.mark.chat_style
def test_when_the_first_asker_stops_it_is_proposed_afresh_for_the_other(harness, ops):
    harness.start(quiet(ops))
    first = harness.ask(harness.bob, "restart web-1")
    asked = harness.alice.post(harness.room, "restart web-1")
    harness.answer_to(asked)
    harness.bob.post(harness.room, "stop")
    assert harness.ending_of(first) == ending_line("withdrawn", saying("closure.called_off"))
    second = harness.wait_for_row(lambda row: "go 2" in row.text)
    assert (second.parent_id, "it is down" in second.text) == (asked.id, False)
    approve(harness, 2)
    assert (askers(harness, 1)[-1], askers(harness, 2)) == (
        ("called off", harness.bob.id),
        [("proposed", harness.alice.id)],
    )
    assert harness.wait_for_row(lambda row: RESULT in row.text).parent_id == asked.id


@pytest.mark.chat_style
def test_when_a_later_asker_stops_it_goes_on_without_them(harness, ops):
    harness.start(quiet(ops))
    asked = harness.bob.post(harness.room, "restart web-1")
    harness.answer_to(asked)
    harness.ask(harness.alice, "restart web-1")
    harness.wait_until_read(harness.alice.post(harness.room, "stop"))
    approve(harness, 1)
    assert askers(harness, 1)[-1] == ("called off", harness.alice.id)
    assert harness.wait_for_row(lambda row: RESULT in row.text).parent_id == asked.id


@pytest.mark.chat_style
def test_a_stop_withdraws_at_once_while_the_handler_lingers(harness, ops, gate):
    def linger(request):
        yield Proposal(ops.actions["restart"](target="web-1"))
        gate.pass_through()

    harness.start(Agent(linger, actions=[ops.actions["restart"]]))
    harness.ask(harness.bob, "restart")
    harness.wait_until_read(harness.bob.post(harness.room, "stop"))
    assert harness.proposal_state(1) == "withdrawn"
    gate.open()


@pytest.mark.simulator
def test_over_the_api_only_the_same_person_joins_and_the_approver_hears_no_result(harness, phone_of, ops):
    harness.start(quiet(ops))
    alice, bob = phone_of(harness.alice), phone_of(harness.bob)
    tasks = [phone.ask("ops", "restart web-1").json()["task"] for phone in (bob, alice, bob)]
    assert [task["approval"]["number"] for task in tasks] == [1, 2, 1]
    asked_by = saying("api_speech.asked_by", asker=harness.bob.id)
    assert [contains(each["spoken_prompt"], asked_by) for each in alice.attention()] == [True, False]
    assert RESULT not in alice.decide(alice.attention()[0]).text
    assert RESULT in bob.task(tasks[0]["id"])["text"]
    assert RESULT not in alice.task(tasks[1]["id"])["text"]


@pytest.mark.parametrize("was_approved", [False, True])
@pytest.mark.chat_style
@pytest.mark.simulator
def test_requests_that_an_earlier_release_joined_are_parted_at_the_start(harness, ops, was_approved):
    carol, room = lounge(harness)
    harness.match_rooms("direct")
    harness.start(quiet(ops), approval_room="ops")
    chat = harness.bob.direct_chat(harness.bot)
    harness.ask(harness.bob, "restart web-1", chat), harness.ask(carol, "hello", room)
    harness.wait_until_idle()
    harness.bridge.stop()
    with harness.store() as store:
        store.database.insert("task_proposals", task=2, proposal=1, state="null")
        store.database.run("UPDATE tasks SET settled = 0")
    if was_approved:
        harness.alice.post(harness.room, "go 1")
    harness.start()
    assert carol.id in harness.wait_for_row(lambda row: "go 2" in row.text).text
    approve(harness, 1)
    assert (
        RESULT in repr(harness.bot_texts(chat, harness.bob)),
        RESULT in repr(harness.bot_texts(room)),
    ) == (True, False)
    approve(harness, 2)
    assert RESULT in repr(harness.bot_texts(room))


@pytest.mark.chat_style
def test_only_the_person_with_too_many_open_proposals_is_refused(harness, ops, monkeypatch):
    monkeypatch.setattr("talkbridge.core.proposing.MOST_OPEN", 2)
    carol, room = lounge(harness)
    harness.start(quiet(ops), approval_room="ops")
    answers = [harness.ask(harness.bob, f"restart web-{number}", room).text for number in range(3)]
    assert answers[-1].startswith(failure(saying("task.own_proposals_open", count=2)))
    assert starts(harness.ask(carol, "restart db", room).text, saying("referral.asked"))


@pytest.mark.chat_style
def test_deleting_a_request_erases_its_evidence_even_if_an_older_task_has_joined(harness, ops, gate):
    def propose(request):
        if request.text == "slow":
            gate.pass_through()
        return Proposal(ops.actions["restart"](target="web-1"), request.text)

    harness.start(Agent(propose, actions=[ops.actions["restart"]]))
    slow = harness.alice.post(harness.room, "slow")
    gate.wait()
    asked = harness.bob.post(harness.room, "s3cret")
    harness.answer_to(asked)
    gate.open()
    harness.answer_to(slow)
    harness.bob.delete(harness.room, asked.id)
    harness.wait_for_store(lambda store: store.proposals.get(1).evidence == "", 10)
