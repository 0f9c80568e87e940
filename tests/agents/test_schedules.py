from datetime import datetime

import pytest

from talkbridge import Failed
from talkbridge.clock import DAY, HOUR
from talkbridge.config import ScheduleConfig
from talkbridge.schedules import next_run
from tests.ops import Gate, Ops


@pytest.mark.parametrize(
    ("cron", "start", "runs"),
    [
        # London's clocks go from 01:00 to 02:00 on 28 March 2027, and from 02:00 to 01:00 on 31 October.
        ("0 7 * * *", "03-27 00:00", ["03-27 07:00", "03-28 06:00", "03-29 06:00"]),
        ("0 7 * * *", "10-30 00:00", ["10-30 06:00", "10-31 07:00", "11-01 07:00"]),
        ("30 1 * * *", "03-27 00:00", ["03-27 01:30", "03-28 01:00", "03-29 00:30"]),
        ("30 1 * * *", "10-30 00:00", ["10-30 00:30", "10-31 00:30", "11-01 01:30"]),
        ("30 1 * * *", "10-31 01:10", ["11-01 01:30"]),
        ("30 * * * *", "03-28 00:00", ["03-28 00:30", "03-28 01:30", "03-28 02:30"]),
        ("30 * * * *", "10-31 00:00", ["10-31 00:30", "10-31 01:30", "10-31 02:30"]),
    ],
)
def test_runs_keep_local_time_across_both_clock_changes(cron, start, runs):
    def utc(text):
        return datetime.fromisoformat(f"2027-{text}Z").timestamp()

    schedule = ScheduleConfig(room="ops", cron=cron, timezone="Europe/London", text="check")
    now = utc(start)
    for run in runs:
        now = next_run(schedule, now + 0.5)
        assert now == utc(run)


def schedule(stage, agent, text="check"):
    """Start with a daily schedule that is half a day away."""
    hour = int(stage.clock.now() // HOUR + 12) % 24
    stage.config["schedules"] = {
        "nightly": {"room": "ops", "cron": f"0 {hour} * * *", "timezone": "UTC", "text": text}
    }
    snag = stage.start(agent)
    stage.wait_for_store(lambda store: store.fact("schedule:nightly"))
    return snag


def test_a_schedule_has_no_user_and_its_text_becomes_a_notice(stage):
    snag = schedule(
        stage, lambda request: f"{request.user} {request.channel} {request.room} {request.context}"
    )
    stage.clock.advance(DAY)
    assert snag.wait_for_notice() == "Done: None schedule ops {'schedule': 'nightly'}"


def test_nothing_is_silent_and_a_failure_is_a_notice(stage):
    def check(request):
        if request.memory.setdefault("runs", []):
            raise Failed("the backup is missing")
        request.memory["runs"].append(1)

    snag = schedule(stage, check)
    stage.clock.advance(DAY)
    stage.wait_for_store(lambda store: store.fact("memory:ops"))
    stage.clock.advance(DAY)
    snag.wait_for_notice()
    assert [message.text for message in stage.said()] == ["Done: failed - the backup is missing"]


def test_a_schedule_proposes_in_its_room(stage):
    ops = Ops()
    snag = schedule(stage, ops.agent, "restart web-1")
    stage.clock.advance(DAY)
    assert snag.approve(snag.wait_for_proposal().number).startswith("Restarted web-1.")
    assert ops.ran == ["web-1"]


def test_runs_missed_while_down_become_one(stage):
    ops = Ops()
    snag = schedule(stage, ops.agent)
    stage.bridge.kill()
    stage.clock.advance(5 * DAY)
    stage.start()
    snag.wait_for_notice()
    stage.bridge.kill()
    stage.start()
    stage.settle()
    assert ops.asked == ["check"]


def test_runs_never_overlap(sim):
    gate, started = Gate(), []

    def slow(request):
        started.append(request)
        gate.pass_through()
        return f"run {len(started)}"

    sim.config["agents"]["ops"]["timeout"] = "9d"
    snag = schedule(sim, slow)
    sim.clock.advance(DAY)
    gate.wait()
    sim.clock.advance(3 * DAY)
    assert snag.ask("go 0").startswith("Not run")  # the loop has gone round since the jump
    assert len(started) == 1
    gate.open()
    snag.wait_for_notice("run 1")
    sim.clock.advance(1)
    snag.wait_for_notice("run 2")
    sim.settle()
    assert len(started) == 2
