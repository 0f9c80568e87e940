"""An approval covers who asked and where the result goes, so few requests may join an equal proposal."""

import pytest

from talkbridge import Agent, Proposal
from tests.support.team import quiet

RESULT = "Restarted web-1"


def askers(team, number):
    entries = team.stage.audit(proposal=number)
    return [(each.event, each.user) for each in entries if each.event in ("proposed", "joined", "called off")]


def approve(team, number):
    team.row(lambda row: f"go {number}" in row.text)
    team.alice.post(team.room, f"go {number}")
    team.stage.wait_for_store(lambda store: store.proposals.get(number).ended_at)


def lounge(team, style="chat"):
    """A second room, with no approver in it."""
    carol = team.person("carol")
    team.agent["users"].append(carol.id)
    token = team.moe.create_room("lounge", team.bob, carol, team.bot)
    team.config["rooms"]["lounge"] = {"token": token, "agent": "ops", "style": style}
    return carol, token


@pytest.mark.parametrize("style", ["snag", "chat"])
def test_a_request_from_another_room_is_a_proposal_of_its_own(team, ops, style):
    carol, room = lounge(team, style)
    team.config["rooms"]["ops"]["style"] = style
    team.match("direct")
    team.start(quiet(ops), approval_room="ops")
    chat = team.bob.direct_chat(team.bot)
    team.ask(team.bob, "restart web-1", chat)
    team.ask(carol, "restart web-1", room)
    approve(team, 1)
    assert RESULT in repr(team.said(chat, team.bob))
    assert RESULT not in repr([team.said(room), team.said()])
    assert (askers(team, 1), askers(team, 2)) == ([("proposed", team.bob.id)], [("proposed", carol.id)])
    [told] = [text for text in team.said() if "The result goes" in text]
    assert carol.id in told
    assert "The result goes to everyone in lounge." in told


def test_two_people_whom_the_approver_cannot_see_get_a_proposal_each(team, ops):
    carol, room = lounge(team)
    team.start(quiet(ops), approval_room="ops")
    for person in (team.bob, carol, team.bob):
        team.ask(person, "restart web-1", room)
    assert [each.user for each in team.stage.audit(event="proposed")] == [team.bob.id, carol.id]


def test_a_request_in_the_approval_room_does_not_bring_a_direct_chats_result_there(team, ops):
    team.match("direct")
    team.start(quiet(ops), approval_room="ops")
    team.ask(team.bob, "restart web-1", team.bob.direct_chat(team.bot))
    assert "go 2" in team.ask(team.alice, "restart web-1").text
    approve(team, 1)
    assert RESULT not in repr(team.said())


def test_in_the_room_that_decides_a_colleague_joins_and_is_audited(team, ops):
    team.start(quiet(ops))
    team.ask(team.bob, "restart web-1"), team.ask(team.alice, "restart web-1")
    approve(team, 1)
    assert (askers(team, 1), ops.ran) == ([("proposed", team.bob.id), ("joined", team.alice.id)], ["web-1"])


def test_once_it_is_approved_only_its_own_asker_joins(team, ops, gate):
    ops.run = gate.pass_through
    team.start(quiet(ops))
    team.ask(team.bob, "restart web-1")
    team.alice.post(team.room, "go 1")
    gate.wait()
    assert "under way" in team.ask(team.bob, "restart web-1").text
    assert "go 2" in team.ask(team.alice, "restart web-1").text
    gate.open()


def test_nobody_joins_half_a_quorum(team, ops):
    ops.actions["restart"].quorum = 2
    team.agent["approvers"].append(team.moe.id)
    team.start(quiet(ops))
    team.ask(team.bob, "restart web-1")
    team.ask(team.alice, "go 1")
    assert "go 2" in team.ask(team.moe, "restart web-1").text


def test_nobody_joins_from_a_thread(team, ops):
    if not team.stage.has_threads:
        pytest.skip("this Talk has no threads")
    team.start(quiet(ops))
    team.ask(team.bob, "restart web-1")
    thread = team.alice.start_thread(team.room, "Web", "hello")
    assert "go 2" in team.ask(team.alice, "restart web-1", thread=thread.id).text


def test_nobody_joins_private_work(team, ops):
    team.start(quiet(ops), sensitivity="private")
    team.ask(team.bob, "restart web-1")
    assert "go 2" in team.ask(team.alice, "restart web-1").text


