"""The one source of time, so that tests can move it."""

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
