"""What `status` says of the work that webhooks bring."""

import pytest

from talkbridge import Failed
from tests.alerts.bodies import alert, down
from tests.alerts.steps import SECRET, accept_alerts, start_runbooks

pytestmark = pytest.mark.simulator


def broken(request):
    raise Failed("it is broken.")


@pytest.mark.slow
def test_status_counts_the_alerts_that_wait(harness, cli):
    accept_alerts(harness)
    start_runbooks(harness)
    harness.send_alerts(*(down(f"u{n}") for n in range(60)))
    assert "alert UnitDown in ops: 60 firing, 20 waiting for the agent\n" in cli("status").out


def test_status_names_what_the_agent_failed_on(harness, cli):
    accept_alerts(harness)
    capture = {"kind": "capture", "agent": "ops", "user": harness.alice.id, "secret": SECRET}
    harness.config["webhooks"]["notes"] = capture
    harness.start(broken)
    harness.post_webhook(
        {"capture_id": "1", "text": "milk"}, "notes", **{"X-Snag-Secret": SECRET}
    ).raise_for_status()
    harness.send_alerts(alert("DatabaseDown"))
    lines = cli("status").out.splitlines()
    assert "alert DatabaseDown in ops: 1 firing, 1 that the agent failed on" in lines
    assert "failed, with no room to say so in: t1; see `talkbridge tasks ID`" in lines
