"""The schedule channel: hands an agent a request at the times that a cron line names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from talkbridge.access import Access
from talkbridge.common.clock import Clock
from talkbridge.common.slots import SlotProgress, next_run
from talkbridge.config import RoomConfig, ScheduleConfig
from talkbridge.core.tasks import Tasks
from talkbridge.store import Store
from talkbridge.store.origin import Origin
from talkbridge.store.tasks import NewTask


def scheduled_task(name: str, room: RoomConfig, text: str) -> NewTask:
    """The request that a schedule makes. It has no person and no chat."""
    return NewTask(
        agent=room.agent,
        origin=Origin.SCHEDULE,
        text=text,
        room=room.token,
        context={"schedule": name},
    )


@dataclass(slots=True, kw_only=True)
class _Progress(SlotProgress):
    """How far a schedule has come under the cron line and zone `when`, and its latest task."""

    when: list[str]
    task: int | None = None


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
            progress = _Progress(when=when, due=next_run(schedule, self._clock.now()), task=saved.get("task"))
        yield progress
        if asdict(progress) != saved:
            self._store.set_fact(fact, asdict(progress))

    def _start_if_due(self, name: str, schedule: ScheduleConfig) -> None:
        store, now = self._store, self._clock.now()
        running = store.age_clock.running
        with self._progress(name, schedule) as progress:
            progress.rewind(schedule, now, running)
        if not store.age_clock.is_steady or now < progress.due:
            return
        previous = store.tasks.get(progress.task) if progress.task else None
        if previous and not previous.ended_at:  # runs never overlap
            return
        with store.transaction(), self._progress(name, schedule) as progress:
            if progress.advance(schedule, now, running):
                room = self._access.config.rooms[schedule.room]
                progress.task = self._tasks.submit(scheduled_task(name, room, schedule.text)).id
