"""The schedule channel: hands an agent a request at the times that a cron line names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from talkbridge.access import Access
from talkbridge.common.clock import Clock
from talkbridge.config import RoomConfig, ScheduleConfig
from talkbridge.core.tasks import Tasks
from talkbridge.store import Store
from talkbridge.store.origin import Origin
from talkbridge.store.tasks import NewTask


def next_run(schedule: ScheduleConfig, after: float) -> float:
    """The schedule's first slot after a time.

    As in cron, one that a clock change skips runs just after the change, and one that it repeats runs once.
    """
    runs = CronSim(schedule.cron, datetime.fromtimestamp(after, ZoneInfo(schedule.timezone)))
    return next(run.timestamp() for run in runs if run.timestamp() > after)


def _last_run(schedule: ScheduleConfig, until: float) -> float:
    start = datetime.fromtimestamp(until + 1, ZoneInfo(schedule.timezone))
    runs = CronSim(schedule.cron, start, reverse=True)
    return next(run.timestamp() for run in runs if run.timestamp() <= until)


def scheduled_task(name: str, room: RoomConfig, text: str) -> NewTask:
    """The request that a schedule makes. It has no person and no chat."""
    return NewTask(
        agent=room.agent,
        origin=Origin.SCHEDULE,
        text=text,
        room=room.token,
        context={"schedule": name},
    )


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


class Scheduler:
    """Submits each schedule's task when it is due. Its progress is in the store, so a restart loses none."""

    def __init__(self, store: Store, access: Access, clock: Clock, tasks: Tasks) -> None:
        self._store = store
        self._access = access
        self._clock = clock
        self._tasks = tasks

    async def run(self, *, ran_until: float) -> None:
        """Run until cancelled. Slots up to the time `ran_until` have run, though a restored store forgot."""
        for name, schedule in self._access.config.schedules.items():
            with self._progress(name, schedule) as progress:
                if progress.due <= ran_until:
                    progress.due = next_run(schedule, ran_until)
        while True:
            for name, schedule in self._access.config.schedules.items():
                self._start_if_due(name, schedule)
            await self._clock.sleep(1)  # never longer, so that a reload or a step of the clock is noticed

    @contextmanager
    def _progress(self, name: str, schedule: ScheduleConfig) -> Iterator[_Progress]:
        """Yield the schedule's progress, and save it if it has changed."""
        fact, when = f"schedule:{name}", [schedule.cron, schedule.timezone]
        saved = self._store.fact(fact) or {}
        if saved.get("when") == when:
            progress = _Progress(**saved)
        else:  # new or changed: count from now
            progress = _Progress(when, next_run(schedule, self._clock.now()), saved.get("task"))
        yield progress
        if asdict(progress) != saved:
            self._store.set_fact(fact, asdict(progress))

    def _start_if_due(self, name: str, schedule: ScheduleConfig) -> None:
        store, now = self._store, self._clock.now()
        upcoming, running = next_run(schedule, now), store.age_clock.running
        with self._progress(name, schedule) as progress:
            if upcoming < progress.due:  # the clock has gone back
                progress.take(schedule, _last_run(schedule, progress.due - 1), running)
                progress.due = upcoming
        if not store.age_clock.is_steady or now < progress.due:
            return
        previous = store.tasks.get(progress.task) if progress.task else None
        if previous and not previous.ended_at:  # runs never overlap
            return
        with store.transaction(), self._progress(name, schedule) as progress:
            progress.due = upcoming  # so that all the runs that were missed become this one
            if progress.take(schedule, _last_run(schedule, now), running):
                room = self._access.config.rooms[schedule.room]
                progress.task = self._tasks.submit(scheduled_task(name, room, schedule.text)).id
