"""Passes an approver's question from the approval room to the asker, and the asker's answer back."""

import hashlib
import json
from dataclasses import dataclass

from talkbridge.access import Access
from talkbridge.common.safe_display import visible
from talkbridge.common.text import storable
from talkbridge.config.values import is_same_user
from talkbridge.core.cleaning import LONGEST_REASON
from talkbridge.core.privacy import is_in_view
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.operations import React, RelayContent, Send
from talkbridge.store.origin import Person
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.session import Session
from talkbridge.talk.reading.meaning import PersonMessage
from talkbridge.talk.restore.detector import RestoreDetector
from talkbridge.talk.styles import style_of
from talkbridge.talk.styles.base import RELAYED
from talkbridge.talk.styles.escaping import escape_markdown
from talkbridge.talk.styles.references import Reference, read_reference


@dataclass(frozen=True, slots=True)
class _Destination:
    """Where a message is passed on to."""

    room: str
    number: int
    is_question: bool
    reply_to: int | None
    parent: int | None = None


class Relay:
    """Takes the replies that are meant for a person in another room. Call it in the page's transaction.

    A relayed post's key is made from its original, so that a restored store knows the post again.
    """

    def __init__(self, store: Store, access: Access, session: Session, restores: RestoreDetector) -> None:
        self._store = store
        self._access = access
        self._session = session
        self._restores = restores

    def subjects(self, room: str, row: Row) -> list[StoredProposal]:
        """The proposals that the row's parent shows, or that a relayed parent is about."""
        if not row.quoted or row.quoted.actor != self._session.user_id:
            return []
        if relayed := self._relayed_parent(row):
            numbers = [relayed.number]
        else:
            posts = self._store.posts.behind(room, row.quoted.id)
            numbers = [
                each for post in posts if post.kind in ("proposal", "nudge") for each in post.proposals
            ]
        return list(filter(None, map(self._store.proposals.get, numbers)))

    def take_answer(self, room: str, message: PersonMessage) -> bool:
        """Pass on an asker's reply to a question, and return whether the message is one.

        This comes before decisions, since its "yes" or "no" is about the question.
        """
        row, phrase = message.row, message.wording.phrase
        if not self._relayed_parent(row) or self._is_command(room, message):
            return False
        if (
            phrase
            and phrase.exact
            and (named := self._store.proposals.get(phrase.number))
            and named.room == room
        ):
            return False
        subjects = self.subjects(room, row)
        if not subjects or not subjects[0].asker:  # a restored store has only its number, if that
            self._pass_on(room, message, Message("relay.forgotten"))
            return True
        [proposal] = subjects
        if not is_same_user(row.actor, proposal.asker) or room != proposal.asked_in:
            return False
        copies = self._store.copies.of(proposal.number)
        # After a restore, the approval room may not have shown yet that the proposal has moved there.
        target = self._access.escalation_room(proposal.rule) if proposal.room == room else proposal.room
        parent = copies[-1].id if copies and copies[-1].room == target else None
        if not target or not self._access.rooms.get(target):
            self._pass_on(room, message, Message("relay.room_gone"))
        else:
            self._pass_on(
                room, message, _Destination(target, proposal.number, False, self._original(row), parent)
            )
        return True

    def take_question(self, room: str, message: PersonMessage) -> bool:
        """Pass on an approver's reply that is no decision, and return whether the message is one."""
        row = message.row
        subjects = [each for each in self.subjects(room, row) if self._may_question(row.actor, each, room)]
        if not subjects or self._is_command(room, message):
            return False
        self._pass_on(room, message, self._way_to_asker(subjects[0], row))
        return True

    def take_edit(self, room: str, edited: PersonMessage) -> None:
        """Replace what was passed on with the message's new words."""
        earlier = self._store.relays.latest_post(room, edited.row.id)
        if not earlier or not isinstance(earlier.content, RelayContent) or earlier.reference == _key(edited):
            return
        self._store.relays.retract_message(room, edited.row.id)
        if not edited.row.is_rewritten and (proposal := self._store.proposals.get(earlier.content.number)):
            is_question = earlier.room == proposal.asked_in
            same_place = _Destination(
                earlier.room, proposal.number, is_question, earlier.reply_to, earlier.parent
            )
            self._pass_on(room, edited, same_place)

    def _may_question(self, user: str, proposal: StoredProposal, room: str) -> bool:
        """Whether the user decides the proposal in its approval room, out of its asker's sight."""
        return (
            room == proposal.room == self._access.escalation_room(proposal.rule)
            and proposal.asker is not None
            and not is_same_user(user, proposal.asker)
            and not any(is_in_view(task, room) for task in self._store.tasks.proposers(proposal.number))
            and self._access.may_decide(user, proposal.rule)
        )

    def _way_to_asker(self, proposal: StoredProposal, row: Row) -> _Destination | Message:
        """Where the asker can be reached, or else what to tell the approver."""
        tasks = [task for task in self._store.tasks.proposers(proposal.number) if task.user == proposal.asker]
        if tasks and not tasks[0].message_id:
            return Message("relay.not_in_talk", asker=escape_markdown(proposal.asker or ""))
        room = proposal.asked_in
        if not tasks or tasks[0].erased == "request" or not room or not self._access.rooms.get(room):
            return Message("relay.request_gone")
        return _Destination(room, proposal.number, True, self._original(row) or tasks[0].message_id)

    def _pass_on(self, room: str, message: PersonMessage, to: _Destination | Message) -> None:
        """Queue the message for its destination, or else say why not."""
        row, posts = message.row, self._store.posts
        self._store.rooms.mark_as_decision(room, row.id)  # so that no edit makes a request of it
        is_news = not self._restores.was_answered(room, row.id) or bool(row.editor)
        to = _objection(message) or to
        if isinstance(to, Message):
            if is_news:
                posts.reply(room, to, to=row.id)
            return
        if not (post := posts.by_reference(_key(message))):
            content = RelayContent(_words(message, to), to.number)
            post = posts.add(to.room, Send(content, to.reply_to, to.parent), key=_key(message))
        expiry = row.expiration_timestamp
        expires_at = self._store.database.now() - self._session.age(expiry) if expiry else None
        self._store.relays.add(post, room, row.id, row.actor, expires_at)
        if is_news:
            posts.add(room, React(row.id, RELAYED))

    def _is_command(self, room: str, message: PersonMessage) -> bool:
        is_known = message.wording.command in ("help", "pending", "new", "stop")
        return is_known and style_of(self._access.rooms, room).answers_commands

    def _relayed_parent(self, row: Row) -> Reference | None:
        if not row.quoted or row.quoted.actor != self._session.user_id:
            return None
        reference = read_reference(row.quoted.reference_id)
        return reference if reference and reference.about == "relay" else None

    def _original(self, row: Row) -> int | None:
        """The message in the other room that the row's parent repeats."""
        relayed = self._relayed_parent(row)
        return self._store.relays.original_of(relayed.key) if relayed else None


def _objection(message: PersonMessage) -> Message | None:
    """Why the message cannot be passed on as its author's words, if it cannot."""
    if message.row.is_rewritten:
        return Message("relay.rewritten")
    if message.row.has_object or not message.text.strip():
        return Message("relay.only_text")
    return Message("relay.too_long", limit=LONGEST_REASON) if len(message.text) > LONGEST_REASON else None


def _words(message: PersonMessage, to: _Destination) -> Message:
    """The message as a quotation, which has no markup of its own and cannot be left by a line break."""
    lines = (escape_markdown(visible(line)) for line in storable(message.text).splitlines())
    quote = "\n".join(f"> {line}".rstrip() for line in lines)
    who = escape_markdown(Person(message.row.actor, message.row.actor_display_name).label)
    if to.is_question:
        return Message("relay.question", who=who, quote=quote)
    return Message("relay.answer", who=who, number=to.number, quote=quote)


def _key(message: PersonMessage) -> str:
    row = message.row
    version = [row.id, row.timestamp, row.last_edit_timestamp, row.raw]
    return hashlib.sha256(json.dumps(version).encode()).hexdigest()[:32]
