"""Reads pages of a room's rows from its stored cursor, and hands them to the inbox."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import anyio

from talkbridge.access.rooms import Rooms
from talkbridge.common.clock import Clock
from talkbridge.store import Store
from talkbridge.talk.checked_rooms import CheckedRooms
from talkbridge.talk.client.models import LastMessage, Row
from talkbridge.talk.client.ocs import OcsClient, Page
from talkbridge.talk.client.session import Session
from talkbridge.talk.reading.inbox import Inbox
from talkbridge.talk.reading.linking import RoomLinker
from talkbridge.talk.restore.detector import RestoreDetector

_GAP = 0.05  # between two reads of one room, so that a flood leaves turns for the others
_LONGEST_GAP = 1
_MOST_SWEPT_PAGES = 10
_MOST_KEPT_PAGES = 10  # in memory during a first read; the rest are read again


@dataclass(frozen=True, slots=True)
class Read:
    """A page, and the cursor that it was read from."""

    start: int
    page: Page

    @property
    def end(self) -> int:
        return self.page.cursor or self.start

    @property
    def has_news(self) -> bool:
        return self.end != self.start


class Pages:
    """Reads any room from its cursor. Its async methods raise `TalkError`."""

    def __init__(
        self,
        store: Store,
        rooms: Rooms,
        clock: Clock,
        session: Session,
        checked: CheckedRooms,
        linker: RoomLinker,
        restores: RestoreDetector,
        inbox: Inbox,
    ) -> None:
        self._store = store
        self._rooms = rooms
        self._clock = clock
        self._session = session
        self._client = OcsClient(session)
        self._checked = checked
        self._linker = linker
        self._restores = restores
        self._inbox = inbox
        self._first_read_locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)

    def label(self, token: str) -> str:
        return self._rooms.label(token)

    def is_served(self, token: str) -> bool:
        return token in self._rooms.tokens

    def is_linked(self, token: str) -> bool:
        return self._store.rooms.get(token) is not None

    def has_read(self, token: str, message: LastMessage) -> bool:
        """Whether a room's newest message, as the room list gives it, has been taken in."""
        room = self._store.rooms.get(token)
        if not room or message.id is None or room.is_older_than(message.timestamp):
            return False
        known = message.id == room.cursor or message.id <= room.linked_after
        return known or self._store.rooms.has_seen(token, message.id)

    def skip_first_read(self, token: str) -> None:
        """Count the room as checked. Only for a room that is known to have no new rows."""
        self._checked.add(token)

    async def read(self, token: str, wait: int = 0) -> Read | None:
        """Take in the room's next page. Returns None if the room is not served, or cannot be linked."""
        if not self._checked.is_checked(token):
            async with self._first_read_locks[token]:
                if not self._checked.is_checked(token):
                    return await self._read_first(token)
        room = self._store.rooms.get(token)
        if not room or not self.is_served(token):
            return None
        read = Read(room.cursor, await self._client.read(token, room.cursor, wait=wait))
        return read if await self._take_in(token, [read]) else await self.read(token)

    async def pause(self, token: str) -> None:
        """Wait between two reads, and for longer while replies queue: reading each back would slow them."""
        posts = self._store.posts
        await self._clock.sleep(_GAP)
        with self._clock.move_on_after(_LONGEST_GAP):
            await posts.changed_in(token).until(lambda: not posts.any_waiting_in(token))

    async def sweep(self, token: str) -> Literal["swept", "rewound"]:
        """Take in rows behind the cursor. Talk orders rows by time, so a slow insert can land there.

        It returns "rewound" if the rows show a restored Nextcloud, so that the cursor has been moved back.
        """
        room = self._store.rooms.get(token)
        if not room or not room.cursor:
            return "swept"
        pages = 0
        async for page in self._client.back_to(token, room.swept_to, before=room.cursor):
            if room.is_older_than(page.newest_at):  # behind the cursor by id, and yet newer
                self._linker.rewind(room, page)
                return "rewound"
            await self._inbox.receive_swept(token, page)
            if (pages := pages + 1) == _MOST_SWEPT_PAGES:
                break
        self._store.rooms.mark_swept(token, room.cursor)
        return "swept"

    async def _read_first(self, token: str) -> Read | None:
        """Link the room if it is new, and check all its new rows for a restore before taking any in."""
        whole = newest = None
        if not self.is_linked(token):
            whole = await self._linker.read_whole(token)
            newest = await self._linker.link(token, whole)
        if not (room := self._store.rooms.get(token)):
            return None
        if newest and room.cursor == (newest.rows[0].id if newest.rows else 0):
            self._checked.add(token)
            return Read(newest.cursor or 0, newest)  # it is all history, so there is no news
        kept, own_rows = await self._look_ahead(token, room.cursor, whole and whole.since(room.cursor))
        self._restores.check(token, own_rows)
        if not await self._take_in(token, kept):
            return await self._read_first(token)
        read = kept[-1]
        while len(kept) == _MOST_KEPT_PAGES and read.has_news:  # a deny may lie further on
            read = Read(read.end, await self._client.read(token, read.end))
            if not await self._take_in(token, [read]):
                return await self._read_first(token)
        self._checked.add(token)
        return read

    async def _look_ahead(self, token: str, cursor: int, first: Page | None) -> tuple[list[Read], list[Row]]:
        """Read to the end of the room. Returns the first pages, and the bot's own rows from all of them."""
        kept: list[Read] = []
        own_rows: list[Row] = []
        bot = self._session.user_id
        while True:
            read = Read(cursor, first if first and not kept else await self._client.read(token, cursor))
            if len(kept) < _MOST_KEPT_PAGES:
                kept.append(read)
            own_rows += [row for row in read.page.rows if row.id != cursor and row.actor == bot]
            if not (read.has_news and read.page.may_have_more):
                return kept, own_rows
            cursor = read.end

    async def _take_in(self, token: str, reads: list[Read]) -> bool:
        """Hand the pages to the inbox. If they show the bot rejoining, move the cursor and return False."""
        if await self._linker.follow_rejoining(token, [read.page for read in reads]):
            return False
        for read in reads:
            await self._inbox.receive(token, read.start, read.page)
        return True
