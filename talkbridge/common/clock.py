"""The one source of time, so that tests can move it."""

import random
import time
from contextlib import AbstractContextManager

import anyio

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR


class Clock:
    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def monotonic(self) -> float:
        """For intervals within this process: `now` can be set back, and a wait must not grow with that."""
        return time.monotonic()

    def move_on_after(self, seconds: float) -> AbstractContextManager[anyio.CancelScope]:
        return anyio.move_on_after(seconds)

    async def sleep(self, seconds: float) -> None:
        with self.move_on_after(seconds):
            await anyio.sleep_forever()


def backoff(failures: int, *, longest: float = 30) -> float:
    """Seconds to wait after this many failures in a row: about 0.5, 1, 2 and so on, with jitter."""
    return min(0.5 * 2.0 ** min(failures - 1, 20), longest) * random.uniform(0.75, 1.25)
