"""Takes in a room's rows. A page's tasks, decisions and cursor are one commit."""

from collections.abc import Iterable
from dataclasses import dataclass

import structlog

from talkbridge.common.text import storable
from talkbridge.config import RoomConfig
from talkbridge.core import Core
from talkbridge.core.tasks import OLDEST_REQUEST
from talkbridge.store import StoreError
from talkbridge.store.rooms import LinkedRoom
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.ocs import Page
from talkbridge.talk.client.session import Session
from talkbridge.talk.deciding.copies import ProposalCopies
from talkbridge.talk.deciding.decisions import Decisions
from talkbridge.talk.posting.sender import Sender
from talkbridge.talk.reading.requests import Requests
from talkbridge.talk.reading.restore import RestoreDetector
from talkbridge.talk.styles.references import read_reference

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _Prepared:
    message: Row
    other_rooms: set[str | None]
    """For `pending`: where else the sender has proposals."""


class Inbox:
    """Its async methods raise `TalkError` before they store anything, so the page is read again."""

    def __init__(
        self,
        core: Core,
        session: Session,
        sender: Sender,
        copies: ProposalCopies,
        decisions: Decisions,
        witness: RestoreDetector,
    ) -> None:
        self._core = core
        self._store = core.store
        self._rooms = core.access.rooms
        self._session = session
        self._sender = sender
        self._copies = copies
        self._decisions = decisions
        self._witness = witness
        self._requests = Requests(core, session, witness)

    async def receive(self, token: str, start: int, page: Page) -> None:
        """Take in the page that a read from `start` returned. Two reads may overlap."""
        rows = await self._prepare(token, page.messages)
        # A poll can outlast its room's place in the config. Its rows wait until the room is back.
        if not (room := self._rooms.get(token)):
            return
        # Talk still has these rows after a power cut, and whatever acts on them syncs first.
        with self._store.transaction(synced=False):
            self._take_all(token, room, rows, page.unreadable)
            if page.cursor in (None, start):
                self._requests.report_skipped(token)
            else:
                self._store.rooms.move_cursor(
                    token, start=start, end=page.cursor or start, newest_at=page.newest_at
                )
                self._copies.repost(token)

    async def receive_swept(self, token: str, page: Page) -> None:
        """Take in the rows of a page of history that the cursor went past."""
        recent = [
            row for row in reversed(page.messages) if self._session.age(row.timestamp) <= OLDEST_REQUEST
        ]
        rows = await self._prepare(token, recent)
        if room := self._rooms.get(token):
            with self._store.transaction():
                self._take_all(token, room, rows, [], swept=True)

    def rewind(self, room: LinkedRoom, page: Page) -> None:
        """Go back to the last row that a restored Nextcloud still has: it is using the later ids again."""
        shared = [message.id for message in page.messages if message.timestamp <= room.newest_at]
        log.warning("message ids went back", room=self._rooms.label(room.token))
        with self._store.transaction():
            cursor = max(shared, default=(page.cursor or 1) - 1)
            self._store.rooms.rewind(room.token, cursor)
            self._store.posts.drop_replies_after(room.token, cursor)
            for proposal in self._store.proposals.open_in(room.token):
                self._core.proposals.withdraw(proposal.number, "Nextcloud was restored from a backup.")

    async def _prepare(self, token: str, messages: list[Row]) -> list[_Prepared]:
        """Find the new rows, and ask Nextcloud what a transaction cannot wait for, such as groups."""
        linked, room = self._store.rooms.get(token), self._rooms.get(token)
        if not linked or not room:
            return []
        new = [
            row
            for row in messages
            if row.id > linked.linked_after and not self._store.rooms.has_seen(token, row.id)
        ]
        rows, deciders = [], set()
        for message in new:
            try:
                said = self._said_by_a_person(message)
                await self._note_people(token, message, said)
                if said:
                    await self._decisions.meanings.prepare(token, said)
                    deciders |= {(each.number, each.user) for each in self._decisions.read(token, said)}
                other_rooms = (
                    await self._requests.prepare(token, room, said) if said and said.is_said else set()
                )
            except (TalkError, StoreError):
                raise
            except Exception:  # taking it in will meet the same fault, and set it aside
                other_rooms = set()
            rows.append(_Prepared(message, other_rooms))
        for number, user in deciders:
            await self._core.access.load_asker(user, room.agent, token)
            await self._core.proposals.learn_approvers(number, user)
        if any(message.system_message == "reaction_revoked" and not self.is_ours(message) for message in new):
            await self._decisions.take_back_lost_thumbs(token)
        return rows

    async def _note_people(self, token: str, row: Row, said: Row | None) -> None:
        accounts = self._core.access.accounts
        if row.system_message in ("user_added", "user_removed"):
            subject = row.parameters.get("user", {})
            if subject.get("type") == "user":
                accounts.doubt(str(subject.get("id")))
            elif subject.get("id") == "deleted_users":
                accounts.doubt_all_in(token)
        elif said is row and row.actor_type == "users":
            await accounts.hear(row.actor, token, self._session.monotonic(row.timestamp))

    def _take_all(
        self,
        token: str,
        room: RoomConfig,
        rows: list[_Prepared],
        unreadable: Iterable[int],
        swept: bool = False,
    ) -> None:
        for message_id in unreadable:
            if self._store.rooms.see(token, message_id):
                self._set_aside(token, message_id)
        for row in rows:
            if self._store.rooms.see(token, row.message.id):
                try:
                    with self._store.transaction():
                        self._take(token, room, row, swept)
                except StoreError:
                    raise
                except Exception as error:  # one bad message must not block its room
                    self._set_aside(token, row.message.id, type(error).__name__)

    def _set_aside(self, token: str, message_id: int, error: str = "unreadable") -> None:
        log.error("message set aside", room=self._rooms.label(token), message=message_id, error=error)
        self._store.rooms.set_aside(token, message_id)

    def _take(self, token: str, room: RoomConfig, row: _Prepared, swept: bool) -> None:
        message = row.message
        if self.is_ours(message) and message.is_said:
            self._requests.note_ours(token, message)
        if self.is_ours(message):
            self._sender.note_own(token, message)
        self._copies.observe(token, message)
        if message.is_said:
            self._decisions.meanings.note_speaker(token, message)
        if said := self._said_by_a_person(message):
            self._take_said(token, room, row, said, swept)
        if message.system_message in ("message_edited", "message_deleted") and message.parent:
            self._decisions.take_back(token, [message.parent.id])
            self._follow_change(token, message.parent)
        elif message.system_message == "history_cleared":
            self._store.erasure.erase_room(token, before=message.id)
        elif (
            message.system_message == "file_shared" and room.respond == "always" and not self.is_ours(message)
        ):
            # Talk 19 makes this of a message whose file has gone, and takes no reply to it.
            self._store.rooms.skip(token, message.id, "file_gone")

    def _follow_change(self, token: str, changed: Row) -> None:
        """`changed` is as it stands now. A moderator's words must not pass for its author's."""
        if changed.is_said and not changed.is_rewritten:
            text, quote = storable(changed.text(self._session.user_id)), storable(changed.text())
            self._store.erasure.replace_message(token, changed.id, text=text, quote=quote)
        else:
            self._store.erasure.erase_message(token, changed.id)

    def _take_said(self, token: str, room: RoomConfig, row: _Prepared, said: Row, swept: bool) -> None:
        message = row.message
        if said is not message:
            if not self._witness.was_answered(token, said.id):
                self._decisions.receive_edit(token, said)
                self._requests.take_edit(token, room, said)
        elif decisions := self._decisions.read(token, message):
            fresh = [decision for decision in decisions if not self._witness.is_dealt_with(decision)]
            self._decisions.receive(token, message, fresh, swept=swept)
        elif message.is_said:
            self._requests.take(token, room, message, row.other_rooms)

    def is_ours(self, message: Row) -> bool:
        return message.actor == self._session.user_id

    def _said_by_a_person(self, row: Row) -> Row | None:
        """The row if it is someone's message or reaction, or the message that it reports as edited."""
        message = row.parent if row.system_message == "message_edited" else row
        if not message or not (message.is_said or message.reaction):
            return None
        # Two bridges that answered each other would never stop.
        return None if self.is_ours(message) or read_reference(message.reference_id) else message
