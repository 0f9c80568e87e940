"""A clock that a test can move."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio

from talkbridge.common.clock import Clock


class MovableClock(Clock):
    """Real time, plus whatever `advance` has added. Timers that the jump passes fire at once."""

    def __init__(self, start: float | None = None) -> None:
        self._offset = 0.0 if start is None else start - super().now()
        self._advanced = 0.0
        self._timers: dict[anyio.CancelScope, asyncio.AbstractEventLoop] = {}

    def now(self) -> float:
        return super().now() + self._offset + self._advanced

    def monotonic(self) -> float:
        return super().monotonic() + self._advanced

    def set_back(self, seconds: float) -> None:
        """Set the date back, as an admin or NTP might. No timer changes."""
        self._offset -= seconds

    def set_forward(self, seconds: float) -> None:
        """Set the date forward. No timer changes: for time that really passes, use `advance`."""
        self._offset += seconds

    @contextmanager
    def move_on_after(self, seconds: float) -> Iterator[anyio.CancelScope]:
        with anyio.move_on_after(seconds) as scope:
            self._timers[scope] = asyncio.get_running_loop()
            try:
                yield scope
            finally:
                del self._timers[scope]

    def advance(self, seconds: float) -> None:
        """Let this many seconds pass at once. It may be called from any thread."""
        self._advanced += seconds

        def hasten(scope: anyio.CancelScope) -> None:
            scope.deadline -= seconds

        for scope, loop in self._timers.copy().items():
            with suppress(RuntimeError):  # the loop has just closed
                loop.call_soon_threadsafe(hasten, scope)
