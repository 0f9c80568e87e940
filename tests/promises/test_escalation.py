"""A proposal that moves to the approval room can be approved in one room only, and never runs twice."""

import pytest

from talkbridge import Agent, Proposal
from tests.support.doubles.proxy import Answer, Hold
from tests.support.ops import quiet
from tests.support.saying import contains, not_run, saying
from tests.support.team import Team

pytestmark = pytest.mark.chat_style

DUE = 15 * 60
MOVED = saying("escalation.moved")
SHOWN = "go 1"


@pytest.fixture
def team(harness):
    return Team(harness)


def propose(harness, agent, **settings):
    harness.start(agent, **settings)
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.wait_until_idle()
    return proposal


def move(team):
    team.harness.clock.advance(DUE)
    return team.hears(SHOWN)


def test_it_moves_with_only_its_terms_and_is_then_approved_only_there(harness, team, ops):
    old = propose(harness, quiet(ops), escalate_after="5s")  # a real server's clock cannot be moved
    harness.restart()
    harness.clock.advance(5)
    new = team.hears(SHOWN)
    assert team.count(MOVED, team.room) == 1
    assert ("it is down" in old.text, "it is down" in new.text) == (True, False)
    assert harness.bob.id in new.text
    assert team.dave.was_mentioned(team.approvals)

    team.alice.react(team.room, old.id, "👍")
    assert team.hears(saying("refusal.moved"), team.room).parent_id == old.id
    for text, parent in (("go 1", None), ("yes", old.id)):
        assert harness.ask(team.alice, text, reply_to=parent).text == saying("refusal.moved")
    assert (harness.proposal_state(1), ops.ran, ops.asked) == ("pending", [], [])

    team.dave.react(team.approvals, new.id, "👍")
    team.hears("Restarted web-1.", team.room)
    assert team.count("Restarted") == team.count(saying("escalation.ran_elsewhere")) == 0
    assert (ops.ran, contains(harness.reread(old).text, MOVED)) == (["web-1"], False)


@pytest.mark.parametrize("form", ["number", "reply", "reaction", "phone"])
def test_a_no_counts_in_the_room_that_it_left_and_its_words_stay_there(harness, team, ops, phone_of, form):
    carol = harness.add_person("carol", team.room)
    harness.config["rooms"]["approvals"]["approvers"] = [team.dave.id]
    harness.moe.remove(team.approvals, team.alice)
    old = propose(harness, quiet(ops), escalate_after="5s", users=[team.bob.id, carol.id])
    phone = phone_of(team.alice) if form == "phone" else None
    heard = phone and phone.attention()[0]
    harness.clock.advance(5)
    new = team.hears(SHOWN)
    assert harness.ask(carol, "deny 1").text == saying("refusal.not_approver")
    if form == "phone":
        assert phone.decide(heard, "deny").status_code == 200
    elif form == "reaction":
        team.alice.react(team.room, old.id, "👎")
    elif form == "reply":
        team.alice.post(team.room, "no, payroll is running", reply_to=old.id)
    else:
        team.alice.post(team.room, "deny 1 payroll is running")
    assert contains(harness.ending_of(new, team.approvals), saying("closure.denied"))
    assert (harness.proposal_state(1), team.count("payroll"), ops.ran) == ("denied", 0, [])


@pytest.mark.simulator
@pytest.mark.parametrize("is_readable", [True, False])
def test_the_room_that_it_left_is_read_for_a_no_before_it_runs_if_it_can_be(harness, team, ops, is_readable):
    propose(harness, quiet(ops))
    move(team)
    harness.wait_until_idle()
    harness.bridge.kill()
    team.alice.post(team.room, "deny 1")
    team.dave.post(team.approvals, "go 1")
    unread = harness.proxy.fail(Answer(502), method="GET", path=f"chat/{team.room}", times=None)
    harness.start()
    harness.wait_for_store(lambda store: store.proposals.get(1).state != "pending")
    team.harness.ask(team.dave, "go 0", team.approvals)
    if is_readable:
        unread.lift()
    harness.advance_until(lambda store: store.proposals.get(1).ended_at)
    assert harness.proposal_state(1) == ("denied" if is_readable else "done")


