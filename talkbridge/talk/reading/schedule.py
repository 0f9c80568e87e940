"""Decides when one room's next read is made."""

import math
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup

from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier


class ReadSchedule:
    """Calls `read` whenever one has been requested, but never before the monotonic time `not_before()`.

    It has a task only while a read is due, so that a quiet room costs little.
    """

    def __init__(
        self,
        clock: Clock,
        group: TaskGroup,
        read: Callable[[], Awaitable[None]],
        not_before: Callable[[], float],
    ) -> None:
        self._clock = clock
        self._group = group
        self._read = read
        self._not_before = not_before
        self._due_at = math.inf
        self._task: anyio.CancelScope | None = None
        self._is_closed = False
        self._changed = Notifier()

    @property
    def is_busy(self) -> bool:
        """Whether a read is due or under way."""
        return self._task is not None

    def request(self, delay: float = 0) -> None:
        """Have a read made in `delay` seconds, unless one is due sooner."""
        self._due_at = min(self._due_at, self._clock.monotonic() + delay)
        self._changed.notify()
        if not self._task and not self._is_closed:
            self._task = anyio.CancelScope()
            self._group.start_soon(self._read_while_due, self._task)

    async def until_allowed(self) -> None:
        """Wait until `not_before()` has passed, or the schedule is closed."""
        while not self._is_closed and (wait := self._not_before() - self._clock.monotonic()) > 0:
            with self._clock.move_on_after(wait):
                await self._changed.wait()

    def close(self) -> None:
        self._is_closed = True
        self._changed.notify()
        if self._task:
            self._task.cancel()

    async def _read_while_due(self, task: anyio.CancelScope) -> None:
        with task:
            while self._due_at < math.inf:
                if (wait := max(self._due_at, self._not_before()) - self._clock.monotonic()) > 0:
                    with self._clock.move_on_after(wait):
                        await self._changed.wait()
                else:
                    self._due_at = math.inf
                    await self._read()
            self._task = None
