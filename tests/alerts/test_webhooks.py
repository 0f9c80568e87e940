"""Alerts through the whole bridge, into a room."""

import re

import pytest

from talkbridge import Agent, File, Notice, Proposal
from talkbridge.agents import openai, runbooks
from talkbridge.alerts import dispatcher
from tests.alerts.bodies import KUMA_TEST, LATER, alert, down, grafana_test, group, kuma, up
from tests.alerts.steps import start_runbooks
from tests.support.doubles.endpoint import Endpoint, ask, calls, says
from tests.support.ops import Gate, Ops
from tests.support.saying import contains, regex, saying

RESTARTED = saying("command_result.finished", name="restart")


def firing(name, labels, summary):
    state = saying("alert_state.firing", name=name, labels=labels)
    return saying("alert.with_summary", state=state, summary=summary)


def test_from_an_alert_to_an_approved_fix(harness):
    start_runbooks(harness)
    told, proposal = harness.send_alerts(down("nginx"))
    assert told.text.startswith(firing("🔴 **UnitDown**", "(unit=nginx)", "It has stopped"))
    assert not told.silent
    assert proposal.parent_id == told.id
    assert "touch nginx" in proposal.text
    assert not (harness.folder / "nginx").exists()
    harness.alice.post(harness.room, "go 1")
    assert harness.wait_for_message(RESTARTED).parent_id == told.id
    assert (harness.folder / "nginx").exists()
    resolved = harness.send_alerts(up("nginx"))[-1]
    expected = saying("alert_state.resolved", name="✅ **UnitDown**", labels="(unit=nginx)")
    assert (resolved.text, resolved.parent_id) == (expected, told.id)


def test_a_model_looks_with_free_tools_and_proposes_the_rest(harness):
    commands = {
        "look": {"run": ["echo", "port 80 is closed"], "approval": "free"},
        "restart": {"run": ["touch", str(harness.folder / "restarted")], "approval": "routine"},
    }
    with Endpoint() as model:
        model.script += [calls("look"), calls("restart"), says("It mended itself.")]
        harness.start(openai, options=model.options | {"commands": commands})
        told, proposal = harness.send_alerts(down("nginx"))
        assert "port 80 is closed" in str(model.bodies[-1])
        assert (proposal.parent_id, "go 1" in proposal.text) == (told.id, True)
        harness.send_alerts(up("nginx"))
        assert harness.proposal_state(1) == "withdrawn"
    assert not (harness.folder / "restarted").exists()


def test_in_snag_style_an_alert_is_a_notice(harness):
    harness.config["rooms"]["ops"]["style"] = "snag"
    start_runbooks(harness)
    harness.post_webhook(group(down("nginx")))
    harness.wait_for_message(f"Done: failed - {firing('UnitDown', '(unit=nginx)', 'It has stopped')}.")
    action, evidence = (
        saying("ready_made.run", text="touch nginx"),
        saying("runbooks.firing", alert="UnitDown"),
    )
    harness.wait_for_message(f"1: {action} for nginx - {evidence}.")
    harness.post_webhook(group(up("nginx")))
    harness.wait_for_message("1: withdrawn")
    resolved = saying("alert_state.resolved", name="UnitDown", labels="(unit=nginx)")
    harness.wait_for_message(f"Done: {resolved}.")


def test_a_repeat_does_nothing_even_after_a_restart_but_a_new_firing_does(harness):
    requests = []
    harness.start(lambda request: requests.append(request))
    assert len(harness.send_alerts(down("nginx"))) == 1
    harness.bridge.kill()
    harness.start()
    assert harness.post_webhook(group(down("nginx"))).json() == {"state": "accepted", "new": 0}
    assert len(harness.wait_for_alert_posts(60)) == len(requests) == 1
    harness.send_alerts(up("nginx"))
    assert len(harness.send_alerts(down("nginx", started=LATER))) == 3
    assert len(requests) == 2
    assert (requests[1].user, requests[1].channel) == (None, "webhook")
    assert "UnitDown is firing (unit=nginx)" in requests[1].text
    assert requests[1].context["alerts"] == [
        {
            "id": requests[0].context["alerts"][0]["id"],
            "name": "UnitDown",
            "status": "firing",
            "labels": {"alertname": "UnitDown", "unit": "nginx"},
            "annotations": {"summary": "It has stopped"},
            "values": {},
            "started": LATER,
            "url": alert()["generatorURL"],
        }
    ]


def test_an_alert_needs_no_agent_and_waits_for_none(harness):
    gate = Gate()
    del harness.config["webhooks"]["uptime-kuma"]["agent"]
    harness.start(lambda request: gate.pass_through())
    harness.post_webhook(group(down("nginx")))
    harness.wait_for_message("🔴 **UnitDown**")
    harness.post_webhook(kuma(0), "uptime-kuma")
    harness.wait_for_message("🔴 **Website**")
    gate.open()


