"""The seconds between requests for news, by what else is watching and by what a request costs."""

import math
from collections import deque
from collections.abc import Callable
from enum import Enum, auto

from talkbridge.common.clock import HOUR, MINUTE, Clock
from talkbridge.common.notifier import Notifier

FASTEST_GAP = 0.92  # a long poll looks once a second, and this leaves time for the read that follows

_RECONSIDER_EVERY = 1


class Coverage(Enum):
    """What would announce the next message, apart from the notifications and the room list."""

    WAKEUPS = auto()
    POLLS = auto()  # every room has one
    NONE = auto()


class RequestTime:
    """How long one kind of request takes: the least of the last three, so that one slow one is ignored."""

    def __init__(self, guess: float | None = None) -> None:
        """A `guess` counts as the first measurement."""
        self._recent = deque([] if guess is None else [guess], maxlen=3)

    def note(self, seconds: float) -> None:
        self._recent.append(seconds)

    def gap(self, *, share: float, least: float, most: float) -> float:
        """The seconds between requests that keep a PHP worker busy `share` of the time, within limits."""
        return min(max(min(self._recent, default=0) / share, least), most)


def notification_gap(coverage: Coverage) -> float:
    """The seconds between two lists of notifications.

    Beside wake-ups they only find new rooms and rooms without the webhook bot. Beside polls they only need
    clearing.
    """
    return {Coverage.NONE: FASTEST_GAP, Coverage.WAKEUPS: 4, Coverage.POLLS: MINUTE}[coverage]


def safety_net_gap(coverage: Coverage, cost: RequestTime) -> float:
    """The seconds between room lists that only catch what other sources miss, such as a silent message."""
    if coverage is Coverage.NONE:
        return cost.gap(share=0.02, least=5, most=5 * MINUTE)
    if coverage is Coverage.WAKEUPS:
        return cost.gap(share=0.004, least=15, most=10 * MINUTE)
    return 5 * MINUTE


def urgent_list_gap(cost: RequestTime) -> float:
    """The seconds between room lists when messages may be waiting for one."""
    return cost.gap(share=0.25, least=FASTEST_GAP, most=MINUTE)


def full_list_gap(cost: RequestTime) -> float:
    """The seconds between lists of all the rooms, changed or not."""
    return cost.gap(share=0.001, least=5 * MINUTE, most=6 * HOUR)


class IntervalTimer:
    """Keeps a gap between the starts of a loop's rounds."""

    def __init__(self, clock: Clock) -> None:
        self.started_at = -math.inf
        self.changed = Notifier()
        self._clock = clock

    async def next_round(self, gap: Callable[[], float]) -> None:
        """Wait until `gap()` seconds after the last round began. The gap may change during the wait."""
        while (left := self.started_at + gap() - self._clock.monotonic()) > 0:
            with self._clock.move_on_after(min(left, _RECONSIDER_EVERY)):
                await self.changed.wait()
        self.started_at = self._clock.monotonic()
