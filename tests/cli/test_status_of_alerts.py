"""What `status` says of the work that webhooks bring."""

import httpx

from talkbridge import Failed
from tests.alerts.bodies import alert, down
from tests.alerts.monitored import SECRET, Monitored


def broken(request):
    raise Failed("it is broken.")


def test_status_counts_the_alerts_that_wait(sim, cli):
    with httpx.Client(trust_env=False) as http:
        room = Monitored(sim, http)
        room.start_runbooks()
        room.send(*(down(f"u{n}") for n in range(60)))
    assert "alert UnitDown in ops: 60 firing, 40 waiting for the agent\n" in cli("status").out


def test_status_names_what_the_agent_failed_on(sim, cli):
    with httpx.Client(trust_env=False) as http:
        room = Monitored(sim, http)
        capture = {"kind": "capture", "agent": "ops", "user": sim.alice.id, "secret": SECRET}
        sim.config["webhooks"]["notes"] = capture
        sim.start(broken)
        room.post(
            {"capture_id": "1", "text": "milk"}, "notes", **{"X-Snag-Secret": SECRET}
        ).raise_for_status()
        room.send(alert("DatabaseDown"))
    lines = cli("status").out.splitlines()
    assert "alert DatabaseDown in ops: 1 firing, 1 that the agent failed on" in lines
    assert "failed, with no room to say so in: t1; see `talkbridge tasks ID`" in lines
