"""Which rooms have been checked for a restore since the start."""

from talkbridge.access.rooms import Rooms
from talkbridge.common.notifier import Notifier


class CheckedRooms:
    """The rooms whose new rows have been compared with the store. A room's work and posts wait for that."""

    def __init__(self, rooms: Rooms) -> None:
        self.all_tried = False
        """Whether the start is over: each room that it waits for has been read, or cannot be."""
        self._rooms = rooms
        self._checked: set[str] = set()
        self._changed = Notifier()

    def is_checked(self, room: str) -> bool:
        """Whether the room's work may go ahead. One that is not served is never read, so its work may."""
        return room in self._checked or room not in self._rooms.tokens

    async def until_checked(self, room: str | None) -> None:
        """Wait until the room is checked or, for None, until the start is over."""
        await self._changed.until(lambda: self.all_tried if room is None else self.is_checked(room))

    def add(self, room: str) -> None:
        self._checked.add(room)
        self._changed.notify()

    def discard(self, room: str) -> None:
        """Forget the room's check, so that it is checked again if it is served again."""
        self._checked.discard(room)
        self._changed.notify()

    def note_all_tried(self) -> None:
        self.all_tried = True
        self._changed.notify()
