"""Reads a row of a room as a decision, with any objection that only Talk can see.

What a person could mean as a decision never reaches the agent, which might answer "Done!".
"""

from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Literal

from talkbridge.core import Core, Decision
from talkbridge.core.decisions import Verb
from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task, chat_key
from talkbridge.talk.deciding.copies import Copies
from talkbridge.talk.server.messages import Message
from talkbridge.talk.server.session import Session
from talkbridge.talk.styles import chat, snag
from talkbridge.talk.styles.phrases import more_denied, read_answer, read_decision, read_reaction, read_word
from talkbridge.text import words

EDITED = "An edited message does not count."


@dataclass(frozen=True, slots=True)
class _Meant:
    verb: Verb
    number: int
    phrase: str = ""
    form: Literal["numbered", "answer", "reaction", "unclear"] = "numbered"
    """"answer" is a reply to the proposal that has no number."""


def chat_of(message: Message, room: str, agent: str) -> str:
    return chat_key(agent, message.actor, "room", room, message.thread or 0)


def sounds_like_a_decision(task: Task, store: Store) -> bool:
    """For a transcript, which never counts as one."""
    numbers = {proposal.number for proposal in store.proposals.open_in(task.room)}
    if phrase := read_decision(task.text):
        return phrase.number in numbers
    quoted = chat.imitated_number(task.quote or "") or snag.imitated_number(task.quote or "")
    return quoted in numbers and read_answer(task.text) is not None


