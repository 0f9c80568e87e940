"""A reader for each room that is served, and what a room list means for each of them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Set

import anyio
from anyio.abc import TaskGroup

from talkbridge.access import Access
from talkbridge.common.notifier import Notifier
from talkbridge.core.proposals import Proposals
from talkbridge.language import Message
from talkbridge.store.proposals import OPEN, UNENDED, ProposalTable
from talkbridge.talk.checked_rooms import CheckedRooms
from talkbridge.talk.client.models import LastMessage, Room
from talkbridge.talk.client.session import Session
from talkbridge.talk.reading.background import BackgroundReads
from talkbridge.talk.reading.linking import RoomLinker
from talkbridge.talk.reading.matching import RoomMatcher
from talkbridge.talk.reading.reader import Reader
from talkbridge.talk.watching.checkpoint import ListCheckpoint

OVERLAP = 5  # seconds; a message's time is taken before it is written, so it can land behind a list

_NEW_ROOMS_AWAITED = 20


def working(readers: Iterable[Reader]) -> list[Reader]:
    """Those of the readers whose latest read succeeded."""
    return [reader for reader in readers if reader.status.read_at and not reader.status.error]


class Readers(Mapping[str, Reader]):
    """Each served room's reader, by token. A room gets one once a list has shown that it is not federated."""

    def __init__(
        self,
        access: Access,
        table: ProposalTable,
        proposals: Proposals,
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
        """The listed rooms that are hosted on another server, and so are not served."""
        self.announced: dict[str, LastMessage] = {}
        """By token, each newest message that the room list has shown before a read brought it."""
        self.awaited_at_start: list[Reader] = []
        """The rooms to read before any handler runs, since they may show that the store is an older copy."""
        self._session = session
        self._new_reader = new_reader
        self._checked = checked
        self._matcher = matcher
        self._linker = linker
        self._background = background
        self._changed = changed
        self._access = access
        self._rooms = access.rooms
        self._table = table
        self._proposals = proposals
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

    async def catch_up(self, token: str, is_strict: bool = True) -> None:
        """Wait until everything posted in the room so far has been read, or the room is no longer served."""
        await self._changed.until(lambda: token in self or token not in self._rooms.tokens)
        if reader := self.get(token):
            await reader.catch_up(is_strict)

    def follow_config(self) -> None:
        """Close the readers of the rooms that are no longer served."""
        for token in self.tokens - self._rooms.tokens:
            self._drop(token)
        self._changed.notify()

    def follow_full_list(self, listed: list[Room], at: float) -> None:
        """Apply a list of all the bot's rooms, which was requested at the monotonic time `at`."""
        self._matcher.follow_list(listed, full=True)
        self.federated.clear()
        self.follow_config()
        absent = self._rooms.tokens - {room.token for room in listed}
        for proposal in self._table.in_state(*OPEN):
            if proposal.room in absent:
                self._proposals.withdraw(proposal.number, Message("withdrawn_in_room.left"))
        self._matcher.erase_absent(listed)  # after the withdrawals, which finish some work
        for token in absent & self.tokens:
            self[token].request_read()  # to learn why
        self._follow(listed, at, others=absent, unread=absent)

    def follow_changes(self, changed: list[Room], at: float) -> None:
        """Apply a list of the rooms that have changed, which was requested at the monotonic time `at`."""
        if changed:
            self._matcher.follow_list(changed, full=False)
            new = {room.token for room in changed if room.token not in self.tokens}
            self._follow(changed, at)
            for token in new & self.tokens:  # someone may be waiting there, so it is read at once
                self[token].status.is_newcomer = True
                self[token].request_read()

    def resume(self, checkpoint: ListCheckpoint, changed: list[Room], at: float) -> None:
        """Apply the first list after a restart, which has only the rooms changed since the checkpoint."""
        self._matcher.follow_list(changed, full=False)
        self.federated |= checkpoint.federated
        self._rooms.direct |= checkpoint.direct
        unchanged = self._rooms.tokens - {room.token for room in changed}
        self._follow(changed, at, others=unchanged, unread=checkpoint.behind)

    def _follow(
        self, listed: list[Room], at: float, others: Iterable[str] = (), unread: Set[str] = frozenset()
    ) -> None:
        """Give each new room a reader, and have the rooms with news read.

        `others` are served rooms that the list leaves out. Of those, the ones in `unread` count as having
        news.
        """
        with_proposal = {proposal.room for proposal in self._table.in_state(*UNENDED)}
        added: list[tuple[Reader, bool]] = []
        for room in listed:
            if room.token not in self._rooms.tokens:
                continue
            if room.remote_server:
                self.federated.add(room.token)
                self._drop(room.token)
            elif reader := self.get(room.token):
                self._follow_newest(reader, room)
            else:
                added.append(self._add_listed(room))
        added += [(self._add(token), token in unread) for token in set(others) - self.tokens - self.federated]
        to_read = []
        for reader, has_news in added:
            # The list shows no reaction, edit or deletion, and a proposal may have had any of them.
            if has_news or reader.token in with_proposal or not reader.is_linked:
                to_read.append(reader)
            else:
                reader.count_as_read(at)
        self._queue(to_read)
        if added:
            self._changed.notify()

    def _add(self, token: str) -> Reader:
        assert self._group
        reader = self._readers[token] = self._new_reader(token, self._group)
        return reader

    def _add_listed(self, room: Room) -> tuple[Reader, bool]:
        """Add the room's reader. Returns it, and whether the room has an unread message."""
        reader = self._add(room.token)
        reader.status.active_at = self._session.monotonic(room.last_activity)
        if reader.has_read(room.last_message):
            return reader, False
        self.announced[room.token] = room.last_message
        if not reader.is_linked:
            self._linker.note_start(room)
        return reader, True

    def _drop(self, token: str) -> None:
        self.announced.pop(token, None)
        if reader := self._readers.pop(token, None):
            reader.close()
            self._checked.discard(token)

    def _queue(self, readers: list[Reader]) -> None:
        """Queue first reads: rooms that were read before, then new ones, each with approval rooms first."""
        approval_rooms = {agent.approval_room for agent in self._access.config.agents.values()}
        readers.sort(
            key=lambda each: (self._rooms.name(each.token) not in approval_rooms, -each.status.active_at)
        )
        known = [reader for reader in readers if reader.is_linked]
        new = [reader for reader in readers if not reader.is_linked]
        for reader in known + new:
            self._background.add_first_read(reader)
        if not self._checked.all_tried:
            self.awaited_at_start += known + new[:_NEW_ROOMS_AWAITED]

    def _follow_newest(self, reader: Reader, room: Room) -> None:
        """Have the room read if the list shows a message that its reader has not seen."""
        newest, session = room.last_message, self._session
        reader.note_present()
        if newest.id is None:  # then only the time of the room's last activity can tell
            if session.monotonic(room.last_activity) + OVERLAP > (reader.status.read_at or -math.inf):
                reader.request_read()
        elif self.announced.get(room.token) != newest and not reader.has_read(newest):
            self.announced[room.token] = newest
            if newest.actor_id == session.user_id:
                self._background.add_reread(reader)
            else:
                reader.request_read()
