"""Holds back a room's work and posts until the room has been compared with the store."""

from talkbridge.access import Access
from talkbridge.bells import Bell


class Gate:
    def __init__(self, access: Access) -> None:
        self._rooms = access.rooms
        self._checked: set[str] = set()
        self.all_tried = False
        self._changed = Bell()

    def is_checked(self, room: str) -> bool:
        """A room that is not served will never be read, so nothing waits for it."""
        return room in self._checked or room not in self._rooms.tokens

    async def until_checked(self, room: str | None) -> None:
        await self._changed.until(lambda: self.all_tried if room is None else self.is_checked(room))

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
