"""Takes in a room's rows. A page's tasks, decisions and cursor are one commit."""

from collections.abc import Iterable

import structlog

from talkbridge.core import Core, Overloaded
from talkbridge.core.tasks import OLDEST_REQUEST
from talkbridge.store import StoreError
from talkbridge.store.rooms import LinkedRoom
from talkbridge.store.tasks import NewTask, chat_key
from talkbridge.talk.deciding.copies import Copies
from talkbridge.talk.deciding.decisions import Decisions
from talkbridge.talk.posting.outbox import Outbox
from talkbridge.talk.server.client import Page
from talkbridge.talk.server.messages import Message
from talkbridge.talk.server.session import Session
from talkbridge.talk.styles.conventions import reference_key, used_number

log = structlog.get_logger()


class Inbox:
    def __init__(
        self, core: Core, session: Session, outbox: Outbox, copies: Copies, decisions: Decisions
    ) -> None:
        self._core = core
        self._store = core.store
        self._session = session
        self._outbox = outbox
        self._copies = copies
        self._decisions = decisions

    def link(self, room: str, newest: Page) -> None:
        """Start at the room's newest row. Its history runs nothing, but its numbers are spent."""
        with self._store.transaction():
            for message in newest.messages:
                self._store.proposals.skip_number(used_number(message.text(self._session.user_id)) or 0)
            ids = [message.id for message in newest.messages] or [newest.cursor or 0]
            self._store.rooms.link(room, cursor=ids[0], after=max(ids), newest_at=newest.newest_at)

    def receive(self, room: str, start: int, page: Page) -> None:
        """Take in the page that a read from `start` returned. Two reads may overlap."""
        with self._store.transaction():
            self._take_all(room, page.messages, page.unreadable)
            if page.cursor in (None, start):
                self._report_skipped(room)
            else:
                self._store.rooms.move_cursor(
                    room, start=start, end=page.cursor or start, newest_at=page.newest_at
                )
                self._copies.repost(room)

    def receive_swept(self, room: str, page: Page) -> None:
        """Take in the rows of a page of history that the cursor went past."""
        recent = [
            message for message in reversed(page.messages) if self._age(message.timestamp) <= OLDEST_REQUEST
        ]
        with self._store.transaction():
            self._take_all(room, recent, [], swept=True)

    def rewind(self, room: LinkedRoom, page: Page) -> None:
        """Go back to the last row that a restored Nextcloud still has: it is using the later ids again."""
        shared = [message.id for message in page.messages if message.timestamp <= room.newest_at]
        log.warning("message ids went back", room=self._core.roster.config.room_names.get(room.token))
        with self._store.transaction():
            cursor = max(shared, default=(page.cursor or 1) - 1)
            self._store.rooms.rewind(room.token, cursor)
            self._store.posts.drop_replies_after(room.token, cursor)
            for proposal in self._store.proposals.open_in(room.token):
                self._core.proposals.withdraw(proposal.number, "Nextcloud was restored from a backup.")

    def monotonic(self, timestamp: int) -> float:
        """A past time by the server's clock, on our monotonic one."""
        return self._core.clock.monotonic() - max(self._age(timestamp), 0)

    def _age(self, timestamp: int) -> float:
        """Of a time by the server's clock."""
        return self._core.clock.now() + self._session.connection.skew - timestamp

    def _take_all(
        self, room: str, messages: list[Message], unreadable: Iterable[int], swept: bool = False
    ) -> None:
        linked = self._store.rooms.get(room)
        assert linked
        for message_id in unreadable:
            if self._store.rooms.see(room, message_id):
                self._set_aside(room, message_id)
        for message in messages:
            if message.id > linked.linked_after and self._store.rooms.see(room, message.id):
                try:
                    with self._store.transaction():
                        self._take(room, message, swept)
                except StoreError:
                    raise
                except Exception as error:  # one bad message must not block its room
                    self._set_aside(room, message.id, type(error).__name__)

    def _set_aside(self, room: str, message_id: int, error: str = "unreadable") -> None:
        name = self._core.roster.config.room_names.get(room)
        log.error("message set aside", room=name, message=message_id, error=error)
        self._store.rooms.set_aside(room, message_id)

    def _take(self, room: str, message: Message, swept: bool) -> None:
        if message.actor == self._session.user_id:
            self._outbox.note_own(room, message)
        self._copies.observe(room, message)
        if (
            message.system_message == "message_edited"
            and message.parent
            and self._is_a_persons(message.parent)
        ):
            self._decisions.receive_edit(room, message.parent)
        elif self._is_a_persons(message) and not self._decisions.receive(room, message, swept=swept):
            self._take_request(room, message)

    def _is_a_persons(self, message: Message) -> bool:
        """Two bridges that answered each other would never stop."""
        ours = message.actor == self._session.user_id
        return message.is_said and not ours and not reference_key(message.reference_id)

    def _take_request(self, token: str, message: Message) -> None:
        config, user = self._core.roster.config, message.actor
        room = config.room(token)
        if not room or not config.is_listed(user, token) or message.is_rewritten:
            return
        if room.respond == "mention" and not message.mentions(self._session.user_id):
            return
        if self._age(message.timestamp) > OLDEST_REQUEST:
            self._store.rooms.count_skipped(token, message.id)
            return
        self._report_skipped(token)
        try:
            self._core.tasks.submit(self._new_task(room.agent, token, message))
        except Overloaded as overloaded:
            self._store.posts.add(token, "reply", f"Not run: {overloaded}", reply_to=message.id)

    def _new_task(self, agent: str, token: str, message: Message) -> NewTask:
        thread = message.thread_id if message.is_thread else None
        parent = message.parent
        # In a thread, a message that quotes nothing has the thread's first message as its parent.
        quoted = (
            parent if parent and parent.is_said and not parent.is_rewritten and parent.id != thread else None
        )
        return NewTask(
            agent=agent,
            channel="talk",
            delivery="reply",
            text=message.text(addressed_to=self._session.user_id),
            user=message.actor,
            room=token,
            message_id=message.id,
            chat=chat_key(agent, message.actor, "room", token, thread or 0),
            quote=quoted.text() if quoted else None,
            files=message.files,
        )

    def _report_skipped(self, token: str) -> None:
        room = self._store.rooms.get(token)
        if room and room.skipped:
            count = "1 request" if room.skipped == 1 else f"{room.skipped} requests"
            text = (
                f"Not run: I was away, and skipped {count} older than a day. Ask again if you still need to."
            )
            self._store.posts.add(token, "reply", text, reply_to=room.last_skipped_id)
            self._store.rooms.clear_skipped(token)
