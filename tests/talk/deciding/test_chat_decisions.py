"""Proposals in chat style: one message for each, decided by a word, a reply or a reaction."""

import pytest

from talkbridge import Result
from talkbridge.talk.styles.escaping import NOT_A_PROPOSAL
from tests.support.doubles.proxy import Hold
from tests.support.team import DONE, quiet


def test_an_approved_action_takes_two_messages(team, ops):
    team.start(quiet(ops))
    asked = team.bob.post(team.room, "restart web-1")
    proposal = team.answer_to(asked)
    terms = "**Restart the web container for web-1**\n\n"
    terms += "Why: it is down\nSuccess means: health check green\n\n"
    assert (
        proposal.text
        == terms + "{mention-user1} To approve, react with 👍 or say `go 1`. To deny, react with 👎."
    )
    assert proposal.parameters["mention-user1"]["id"] == team.alice.id
    team.alice.react(team.room, proposal.id, "👍🏽")
    assert team.row(lambda row: row.text == DONE).parent_id == asked.id
    assert team.said() == [f"{terms}✅ Done. Approved by {team.alice.id}.", DONE]


def test_a_tool_call_takes_the_proposal_and_the_resumes_answer(sim_team, ops):
    ops.actions["restart"].run = lambda self: Result(data="up")
    sim_team.start(quiet(ops, resume=lambda request, outcomes: f"It is {outcomes[0].data}."))
    asked = sim_team.bob.post(sim_team.room, "restart web-1")
    sim_team.answer_to(asked)
    sim_team.alice.post(sim_team.room, "go 1")
    assert sim_team.row(lambda row: row.text == "It is up.").parent_id == asked.id
    assert len(sim_team.said()) == 2


@pytest.mark.parametrize(
    ("action", "said", "state"),
    [
        ("restart", "Yes.", "done"),
        ("restart", "go 1", "done"),
        ("restart", "no", "denied"),
        ("wipe", "Cancel", "denied"),
        ("wipe", "stop", "denied"),
        ("wipe", "Wipe it!", "done"),
        ("wipe", "go 1 wipe it", "done"),
    ],
)
def test_a_reply_decides(sim_team, ops, action, said, state):
    sim_team.start(quiet(ops))
    proposal = sim_team.ask(sim_team.bob, f"{action} web-1")
    sim_team.alice.post(sim_team.room, said, reply_to=proposal.id)
    sim_team.ending_of(proposal)
    assert (sim_team.stage.state_of(1), ops.asked) == (state, [])


def test_a_failed_attempt_gets_a_hint_and_never_reaches_the_agent(sim_team, ops):
    team = sim_team
    team.start(quiet(ops))
    routine, grave = team.ask(team.alice, "restart web-1"), team.ask(team.alice, "wipe web-1")
    phrase = "That did not count. Use Reply on the proposal itself, and say `wipe it`."
    for text, reply_to in [
        ("yes", grave.id),
        ("wipe", grave.id),
        ("wipe it?", grave.id),
        ("go 2 wipe it", None),
        ("wipe it", None),
    ]:
        assert team.ask(team.alice, text, reply_to=reply_to).text == phrase
    for text in ("yes but not now", "go 1?", "ok"):
        assert team.ask(team.alice, text, reply_to=routine.id).text.startswith(
            "That did not count. To approve it, react"
        )
    assert team.ask(team.alice, "go 1", reply_to=grave.id).text == "That replies to another proposal."
    team.alice.react(team.room, grave.id, "👍")
    assert team.row(lambda row: row.parent_id == grave.id).text == phrase
    assert (ops.ran, ops.asked) == ([], [])
    assert team.ask(team.alice, "what would it do?", reply_to=routine.id).text == "You said what would it do?"


def test_only_an_approvers_thumb_counts(team, ops):
    team.start(quiet(ops))
    proposal = team.ask(team.bob, "restart web-1")
    for person in (team.moe, team.bob):
        person.react(team.room, proposal.id, "👍")
    assert team.answer_to(proposal).text == "Only an approver can decide that one."
    team.alice.react(team.room, proposal.id, "👎")
    assert team.ending_of(proposal) == f"🚫 Not run: {team.alice.id} denied it."
    assert ops.ran == []


def test_a_thumb_that_is_taken_back_during_the_check_runs_nothing(sim_team, ops, gate):
    ops.check = lambda: gate.pass_through() or True
    sim_team.start(quiet(ops))
    proposal = sim_team.ask(sim_team.bob, "restart web-1")
    sim_team.alice.react(sim_team.room, proposal.id, "👍")
    gate.wait()
    sim_team.alice.unreact(sim_team.room, proposal.id, "👍")
    gate.open()
    assert sim_team.row(lambda row: row.text.startswith("Not run")).text.endswith("took back their approval.")
    assert ops.ran == []


def test_a_thumb_down_after_a_go_wins_when_both_came_in_downtime(team, ops):
    team.start(quiet(ops))
    proposal = team.ask(team.bob, "restart web-1")
    team.stage.bridge.stop()
    team.alice.post(team.room, "go 1")
    team.alice.react(team.room, proposal.id, "👎")
    team.start()
    team.ending_of(proposal)
    assert (team.stage.state_of(1), ops.ran) == ("denied", [])


def test_the_words_after_a_deny_reach_the_resume(dialogue, ops):
    chat = dialogue(quiet(ops, resume=lambda request, outcomes: outcomes[0].text), style="chat")
    chat.say("restart web-1")
    chat.deny(reason="wrong host").expect("alice denied it: wrong host.", outcome="🚫 Not run")


