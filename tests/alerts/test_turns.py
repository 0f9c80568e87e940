"""Each firing alert gets its turn with the agent, and no fix outlives its alert."""

import json
import re

import pytest

from talkbridge import Agent, Failed, Proposal
from talkbridge.agents import openai
from talkbridge.common.clock import DAY, HOUR
from talkbridge.store.alerts import Alert, narrowed
from tests.alerts.bodies import alert, down, group, kuma, up
from tests.alerts.steps import start_runbooks
from tests.support.doubles.endpoint import Endpoint, calls, refuses, says
from tests.support.ops import Ops
from tests.support.saying import contains, saying


def open_fixes(harness):
    with harness.store() as store:
        return {proposal.target: proposal.number for proposal in store.proposals.in_state("pending")}


def start_model(harness, model):
    """It restarts each unit that it is told of."""

    def answer(body):
        if body["messages"][-1]["role"] == "tool":
            return says("That is all.")
        units = re.findall(r"unit=(\w+)", json.dumps(body["messages"]))
        return calls(*(("restart", {"unit": unit}) for unit in units))

    model.usual = answer
    restart = {"run": ["touch", "{unit}"], "args": {"unit": {"pattern": r"\w+"}}, "cwd": str(harness.folder)}
    harness.start(
        openai, options=model.options | {"commands": {"restart": restart | {"approval": "routine"}}}
    )


def test_a_model_sees_every_alert_and_only_the_fixes_of_those_that_resolve_go(harness):
    units = [f"u{n}" for n in range(14)]
    with Endpoint() as model:
        start_model(harness, model)
        harness.send_alerts(*map(down, units))
        before = open_fixes(harness)
        assert list(before) == units
        harness.send_alerts(*map(up, units[:9]))
        assert open_fixes(harness) == {unit: before[unit] for unit in units[9:]}
        refused = harness.alice.post(harness.room, "go 1")
        harness.wait_for_message("", after=refused.id)
    assert harness.proposal_state(1) == "withdrawn"
    assert not (harness.folder / "u0").exists()


def test_a_fix_that_may_be_for_a_resolved_alert_goes_and_the_others_are_asked_about_again(harness):
    ops, asked = Ops(), []

    def vague(request):
        asked.append([each["labels"]["unit"] for each in request.context["alerts"]])
        yield Proposal(ops.actions["restart"](target="something"))

    harness.start(Agent(vague, actions=ops.agent.actions))
    harness.send_alerts(down("a"), down("b"))
    harness.send_alerts(up("a"))
    assert (asked, open_fixes(harness)) == ([["a", "b"], ["b"]], {"something": 2})
    harness.send_alerts(up("b"))
    assert (len(asked), open_fixes(harness)) == (2, {})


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


@pytest.mark.slow
@pytest.mark.parametrize("together", [True, False], ids=["in the storm's call", "after the storm"])
def test_another_name_passes_a_storm(harness, together):
    start_runbooks(harness)
    storm, rare = [down(f"u{n}") for n in range(60)], alert("Website", unit="db")
    if together:
        harness.send_alerts(*storm, rare)
    else:
        harness.send_alerts(*storm)
        harness.send_alerts(rare)
    assert any("touch db" in message.text for message in harness.wait_for_alert_posts(61))


@pytest.mark.slow
def test_alerts_past_the_limit_on_open_proposals_wait_aloud_and_get_their_fix(harness):
    start_runbooks(harness)
    units = [f"u{n}" for n in range(60)]
    assert saying("alert.crowded") in harness.send_alerts(*map(down, units))[0].text
    harness.send_alerts(*map(up, units[:30]))
    for _ in range(5):
        said = harness.wait_for_alert_posts(61)
    assert sorted(open_fixes(harness)) == sorted(units[30:])
    failures = [
        saying(reason)
        for reason in (
            "task_answer.failed",
            "task_answer.failed_on_alert",
            "action_result.failed",
            "post.failed",
        )
    ]
    assert not any(contains(message.text, each) for message in said for each in failures)