class Readings:
    def __init__(self, core: Core, session: Session, copies: Copies) -> None:
        self._core = core
        self._store = core.store
        self._session = session
        self._copies = copies

    def read(self, room: str, row: Message) -> list[Decision]:
        """Most rows hold none, and `deny 5 and 6` holds two."""
        return [self._decision(room, row, meant) for meant in self._meanings(room, row)]

    def _meanings(self, room: str, row: Message) -> list[_Meant]:
        copy = self._store.posts.copy_at(room, row.parent.id) if row.parent else None
        answered = self._proposal(room, copy.proposal or 0) if copy else None
        if row.reaction:
            verb = read_reaction(row.reaction)
            if not verb or not answered or answered.ended_at:  # a thumb for a job well done is no decision
                return []
            return [_Meant(verb, answered.number, form="reaction")]
        text = row.text(addressed_to=self._session.user_id) if row.is_said else ""
        if numbered := self._numbered(room, text, is_answer=answered is not None):
            return numbered
        meant = _as_answer(text, answered) if answered else self._as_stray_answer(room, row, text)
        return [meant] if meant else []

    def _numbered(self, room: str, text: str, *, is_answer: bool) -> list[_Meant]:
        word, stopped = read_word(text) or (None, None)
        if word and stopped is not None:
            proposal = self._proposal(room, stopped)
            is_ours = (proposal and not proposal.ended_at) or self._core.access.rooms.style(room) == "chat"
            return [_Meant("stop", stopped)] if is_ours else []
        if not (phrase := read_decision(text)):
            return []
        proposal = self._proposal(room, phrase.number)
        phrase = (proposal and read_decision(text, proposal.confirm_phrase)) or phrase
        live = bool(proposal and not proposal.ended_at)
        if phrase.verb == "deny":
            numbers = [number for number in more_denied(phrase) if self._proposal(room, number)]
            numbers = [phrase.number, *numbers] if phrase.exact or live or is_answer else []
            return [_Meant("deny", number, phrase.rest) for number in numbers]
        is_chat = len(words(phrase.rest)) > 1 and not self._is_confirm_phrase(room, phrase.rest)
        if is_chat and not live and not is_answer:  # "go 5 miles north"
            return []
        return [_Meant("approve", phrase.number, phrase.rest, "numbered" if phrase.exact else "unclear")]

    def _as_stray_answer(self, room: str, row: Message, text: str) -> _Meant | None:
        """A bare "yes" or "no" that follows the sender's own proposal, but does not reply to it."""
        settings = self._core.access.rooms.get(room)
        if not settings or row.quoted or not self._store.proposals.open_in(room):
            return None
        latest = self._store.tasks.latest_in_chat(chat_of(row, room, settings.agent))
        if not latest or latest.question:
            return None
        for task in self._store.tasks.with_resumes(latest.root or latest.id):
            for proposal in self._store.proposals.of_task(task.id):
                verb, rest = read_answer(text) or (None, "")
                is_bare = (verb and not rest and not read_word(text)) or proposal.is_confirmed_by(text)
                if is_bare and proposal.is_open and proposal.room == room:
                    return _Meant(verb or "approve", proposal.number, form="unclear")
        return None

    def _is_confirm_phrase(self, room: str, text: str) -> bool:
        settings = self._core.access.rooms.get(room)
        traits = self._core.runner.traits.get(settings.agent) if settings else None
        return traits is not None and words(text) in map(words, traits.confirm_phrases)

    def _proposal(self, room: str, number: int) -> StoredProposal | None:
        proposal = self._store.proposals.get(number)
        return proposal if proposal and proposal.room == room else None

    def _decision(self, room: str, row: Message, meant: _Meant) -> Decision:
        decision = Decision(
            number=meant.number,
            verb=meant.verb,
            user=row.actor,
            channel="talk",
            at=row.timestamp - self._session.connection.skew,
            room=room,
            message_id=None if row.reaction else row.id,
            reaction=row.id if row.reaction else None,
            phrase=meant.phrase,
        )
        proposal = self._proposal(room, meant.number)
        return replace(decision, objection=self._objection(row, meant, proposal)) if proposal else decision

    def _objection(self, row: Message, meant: _Meant, proposal: StoredProposal) -> str | None:
        copies = self._copies.ids(proposal.number)
        if row.editor:
            return EDITED
        if row.is_said and row.has_object:
            return "A caption does not count."
        if meant.verb != "approve":
            return None  # whatever words follow: when in doubt, do not run
        if not copies or row.id < copies[0]:
            return "That was sent before the proposal."
        is_reply = bool(row.parent and row.parent.id in copies)
        if row.parent and not is_reply and self._store.posts.copy_at(proposal.room or "", row.parent.id):
            return "That replies to another proposal."
        confirmed = is_reply and proposal.is_confirmed_by(meant.phrase)
        if self._core.access.rooms.style(proposal.room) == "chat":
            # Every message of a thread has its first one as the parent, so a "yes" there may mean anything.
            is_clear = meant.form != "unclear" and not (meant.form == "answer" and not row.quoted)
            plain = proposal.approval_class == "routine" and (not meant.phrase or confirmed)
            return (
                None
                if is_clear and (plain or confirmed)
                else f"To approve it, {chat.how_to_approve(proposal)}."
            )
        if snag.proposal_line(proposal):
            is_plain = meant.form == "numbered" and not meant.phrase
            return None if is_plain else f"To approve it, send only: go {proposal.number}"
        # Snag posts whatever is dictated, but never as a reply, so this cannot be done by voice.
        if meant.form == "numbered" and confirmed:
            return None
        return f"That one needs a reply to its card, saying: go {proposal.number} {proposal.confirm_phrase}"


def _as_answer(text: str, proposal: StoredProposal) -> _Meant | None:
    """A reply to the proposal. A question about it is for the agent."""
    if proposal.is_confirmed_by(text) and "?" not in text:
        return _Meant("approve", proposal.number, text, "answer")
    if answer := read_answer(text):
        return _Meant(answer[0], proposal.number, answer[1], "answer")
    said, phrase = words(text), " ".join(words(proposal.confirm_phrase))
    starts_with_yes = said and (read_answer(said[0]) or said[0] in ("ok", "okay", "sure"))
    is_near = SequenceMatcher(None, " ".join(said)[:100], phrase).ratio() > 0.6
    if proposal.is_open and (starts_with_yes or is_near):
        return _Meant("approve", proposal.number, form="unclear")
    return None
