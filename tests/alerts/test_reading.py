"""Senders' bodies, repeats, wording and pace, with no bridge."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from talkbridge.alerts import wording
from talkbridge.alerts.rate_limit import MOST_REPORTS, may_report
from talkbridge.alerts.repeats import is_news
from talkbridge.alerts.senders import AlertmanagerBody, JsonBody, KumaBody
from talkbridge.language import english
from talkbridge.store.alerts import StoredAlert
from tests.alerts.bodies import KUMA_TEST, LATER, alert, grafana_test, group, kuma
from tests.support.saying import saying

NOW = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
LATER_BEAT = "2026-12-31 05:00:00.000"


def report(alerts, **context):
    return english(wording.report(alerts, **context))


def spoken_report(alerts):
    return english(wording.spoken_report(alerts))


def read(body):
    model = KumaBody if "heartbeat" in body else AlertmanagerBody
    return model.model_validate_json(json.dumps(body)).read("hook")


def stored(alerts):
    return [StoredAlert(**asdict(each), webhook="hook", room="room", firings=1) for each in alerts]


def test_an_alertmanager_alert_is_reported_with_its_labels_and_link():
    state = saying("alert_state.firing", name="🔴 **UnitDown**", labels="(unit=nginx)")
    assert report(stored(read(group(alert(unit="nginx"))))).splitlines() == [
        saying("alert.with_summary", state=state, summary="It has stopped"),
        "http://prometheus:9090/graph?g0.expr=up+%3D%3D+0&g0.tab=1",
    ]


def test_alerts_that_the_sender_left_out_are_counted():
    assert saying("alert.left_out", count=1200) in report(stored(read(group(alert(), truncated=1200))))


def test_a_kuma_monitors_tags_are_labels_and_its_login_is_dropped():
    [down] = read(kuma(0, url="https://bob:p@ss@example.com/health?key=secret"))
    assert (down.name, down.status, down.labels) == ("Website", "firing", {"unit": "nginx", "type": "http"})
    assert down.url == "https://example.com/health"
    assert down.started == 1798686720.123


@pytest.mark.parametrize(
    ("payload", "said"),
    [
        ({"title": "Backup", "message": "failed", "key": "x"}, "Backup: failed"),
        ([1, 2], "[1,2]"),
        (None, "null"),
        (json.loads("[" * 200 + "]" * 200), "[" * 200 + "]" * 200),
    ],
)
def test_any_json_is_a_note_that_keeps_its_payload(payload, said):
    notes = JsonBody.model_validate_json(json.dumps(payload)).read("hook", None)
    assert report(stored(notes)) == f"📨 **hook**: {said}"
    assert json.loads(notes[0].payload) == payload


@pytest.mark.parametrize(
    ("before", "now", "news"),
    [
        (group(alert()), group(alert(summary="a new value")), False),
        (group(alert()), group(alert(status="resolved")), True),
        (group(alert(status="resolved")), group(alert(status="resolved")), False),
        (group(alert(status="resolved")), group(alert()), True),
        (group(alert()), group(alert(started=LATER)), True),
        (group(alert(started=LATER)), group(alert()), False),
        (group(alert(started=LATER)), group(alert(status="resolved")), False),
        # Two Prometheus replicas give one firing two starts.
        (group(alert(started="2026-12-31T03:12:30Z")), group(alert(status="resolved")), True),
        # Alertmanager takes the end for the start, when it is given only an end.
        (group(alert(started="2027-02-01T00:00:00Z")), group(alert(status="resolved")), True),
        (group(alert(unit="a")), group(alert(unit="b")), True),
        (grafana_test(), grafana_test(LATER), True),
        (kuma(0), kuma(0, LATER_BEAT, important=False), False),
        (kuma(0), kuma(0, LATER_BEAT), True),
        (kuma(0), kuma(1, LATER_BEAT), True),
        (kuma(1), kuma(0, LATER_BEAT, important=False), True),
        (kuma(0), kuma(3, LATER_BEAT), True),
        (KUMA_TEST, KUMA_TEST, True),
    ],
)
def test_news_is_told_from_a_repeat(before, now, news):
    [known], [heard] = read(before), read(now)
    assert is_news(heard, known if known.id == heard.id else None, NOW) == news


def test_a_storm_of_one_name_hides_no_other():
    storm = [alert("Noise", n=str(n)) for n in range(1200)]
    alerts = stored(read(group(*storm, alert("Rare"))))
    lines = report(alerts).splitlines()
    assert lines[0] == saying("alert.totals", counts=[saying("alert_total.fired", count=1201)])
    item = saying("alert.item", facts=[saying("alert_state.firing", name="🔴 **Rare**", labels="")])
    assert lines[2].startswith(item)
    assert lines[-1] == saying("alert.others", count=1191, names="🔴 Noise (1,191)")
    assert "Rare is firing" in wording.briefing(alerts)
    assert saying("alert_state.firing", name="Rare", labels="") in spoken_report(alerts)


MARKUP = st.lists(st.sampled_from([*"[]()<>!*_`#\\\n ", "![a](b)", "http://a", "<b>", "a"])).map("".join)


@given(MARKUP, MARKUP, MARKUP)
def test_what_a_sender_wrote_makes_no_markup(name, label, text):
    sent = alert(name, summary=text, **{f"a{label}": text}) | {"generatorURL": f"http://a{text}"}
    [_, line, _] = MarkdownIt().parse(report(stored(read(group(sent)))))
    assert not {token.type for token in line.children} & {"link_open", "image", "html_inline"}


def test_a_lasting_storm_is_reported_steadily():
    times = []
    for now in range(600):
        if may_report(times, now):
            times.append(now)
    assert all(later - earlier > 60 for earlier, later in zip(times, times[MOST_REPORTS:], strict=False))
    assert max(later - earlier for earlier, later in pairwise(times)) < 60
    assert may_report(times, -3600), "a clock that is set back must not silence alerts"


@pytest.mark.parametrize("label", ["instance", "zz_shard"])
def test_what_tells_two_alerts_apart_is_shown(label):
    shared = {f"a{n:02}": "same" for n in range(25)}
    alerts = stored(read(group(*(alert(**shared, **{label: host}) for host in ("web1", "web2")))))
    for text in (report(alerts), spoken_report(alerts), wording.briefing(alerts)):
        assert f"{label}=web1" in text
        assert f"{label}=web2" in text
    assert f"{label}=web2" in report(alerts[1:], firing=alerts)


def test_a_lone_alert_names_its_host():
    alerts = stored(read(group(alert(**{f"a{n:02}": "same" for n in range(11)}, instance="web1"))))
    assert "instance=web1" in report(alerts)


def test_grafanas_error_runbook_and_values_are_shown():
    sent = alert("DatasourceError", datasource_uid="P1", ref_id="A", rulename="Disk full") | {
        "annotations": {
            "Error": "connection refused",
            "runbook_url": "https://wiki.example/disk_full",
            "summary": "The disk is full",
        },
        "values": {"B": 97.5, "C": 1, "D": None},
    }
    alone, two = stored(read(group(sent))), stored(read(group(sent, alert())))
    for text in (report(alone), report(two), wording.briefing(two)):
        for fact in ("Error: connection refused", "https://wiki.example/disk_full", "B=97.5, C=1"):
            assert fact in text
    assert "connection refused" in spoken_report(alone)
    assert alone[0].values == {"B": 97.5, "C": 1}
