"""Keeps the bridge from taking more than its share of Nextcloud's PHP workers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier

_STALLED_AFTER = 2
_MOST_STALLED = 16


class ConcurrencyLimiter:
    """Lets `at_once` requests run at a time, in order of arrival.

    A request that has run for over 2 s no longer counts, so that a stalled one does not hold up the rest.
    """

    def __init__(self, clock: Clock, at_once: int) -> None:
        self._clock = clock
        self._at_once = at_once
        self._queue = anyio.Lock(fast_acquire=True)
        self._started: dict[object, float] = {}
        self._ended = Notifier()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait for a free place, and hold it for the block."""
        ticket = object()
        async with self._queue:
            while self._is_full():
                with self._clock.move_on_after(_STALLED_AFTER / 4):
                    await self._ended.wait()
            self._started[ticket] = self._clock.monotonic()
        try:
            yield
        finally:
            del self._started[ticket]
            self._ended.notify()

    def _is_full(self) -> bool:
        now = self._clock.monotonic()
        running = sum(now - started < _STALLED_AFTER for started in self._started.values())
        return running >= self._at_once or len(self._started) >= self._at_once + _MOST_STALLED