def test_when_the_first_asker_stops_it_is_proposed_afresh_for_the_other(team, ops):
    team.start(quiet(ops))
    first = team.ask(team.bob, "restart web-1")
    asked = team.alice.post(team.room, "restart web-1")
    team.answer_to(asked)
    team.bob.post(team.room, "stop")
    assert team.ending_of(first).endswith("called it off.")
    second = team.row(lambda row: "go 2" in row.text)
    assert (second.parent_id, "it is down" in second.text) == (asked.id, False)
    approve(team, 2)
    assert (askers(team, 1)[-1], askers(team, 2)) == (
        ("called off", team.bob.id),
        [("proposed", team.alice.id)],
    )
    assert team.row(lambda row: RESULT in row.text).parent_id == asked.id


def test_when_a_later_asker_stops_it_goes_on_without_them(team, ops):
    team.start(quiet(ops))
    asked = team.bob.post(team.room, "restart web-1")
    team.answer_to(asked)
    team.ask(team.alice, "restart web-1")
    team.until_read(team.alice.post(team.room, "stop"))
    approve(team, 1)
    assert askers(team, 1)[-1] == ("called off", team.alice.id)
    assert team.row(lambda row: RESULT in row.text).parent_id == asked.id


def test_a_stop_withdraws_at_once_while_the_handler_lingers(team, ops, gate):
    def linger(request):
        yield Proposal(ops.actions["restart"](target="web-1"))
        gate.pass_through()

    team.start(Agent(linger, actions=[ops.actions["restart"]]))
    team.ask(team.bob, "restart")
    team.until_read(team.bob.post(team.room, "stop"))
    assert team.stage.state_of(1) == "withdrawn"
    gate.open()


def test_over_the_api_only_the_same_person_joins_and_the_approver_hears_no_result(sim, phone_of, ops):
    sim.start(quiet(ops))
    alice, bob = phone_of(sim.alice), phone_of(sim.bob)
    tasks = [phone.ask("ops", "restart web-1").json()["task"] for phone in (bob, alice, bob)]
    assert [task["approval"]["number"] for task in tasks] == [1, 2, 1]
    assert [f"Asked by {sim.bob.id}." in each["spoken_prompt"] for each in alice.attention()] == [True, False]
    assert RESULT not in alice.decide(alice.attention()[0]).text
    assert RESULT in bob.task(tasks[0]["id"])["text"]
    assert RESULT not in alice.task(tasks[1]["id"])["text"]


@pytest.mark.parametrize("was_approved", [False, True])
def test_requests_that_an_earlier_release_joined_are_parted_at_the_start(sim_team, ops, was_approved):
    team = sim_team
    carol, room = lounge(team)
    team.match("direct")
    team.start(quiet(ops), approval_room="ops")
    chat = team.bob.direct_chat(team.bot)
    team.ask(team.bob, "restart web-1", chat), team.ask(carol, "hello", room)
    team.rest()
    team.stage.bridge.stop()
    with team.stage.store() as store:
        store.database.insert("task_proposals", task=2, proposal=1, state="null")
        store.database.run("UPDATE tasks SET settled = 0")
    if was_approved:
        team.alice.post(team.room, "go 1")
    team.start()
    assert carol.id in team.row(lambda row: "go 2" in row.text).text
    approve(team, 1)
    assert (RESULT in repr(team.said(chat, team.bob)), RESULT in repr(team.said(room))) == (True, False)
    approve(team, 2)
    assert RESULT in repr(team.said(room))


def test_only_the_person_with_too_many_open_proposals_is_refused(team, ops, monkeypatch):
    monkeypatch.setattr("talkbridge.core.proposals.MOST_OPEN", 2)
    carol, room = lounge(team)
    team.start(quiet(ops), approval_room="ops")
    answers = [team.ask(team.bob, f"restart web-{number}", room).text for number in range(3)]
    assert answers[-1].startswith("Failed: 2 of your proposals are open already.")
    assert team.ask(carol, "restart db", room).text.startswith("I have asked for approval")


def test_deleting_a_request_erases_its_evidence_even_if_an_older_task_has_joined(team, ops, gate):
    def propose(request):
        if request.text == "slow":
            gate.pass_through()
        return Proposal(ops.actions["restart"](target="web-1"), request.text)

    team.start(Agent(propose, actions=[ops.actions["restart"]]))
    slow = team.alice.post(team.room, "slow")
    gate.wait()
    asked = team.bob.post(team.room, "s3cret")
    team.answer_to(asked)
    gate.open()
    team.answer_to(slow)
    team.bob.delete(team.room, asked.id)
    team.stage.wait_for_store(lambda store: store.proposals.get(1).evidence == "", 10)
