"""Turns a person's message into a task, unless it is not for the agent."""

from talkbridge.common.clock import DAY
from talkbridge.config import RoomConfig
from talkbridge.core import Core, Overloaded
from talkbridge.core.tasks import OLDEST_REQUEST
from talkbridge.store.origin import Origin, Person
from talkbridge.store.rooms import Skip
from talkbridge.store.tasks import NewTask
from talkbridge.talk.client.audience import Audience
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.session import Session
from talkbridge.talk.reading.pending import other_rooms_of
from talkbridge.talk.reading.restore import RestoreDetector
from talkbridge.talk.reading.runaways import Runaways
from talkbridge.talk.reading.words import calls_off, obey, word_in
from talkbridge.talk.styles.phrases import Word
from talkbridge.talk.styles.references import read_reference

MOST_WAITING = 10_000  # for one user: a backlog is read far faster than it is answered

_ENDED = "Not run: we have kept up a pace that only bots do, so I am taking a minute off. Then ask again."
_REWRITTEN = "Not run: a moderator has edited this message. Send it again."


class Requests:
    def __init__(self, core: Core, session: Session, witness: RestoreDetector) -> None:
        self._witness = witness
        self._core = core
        self._store = core.store
        self._access = core.access
        self._session = session
        self._audience = Audience(core.access, session)
        self._runaways = Runaways()

    async def prepare(self, token: str, room: RoomConfig, message: Row) -> set[str | None]:
        """Ask Nextcloud what `take` will need, and return the other rooms that `pending` may show."""
        word = self._word_in(token, room, message)
        if word or self._is_addressed(room, message):
            await self._access.load_asker(message.actor, room.agent, token)
        if word == "pending" and room.style == "chat" and self._access.is_listed(message.actor, token):
            for proposal in self._store.proposals.open_in(token):
                await self._access.load_approver(message.actor, proposal.agent, token, fresh=False)
            return await other_rooms_of(self._core, self._audience, token, message.actor)
        return set()

    def take(self, token: str, room: RoomConfig, message: Row, other_rooms: set[str | None]) -> None:
        word, addressed = self._word_in(token, room, message), self._is_addressed(room, message)
        if self._witness.was_answered(token, message.id) or not (addressed or word):
            return
        if not self._access.is_listed(message.actor, token):
            # Someone who is no longer admitted may still call off what they began.
            if word == "stop" and not message.is_rewritten and self._has_work(token, room, message):
                obey(self._core, word, self._new_task(token, room.agent, message))
            elif addressed:
                self._refuse(token, room, message)
            return
        if self._session.age(message.timestamp) > OLDEST_REQUEST:
            if addressed:
                self._store.rooms.count_skipped(token, message.id)
            return
        if addressed and word != "stop" and self._is_runaway(token, room, message):
            return
        if message.is_rewritten:
            if addressed:
                self._skip(token, message.id, "rewritten", _REWRITTEN)
            return
        self.report_skipped(token)
        new = self._new_task(token, room.agent, message)
        is_command = addressed or message.raw.lstrip().startswith("/")
        if word and obey(self._core, word, new, other_rooms=other_rooms, addressed=is_command):
            return
        if addressed:
            self._submit(new)

    def take_edit(self, token: str, room: RoomConfig, edited: Row) -> None:
        """An edit that adds the missing mention makes a request of a message that was passed over."""
        if (
            room.respond == "mention"
            and edited.mentions(self._session.user_id)
            and not edited.is_rewritten
            and not self._word_in(token, room, edited)
            and self._store.rooms.is_passed_over(token, edited.id)
            and not self._store.tasks.asked_by(token, edited.id)
        ):
            self.take(token, room, edited, set())

    def note_ours(self, token: str, message: Row) -> None:
        if asker := message.parent.actor if message.parent else self._asker_of(message):
            self._runaways.note_answer(token, asker, message.timestamp)

    def report_skipped(self, token: str) -> None:
        room = self._store.rooms.get(token)
        if room and room.skipped:
            count = "1 request" if room.skipped == 1 else f"{room.skipped} requests"
            text = (
                f"Not run: I was away, and skipped {count} older than a day. Ask again if you still need to."
            )
            self._store.posts.add(token, "reply", text, reply_to=room.last_skipped_id)
            self._store.rooms.clear_skipped(token)

    def _asker_of(self, own: Row) -> str | None:
        """A notice replies to nothing, and yet may be all the answer that a request gets."""
        reference = read_reference(own.reference_id)
        post = self._store.posts.by_reference(reference.key) if reference else None
        task = self._store.tasks.get(post.task) if post and post.task else None
        return task.user if task else None

    def _is_addressed(self, room: RoomConfig, message: Row) -> bool:
        return message.is_for(self._session.user_id, room.respond)

    def _is_runaway(self, token: str, room: RoomConfig, message: Row) -> bool:
        if self._access.is_named(message.actor, room.agent):
            return False
        verdict = self._runaways.judge(token, message.actor, message.timestamp)
        if verdict != "answer":
            self._skip(token, message.id, "runaway", _ENDED if verdict == "end" else "")
        return verdict != "answer"

    def _has_work(self, token: str, room: RoomConfig, message: Row) -> bool:
        return bool(self._store.tasks.unsettled_in_chat(message.chat(token, room.agent)))

    def _skip(self, token: str, message_id: int, reason: Skip, reply: str = "") -> None:
        self._store.rooms.skip(token, message_id, reason)
        if reply:
            self._store.posts.add(token, "reply", reply, reply_to=message_id)

    def _refuse(self, token: str, room: RoomConfig, message: Row) -> None:
        """The reply is only for a direct chat, where silence would look like a fault."""
        self._skip(token, message.id, "not_admitted")
        refusal, fact = self._core.config.agents[room.agent].refusal, f"refusal:{token}"
        is_due = abs(message.timestamp - (self._store.fact(fact) or 0)) >= DAY
        if refusal and token in self._access.rooms.direct and is_due:
            self._store.set_fact(fact, message.timestamp)
            self._store.posts.add(token, "reply", refusal, reply_to=message.id)

    def _word_in(self, token: str, room: RoomConfig, message: Row) -> Word | None:
        if message.has_object:
            return None
        text, chat = message.text(addressed_to=self._session.user_id), message.chat(token, room.agent)
        addressed = self._is_addressed(room, message)
        return "stop" if calls_off(self._core, text, chat, token, addressed=addressed) else word_in(text)

    def _submit(self, new: NewTask) -> None:
        try:
            task = self._core.tasks.submit(new, most_waiting=MOST_WAITING)
        except Overloaded as overloaded:
            self._skip(new.room or "", new.message_id or 0, "too_many", f"Not run: {overloaded}")
            return
        if self._witness.may_have_run(new.message_id or 0):
            self._core.recovery.presume_started(task)

    def _new_task(self, token: str, agent: str, message: Row) -> NewTask:
        # Talk gives no way to tell a reply to a thread's first message from any other message in the thread.
        quoted = message.parent if message.parent and self._may_be_quoted(message.parent) else None
        return NewTask(
            agent=agent,
            origin=Origin.MESSAGE,
            text=message.text(addressed_to=self._session.user_id),
            person=Person(message.actor, message.actor_display_name),
            room=token,
            thread=message.thread,
            message_id=message.id,
            chat=message.chat(token, agent),
            quote=quoted.text() if quoted else None,
            quoted_id=quoted.id if quoted else None,
            files=message.attachments() + (quoted.attachments(quoted=True) if quoted else []),
            expires_at=self._expiry_of(message),
            quote_expires_at=self._expiry_of(quoted) if quoted else None,
        )

    def _may_be_quoted(self, parent: Row) -> bool:
        """Talk 19 shows an expired message as a parent, until it has purged it."""
        has_expired = parent.expiration_timestamp and self._session.age(parent.expiration_timestamp) >= 0
        return parent.is_said and not parent.is_rewritten and not has_expired

    def _expiry_of(self, message: Row) -> float | None:
        """By the store's clock."""
        expiry = message.expiration_timestamp
        return self._store.database.now() - self._session.age(expiry) if expiry else None
