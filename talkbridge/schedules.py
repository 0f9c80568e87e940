"""The schedule channel: hands an agent a request at the times that a cron line names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from talkbridge.config import RoomConfig, ScheduleConfig
from talkbridge.core import Core
from talkbridge.store.origin import Origin
from talkbridge.store.tasks import NewTask


def next_run(schedule: ScheduleConfig, after: float) -> float:
    """Like cron: a time that a clock change skips runs just after it, and one that it repeats runs once."""
    runs = CronSim(schedule.cron, datetime.fromtimestamp(after, ZoneInfo(schedule.timezone)))
    return next(run.timestamp() for run in runs if run.timestamp() > after)


def _last_run(schedule: ScheduleConfig, until: float) -> float:
    start = datetime.fromtimestamp(until + 1, ZoneInfo(schedule.timezone))
    runs = CronSim(schedule.cron, start, reverse=True)
    return next(run.timestamp() for run in runs if run.timestamp() <= until)


def scheduled_task(name: str, room: RoomConfig, text: str) -> NewTask:
    """It has no user and no chat, and its answer is a notice."""
    return NewTask(
        agent=room.agent,
        origin=Origin.SCHEDULE,
        text=text,
        room=room.token,
        context={"schedule": name},
    )


async def run_schedules(core: Core) -> None:
    await core.started()
    ran_until = core.recovery.behind_until  # the store has forgotten these slots, and they have run
    for name, schedule in core.config.schedules.items():
        with _progress(core, name, schedule) as progress:
            if progress.due <= ran_until:
                progress.due = next_run(schedule, ran_until)
    while True:
        for name, schedule in core.config.schedules.items():
            _start_if_due(core, name, schedule)
        await core.clock.sleep(1)  # never longer, so that a reload or a step of the clock is noticed


@dataclass(slots=True)
class _Progress:
    """How far a schedule has come. A slot is one of the times that its cron line names."""

    when: list[str]
    due: float
    task: int | None = None
    recent: list[list[float]] = field(default_factory=list)
    """Slots that have been dealt with, each with the running time at which it is forgotten."""

    def take(self, schedule: ScheduleConfig, slot: float, running: float) -> bool:
        """Note the slot as dealt with, and return whether that is news.

        It is remembered for two of the schedule's intervals. So a clock that goes back a little repeats
        nothing, and one that goes back a long way does not silence the schedule until it has caught up.
        """
        self.recent = [[known, until] for known, until in self.recent if until > running]
        if any(known == slot for known, _ in self.recent):
            return False
        self.recent.append([slot, running + next_run(schedule, next_run(schedule, slot)) - slot])
        return True


@contextmanager
def _progress(core: Core, name: str, schedule: ScheduleConfig) -> Iterator[_Progress]:
    """Yield the schedule's progress, and save it if it has changed."""
    fact, when = f"schedule:{name}", [schedule.cron, schedule.timezone]
    saved = core.store.fact(fact) or {}
    if saved.get("when") == when:
        progress = _Progress(**saved)
    else:  # new or changed: count from now
        progress = _Progress(when, next_run(schedule, core.clock.now()), saved.get("task"))
    yield progress
    if asdict(progress) != saved:
        core.store.set_fact(fact, asdict(progress))


def _start_if_due(core: Core, name: str, schedule: ScheduleConfig) -> None:
    store, now = core.store, core.clock.now()
    upcoming, running = next_run(schedule, now), store.age_clock.running
    with _progress(core, name, schedule) as progress:
        if upcoming < progress.due:  # the clock has gone back
            progress.take(schedule, _last_run(schedule, progress.due - 1), running)
            progress.due = upcoming
    if not store.age_clock.is_steady or now < progress.due:
        return
    previous = store.tasks.get(progress.task) if progress.task else None
    if previous and not previous.ended_at:  # runs never overlap
        return
    with store.transaction(), _progress(core, name, schedule) as progress:
        progress.due = upcoming  # so that all the runs that were missed become this one
        if progress.take(schedule, _last_run(schedule, now), running):
            room = core.config.rooms[schedule.room]
            progress.task = core.tasks.submit(scheduled_task(name, room, schedule.text)).id
