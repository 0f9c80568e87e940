"""The metrics, and the rules and the dashboard that name them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from ruamel.yaml import YAML

from talkbridge import ToolUse, Usage
from tests.alerts.bodies import alert, group
from tests.support.phones import propose

CONFIG = Path(__file__).parents[2] / "config"
RULES, DASHBOARD = CONFIG / "prometheus-rules.yaml", CONFIG / "grafana-dashboard.json"

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus's promtool")


def scrape(url):
    lines = httpx.get(f"{url}/metrics", trust_env=False).text.splitlines()
    return {name: float(value) for name, value in (line.split() for line in lines if line[0] != "#")}


@pytest.mark.parametrize("file", [RULES, DASHBOARD], ids=lambda file: file.name)
@pytest.mark.no_nextcloud
def test_every_metric_and_label_that_is_named_exists_from_the_start(harness, ops, file):
    harness.start_with_phone(ops.agent)
    series = scrape(harness.api_url)
    named = set(re.findall(r'(talkbridge_\w+)(?:\{(\w+="\w+")\})?', file.read_text()))
    assert len(named) > 10
    for name, label in named:
        assert any(one.partition("{")[0] == name and label in one for one in series), (name, label)


@needs_promtool
def test_prometheus_accepts_the_rules_and_the_dashboards_queries(tmp_path):
    panels = json.loads(DASHBOARD.read_text().replace("$__rate_interval", "5m"))["panels"]
    rules = [{"record": "query", "expr": target["expr"]} for panel in panels for target in panel["targets"]]
    (queries := tmp_path / "queries.yaml").write_text(json.dumps({"groups": [{"name": "a", "rules": rules}]}))
    subprocess.run(["promtool", "check", "rules", "--lint=none", RULES, queries], check=True)


@needs_promtool
def test_every_rule_fires_for_a_bridge_in_trouble_and_none_for_a_sound_one(tmp_path):
    gauges = {  # when sound, and in trouble
        "up": (1, 0),
        "talkbridge_healthy": (1, 0),
        "talkbridge_rooms": (2, 2),
        "talkbridge_rooms_healthy": (2, 1),
        "talkbridge_agents_faulty": (0, 1),
        "talkbridge_tasks_waiting": (3, 50),
        "talkbridge_proposal_oldest_age_seconds": (60, 3600),
        "talkbridge_alerts_waiting": (0, 1),
        "talkbridge_posts_waiting": (1, 1),
    }
    rises = {  # in a minute
        "talkbridge_worker_restarts_total": (0, 1),
        'talkbridge_task_seconds_count{state="failed"': (1, 5),
        'talkbridge_task_seconds_count{state="completed"': (5, 1),
        'talkbridge_tool_calls_total{outcome="error"': (1, 5),
        'talkbridge_tool_calls_total{outcome="ok"': (5, 1),
        'talkbridge_proposal_changes_total{state="unknown"': (0, 1),
        "talkbridge_posts_abandoned": (0, 1),
    }

    def case(column, firing):
        values = {name: f"{pair[column]}+0x40" for name, pair in gauges.items()}
        values |= {name: f"0+{pair[column]}x40" for name, pair in rises.items()}
        series = [
            {"series": name + ("," if "{" in name else "{") + 'job="talkbridge"}', "values": text}
            for name, text in values.items()
        ]
        count = 'count(ALERTS{alertstate="firing"}) or vector(0)'
        expected = {"expr": count, "eval_time": "35m", "exp_samples": [{"labels": "{}", "value": firing}]}
        return {"interval": "1m", "input_series": series, "promql_expr_test": [expected]}

    rules = YAML().load(RULES)["groups"][0]["rules"]
    plan = {"rule_files": [str(RULES)], "tests": [case(0, 0), case(1, len(rules))]}
    (tmp_path / "plan.yaml").write_text(json.dumps(plan))
    subprocess.run(["promtool", "test", "rules", tmp_path / "plan.yaml"], check=True)


@pytest.mark.no_nextcloud
def test_an_agent_adds_to_the_counts_and_never_to_the_series(harness):
    def handle(request):
        yield ToolUse(request.text)
        yield ToolUse(request.text, "no such branch")
        yield Usage(model=request.text, input_tokens=100, output_tokens=7)

    phone = harness.start_with_phone(handle)
    before = scrape(harness.api_url)
    for text in ("one", "two"):
        phone.ask("ops", text)
    after = scrape(harness.api_url)
    assert after.keys() == before.keys()
    assert [after[f'talkbridge_tool_calls_total{{outcome="{how}"}}'] for how in ("ok", "error")] == [2, 2]
    assert [after[f'talkbridge_tokens_total{{kind="{kind}"}}'] for kind in ("input", "output")] == [200, 14]


@pytest.mark.no_nextcloud
def test_the_oldest_open_proposal_is_timed(harness, ops):
    propose(harness.start_with_phone(ops.agent))
    harness.clock.advance(600)
    assert 600 <= scrape(harness.api_url)["talkbridge_proposal_oldest_age_seconds"] < 900


@pytest.mark.no_nextcloud
def test_a_worker_that_dies_is_counted(harness):
    (harness.folder / "dying.py").write_text(
        "import os\ndef ops(request): request.text == 'die' and os._exit(1)"
    )
    harness.config["agents"]["ops"]["handler"] = "dying:ops"
    harness.restart()
    for text in ("die", "live"):
        harness.phone().ask("ops", text)
    metrics = scrape(harness.api_url)
    assert [metrics[f"talkbridge_{name}"] for name in ("workers", "worker_restarts_total")] == [1, 1]


@pytest.mark.simulator
def test_alerts_are_counted_without_their_repeats(harness, ops):
    harness.config["api"] = {"listen": "127.0.0.1:0"}
    harness.config["webhooks"] = {"alerts": {"kind": "alertmanager", "room": "ops", "secret": "s" * 32}}
    harness.start(ops.agent)
    url, headers = harness.api_url, {"Authorization": "Bearer " + "s" * 32}
    for body in (group(alert("A"), alert("B")), group(alert("A"), alert("B", "resolved"))):
        httpx.post(f"{url}/webhooks/alerts", json=body, headers=headers, trust_env=False).raise_for_status()
    metrics = scrape(url)
    assert [metrics[f'talkbridge_alerts_total{{status="{s}"}}'] for s in ("firing", "resolved")] == [2, 1]
    assert metrics["talkbridge_alerts_firing"] == 1