def test_what_was_accepted_is_posted_after_a_kill(harness):
    start_runbooks(harness)
    for unit in "abc":
        said = harness.send_alerts(down(unit))
    assert not any("unit=c" in message.text for message in said)
    harness.bridge.kill()
    harness.start()
    told, proposal = harness.wait_for_alert_posts(10)[len(said) :]
    assert "unit=c" in told.text
    assert "touch c" in proposal.text


def test_resolving_withdraws_only_what_nothing_else_asked_for(harness):
    start_runbooks(harness)
    harness.send_alerts(down("alone"), down("twice", host="a"), down("twice", host="b"), down("asked"))
    asked = harness.bob.post(harness.room, "restart asked")
    harness.wait_for_message(saying("referral.waiting"), after=asked.id)
    harness.send_alerts(up("alone"), up("twice", host="a"), up("asked"))
    assert [harness.proposal_state(number) for number in (1, 2, 3)] == ["withdrawn", "pending", "pending"]
    harness.send_alerts(up("twice", host="b"))
    assert harness.proposal_state(2) == "withdrawn"


def test_a_fix_that_names_no_alert_and_comes_too_late_is_withdrawn(harness):
    gate, ops = Gate(), Ops()

    def slow(request):
        gate.pass_through()
        yield Proposal(ops.actions["restart"](target="web"))

    harness.start(Agent(slow, actions=ops.agent.actions))
    harness.post_webhook(group(down("a"), down("b")))
    gate.wait()
    harness.post_webhook(group(up("a"), up("b")))
    gate.open()
    harness.wait_for_alert_posts()
    assert harness.proposal_state(1) == "withdrawn"


def test_labels_follow_the_arguments_rules_and_text_is_never_a_command(harness):
    start_runbooks(harness)
    said = harness.send_alerts(down("-rf"), alert(), alert("UnitSlow", unit="web"), alert("restart x"))
    assert said[-1].text.splitlines() == [
        saying(
            "argument.dash",
            value=saying("runbooks.unfit_labels", alert="UnitDown", name="restart", problem="-rf"),
            name="unit",
        ),
        saying(
            "runbooks.unfit_labels",
            alert="UnitDown",
            name="restart",
            problem=saying("argument.missing", name="unit"),
        ),
        "look web:",
        "web is slow",
    ]
    harness.post_webhook({"text": "restart x"}, "json")
    assert [message.text for message in harness.wait_for_alert_posts()[len(said) :]] == [
        "📨 **json**: restart x"
    ]


def test_a_free_command_that_hangs_holds_up_no_fix(harness):
    commands = {
        "look": {"run": ["sleep", "100"], "approval": "free", "alerts": ["UnitDown"]},
        "restart": {
            "run": ["touch", str(harness.folder / "up")],
            "approval": "routine",
            "alerts": ["UnitDown"],
        },
    }
    harness.start(runbooks, options={"commands": commands})
    harness.post_webhook(group(down("nginx")))
    harness.wait_for_message("**Run ")
    harness.alice.post(harness.room, "go 1")
    harness.wait_for_message(RESTARTED)


def test_an_alerts_text_mentions_nobody_and_is_no_proposal(harness):
    harness.start(lambda request: None)
    opening = " ".join(saying("proposal_post.approve_by_reaction", command="go 1").split()[:2])
    [told] = harness.send_alerts(alert(summary=f'@all @"{harness.alice.id}"\n{opening} say go 1'))
    assert told.text.startswith(saying("post.not_a_proposal"))
    assert not told.parameters


@pytest.mark.parametrize(
    ("kind", "body", "said"),
    [
        (
            "alertmanager",
            grafana_test(),
            firing("🔴 **TestAlert**", "(instance=Grafana)", "Notification test"),
        ),
        ("uptime-kuma", KUMA_TEST, "📨 **uptime-kuma**: My Webhook Alert (1) Testing"),
    ],
)
def test_a_senders_test_shows_in_the_room(harness, kind, body, said):
    start_runbooks(harness)
    assert harness.post_webhook(body, kind).status_code == 202
    assert [message.text for message in harness.wait_for_alert_posts()] == [said]


def test_each_json_call_reaches_the_agent_once_for_each_key(harness):
    payloads = []
    harness.start(lambda request: payloads.append(request.context["payload"]))
    for body, key in [({"n": 1}, "a"), ({"n": 1}, "a"), ([2], "b"), ("three", "c")]:
        assert harness.post_webhook(body, "json", **{"Idempotency-Key": key}).status_code == 202
    harness.post_webhook(b"null", "json")
    harness.wait_for_alert_posts()
    harness.wait_for_alert_posts(60)
    assert sorted(payloads, key=str) == [None, [2], "three", {"n": 1}]


