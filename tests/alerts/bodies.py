"""Bodies in the form that each sender's source code gives them."""

STARTED = "2026-12-31T03:12:00.123456789Z"
LATER = "2026-12-31T04:00:00+00:00"


def alert(name="UnitDown", status="firing", started=STARTED, summary="It has stopped", **labels):
    labels = {"alertname": name, **labels}
    return {
        "status": status,
        "labels": labels,
        "annotations": {"summary": summary},
        "startsAt": started,
        "endsAt": "0001-01-01T00:00:00Z" if status == "firing" else LATER,
        "generatorURL": "http://prometheus:9090/graph?g0.expr=up+%3D%3D+0&g0.tab=1",
        "fingerprint": "-".join(labels.values()),
    }


def group(*alerts, truncated=0):
    return {
        "version": "4",
        "receiver": "talkbridge",
        "status": "firing" if any(each["status"] == "firing" for each in alerts) else "resolved",
        "alerts": list(alerts),
        "groupLabels": {},
        "commonLabels": {},
        "commonAnnotations": {},
        "externalURL": "http://alertmanager:9093",
        "groupKey": "{}:{}",
        "truncatedAlerts": truncated,
    }


def grafana_test(started=STARTED):
    """What the Test button sends. Its start is the moment of the click."""
    sent = alert("TestAlert", started=started, summary="Notification test", instance="Grafana") | {
        "generatorURL": "",
        "silenceURL": "http://grafana:3000/alerting/silence/new?alertmanager=grafana",
        "dashboardURL": "",
        "panelURL": "",
        "values": None,
        "valueString": "[ metric='foo' labels={instance=bar} value=10 ]",
    }
    return group(sent) | {
        "version": "1",
        "orgId": 1,
        "state": "alerting",
        "title": "[FIRING:1]",
        "message": "",
    }


def kuma(status, time="2026-12-31 03:12:00.123", important=True, **monitor):
    said = "200 - OK" if status == 1 else "connect ECONNREFUSED"
    return {
        "heartbeat": {
            "monitorID": 7,
            "status": status,
            "time": time,
            "msg": said,
            "ping": None,
            "important": important,
            "timezone": "Europe/London",
        },
        "monitor": {
            "id": 7,
            "name": "Website",
            "description": None,
            "type": "http",
            "url": "https://example.com/health",
            "hostname": None,
            "port": None,
            "docker_container": "",
            "tags": [
                {"id": 1, "monitor_id": 7, "tag_id": 1, "name": "unit", "value": "nginx", "color": "#059669"},
                {"id": 2, "monitor_id": 7, "tag_id": 2, "name": "public", "value": "", "color": "#2563EB"},
            ],
            **monitor,
        },
        "msg": f"[Website] [{'✅ Up' if status == 1 else '🔴 Down'}] {said}",
    }


KUMA_TEST = {"heartbeat": None, "monitor": None, "msg": "My Webhook Alert (1) Testing"}


def down(unit, **more):
    return alert(unit=unit, **more)


def up(unit, **more):
    return alert(unit=unit, status="resolved", **more)