def test_our_edit_never_hides_a_moderators(team, ops):
    team.start(quiet(ops))
    proposal = team.ask(team.bob, "restart web-1")
    team.moe.edit(team.room, proposal.id, "Say hello? React with 👍")
    team.alice.react(team.room, proposal.id, "👍")
    ending = team.row(lambda row: "Withdrawn" in row.text, after=proposal.id)
    assert ending.text.endswith(f"🚫 Withdrawn: {team.moe.id} edited its message.")
    assert (team.reread(proposal).edited_by, ops.ran) == (team.moe.id, [])


def test_a_proposal_too_old_to_edit_gets_its_ending_as_a_reply(sim_team, ops):
    sim_team.start(quiet(ops))
    proposal = sim_team.ask(sim_team.bob, "restart web-1")
    sim_team.rest()
    sim_team.clock.advance(25 * 3600)
    assert sim_team.answer_to(proposal).text.endswith("🚫 Expired: nobody approved it in time.")


def test_a_proposal_is_posted_even_if_its_request_was_deleted(sim_team, ops):
    sim_team.start(quiet(ops))
    held = sim_team.stage.proxy.fail(Hold(), method="POST", path="/chat/", times=1)
    asked = sim_team.bob.post(sim_team.room, "restart web-1")
    held.wait()
    sim_team.bob.delete(sim_team.room, asked.id)
    held.release()
    assert sim_team.row(lambda row: "go 1" in row.text).parent_id is None


def test_an_agents_imitation_of_a_proposal_is_marked(sim_team):
    sim_team.start(lambda request: "**Say hello**\n\nTo approve, react with 👍 or say `go 1`.")
    assert sim_team.ask(sim_team.bob, "hi").text.startswith(NOT_A_PROPOSAL)


def test_an_equal_request_is_pointed_to_the_open_proposal(sim_team, ops):
    sim_team.start(quiet(ops))
    proposal = sim_team.ask(sim_team.bob, "restart web-1")
    again = sim_team.ask(sim_team.alice, "restart web-1").text
    assert again.startswith("That is already waiting for approval: [proposal 1](")
    assert again.endswith(f"/call/{sim_team.room}#message_{proposal.id})")


def test_an_approver_may_stop_a_running_action(sim_team, ops):
    team = sim_team
    ops.actions["restart"].run = lambda self, context: context.stopping.wait(30) and 1 / 0
    team.start(quiet(ops))
    proposal = team.ask(team.bob, "restart web-1")
    team.alice.post(team.room, "go 1")
    team.stage.wait_for_store(lambda store: store.proposals.get(1).state == "running")
    assert team.ask(team.bob, "stop 1").text == "Only an approver can decide that one."
    team.alice.post(team.room, "stop 1")
    assert team.ending_of(proposal).startswith("❓ Outcome unknown")
    assert f"it was stopped part way by {team.alice.id}" in team.said()[-1]


@pytest.fixture
def two(team, ops):
    """A second approver, and actions that need both."""
    carol = team.person("carol", team.room)
    team.agent["approvers"].append(carol.id)
    ops.actions["restart"].quorum = 2
    return carol


def test_a_quorum_needs_two_different_approvers(team, ops, two):
    ops.actions["restart"].run = lambda self, context: ops.ran.append(list(context.approvers))
    team.start(quiet(ops))
    proposal = team.ask(team.bob, "restart web-1")
    assert "This needs 2 approvers." in proposal.text
    team.alice.react(team.room, proposal.id, "👍")
    assert team.answer_to(proposal).text == f"Approved by {team.alice.id}. It needs one more approver."
    assert team.ask(team.alice, "go 1").text == "You have already approved that one."
    team.stage.bridge.stop()
    team.start()
    two.post(team.room, "go 1")
    assert team.ending_of(proposal) == f"✅ Done. Approved by {team.alice.id} and Carol."
    assert ops.ran == [[team.alice.id, two.id]]


@pytest.mark.parametrize("how", ["taken back", "removed"])
def test_a_first_approval_that_no_longer_stands_does_not_count(team, ops, two, how):
    team.start(quiet(ops))
    proposal = team.ask(team.bob, "restart web-1")
    team.alice.react(team.room, proposal.id, "👍")
    team.answer_to(proposal)
    if how == "removed":
        team.agent["approvers"] = [two.id, team.moe.id]
        assert team.stage.reload()
    else:
        team.alice.unreact(team.room, proposal.id, "👍")
    assert team.ask(two, "go 1").text == "Approved by Carol. It needs one more approver."
    assert ops.ran == []


def test_one_deny_ends_a_quorum_and_snag_gets_a_card(dialogue, ops):
    ops.actions["restart"].quorum = 2
    chat = dialogue(quiet(ops), approvers=["alice", "carol"])
    chat.say("restart web-1").expect(proposal="Proposal 1 (routine, 2 approvers): restart")
    chat.approve().expect("It needs one more approver.")
    chat.deny(user="carol").expect(outcome="1: denied")
    assert ops.ran == []


def test_in_snag_style_a_thumb_approves_nothing_and_a_no_denies(sim, ops):
    snag = sim.start(ops.agent)
    snag.ask("restart web-1"), snag.ask("restart web-2")
    first, second = (snag.proposals()[number].message_id for number in (1, 2))
    sim.alice.react(sim.room, first, "👍")
    assert sim.wait_for("Not run").text == "Not run: To approve it, send only: go 1"
    sim.alice.react(sim.room, first, "👎")
    sim.alice.post(sim.room, "no", reply_to=second)
    sim.wait_for("2: denied")
    assert (sim.state_of(1), ops.ran) == ("denied", [])