@pytest.mark.parametrize("is_reaction", [False, True])
@pytest.mark.simulator
def test_an_approval_that_is_given_just_before_the_move_counts_where_it_was_given(
    harness, team, ops, is_reaction
):
    old = propose(harness, quiet(ops))
    harness.clock.advance(DUE - 5)
    checking = harness.proxy.fail(Hold(), method="GET", path=f"{team.approvals}/participants")
    harness.clock.advance(5)
    checking.wait()
    team.alice.react(team.room, old.id, "👍") if is_reaction else team.alice.post(team.room, "go 1")
    checking.release()
    line = team.hears(saying("escalation.ran_elsewhere"))
    assert (line.silent, "\n" in line.text, ops.ran) == (True, False, ["web-1"])
    assert harness.bot_texts(team.approvals) == [line.text]
    assert "Restarted" not in line.text
    assert "it is down" not in line.text


@pytest.mark.simulator
def test_half_a_quorum_stays_behind_and_its_approver_is_told(harness, team, ops):
    ops.actions["restart"].quorum = 2
    harness.moe.add(team.room, team.dave)
    propose(harness, quiet(ops))
    harness.ask(team.alice, "go 1")
    move(team)
    team.hears(saying("escalation.approvals_lapsed"), team.room)
    assert harness.ask(team.dave, "go 1", team.approvals).text == saying("decision_post.short_of_quorum")
    team.alice.post(team.approvals, "go 1")
    team.hears("Restarted web-1.", team.room)


@pytest.mark.simulator
def test_the_proposals_of_one_task_move_as_one_message(harness, team, ops):
    restart = ops.actions["restart"]
    old = propose(
        harness, Agent(lambda _: [Proposal(restart(target=each)) for each in "abc"], actions=[restart])
    )
    team.alice.post(team.room, "go 1")
    team.hears("Restarted a.", team.room)
    harness.wait_until_idle()
    harness.clock.advance(DUE)
    new = team.hears("go 2")
    assert team.count(MOVED, team.room) == 1
    team.alice.react(team.room, old.id, "👍")
    team.hears(saying("refusal.moved"), team.room)
    team.dave.react(team.approvals, new.id, "👍")
    harness.wait_for_store(lambda store: store.proposals.get(3).ended_at)
    assert (ops.ran, team.count("for b")) == (["a", "b", "c"], 1)


@pytest.mark.simulator
def test_its_asker_can_still_join_it_and_call_it_off(harness, team, ops):
    propose(harness, quiet(ops))
    move(team)
    assert harness.ask(harness.bob, "restart web-1").text == saying("referral.asked")
    assert team.count("web-1") == 1
    team.bob.post(team.room, "cancel 1")
    harness.wait_for_store(lambda store: store.proposals.get(1).state == "withdrawn")


@pytest.mark.simulator
def test_one_that_is_there_already_mentions_once_more_those_who_have_yet_to_approve(harness, team, ops):
    ops.actions["restart"].quorum = 2
    harness.start(quiet(ops), escalate_after="1m")
    harness.ask(team.bob, "restart web-1", team.direct)
    proposal = team.hears(SHOWN)
    harness.ask(team.alice, "go 1", team.approvals)
    harness.clock.advance(60)
    nudge = team.hears(saying("escalation.nudge"))
    assert (nudge.parent_id, nudge.silent) == (proposal.id, False)
    assert [each["id"] for each in nudge.parameters.values()] == [team.dave.id]
    harness.restart()
    harness.clock.advance(DUE)
    team.settle()
    assert team.count(saying("escalation.nudge")) == 1


@pytest.mark.parametrize("thumb", ["👍", "👎"])
def test_a_thumb_on_a_nudge_decides_nothing_and_is_told_where_to_go(harness, team, ops, thumb):
    harness.start(quiet(ops), escalate_after="1m")
    harness.ask(team.bob, "restart web-1", team.direct)
    team.hears(SHOWN)
    harness.clock.advance(60)
    team.dave.react(team.approvals, team.hears(saying("escalation.nudge")).id, thumb)
    team.hears(saying("escalation.not_the_proposal", numbers="1"))
    assert harness.proposal_state(1) == "pending"


