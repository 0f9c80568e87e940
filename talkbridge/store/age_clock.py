"""Gives a lower bound on a stored row's age, even if the wall clock has jumped."""

from itertools import pairwise
from typing import Any, NamedTuple

from talkbridge.common.clock import HOUR, MINUTE, Clock
from talkbridge.store.database import Database

UNSTEADY_FOR = MINUTE  # time for NTP to correct the date that a machine started with

_LEAST_JUMP = 1.0
_LARGE_JUMP = HOUR
_LEAST_LEAD = 10 * MINUTE
_SAVED_EVERY = 5 * MINUTE  # running time that a kill loses counts as a gap, which only delays pruning
_MOST_GAPS = 32


class _Gap(NamedTuple):
    """Time that only the wall clock saw pass: a jump forward or downtime, which look the same."""

    at: float
    """When it was noticed, in seconds of running time."""
    seconds: float


class AgeClock:
    """Dates rows and judges their age, so that a wrong date never expires or prunes anything early.

    It compares the wall clock with the bridge's running time, which no change of the date can move.
    """

    def __init__(self, database: Database, clock: Clock) -> None:
        self._db = database
        self._clock = clock
        saved = database.fact("timeline") or self._first_record()
        self._started: float = clock.monotonic() - saved["running"]
        self._offset: float = saved["wall"] - saved["running"]
        self._gaps = [_Gap(*gap) for gap in saved["gaps"]]
        self._steady_from: float = saved["steady_from"]
        self._save_at: float | None = None  # until the first tick: a command must not save over the bridge

    def now(self) -> float:
        """The wall time, for dating a row. Reading it here records any jump that the row's date includes."""
        wall, _ = self._observe()
        return wall

    @property
    def running(self) -> float:
        """Seconds for which a bridge has run on this store, over all its starts."""
        return self._clock.monotonic() - self._started

    @property
    def is_steady(self) -> bool:
        """False just after a large jump or a long downtime, while the date may yet be corrected."""
        _, running = self._observe()
        return running >= self._steady_from

    def false_lead(self, skew: float) -> float:
        """By how much the date is wrongly ahead, when another machine's is `skew` seconds ahead of it.

        Either date could be the wrong one. It is ours only if jumps and downtime can account for the lead.
        """
        self._observe()
        return -skew if _LEAST_LEAD < -skew < sum(gap.seconds for gap in self._gaps) + _LEAST_LEAD else 0

    def cutoff(self, seconds: float) -> float:
        """The time before which a row's date proves that the row is at least `seconds` old."""
        wall, running = self._observe()
        return wall - seconds - sum(gap.seconds for gap in self._gaps if gap.at >= running - seconds)

    def tick(self) -> None:
        """Look for a jump, and save the record when that is due. The daemon calls it once a second."""
        wall, running = self._observe()
        if running >= (self._save_at or 0):
            self._save(wall, running)
            self._save_at = running + _SAVED_EVERY

    def _save(self, wall: float, running: float) -> None:
        record = {"wall": wall, "running": running, "gaps": self._gaps, "steady_from": self._steady_from}
        self._db.set_fact("timeline", record)

    def _first_record(self) -> dict[str, Any]:
        # An older store has no such record, but its health report shows when it last ran.
        wall = (self._db.fact("health") or {}).get("at", self._clock.now())
        return {"wall": wall, "running": 0, "gaps": [], "steady_from": 0}

    def _observe(self) -> tuple[float, float]:
        """Return the wall time and the running time, after noting any jump since the last look."""
        wall, running = self._read_clocks()
        jump = wall - running - self._offset
        if abs(jump) >= _LEAST_JUMP:
            self._offset += jump
            if abs(jump) > _LARGE_JUMP:
                self._steady_from = running + UNSTEADY_FOR
            if jump > 0:
                self._add_gap(_Gap(running, jump))
            else:
                self._take_back(-jump)
            if self._save_at is not None:
                self._save(wall, running)
                self._save_at = 0  # and again at the next tick, in case this transaction is undone
        return wall, running

    def _read_clocks(self) -> tuple[float, float]:
        while True:  # a pause between two readings would look like a jump
            before, wall, after = self.running, self._clock.now(), self.running
            if after - before < _LEAST_JUMP / 2:
                return wall, after

    def _add_gap(self, gap: _Gap) -> None:
        self._gaps.append(gap)
        if len(self._gaps) > _MOST_GAPS:
            # Dating a gap later is safe, and delays pruning. So merge where that delay is least.
            delays = [older.seconds * (newer.at - older.at) for older, newer in pairwise(self._gaps)]
            index = delays.index(min(delays))
            older, newer = self._gaps[index : index + 2]
            self._gaps[index : index + 2] = [_Gap(newer.at, older.seconds + newer.seconds)]

    def _take_back(self, seconds: float) -> None:
        """Cancel the latest gaps after a jump back, so that pruning resumes once a date is corrected."""
        while self._gaps and seconds > 0:
            gap = self._gaps.pop()
            if gap.seconds > seconds:
                self._gaps.append(_Gap(gap.at, gap.seconds - seconds))
            seconds -= gap.seconds
