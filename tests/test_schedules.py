from datetime import datetime

import pytest

from talkbridge import Failed
from talkbridge.common.clock import DAY, HOUR, MINUTE
from talkbridge.common.slots import next_run
from talkbridge.config import ScheduleConfig
from talkbridge.store.age_clock import UNSTEADY_FOR
from talkbridge.store.backup import open_backup, open_snapshot
from tests.support.ops import Gate, Ops, recording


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


def schedule(harness, agent, text="check"):
    """Start with a daily schedule that is half a day away."""
    hour = int(harness.clock.now() // HOUR + 12) % 24
    harness.config["schedules"] = {
        "nightly": {"room": "ops", "cron": f"0 {hour} * * *", "timezone": "UTC", "text": text}
    }
    snag = harness.start_with_snag(agent)
    harness.wait_for_store(lambda store: store.fact("schedule:nightly"))
    return snag


def test_a_schedule_has_no_user_and_its_text_becomes_a_notice(harness):
    snag = schedule(
        harness, lambda request: f"{request.user} {request.channel} {request.room} {request.context}"
    )
    harness.clock.advance(DAY)
    assert snag.wait_for_notice() == "Done: None schedule ops {'schedule': 'nightly'}"


def test_nothing_is_silent_and_a_failure_is_a_notice(harness):
    def check(request):
        if request.memory.setdefault("runs", []):
            raise Failed("the backup is missing")
        request.memory["runs"].append(1)

    snag = schedule(harness, check)
    harness.clock.advance(DAY)
    harness.wait_for_store(lambda store: store.fact("memory:ops"))
    harness.clock.advance(DAY)
    snag.wait_for_notice()
    assert [message.text for message in harness.bot_messages()] == ["Done: failed - the backup is missing"]


def test_a_schedule_proposes_in_its_room(harness):
    ops = Ops()
    snag = schedule(harness, ops.agent, "restart web-1")
    harness.clock.advance(DAY)
    assert snag.approve(snag.wait_for_proposal().number).startswith("Restarted web-1.")
    assert ops.ran == ["web-1"]


def test_runs_missed_while_down_become_one(harness):
    ops = Ops()
    snag = schedule(harness, ops.agent)
    harness.bridge.kill()
    harness.clock.advance(5 * DAY)
    harness.start()
    harness.wait_until_caught_up()
    harness.clock.advance(UNSTEADY_FOR)
    snag.wait_for_notice()
    harness.bridge.kill()
    harness.start()
    harness.wait_until_caught_up()
    assert ops.asked == ["check"]


@pytest.mark.simulator
def test_runs_never_overlap(harness):
    gate, started = Gate(), []

    def slow(request):
        started.append(request)
        gate.pass_through()
        return f"run {len(started)}"

    harness.config["agents"]["ops"]["timeout"] = "9d"
    snag = schedule(harness, slow)
    harness.clock.advance(DAY)
    gate.wait()
    harness.clock.advance(3 * DAY)
    assert snag.ask("go 0").startswith("Not run")  # the loop has gone round since the jump
    assert len(started) == 1
    gate.open()
    snag.wait_for_notice("run 1")
    harness.clock.advance(1)
    snag.wait_for_notice("run 2")
    harness.wait_until_caught_up()
    assert len(started) == 2


class Watch:
    """A bridge with one schedule, whose clock starts at 19:00:30."""

    def __init__(self, harness, cron="0 7 * * *", answer=None):
        self.harness, self.clock, self.runs = harness, harness.clock, []
        self.clock.set_forward((19 * HOUR + 30 - self.clock.now()) % DAY)
        harness.config["schedules"] = {
            "job": {"room": "ops", "cron": cron, "timezone": "UTC", "text": "check"}
        }
        harness.start(recording(self.runs, lambda request: answer))
        harness.wait_for_store(lambda store: store.fact("schedule:job"))

    def runs_in(self, seconds):
        """Let this much time pass, and count the runs that it brings."""
        before, looks = len(self.runs), []
        self.clock.advance(seconds)

        def has_looked_twice(store):
            self.clock.advance(1)
            looks.append(store)
            return len(looks) > 2 and self.harness.core.is_idle

        self.harness.wait_for_store(has_looked_twice)
        return len(self.runs) - before

    def jump(self, seconds):
        self.clock.set_forward(seconds)
        assert self.runs_in(0) == 0


@pytest.mark.parametrize("days", [8, 800, -20_000])
@pytest.mark.simulator
def test_a_wrong_date_that_is_soon_corrected_changes_nothing(harness, days):
    watch = Watch(harness)
    assert watch.runs_in(12 * HOUR) == 1
    watch.jump(days * DAY)
    watch.jump(-days * DAY)
    assert [watch.runs_in(hours * HOUR) for hours in (1, 22, 1)] == [0, 0, 1]


@pytest.mark.parametrize(("days", "caught_up"), [(30, 1), (-20_000, 0)])
@pytest.mark.simulator
def test_a_daily_schedule_goes_on_under_a_wrong_date_and_after_it(harness, days, caught_up):
    watch = Watch(harness)
    watch.jump(days * DAY)
    assert [watch.runs_in(hours * HOUR) for hours in (1, 11, 12)] == [caught_up, 1, 0]
    watch.jump(-days * DAY)
    watch.runs_in(HOUR)  # a correction forward looks like downtime, so it may bring a run
    assert [watch.runs_in(hours * HOUR) for hours in (10, 1, 24)] == [0, 1, 1]


@pytest.mark.parametrize("hours", [0.5, 3, 24])
@pytest.mark.simulator
def test_a_slot_that_comes_round_again_does_not_run_again(harness, hours):
    watch = Watch(harness)
    assert watch.runs_in(12 * HOUR) == 1
    watch.jump(-hours * HOUR)
    assert [watch.runs_in(hours * HOUR), watch.runs_in(DAY)] == [0, 1]


@pytest.mark.simulator
def test_a_frequent_schedule_goes_on_when_the_clock_is_set_back(harness):
    watch = Watch(harness, "*/5 * * * *")
    assert watch.runs_in(5 * MINUTE) == 1
    watch.jump(-3 * HOUR)
    assert [watch.runs_in(5 * MINUTE) for _ in range(3)] == [1, 1, 1]


@pytest.mark.simulator
def test_a_slot_that_the_room_shows_as_run_is_not_caught_up_after_a_restore(harness):
    watch, state, backup = (
        Watch(harness, answer="all is well"),
        harness.folder / "state",
        harness.folder / "backup.db",
    )
    with open_snapshot(state) as snapshot:
        snapshot.save(backup)
    assert watch.runs_in(12 * HOUR) == 1
    harness.snag.wait_for_notice("all is well")
    harness.bridge.stop()
    with open_backup(backup) as opened:
        opened.restore(state)
    harness.start()
    harness.wait_until_caught_up()
    assert [watch.runs_in(hours * HOUR) for hours in (1, 23)] == [0, 1]