def test_an_alert_that_came_while_the_model_was_down_gets_its_fix(harness):
    with Endpoint() as model:
        model.script.append(refuses(401, "no"))
        start_model(harness, model)
        assert contains(harness.send_alerts(down("db"))[-1].text, saying("task_answer.failed"))
        harness.bridge.kill()
        harness.start()
        harness.wait_for_alert_posts(61)
        assert list(open_fixes(harness)) == ["db"]


def test_a_failing_agent_is_asked_ever_more_seldom_and_only_about_what_still_fires(harness):
    asked = []

    def broken(request):
        asked.append([each["labels"]["unit"] for each in request.context["alerts"]])
        raise Failed("it is broken.")

    harness.start(broken)
    harness.send_alerts(down("a"), down("b"))
    harness.send_alerts(up("a"))
    for _ in range(4):
        harness.wait_for_alert_posts(61)
    assert asked == [["a", "b"], ["b"], ["b"]]
    harness.wait_for_alert_posts(DAY)
    harness.wait_for_alert_posts(2 * HOUR)
    assert len(asked) == 4, "an alert that is no longer sent is given up"
    harness.send_alerts(down("b"))
    assert len(asked) == 5


def test_a_resolution_and_a_new_name_are_taken_however_many_wait(harness):
    start_runbooks(harness)
    harness.send_alerts(down("web"))
    harness.send_alerts(alert("Noise"))
    harness.post_webhook(group(*(alert("Noise", n=str(n)) for n in range(5000))))
    assert harness.post_webhook(group(alert("Noise", n="more"), up("web"))).status_code == 503
    assert harness.proposal_state(1) == "withdrawn"
    assert harness.post_webhook(group(alert("Noise", status="resolved"))).status_code == 202
    assert harness.post_webhook(kuma(0), "uptime-kuma").status_code == 202


def test_a_kuma_monitor_whose_reminders_stop_loses_its_fix(harness):
    """Kuma says nothing when a maintenance begins, nor when the monitor is up after it."""
    start_runbooks(harness)
    reminding = {"interval": 60, "retryInterval": 60, "resendInterval": 2}
    harness.post_webhook(kuma(0, **reminding), "uptime-kuma")
    for _ in range(4):
        harness.wait_for_alert_posts(120)
        harness.post_webhook(kuma(0, important=False, **reminding), "uptime-kuma")
    assert harness.proposal_state(1) == "pending"
    assert any(
        saying("alert_state.lapsed", name="**Website**", labels="") in message.text
        for message in harness.wait_for_alert_posts(301)
    )
    assert harness.proposal_state(1) == "withdrawn"
    harness.post_webhook(kuma(0, important=False, **reminding), "uptime-kuma")
    harness.wait_for_alert_posts()
    assert open_fixes(harness) == {"nginx": 2}


def test_a_repeat_is_news_to_a_room_that_has_not_had_the_alert(harness):
    start_runbooks(harness)
    harness.send_alerts(down("web"))
    other = harness.add_room("other", style="chat")
    harness.config["webhooks"]["alertmanager"]["room"] = "other"
    harness.reload()
    harness.post_webhook(group(down("web")))
    harness.wait_for_message("🔴 **UnitDown**", room=other, timeout=5)


@pytest.mark.slow
def test_each_alert_gets_all_its_fixes_and_another_name_still_gets_a_place(harness):
    ops = Ops()

    def three_fixes(request):
        for each in request.context["alerts"]:
            for step in "abc":
                fix = ops.actions["restart"](target=each["labels"]["unit"] + step)
                yield Proposal(fix, alert=each["id"])

    harness.start(Agent(three_fixes, actions=[ops.actions["restart"]]))
    harness.send_alerts(*(down(f"u{n}") for n in range(20)))
    assert len(open_fixes(harness)) == 60
    harness.send_alerts(alert("Website", unit="db"))
    assert {"dba", "dbb", "dbc"} <= open_fixes(harness).keys()


def test_a_failure_on_an_alert_says_that_the_bridge_will_ask_again(harness):
    with Endpoint() as model:
        model.script.append(refuses(401, "no"))
        start_model(harness, model)
        assert saying("task_answer.failed_on_alert") == harness.send_alerts(down("db"))[-1].text