def test_the_approval_room_is_named_as_talk_names_it(harness, team, ops):
    team.approvals = harness.moe.create_room("IT *desk*", team.alice, team.dave, harness.bot)
    harness.config["rooms"]["approvals"]["token"] = team.approvals
    title = r"IT \*desk\*"
    propose(harness, quiet(ops))
    assert harness.ask(team.bob, "restart web-2", team.direct).text == saying("referral.asked", place=title)
    assert harness.ask(team.bob, "go 2", team.direct).text == saying("decision_post.decided_in", room=title)
    harness.clock.advance(DUE)
    team.hears("web-1")
    harness.wait_until_idle()
    assert team.count(saying("escalation.moved", room=title), team.room) == 1


@pytest.mark.parametrize("why", ["never", "snag", "locked", "nobody there"])
@pytest.mark.simulator
def test_it_stays_where_it_can_be_decided(harness, team, ops, why):
    if why == "snag":
        harness.config["rooms"]["ops"]["style"] = "snag"
    if why == "nobody there":
        ops.actions["restart"].approvers = [team.alice.id]
        harness.moe.remove(team.approvals, team.alice)
    harness.moe.set_read_only(team.approvals, why == "locked")
    propose(harness, quiet(ops), escalate_after="never" if why == "never" else "15m")
    harness.clock.advance(DUE)
    harness.bridge.run(harness.core.escalation.escalate_due)
    team.alice.post(team.room, "go 1")
    team.hears("Restarted web-1.", team.room)


@pytest.mark.slow
@pytest.mark.simulator
def test_a_restore_from_before_the_move_withdraws_it_and_tells_the_asker(harness, team, ops):
    old = propose(harness, quiet(ops))
    team.back_up()
    new = move(team)
    team.put_back()
    harness.start()
    team.hears(not_run(saying("recovery.lost")), team.room)
    team.alice.react(team.room, old.id, "👍")
    team.dave.react(team.approvals, new.id, "👍")
    team.settle()
    assert contains(harness.reread(new, team.approvals).text, saying("recovery.lost"))
    assert (ops.ran, team.count("web-1")) == ([], 1)


@pytest.mark.slow
@pytest.mark.parametrize("late", ["room", "approvals"])
@pytest.mark.simulator
def test_a_restore_from_before_the_move_does_not_run_it_again(harness, team, ops, late):
    """The asker's room takes nothing after the move, so only the approval room shows what happened."""
    old = propose(harness, quiet(ops))
    team.back_up()
    outages = [
        harness.proxy.fail(Answer(502), method=each, path=team.room, times=None) for each in ("PUT", "POST")
    ]
    move(team)
    team.dave.post(team.approvals, "go 1")
    harness.wait_for_store(lambda store: store.proposals.get(1).ended_at)
    harness.bridge.kill()
    for outage in outages:
        outage.lift()
    team.put_back(when_idle=False)
    go = team.alice.post(team.room, "go 1")
    unread = harness.proxy.fail(Answer(502), method="GET", path=f"chat/{getattr(team, late)}", times=None)
    harness.start()
    if late == "approvals":
        harness.wait_for_store(lambda store: store.proposals.get(1).state == "approved")
    unread.wait()
    unread.lift()
    harness.advance_until(
        lambda store: store.proposals.get(1).ended_at and store.rooms.has_seen(team.room, go.id)
    )
    team.settle()
    assert ops.ran == ["web-1"]
    assert [
        row for row in harness.bot_messages() if row.id > go.id and row.parent_id in (go.id, old.parent_id)
    ]


@pytest.mark.parametrize("has_begun", [False, True])
@pytest.mark.simulator
def test_a_restore_from_before_the_request_closes_it_in_the_approval_room_too(
    harness, team, ops, gate, has_begun
):
    ops.run = gate.pass_through
    harness.start(quiet(ops))
    team.back_up()
    harness.ask(team.bob, "restart web-1")
    harness.wait_until_idle()
    new = move(team)
    harness.wait_until_idle()
    if has_begun:
        team.dave.post(team.approvals, "go 1")
        gate.wait()
    team.put_back(when_idle=False)
    unread = harness.proxy.fail(Answer(502), method="GET", path=f"chat/{team.approvals}", times=None)
    harness.start()
    team.hears(saying("outcome_label.withdrawn"), team.room)
    unread.lift()
    harness.advance_until(lambda store: store.proposals.get(1).room == team.approvals)
    team.settle()
    label = saying("outcome_label.unknown" if has_begun else "outcome_label.withdrawn")
    assert [contains(text, label) for text in harness.replies_to(new, team.approvals)] == [True]
    assert team.count(label, team.room) == 1
