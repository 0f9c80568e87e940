"""A batch whose proposals have different rules, rooms or causes keeps the order that its message shows."""

import pytest

from talkbridge import Agent, Proposal
from tests.alerts.bodies import down, group, up
from tests.alerts.steps import accept_alerts
from tests.support.ops import several
from tests.support.saying import contains, saying
from tests.support.team import Team

pytestmark = pytest.mark.chat_style

OUT_OF_TURN = saying("batch_post.out_of_turn", first=1)


@pytest.fixture
def team(harness):
    return Team(harness)


def add_drain(ops, **rule):
    """Give `ops` a second routine action, with a rule of its own."""
    ops.actions["drain"] = type("Drain", (ops.actions["restart"],), {"__module__": __name__, **rule})


def states(team, count):
    team.settle()
    return [team.harness.proposal_state(number) for number in range(1, count + 1)]


@pytest.mark.parametrize("rule", ["quorum", "approvers", "approve_own"])
def test_a_thumb_runs_nothing_ahead_of_one_that_it_leaves_open(harness, team, ops, rule):
    add_drain(ops, **{rule: {"quorum": 2, "approvers": [team.dave.id], "approve_own": False}[rule]})
    harness.moe.add(team.room, team.dave)
    harness.start(several(ops))
    batch = harness.ask(team.alice, "drain a, restart b, restart c")
    team.alice.react(team.room, batch.id, "👍")
    assert contains(harness.answer_to(batch).text, OUT_OF_TURN)
    assert (states(team, 3), ops.ran) == (["pending"] * 3, [])
    team.alice.post(team.room, "go 3")
    team.hears("Restarted c.", team.room)
    team.dave.react(team.room, batch.id, "👍")
    team.hears("Restarted b.", team.room)
    assert ops.ran == ["c", "a", "b"]


@pytest.mark.simulator
def test_one_whose_time_is_up_is_not_in_the_way_before_it_is_closed(harness, team, ops, monkeypatch):
    monkeypatch.setattr("talkbridge.core.proposals.Proposals.expire", lambda self: None)
    add_drain(ops, expires_in=60)
    harness.start(several(ops))
    harness.ask(team.bob, "drain a, restart b")
    harness.clock.advance(61)
    team.alice.post(team.room, "go 1-2")
    assert (states(team, 2), ops.ran) == (["pending", "done"], ["b"])


@pytest.mark.simulator
def test_a_run_is_reported_once_whatever_becomes_of_one_that_its_thumb_left_open(harness, team, ops):
    add_drain(ops, quorum=2)
    harness.moe.add(team.room, team.dave)
    harness.start(several(ops))
    team.alice.react(team.room, harness.ask(team.bob, "restart a, drain b").id, "👍")
    team.hears(saying("escalation.ran_elsewhere"))
    team.dave.post(team.room, "deny 2")
    assert (states(team, 2), team.count(saying("escalation.ran_elsewhere"))) == (["done", "denied"], 1)


@pytest.mark.simulator
def test_a_thumb_covers_those_that_stayed_when_others_have_moved(harness, team, ops):
    add_drain(ops, approvers=[team.alice.id])
    harness.moe.remove(team.approvals, team.alice)
    harness.start(several(ops))
    batch = harness.ask(team.bob, "wipe a, drain b")
    harness.wait_until_idle()
    harness.clock.advance(15 * 60)
    team.hears("go 1")
    team.count("")
    assert contains(harness.reread(batch).text, saying("proposal_post.approve_by_reaction", command="go 2"))
    team.alice.react(team.room, batch.id, "👍")
    assert states(team, 2) == ["pending", "done"]


@pytest.mark.simulator
@pytest.mark.parametrize("names_alerts", [True, False])
@pytest.mark.parametrize("setback", ["resolved", "failed"])
def test_a_fix_is_held_back_only_by_another_for_the_same_alert(harness, ops, gate, setback, names_alerts):
    def fix(request):
        a, b, c = request.context["alerts"]
        for alert, action in ((a, "restart"), (b, "restart"), (b, "drain"), (c, "restart")):
            proposed = ops.actions[action](target=alert["labels"]["unit"])
            yield Proposal(proposed, alert=alert["id"] if names_alerts else None)

    add_drain(ops)
    accept_alerts(harness)
    ops.run = lambda: gate.pass_through() if ops.ran == ["a"] else None
    ops.verify = lambda: ops.ran != ["a", "b"]
    harness.start(Agent(fix, actions=list(ops.actions.values())))
    harness.send_alerts(*map(down, "abc"))
    batch = harness.wait_for_row(lambda row: "go 1-4" in row.text)
    assert contains(batch.text, saying("batch_post.fixes_in_order"))
    harness.alice.react(harness.room, batch.id, "👍")
    gate.wait()
    if setback == "resolved":
        harness.post_webhook(group(up("b")))
    gate.open()
    harness.wait_for_store(lambda store: store.proposals.get(4).ended_at)
    second = {"resolved": "stale", "failed": "failed"}[setback]
    assert [harness.proposal_state(number) for number in range(1, 5)] == ["done", second, "stale", "done"]
