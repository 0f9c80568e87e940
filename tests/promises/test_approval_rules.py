"""`approve_own` and an action's own `approvers` hold on every channel, in routing as well as judging."""

import pytest

from talkbridge import Action, Agent, Proposal
from talkbridge.agents import runbooks
from talkbridge.agents.mcp.options import ServerOptions
from talkbridge.sdk.action import approvers_of
from tests.alerts.bodies import down
from tests.support.doubles.proxy import Answer
from tests.support.harness import WEBHOOK_SECRET
from tests.support.ops import quiet
from tests.support.phones import propose, said
from tests.support.saying import contains, failure, saying
from tests.support.team import Team

OWN = saying("refusal.own")


@pytest.mark.parametrize("style", ["chat", "snag"])
def test_an_askers_own_approval_does_not_count_and_joining_does_not_make_it(harness, ops, style):
    harness.config["rooms"]["ops"]["style"] = style
    team = Team(harness)
    harness.moe.add(team.room, team.dave)
    harness.start(quiet(ops), approve_own=False)
    for person in (team.bob, team.alice):
        harness.ask(person, "restart web-1")
    assert contains(harness.ask(team.alice, "go 2").text, OWN)
    team.alice.post(team.room, "deny 2")
    team.settle()
    assert (harness.proposal_state(1), harness.proposal_state(2), ops.ran) == ("pending", "denied", [])


@pytest.mark.chat_style
@pytest.mark.parametrize("setting", ["approve_own", "approvers"])
def test_it_goes_to_the_approval_room_if_the_approver_at_hand_does_not_count(harness, ops, setting):
    team = Team(harness)
    admins = harness.add_group("admins", team.dave, team.bob)
    setattr(
        ops.actions["restart"], setting, {"approve_own": False, "approvers": [f"group:{admins}"]}[setting]
    )
    harness.start(quiet(ops))
    assert harness.ask(team.alice, "restart web-1").text == saying("referral.asked")
    assert [each["id"] for each in team.hears("go 1").parameters.values()] == [team.dave.id]
    refusal = OWN if setting == "approve_own" else saying("refusal.not_approver")
    assert harness.ask(team.alice, "go 1", team.approvals).text == refusal
    team.dave.post(team.approvals, "go 1")
    team.hears("Restarted web-1.", team.room)


@pytest.mark.no_nextcloud
def test_a_phone_neither_lists_nor_approves_what_its_owner_may_not(harness, ops):
    alice = harness.start_with_phone(ops.agent, approve_own=False)
    carol = harness.phone("carol")
    approval = propose(alice)
    assert (len(alice.attention()), len(carol.attention())) == (0, 1)
    assert (said(alice.decide(approval)), ops.ran) == ((409, OWN), [])
    assert (carol.decide(approval).status_code, ops.ran) == (200, ["web-1"])


@pytest.mark.parametrize("style", ["chat", "snag"])
def test_an_asker_is_told_at_once_of_a_rule_that_nobody_could_meet(dialogue, style):
    commands = {
        "own": {"run": ["true"], "approve_own": False},
        "other": {"run": ["true"], "approvers": "bob"},
    }
    room = dialogue(runbooks, style=style, options={"commands": commands})
    room.say("own", user="alice").expect(failure(saying("task.too_few_other_approvers")))
    room.say("other").expect(failure(saying("task.too_few_approvers")))


@pytest.mark.simulator
@pytest.mark.parametrize("kind", ["capture", "command", "alertmanager"])
def test_an_actions_own_rules_hold_for_what_a_webhook_asks(harness, ops, phone_of, kind):
    team, restart = Team(harness), ops.actions["restart"]
    restart.approvers, restart.approve_own, restart.expires_in = [team.bob.id, team.dave.id], False, 3600
    harness.moe.add(team.approvals, team.bob)
    source = {"room": "ops"} if kind == "alertmanager" else {"user": team.bob.id}
    harness.config["webhooks"] = {kind: {"kind": kind, "agent": "ops", "secret": WEBHOOK_SECRET, **source}}
    agent = Agent(lambda _: Proposal(restart(target="web-1")), actions=[restart])
    harness.serve_api()
    harness.moe.remove(team.room, team.bob)
    harness.start(agent, approvers=[team.alice.id, team.bob.id, team.dave.id])
    if kind == "alertmanager":
        harness.send_alerts(down("web-1"))
    else:
        getattr(phone_of(team.bob), kind)(kind, WEBHOOK_SECRET, "restart web-1")
    team.hears("go 1")
    assert harness.ask(team.alice, "go 1", team.approvals).text == saying("refusal.not_approver")
    if "user" in source:
        assert harness.ask(team.bob, "go 1", team.approvals).text == OWN
    team.dave.post(team.approvals, "go 1")
    harness.wait_for_store(lambda store: store.proposals.get(1).state == "done")
    with harness.store() as store:
        proposal = store.proposals.get(1)
    assert (proposal.decided_by, round(proposal.expires_at - proposal.created_at)) == (team.dave.id, 3600)


@pytest.mark.no_nextcloud
def test_a_commands_proposal_expires_when_its_own_setting_says(harness):
    wipe = {"run": ["true"], "expires_in": "1h"}
    harness.start_with_phone(runbooks, options={"commands": {"wipe": wipe}}).ask("ops", "wipe")
    with harness.store() as store:
        proposal = store.proposals.get(1)
    assert proposal.expires_at - proposal.created_at == pytest.approx(3600)


def test_a_servers_settings_reach_its_actions_and_no_other():
    options = ServerOptions(url="http://127.0.0.1/mcp", approvers=[{"group": "it"}], approve_own=False)
    kind = options.apply_to(type("Call", (Action,), {"__module__": __name__}), "MCP server git")
    assert (approvers_of(kind), kind.approve_own) == (("group:it",), False)
    assert (Action.approvers, Action.approve_own, Action.model_config.get("title")) == (None, True, None)


@pytest.mark.parametrize("setting", [{"approvers": []}, {"approvers": ["everyone"]}, {"approve_own": "no"}])
def test_a_setting_that_could_not_narrow_is_refused(setting):
    with pytest.raises(TypeError, match=next(iter(setting))):
        type("Wipe", (Action,), {"__module__": __name__, **setting})


@pytest.mark.simulator
def test_ntfy_tells_of_a_proposal_only_if_a_phones_owner_may_approve_it(harness, ops, phone_of):
    team = Team(harness)
    harness.config["api"]["ntfy_url"] = f"{harness.proxy.url}/topic"
    pushes = harness.proxy.fail(Answer(200), path="/topic", times=None)
    harness.start(quiet(ops), approve_own=False)
    phone_of(team.alice)
    harness.ask(team.alice, "restart web-1")
    team.settle()
    assert pushes.hits == 0
    harness.ask(team.bob, "restart web-2")
    pushes.wait()
