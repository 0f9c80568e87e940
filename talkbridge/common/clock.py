"""The one source of time, so that tests can move it."""

import random
import time
from contextlib import AbstractContextManager

import anyio

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR


class Clock:
    """Real time, in seconds. Tests pass a subclass that they can move forward."""

    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def monotonic(self) -> float:
        """Seconds from an arbitrary start. Use it for waits, since `now` can be set back."""
        return time.monotonic()

    def move_on_after(self, seconds: float) -> AbstractContextManager[anyio.CancelScope]:
        """A scope that is cancelled, without an error, after so many seconds by this clock."""
        return anyio.move_on_after(seconds)

    async def sleep(self, seconds: float) -> None:
        with self.move_on_after(seconds):
            await anyio.sleep_forever()


def backoff(failures: int, *, longest: float = 30) -> float:
    """Seconds to wait after this many failures in a row: about 0.5, 1, 2 and so on, with jitter."""
    return min(0.5 * 2.0 ** min(failures - 1, 20), longest) * random.uniform(0.75, 1.25)
