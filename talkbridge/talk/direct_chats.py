"""Finds the direct chat in which one person alone can be told something."""

from collections.abc import Callable

from talkbridge.access.rooms import Rooms
from talkbridge.config.values import folded, is_same_user
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import Room, RoomType
from talkbridge.talk.client.ocs import ROOM_LIST, OcsClient, Transport, parse


class DirectChats:
    """The served direct chats, by person. Where a `match` would serve a new one, it is opened on demand."""

    def __init__(self, rooms: Rooms, session: Transport) -> None:
        self._rooms = rooms
        self._client = OcsClient(session)
        self._known: dict[str, str] = {}
        self.on_opened: Callable[[Room], None] = lambda _: None
        """Starts serving a chat that no room list has shown yet."""

    async def of(self, user: str) -> str | None:
        """The token of the user's direct chat, or None if none is served. Raises `TalkError`."""
        if (known := self._known.get(folded(user))) in self._rooms.tokens:
            return known
        try:
            token = await (self._open(user) if "direct" in self._rooms.rules else self._find_listed(user))
        except TalkError as error:
            if error.is_refusal:  # the server may limit who can start a chat with whom
                return None
            raise
        if not token or token not in self._rooms.tokens:
            return None
        self._known[folded(user)] = token
        return token

    def forget(self, user: str) -> None:
        """Forget the user's chat, so that the next account with this id gets one of its own."""
        self._known.pop(folded(user), None)

    async def _open(self, user: str) -> str:
        form = {"roomType": RoomType.DIRECT.value, "invite": user}
        room = parse(Room, await self._client.call("POST", ROOM_LIST, form))
        if room.token not in self._rooms.tokens:
            self.on_opened(room)
        return room.token

    async def _find_listed(self, user: str) -> str | None:
        for token in sorted(self._rooms.direct & self._rooms.listed.keys()):
            if is_same_user(user, (await self._client.room(token)).partner):
                return token
        return None
