"""Where the core and the outbox wait for a room to be read."""

from collections.abc import Awaitable, Callable

import anyio

from talkbridge.access import Access
from talkbridge.common.notifier import Notifier


class Gate:
    """A room's work and posts are held back until it has been compared with the store."""

    def __init__(self, access: Access) -> None:
        self._rooms = access.rooms
        self._checked: set[str] = set()
        self.all_tried = False
        self._changed = Notifier()
        self._wanted: list[tuple[str, anyio.Event]] = []
        self._asked = Notifier()

    def is_checked(self, room: str) -> bool:
        """A room that is not served will never be read, so nothing waits for it."""
        return room in self._checked or room not in self._rooms.tokens

    async def until_checked(self, room: str | None) -> None:
        await self._changed.until(lambda: self.all_tried if room is None else self.is_checked(room))

    async def catch_up(self, room: str) -> None:
        """Return once all that was posted there before this call has been taken in."""
        done = anyio.Event()
        self._wanted.append((room, done))
        self._asked.notify()
        await done.wait()

    async def serve(self, catch_up: Callable[[str], Awaitable[None]]) -> None:
        """For the reading side to run: it does the catching up that is asked for."""

        async def serve_one(room: str, done: anyio.Event) -> None:
            await catch_up(room)
            done.set()

        async with anyio.create_task_group() as group:
            while True:
                await self._asked.until(lambda: self._wanted)
                group.start_soon(serve_one, *self._wanted.pop(0))

    def open(self, room: str) -> None:
        self._checked.add(room)
        self._changed.notify()

    def forget(self, room: str) -> None:
        """If the room is served again, it is checked again."""
        self._checked.discard(room)
        self._changed.notify()

    def note_all_tried(self) -> None:
        self.all_tried = True
        self._changed.notify()
