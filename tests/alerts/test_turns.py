"""Each firing alert gets its turn with the agent, and no fix outlives its alert."""

import json
import re

import pytest

from talkbridge import Agent, Failed, Proposal
from talkbridge.agents import openai
from talkbridge.alerts.fixes import narrowed
from talkbridge.common.clock import DAY, HOUR
from talkbridge.store.alerts import Alert
from tests.agents.models.endpoint import Endpoint, calls, refuses, says
from tests.alerts.bodies import alert, down, group, kuma, up
from tests.support.ops import Ops


def open_fixes(sim):
    with sim.store() as store:
        return {proposal.target: proposal.number for proposal in store.proposals.in_state("pending")}


def start_model(sim, model):
    """It restarts each unit that it is told of."""

    def answer(body):
        if body["messages"][-1]["role"] == "tool":
            return says("That is all.")
        units = re.findall(r"unit=(\w+)", json.dumps(body["messages"]))
        return calls(*(("restart", {"unit": unit}) for unit in units))

    model.usual = answer
    restart = {"run": ["touch", "{unit}"], "args": {"unit": {"pattern": r"\w+"}}, "cwd": str(sim.folder)}
    sim.start(openai, options=model.options | {"commands": {"restart": restart | {"approval": "routine"}}})


def test_a_model_sees_every_alert_and_only_the_fixes_of_those_that_resolve_go(room, sim):
    units = [f"u{n}" for n in range(14)]
    with Endpoint() as model:
        start_model(sim, model)
        room.send(*map(down, units))
        before = open_fixes(sim)
        assert list(before) == units
        room.send(*map(up, units[:9]))
        assert open_fixes(sim) == {unit: before[unit] for unit in units[9:]}
        refused = sim.alice.post(sim.room, "go 1")
        sim.wait_for("", after=refused.id)
    assert sim.state_of(1) == "withdrawn"
    assert not (sim.folder / "u0").exists()


def test_a_fix_that_may_be_for_a_resolved_alert_goes_and_the_others_are_asked_about_again(room, sim):
    ops, asked = Ops(), []

    def vague(request):
        asked.append([each["labels"]["unit"] for each in request.context["alerts"]])
        yield Proposal(ops.actions["restart"](target="something"))

    sim.start(Agent(vague, actions=ops.agent.actions))
    room.send(down("a"), down("b"))
    room.send(up("a"))
    assert (asked, open_fixes(sim)) == ([["a", "b"], ["b"]], {"something": 2})
    room.send(up("b"))
    assert (len(asked), open_fixes(sim)) == (2, {})


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"unit": "nginx", "host": "web2"}, "bd"),
        ({"unit": "nginx", "host": "web1"}, "ad"),
        ({"names": ["php"]}, "cd"),
        ({"unit": "redis", "note": ""}, "abcd"),
    ],
)
def test_a_fix_may_be_for_each_alert_that_its_arguments_do_not_rule_out(arguments, expected):
    labels = {
        "a": {"unit": "nginx", "instance": "web1:9100"},
        "b": {"unit": "nginx", "instance": "web2"},
        "c": {"unit": "php", "instance": "web1"},
        "d": {"job": "backup"},
    }
    alerts = [Alert(id=id_, status="firing", name="Down", labels=each) for id_, each in labels.items()]
    assert "".join(each.id for each in narrowed(alerts, arguments)) == expected


@pytest.mark.parametrize("together", [True, False], ids=["in the storm's call", "after the storm"])
def test_another_name_passes_a_storm(room, sim, together):
    room.start_runbooks()
    storm, rare = [down(f"u{n}") for n in range(60)], alert("Website", unit="db")
    if together:
        room.send(*storm, rare)
    else:
        room.send(*storm)
        room.send(rare)
    assert any("touch db" in message.text for message in room.wait(61))


def test_alerts_past_the_limit_on_open_proposals_wait_aloud_and_get_their_fix(room, sim):
    room.start_runbooks()
    units = [f"u{n}" for n in range(60)]
    assert "may wait" in room.send(*map(down, units))[0].text
    room.send(*map(up, units[:30]))
    for _ in range(5):
        said = room.wait(61)
    assert sorted(open_fixes(sim)) == sorted(units[30:])
    assert not any("Failed" in message.text for message in said)


def test_an_alert_that_came_while_the_model_was_down_gets_its_fix(room, sim):
    with Endpoint() as model:
        model.script.append(refuses(401, "no"))
        start_model(sim, model)
        assert "Failed" in room.send(down("db"))[-1].text
        sim.bridge.kill()
        sim.start()
        room.wait(61)
        assert list(open_fixes(sim)) == ["db"]


def test_a_failing_agent_is_asked_ever_more_seldom_and_only_about_what_still_fires(room, sim):
    asked = []

    def broken(request):
        asked.append([each["labels"]["unit"] for each in request.context["alerts"]])
        raise Failed("it is broken.")

    sim.start(broken)
    room.send(down("a"), down("b"))
    room.send(up("a"))
    for _ in range(4):
        room.wait(61)
    assert asked == [["a", "b"], ["b"], ["b"]]
    room.wait(DAY)
    room.wait(2 * HOUR)
    assert len(asked) == 4, "an alert that is no longer sent is given up"
    room.send(down("b"))
    assert len(asked) == 5


def test_a_resolution_and_a_new_name_are_taken_however_many_wait(room, sim):
    room.start_runbooks()
    room.send(down("web"))
    room.send(alert("Noise"))
    room.post(group(*(alert("Noise", n=str(n)) for n in range(5000))))
    assert room.post(group(alert("Noise", n="more"), up("web"))).status_code == 503
    assert sim.state_of(1) == "withdrawn"
    assert room.post(group(alert("Noise", status="resolved"))).status_code == 202
    assert room.post(kuma(0), "uptime-kuma").status_code == 202


def test_a_kuma_monitor_whose_reminders_stop_loses_its_fix(room, sim):
    """Kuma says nothing when a maintenance begins, nor when the monitor is up after it."""
    room.start_runbooks()
    reminding = {"interval": 60, "retryInterval": 60, "resendInterval": 2}
    room.post(kuma(0, **reminding), "uptime-kuma")
    for _ in range(4):
        room.wait(120)
        room.post(kuma(0, important=False, **reminding), "uptime-kuma")
    assert sim.state_of(1) == "pending"
    assert any("**Website** is no longer reported" in message.text for message in room.wait(301))
    assert sim.state_of(1) == "withdrawn"
    room.post(kuma(0, important=False, **reminding), "uptime-kuma")
    room.settle()
    assert open_fixes(sim) == {"nginx": 2}


def test_a_repeat_is_news_to_a_room_that_has_not_had_the_alert(room, sim):
    room.start_runbooks()
    room.send(down("web"))
    other = sim.add_room("other", style="chat")
    sim.config["webhooks"]["alertmanager"]["room"] = "other"
    sim.reload()
    room.post(group(down("web")))
    sim.wait_for("🔴 **UnitDown**", room=other, timeout=5)
