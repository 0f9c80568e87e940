"""A reader for each room that is served, and what a room list means for each of them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Set

import anyio
from anyio.abc import TaskGroup

from talkbridge.common.notifier import Notifier
from talkbridge.core import Core
from talkbridge.store.proposals import OPEN, UNENDED
from talkbridge.talk.checked_rooms import CheckedRooms
from talkbridge.talk.client.models import LastMessage, Room
from talkbridge.talk.client.session import Session
from talkbridge.talk.reading.background import BackgroundReads
from talkbridge.talk.reading.linking import RoomLinker
from talkbridge.talk.reading.matching import RoomMatcher
from talkbridge.talk.reading.reader import Reader
from talkbridge.talk.watching.bookmark import Bookmark

OVERLAP = 5  # a message's time is taken before it is written, so it can land behind a list

_NEW_ROOMS_AWAITED = 20


class Readers(Mapping[str, Reader]):
    """By token. A room gets its reader only once Talk has had the chance to show that it is federated."""

    def __init__(
        self,
        core: Core,
        session: Session,
        new_reader: Callable[[str, TaskGroup], Reader],
        *,
        checked: CheckedRooms,
        matcher: RoomMatcher,
        linker: RoomLinker,
        background: BackgroundReads,
        changed: Notifier,
    ) -> None:
        self.federated: set[str] = set()
        """Listed rooms that are refused."""
        self.hints: dict[str, LastMessage] = {}
        """For rooms whose newest message, by the room list, had not been read: that message."""
        self.witnesses: list[Reader] = []
        """The rooms that must be read before any handler runs, since they may show numbers in use."""
        self._session = session
        self._new_reader = new_reader
        self._checked = checked
        self._matcher = matcher
        self._linker = linker
        self._background = background
        self._changed = changed
        self._core = core
        self._rooms = core.access.rooms
        self._readers: dict[str, Reader] = {}
        self._group: TaskGroup | None = None
        self.tokens: Set[str] = self._readers.keys()
        self.all = self._readers.values()

    def __getitem__(self, token: str) -> Reader:
        return self._readers[token]

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    async def run(self) -> None:
        async with anyio.create_task_group() as self._group:
            try:
                await self._background.run()
            finally:  # wake-ups go on arriving while the bridge stops
                for reader in self.all:
                    reader.close()

    async def catch_up(self, token: str) -> None:
        await self._changed.until(lambda: token in self or token not in self._rooms.tokens)
        if reader := self.get(token):
            await reader.catch_up()

    def follow_config(self) -> None:
        for token in self.tokens - self._rooms.tokens:
            self._drop(token)
        self._changed.notify()

    def follow_full_list(self, listed: list[Room], at: float) -> None:
        self._matcher.follow_list(listed, full=True)
        self.federated.clear()
        self.follow_config()
        absent = self._rooms.tokens - {room.token for room in listed}
        for proposal in self._core.store.proposals.in_state(*OPEN):
            if proposal.room in absent:
                self._core.proposals.withdraw(proposal.number, "I am no longer in the room where it waited.")
        for token in absent & self.tokens:
            self[token].nudge()  # to learn why
        self._follow(listed, at, others=absent, unread=absent)

    def follow_changes(self, changed: list[Room], at: float) -> None:
        if changed:
            self._matcher.follow_list(changed, full=False)
            new = {room.token for room in changed if room.token not in self.tokens}
            self._follow(changed, at)
            for token in new & self.tokens:  # someone may be waiting there, so it skips the backlog
                self[token].status.is_newcomer = True
                self[token].nudge()

    def resume(self, bookmark: Bookmark, changed: list[Room], at: float) -> None:
        """Start with what has changed since the bookmark. All the other rooms are as they were left."""
        self._matcher.follow_list(changed, full=False)
        self.federated |= bookmark.federated
        self._rooms.direct |= bookmark.direct
        unchanged = self._rooms.tokens - {room.token for room in changed}
        self._follow(changed, at, others=unchanged, unread=bookmark.behind)

    def _follow(
        self, listed: list[Room], at: float, others: Iterable[str] = (), unread: Set[str] = frozenset()
    ) -> None:
        """`others` are served rooms that the list leaves out. Those in `unread` need a read all the same."""
        in_hand = {proposal.room for proposal in self._core.store.proposals.in_state(*UNENDED)}
        added: list[tuple[Reader, bool]] = []
        for room in listed:
            if room.token not in self._rooms.tokens:
                continue
            if room.remote_server:
                self.federated.add(room.token)
                self._drop(room.token)
            elif reader := self.get(room.token):
                self._take_hint(reader, room)
            else:
                added.append(self._add_listed(room))
        added += [(self._add(token), token in unread) for token in set(others) - self.tokens - self.federated]
        to_read = []
        for reader, has_news in added:
            # The list shows no reaction, edit or deletion, and a proposal may have met with any of them.
            if has_news or reader.token in in_hand or not reader.is_linked:
                to_read.append(reader)
            else:
                reader.confirm(at)
        self._queue(to_read)
        if added:
            self._changed.notify()

    def _add(self, token: str) -> Reader:
        assert self._group
        reader = self._readers[token] = self._new_reader(token, self._group)
        return reader

    def _add_listed(self, room: Room) -> tuple[Reader, bool]:
        """Its reader, and whether it has a message that was not read."""
        reader = self._add(room.token)
        reader.status.active_at = self._session.monotonic(room.last_activity)
        if reader.has_read(room.last_message):
            return reader, False
        self.hints[room.token] = room.last_message
        if not reader.is_linked:
            self._linker.note_start(room)
        return reader, True

    def _drop(self, token: str) -> None:
        self.hints.pop(token, None)
        if reader := self._readers.pop(token, None):
            reader.close()
            self._checked.discard(token)

    def _queue(self, readers: list[Reader]) -> None:
        """Rooms that were read before go first, then approval rooms, then the most recently active."""
        approval_rooms = {agent.approval_room for agent in self._core.config.agents.values()}
        readers.sort(
            key=lambda each: (self._rooms.name(each.token) not in approval_rooms, -each.status.active_at)
        )
        known = [reader for reader in readers if reader.is_linked]
        new = [reader for reader in readers if not reader.is_linked]
        for reader in known + new:
            self._background.add_first_read(reader)
        if not self._checked.all_tried:
            self.witnesses += known + new[:_NEW_ROOMS_AWAITED]

    def _take_hint(self, reader: Reader, room: Room) -> None:
        newest, session = room.last_message, self._session
        reader.note_present()
        if newest.id is None:  # then only the time of the room's last activity can tell
            if session.monotonic(room.last_activity) + OVERLAP > (reader.status.read_at or -math.inf):
                reader.nudge()
        elif self.hints.get(room.token) != newest and not reader.has_read(newest):
            self.hints[room.token] = newest
            if newest.actor_id == session.user_id:
                self._background.add_reread(reader)
            else:
                reader.nudge()
