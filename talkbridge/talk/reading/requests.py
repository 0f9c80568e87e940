"""Turns a person's message into a task or a command, or records why it was skipped."""

import hashlib
from collections.abc import Set

from talkbridge.access import Access
from talkbridge.common.clock import DAY
from talkbridge.config import RoomConfig
from talkbridge.core.handling import OLDEST_REQUEST
from talkbridge.core.tasks import Overloaded, Tasks
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.origin import Origin, Person
from talkbridge.store.rooms import SkipReason
from talkbridge.store.tasks import NewTask
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.session import Session
from talkbridge.talk.reading.bot_loops import BotLoops
from talkbridge.talk.reading.commands import RoomCommand, RoomCommands
from talkbridge.talk.reading.meaning import PersonMessage
from talkbridge.talk.restore.detector import RestoreDetector
from talkbridge.talk.styles.references import read_reference

MOST_WAITING = 10_000  # tasks of one user: a backlog is read far faster than it is answered


class RoomRequests:
    """Applies the messages that are not decisions. Call its methods in the page's transaction."""

    def __init__(
        self,
        store: Store,
        access: Access,
        session: Session,
        tasks: Tasks,
        commands: RoomCommands,
        restores: RestoreDetector,
    ) -> None:
        self._store = store
        self._access = access
        self._session = session
        self._tasks = tasks
        self._commands = commands
        self._restores = restores
        self._bot_loops = BotLoops()

    def take(
        self, token: str, room: RoomConfig, message: PersonMessage, other_rooms: Set[str | None] = frozenset()
    ) -> None:
        """Apply a new message. `other_rooms` are those whose proposals a `pending` may list too."""
        row, command = message.row, self._command_in(token, room, message)
        if not (message.is_addressed or command):
            return
        if self._restores.was_answered(token, row.id):
            if command and not row.is_rewritten:
                self._commands.replay(command, self._new_task(token, room.agent, message))
            return
        is_stop = command is not None and command.name == "stop"
        if not self._access.may_ask_in(row.actor, token):
            # Someone who is no longer admitted may still stop what they began.
            if command and is_stop and not row.is_rewritten and self._commands.has_work(command):
                self._commands.run(command, self._new_task(token, room.agent, message))
            elif message.is_addressed:
                self._refuse(token, room, row)
        elif not message.is_addressed:  # a command without a mention, which is never passed to the agent
            if command and not row.is_rewritten and not self._is_too_old(row):
                self.report_too_old(token)
                request = self._new_task(token, room.agent, message)
                self._commands.run(command, request, is_addressed=message.has_slash, other_rooms=other_rooms)
        elif not self._skip_if_unfit(token, room, row, is_stop=is_stop):
            self.report_too_old(token)
            request = self._new_task(token, room.agent, message)
            if not (command and self._commands.run(command, request, other_rooms=other_rooms)):
                self._submit(token, row.id, request)

    def take_edit(self, token: str, room: RoomConfig, edited: PersonMessage) -> None:
        """Apply an edit. One that adds the missing mention makes a request of a message that was ignored."""
        if (
            room.respond == "mention"
            and edited.row.mentions(self._session.user_id)
            and not edited.row.is_rewritten
            and not self._command_in(token, room, edited)
            and self._store.rooms.was_ignored(token, edited.row.id)
            and not self._store.tasks.asked_by(token, edited.row.id)
        ):
            self.take(token, room, edited)

    def take_deletion(self, token: str, message_id: int) -> None:
        """Erase a message's words, and call off what it asked for if it was a request."""
        self._store.erasure.erase_message(token, message_id)
        self._tasks.note_deleted(token, message_id)

    def note_answer(self, token: str, own: Row) -> None:
        """Count a message of the bot's as an answer to its asker, for the guard against bot loops."""
        if own.is_said and (asker := own.parent.actor if own.parent else self._asker_of(own)):
            self._bot_loops.note_answer(token, asker, own.timestamp)

    def report_too_old(self, token: str) -> None:
        """Tell the room, in one reply, of all the requests that were skipped as too old."""
        room = self._store.rooms.get(token)
        if room and room.skipped and room.last_skipped_id:
            self._store.posts.reply(
                token, Message("skipped.too_old", count=room.skipped), to=room.last_skipped_id
            )
            self._store.rooms.clear_too_old(token)

    def _command_in(self, token: str, room: RoomConfig, message: PersonMessage) -> RoomCommand | None:
        return None if message.row.has_object else self._commands.find(message, token, room.agent)

    def _asker_of(self, own: Row) -> str | None:
        """The user whose task made a post that replies to nothing, such as a notice."""
        reference = read_reference(own.reference_id)
        post = self._store.posts.by_reference(reference.key) if reference else None
        task = self._store.tasks.get(post.task) if post and post.task else None
        return task.user if task else None

    def _is_too_old(self, row: Row) -> bool:
        return self._session.age(row.timestamp) > OLDEST_REQUEST

    def _skip_if_unfit(self, token: str, room: RoomConfig, row: Row, *, is_stop: bool) -> bool:
        """Skip a message that is too old, part of a bot loop, or not its author's. Returns whether it was."""
        if self._is_too_old(row):
            self._store.rooms.skip_as_too_old(token, row.id)
            return True
        is_exempt = is_stop or self._access.is_named(row.actor, room.agent)
        verdict = "answer" if is_exempt else self._bot_loops.judge(token, row.actor, row.timestamp)
        if verdict != "answer":
            self._skip(token, row.id, "runaway", Message("skipped.bot_loop") if verdict == "end" else None)
            return True
        if row.is_rewritten:
            self._skip(token, row.id, "rewritten", Message("skipped.rewritten"))
        return row.is_rewritten

    def _refuse(self, token: str, room: RoomConfig, row: Row) -> None:
        """Skip a request from someone who may not ask, and tell them so once a day.

        That is done only in a direct chat or after a mention, where silence would look like a fault.
        """
        self._skip(token, row.id, "not_admitted")
        refusal, fact = self._access.config.agents[room.agent].refusal, f"refusal:{token}"
        is_direct = token in self._access.rooms.direct
        if not is_direct:  # a digest, since no user id may outlive its account in the store
            fact += f":{hashlib.sha256(row.actor.encode()).hexdigest()[:16]}"
        is_due = abs(row.timestamp - (self._store.fact(fact) or 0)) >= DAY
        if refusal and is_due and (is_direct or row.mentions(self._session.user_id)):
            self._store.set_fact(fact, row.timestamp)
            self._store.posts.reply(token, refusal, to=row.id)

    def _submit(self, token: str, message_id: int, request: NewTask) -> None:
        try:
            self._restores.check_task(self._tasks.submit(request, most_waiting=MOST_WAITING))
        except Overloaded:
            self._skip(token, message_id, "too_many", Message("skipped.too_many", count=MOST_WAITING))

    def _skip(self, token: str, message_id: int, reason: SkipReason, reply: Message | None = None) -> None:
        self._store.rooms.skip(token, message_id, reason)
        if reply:
            self._store.posts.reply(token, reply, to=message_id)

    def _new_task(self, token: str, agent: str, message: PersonMessage) -> NewTask:
        row = message.row
        # Talk gives no way to tell a reply to a thread's first message from any other message in the thread.
        quoted = row.parent if row.parent and self._may_be_quoted(row.parent) else None
        return NewTask(
            agent=agent,
            origin=Origin.MESSAGE,
            text=message.text,
            person=Person(row.actor, row.actor_display_name),
            room=token,
            thread=row.thread,
            message_id=row.id,
            chat=row.chat(token, agent),
            quote=quoted.text() if quoted else None,
            quoted_id=quoted.id if quoted else None,
            files=row.attachments() + (quoted.attachments(quoted=True) if quoted else []),
            expires_at=self._expiry_of(row),
            quote_expires_at=self._expiry_of(quoted) if quoted else None,
        )

    def _may_be_quoted(self, parent: Row) -> bool:
        # Talk 19 shows an expired message as a parent, until it has purged it.
        has_expired = parent.expiration_timestamp and self._session.age(parent.expiration_timestamp) >= 0
        return parent.is_said and not parent.is_rewritten and not has_expired

    def _expiry_of(self, row: Row) -> float | None:
        """When Talk will remove the message, by the store's clock."""
        expiry = row.expiration_timestamp
        return self._store.database.now() - self._session.age(expiry) if expiry else None