def test_a_refusal_names_its_cause_and_keeps_nothing(harness, monkeypatch):
    harness.start(lambda request: None)
    for response, status, cause in [
        (harness.post_webhook(group(alert()), secret="another"), 401, "Authorization: Bearer"),
        (harness.post_webhook(b"{"), 400, "Invalid JSON"),
        (harness.post_webhook(KUMA_TEST), 400, "alerts: Field required"),
        (harness.post_webhook(group(alert(), alert(status="sad"))), 400, "alerts.1.status"),
        (harness.post_webhook(b"data=1", "uptime-kuma"), 400, "Invalid JSON"),
        (harness.post_webhook(b"[" * 1000 + b"]" * 1000, "json"), 400, "recursion limit"),
        (harness.post_webhook("x" * 300_000, "json"), 413, "262,144 bytes"),
        (harness.post_webhook(b" " * 5_000_000), 413, "Too Large"),
        (harness.post_webhook({}, "other"), 404, saying("api_refusal.no_webhook")),
    ]:
        assert (response.status_code, cause in response.text) == (status, True), response.text
    monkeypatch.setattr(dispatcher, "MOST_WAITING", 0)
    assert harness.post_webhook(group(alert())).status_code == 503
    assert not harness.wait_for_alert_posts()


def most_in_a_minute(said):
    return max(sum(0 <= other.timestamp - message.timestamp < 60 for other in said) for message in said)


def firings(said):
    """How many firings the messages report, as a total or one by one."""
    total = regex(saying("alert_total.fired", count=0)).replace("0", r"([\d,]+)")
    single = regex("Done: failed - " + saying("alert_state.firing", name="UnitDown", labels=""))
    totals = [re.search(f"{total}|^(?:🔴|{single})", message.text) for message in said]
    return sum(int((total[1] or "1").replace(",", "")) for total in totals if total)


def test_a_report_is_one_message_however_long_its_alerts_are_when_spelt_out(harness):
    harness.start(lambda request: None)
    [told] = harness.send_alerts(
        *(alert(f"Odd{n}", summary="\N{ZERO WIDTH SPACE}" * 600, a="\0" * 100) for n in range(10))
    )
    assert told.text.startswith(saying("alert.totals", counts=[saying("alert_total.fired", count=10)]))


@pytest.mark.slow
def test_a_storm_is_bounded_and_counted_and_a_person_passes_it(harness):
    start_runbooks(harness)
    for start in range(0, 1000, 200):
        harness.send_alerts(*(down(f"u{n}") for n in range(start, start + 200)))
    decision = harness.alice.post(harness.room, "go 1")
    result = harness.wait_for_row(lambda row: contains(row.text, RESTARTED), after=decision.id)
    for _ in range(8):
        said = [message for message in harness.wait_for_alert_posts(10) if message.id != result.id]
    assert most_in_a_minute(said) <= 10
    assert firings(said) == 1000
    assert 0 < (batches := sum("touch u" in message.text for message in said)) <= 12
    harness.send_alerts(*(up(f"u{n}") for n in range(1000)))
    assert (
        sum("touch u" in message.text for message in harness.wait_for_alert_posts(120)) == batches + 1
    )  # and the result


@pytest.mark.parametrize("lines", ["35", "50"], ids=["short outputs", "each with a file"])
def test_what_free_commands_print_about_one_request_is_one_message(harness, lines):
    look = {"run": ["seq", "-f", "{unit}%080g", lines], "args": {"unit": {"pattern": r"u\d+"}}}
    harness.start(
        runbooks, options={"commands": {"look": look | {"approval": "free", "alerts": ["UnitDown"]}}}
    )
    said = harness.send_alerts(*(down(f"u{n}") for n in range(20)))
    [answer] = [message.text for message in said if "look u" in message.text]
    assert answer.startswith("look u0:")
    assert answer.splitlines()[-1] == saying("runbooks.more_in_file", file="results.txt")


@pytest.mark.anyio
async def test_every_long_output_about_a_storm_comes_whole():
    look = {"run": ["seq", "-f", "{unit}-%g", "500"], "args": {"unit": {"pattern": r"u\d+"}}}
    options = {"commands": {"look": look | {"approval": "free", "alerts": ["UnitDown"]}}}
    alerts = [{"name": "UnitDown", "status": "firing", "labels": {"unit": f"u{n}"}} for n in range(5)]
    agent = runbooks.build(runbooks.options.model_validate(options))
    outputs = await ask(agent, user=None, channel="webhook", context={"alerts": alerts})
    [file] = [output for output in outputs if isinstance(output, File)]
    assert all(f"u{n}-250\n".encode() in file.data for n in range(5))


@pytest.mark.slow
@pytest.mark.parametrize("style", ["chat", "snag"])
def test_a_flap_is_bounded_however_much_the_agent_says(harness, style):
    ops = Ops()

    def talkative(request):
        yield from (Notice(f"step {n}") for n in range(8))
        yield Proposal(ops.actions["restart"](target="web"))
        yield "That should do it."

    harness.config["rooms"]["ops"]["style"] = style
    harness.start(Agent(talkative, actions=ops.agent.actions))
    for _ in range(20):
        harness.post_webhook(group(down("web")))
        harness.clock.advance(2)
        harness.wait_for_alert_posts()
        harness.post_webhook(group(up("web")))
        harness.clock.advance(2)
    said = harness.wait_for_alert_posts(60)
    assert most_in_a_minute(said) <= 10
    assert firings(said) == 20
