"""Retrying with exponential back-off."""

import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from talkbridge.common.clock import Clock

T = TypeVar("T")
E = TypeVar("E", bound=Exception)


def backoff(failures: int, *, longest: float = 30) -> float:
    """Seconds to wait after this many failures in a row: about 0.5, 1, 2 and so on, with jitter."""
    return min(0.5 * 2.0 ** min(failures - 1, 20), longest) * random.uniform(0.75, 1.25)


class Backoff:
    """Counts failures in a row, and gives the wait after each: about 0.5 s, 1 s, 2 s, up to `longest`."""

    def __init__(self, *, longest: float = 30) -> None:
        self.failures = 0
        self._longest = longest

    def after(self, error: Exception | None = None) -> float:
        """Count a failure, and return the seconds to wait: at least the error's `retry_after`, if any."""
        self.failures += 1
        return max(backoff(self.failures, longest=self._longest), getattr(error, "retry_after", 0))

    def reset(self) -> None:
        self.failures = 0


async def retry(
    attempt: Callable[[], Awaitable[T]],
    clock: Clock,
    *,
    on: type[E],
    on_failure: Callable[[E, int], object] | None = None,
    longest: float = 30,
) -> T:
    """Call `attempt` until it does not raise `on`, with a `Backoff` between calls, and return its result.

    `on_failure` is given each error and the number of failures so far. It may raise to give up.
    For a time limit, call this inside `clock.move_on_after`.
    """
    waits = Backoff(longest=longest)
    while True:
        try:
            return await attempt()
        except on as error:
            seconds = waits.after(error)
            if on_failure:
                on_failure(error, waits.failures)
        await clock.sleep(seconds)
