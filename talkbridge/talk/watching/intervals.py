"""How often to ask the server for news. That depends on what else is watching, and on what asking costs."""

import math
from collections import deque
from collections.abc import Callable
from enum import Enum, auto

from talkbridge.common.clock import HOUR, MINUTE, Clock
from talkbridge.common.notifier import Notifier

PROMPT = 0.92  # a little more often than a waiting poll looks, since a read has to follow

_RECONSIDER_EVERY = 1


class Cover(Enum):
    """What would tell of the next message, apart from the notifications and the room list."""

    WAKEUPS = auto()
    POLLS = auto()  # every room has one
    NOTHING = auto()


class Cost:
    """How long a request takes: the least of the last few, so that one slow moment changes nothing."""

    def __init__(self, guess: float | None = None) -> None:
        """A `guess` counts as the first measurement."""
        self._recent = deque([] if guess is None else [guess], maxlen=3)

    def note(self, seconds: float) -> None:
        self._recent.append(seconds)

    def gap(self, *, share: float, least: float, most: float) -> float:
        """The gap between requests at which they keep one PHP worker busy for this share of the time."""
        return min(max(min(self._recent, default=0) / share, least), most)


def notification_gap(cover: Cover) -> float:
    """With wake-ups, they find new rooms and rooms without the bot. With polls, they only need clearing."""
    return {Cover.NOTHING: PROMPT, Cover.WAKEUPS: 4, Cover.POLLS: MINUTE}[cover]


def safety_net_gap(cover: Cover, cost: Cost) -> float:
    """For a room list that only has to find what the rest have missed, such as a silent message."""
    if cover is Cover.NOTHING:
        return cost.gap(share=0.02, least=5, most=5 * MINUTE)
    if cover is Cover.WAKEUPS:
        return cost.gap(share=0.004, least=15, most=10 * MINUTE)
    return 5 * MINUTE


def urgent_list_gap(cost: Cost) -> float:
    """For a room list that messages may be waiting for."""
    return cost.gap(share=0.25, least=PROMPT, most=MINUTE)


def full_list_gap(cost: Cost) -> float:
    return cost.gap(share=0.001, least=5 * MINUTE, most=6 * HOUR)


class Timer:
    """Keeps a gap between the starts of two rounds. The gap may change during the wait."""

    def __init__(self, clock: Clock) -> None:
        self.started_at = -math.inf
        self.changed = Notifier()
        self._clock = clock

    async def next_round(self, gap: Callable[[], float]) -> None:
        while (left := self.started_at + gap() - self._clock.monotonic()) > 0:
            with self._clock.move_on_after(min(left, _RECONSIDER_EVERY)):
                await self.changed.wait()
        self.started_at = self._clock.monotonic()
