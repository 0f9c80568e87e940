"""Passes the core's requests to catch up with a room to the readers, which are built after the core."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

import anyio

from talkbridge.common.notifier import Notifier

CatchUp: TypeAlias = Callable[[str], Awaitable[None]]
"""Returns once every row that was in the room at the time of the call has been taken in."""


class CatchUpRequests:
    """A queue of such requests. They wait while nothing is reading, as before a sign-in."""

    def __init__(self) -> None:
        self._waiting: list[tuple[str, bool, anyio.Event]] = []
        self._added = Notifier()

    async def catch_up(self, room: str, is_strict: bool = True) -> None:
        """Wait for `Reader.catch_up` in this room."""
        done = anyio.Event()
        self._waiting.append((room, is_strict, done))
        self._added.notify()
        await done.wait()

    async def serve(self, catch_up: Callable[[str, bool], Awaitable[None]]) -> None:
        """Carry out the requests with this function, until cancelled."""

        async def serve_one(room: str, is_strict: bool, done: anyio.Event) -> None:
            await catch_up(room, is_strict)
            done.set()

        async with anyio.create_task_group() as group:
            while True:
                await self._added.until(lambda: self._waiting)
                group.start_soon(serve_one, *self._waiting.pop(0))
