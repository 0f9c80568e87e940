"""Takes in a page of a room's rows, in three steps.

1. `interpret` says what each new row means, from the row alone.
2. `Fetcher` asks Nextcloud for what those meanings need, such as their senders' groups.
3. One commit applies them in order and moves the cursor. Only here is a meaning resolved against the
   proposals and tasks of the moment, because an earlier row of the page may have changed those.
"""

from dataclasses import dataclass

import structlog

from talkbridge.access.rooms import Rooms
from talkbridge.common.text import storable
from talkbridge.config import RoomConfig
from talkbridge.core.handling import OLDEST_REQUEST
from talkbridge.store import Store, StoreError
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.ocs import Page
from talkbridge.talk.client.session import Session
from talkbridge.talk.deciding.copies import ProposalCopies
from talkbridge.talk.deciding.decisions import RoomDecisions
from talkbridge.talk.posting.sender import Sender
from talkbridge.talk.reading.fetching import Fetched, Fetcher
from talkbridge.talk.reading.meaning import (
    FileGone,
    HistoryCleared,
    Meaning,
    MessageChanged,
    OwnRow,
    PersonMessage,
    Reaction,
    ReactionRemoved,
    interpret,
)
from talkbridge.talk.reading.relay import Relay
from talkbridge.talk.reading.requests import RoomRequests

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _Batch:
    """A page's new rows, ready to be applied."""

    meanings: list[Meaning]
    fetched: Fetched
    unreadable: list[int]
    """The ids of the rows that have no meaning, because they are malformed."""


class Inbox:
    """Takes in pages. A `TalkError` is raised before anything is stored, so that the page is read again."""

    def __init__(
        self,
        store: Store,
        rooms: Rooms,
        session: Session,
        fetcher: Fetcher,
        requests: RoomRequests,
        decisions: RoomDecisions,
        relay: Relay,
        copies: ProposalCopies,
        sender: Sender,
    ) -> None:
        self._store = store
        self._rooms = rooms
        self._session = session
        self._fetcher = fetcher
        self._requests = requests
        self._decisions = decisions
        self._relay = relay
        self._copies = copies
        self._sender = sender

    async def receive(self, token: str, start: int, page: Page) -> None:
        """Take in the page that a read from the cursor `start` returned. Two reads may overlap."""
        batch = await self._prepare(token, page.rows, page.unreadable)
        # A poll can outlast its room's place in the config. Its rows wait until the room is back.
        if not (room := self._rooms.get(token)):
            return
        # Talk still has these rows after a power cut, and whatever acts on them syncs first.
        with self._store.transaction(synced=False):
            self._apply_all(token, room, batch, is_late=False)
            if page.cursor is None or page.cursor == start:
                self._requests.report_too_old(token)
            else:
                self._store.rooms.move_cursor(token, start=start, end=page.cursor, newest_at=page.newest_at)
                self._copies.repost(token)

    async def receive_swept(self, token: str, page: Page) -> None:
        """Take in the rows of a page of history that the cursor went past."""
        recent = [row for row in page.rows[::-1] if self._session.age(row.timestamp) <= OLDEST_REQUEST]
        batch = await self._prepare(token, recent, [])
        if room := self._rooms.get(token):
            with self._store.transaction():
                self._apply_all(token, room, batch, is_late=True)

    async def _prepare(self, token: str, rows: list[Row], unreadable: list[int]) -> _Batch:
        """Interpret the rows that are new, and fetch what they need."""
        linked, room = self._store.rooms.get(token), self._rooms.get(token)
        if not linked or not room:
            return _Batch([], Fetched(), unreadable)
        meanings = []
        for row in rows:
            if row.id > linked.linked_after and not self._store.rooms.has_seen(token, row.id):
                try:
                    meanings.append(interpret(row, self._session.user_id, room.respond))
                except Exception:  # one bad message must not block its room
                    unreadable = [*unreadable, row.id]
        meanings = await self._fetcher.hear(token, room.agent, meanings)
        return _Batch(meanings, await self._fetcher.fetch(token, room.agent, meanings), unreadable)

    def _apply_all(self, token: str, room: RoomConfig, batch: _Batch, *, is_late: bool) -> None:
        for message_id in batch.unreadable:
            if self._store.rooms.see(token, message_id):
                self._set_aside(token, message_id, "unreadable")
        for meaning in batch.meanings:
            if self._store.rooms.see(token, meaning.row.id, _language_of(meaning)):
                try:
                    with self._store.transaction():
                        self._apply(token, room, meaning, batch.fetched, is_late=is_late)
                except StoreError:
                    raise
                except Exception as error:  # one bad message must not block its room
                    self._set_aside(token, meaning.row.id, type(error).__name__)

    def _apply(
        self, token: str, room: RoomConfig, meaning: Meaning, fetched: Fetched, *, is_late: bool
    ) -> None:
        """Apply one row. `is_late` says that rows after it have been applied already."""
        row = meaning.row
        self._copies.observe(token, meaning)
        self._decisions.note_speaker(token, row)
        match meaning:
            case PersonMessage():
                if not (
                    self._relay.take_answer(token, meaning)
                    or self._decisions.take(token, meaning, is_late=is_late)
                    or self._relay.take_question(token, meaning)
                ):
                    self._requests.take(token, room, meaning, fetched.other_rooms.get(row.id, frozenset()))
            case Reaction():
                self._decisions.take(token, meaning, is_late=is_late)
            case ReactionRemoved():
                self._decisions.take_back(token, fetched.removed_reactions)
            case MessageChanged(changed=changed, edited=edited):
                if edited:
                    self._decisions.take_edit(token, edited)
                    self._relay.take_edit(token, edited)
                    self._requests.take_edit(token, room, edited)
                self._decisions.take_back(token, [changed.id])
                self._follow_change(token, changed, meaning.text)
            case HistoryCleared():
                self._store.erasure.erase_room(token, before=row.id)
            case FileGone():
                self._store.rooms.skip(token, row.id, "file_gone")
            case OwnRow():
                self._requests.note_answer(token, row)
                self._sender.note_own(token, row)

    def _follow_change(self, token: str, changed: Row, text: str) -> None:
        """Bring our copies of a message's words in line. A moderator's must not pass for the author's."""
        if changed.is_said and not changed.is_rewritten:
            quote = storable(changed.text())
            self._store.erasure.replace_message(token, changed.id, text=storable(text), quote=quote)
        else:
            self._requests.take_deletion(token, changed.id)

    def _set_aside(self, token: str, message_id: int, error: str) -> None:
        log.error("message set aside", room=self._rooms.label(token), message=message_id, error=error)
        self._store.rooms.set_aside(token, message_id)


def _language_of(meaning: Meaning) -> str | None:
    if isinstance(meaning, PersonMessage) and meaning.may_be_answered:
        return meaning.wording.language
    return None
