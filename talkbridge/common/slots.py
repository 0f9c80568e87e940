"""A cron line's slots, which are the times that it names, and how to deal with each of them once."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol
from zoneinfo import ZoneInfo

from cronsim import CronSim


class Recurring(Protocol):
    """A schedule or a repeating reminder."""

    @property
    def cron(self) -> str: ...

    @property
    def timezone(self) -> str: ...


def next_run(schedule: Recurring, after: float) -> float:
    """The schedule's first slot after a time.

    As in cron, one that a clock change skips runs just after the change, and one that it repeats runs once.
    """
    runs = CronSim(schedule.cron, datetime.fromtimestamp(after, ZoneInfo(schedule.timezone)))
    return next(run.timestamp() for run in runs if run.timestamp() > after)


def last_run(schedule: Recurring, until: float) -> float:
    """The schedule's latest slot up to a time."""
    start = datetime.fromtimestamp(until + 1, ZoneInfo(schedule.timezone))
    runs = CronSim(schedule.cron, start, reverse=True)
    return next(run.timestamp() for run in runs if run.timestamp() <= until)


@dataclass(slots=True, kw_only=True)
class SlotProgress:
    """How far a schedule has come. `running` is the bridge's running time, which a changed date leaves."""

    due: float
    recent: list[list[float]] = field(default_factory=list)
    """Slots that have been dealt with, each with the running time at which it is forgotten."""

    def rewind(self, schedule: Recurring, now: float, running: float) -> None:
        """Count from now again, if the clock has gone back."""
        if (upcoming := next_run(schedule, now)) < self.due:
            self._take(schedule, last_run(schedule, self.due - 1), running)
            self.due = upcoming

    def advance(self, schedule: Recurring, now: float, running: float) -> bool:
        """Deal with all the slots up to now as one, and return whether the latest is still to be run."""
        self.due = next_run(schedule, now)
        return self._take(schedule, last_run(schedule, now), running)

    def _take(self, schedule: Recurring, slot: float, running: float) -> bool:
        """Note the slot as dealt with, and return whether that is news.

        It is remembered for two of the schedule's intervals. So a clock that goes back a little repeats
        nothing, and one that goes back a long way does not silence the schedule until it has caught up.
        """
        self.recent = [[known, until] for known, until in self.recent if until > running]
        if any(known == slot for known, _ in self.recent):
            return False
        self.recent.append([slot, running + next_run(schedule, next_run(schedule, slot)) - slot])
        return True
