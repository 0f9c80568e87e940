"""What a row of a room means as a decision, if anything.

What a person could mean as a decision never reaches the agent, which might answer "Done!".
"""

from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from talkbridge.common.text import words
from talkbridge.core import Core
from talkbridge.core.decisions import FRESH_FOR, Verb
from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import NewTask
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.session import Session
from talkbridge.talk.styles import chat, snag
from talkbridge.talk.styles.phrases import (
    more_denied,
    read_answer,
    read_decision,
    read_reaction,
    read_word,
    starts_with_yes,
)


@dataclass(frozen=True, slots=True)
class Meant:
    verb: Verb
    number: int
    rest: str = ""
    """The words that came with it."""
    form: Literal["numbered", "answer", "reaction", "unclear"] = "numbered"
    """"answer" is a reply to the proposal that has no number."""


def sounds_like_a_decision(task: NewTask, store: Store) -> bool:
    """For words that cannot count as one, such as a transcript."""
    numbers = {proposal.number for proposal in store.proposals.open_in(task.room)}
    if phrase := read_decision(task.text):
        return phrase.number in numbers
    quoted = chat.imitated_number(task.quote or "") or snag.imitated_number(task.quote or "")
    return quoted in numbers and read_answer(task.text) is not None


class Meanings:
    def __init__(self, core: Core, session: Session) -> None:
        self._core = core
        self._store = core.store
        self._session = session
        self._speakers: dict[str, list[str]] = {}  # each room's latest two, the newest last

    def note_speaker(self, room: str, message: Row) -> None:
        earlier = [actor for actor in self._speakers.get(room, []) if actor != message.actor]
        self._speakers[room] = [*earlier[-1:], message.actor]

    async def prepare(self, room: str, row: Row) -> None:
        """What a bare "yes" or "no" means depends on its sender's groups. Raises `GroupsUnreadable`."""
        if not (proposals := self._store.proposals.unbegun_in(room)):
            return
        text = row.text(addressed_to=self._session.user_id) if row.is_said else ""
        is_bare = read_answer(text) in (("approve", ""), ("deny", ""))
        for proposal in proposals:
            if is_bare or proposal.is_confirmed_by(text):
                await self._core.access.load_approver(row.actor, proposal.agent, room, fresh=False)

    def of(self, room: str, row: Row) -> list[Meant]:
        """Most rows mean none, and `deny 5 and 6` means two."""
        copy = self._store.posts.copy_at(room, row.parent.id) if row.parent else None
        replied_to = self.proposal(room, copy.proposal or 0) if copy else None
        if row.reaction:
            verb = read_reaction(row.reaction)
            if not verb or not replied_to or replied_to.ended_at:  # a thumb for a job well done is none
                return []
            return [Meant(verb, replied_to.number, form="reaction")]
        text = row.text(addressed_to=self._session.user_id) if row.is_said else ""
        if not replied_to:
            return self._numbered(room, row, text) or self._stray_answer(room, row, text)
        answer, phrase = _answer(text, replied_to), read_decision(text)
        if answer and answer.verb != "approve":  # "No, 1 user is still logged in" is not about proposal 1
            names_another = phrase and phrase.exact and phrase.number != replied_to.number
            return [answer, *(self._numbered(room, row, text) if names_another else [])]
        return self._numbered(room, row, text, is_reply=True) or ([answer] if answer else [])

    def proposal(self, room: str, number: int) -> StoredProposal | None:
        proposal = self._store.proposals.get(number)
        return proposal if proposal and proposal.room == room else None

    def _numbered(self, room: str, row: Row, text: str, *, is_reply: bool = False) -> list[Meant]:
        _, stopped = read_word(text) or (None, None)
        if stopped is not None:
            proposal = self.proposal(room, stopped)
            may_be_running = proposal and (self._is_topical(proposal) or proposal.state == "unknown")
            return [Meant("stop", stopped)] if may_be_running else []
        if not (phrase := read_decision(text)):
            return []
        proposal = self.proposal(room, phrase.number)
        phrase = (proposal and read_decision(text, proposal.confirm_phrase)) or phrase
        if not (is_reply or (proposal and self._is_topical(proposal))):
            # With no such proposal in hand, "cancel 4711" and "go 5 miles north" are for the agent.
            goes_on = len(words(phrase.rest)) > 1 and not self._is_confirm_phrase(room, phrase.rest)
            is_small_talk = goes_on if phrase.verb == "approve" else not phrase.exact
            if (
                phrase.is_loose
                or is_small_talk
                or self._is_own_elsewhere(room, row, phrase.number, phrase.verb)
            ):
                return []
        if phrase.verb == "approve":
            return [Meant("approve", phrase.number, phrase.rest, "numbered" if phrase.exact else "unclear")]
        more = [number for number in more_denied(phrase) if self.proposal(room, number)]
        return [Meant("deny", number, phrase.rest) for number in (phrase.number, *more)]

    def _stray_answer(self, room: str, row: Row, text: str) -> list[Meant]:
        """A bare "yes", "no" or confirm phrase that follows a proposal, but does not reply to it."""
        proposals = self._store.proposals.unbegun_in(room)
        if not proposals or not self._speaks_to_us(room, row):
            return []
        proposals = [each for each in proposals if self._may_be_about(each, room, row)]
        if confirmed := [each for each in proposals if each.is_confirmed_by(text)]:
            return [Meant("approve", confirmed[-1].number, form="unclear")]
        verb, rest = read_answer(text) or (None, "")
        if not proposals or not verb or rest or read_word(text):
            return []
        return [Meant(verb if len(proposals) == 1 else "approve", proposals[-1].number, form="unclear")]

    def _speaks_to_us(self, room: str, row: Row) -> bool:
        bot = self._session.user_id
        if row.quoted:
            return row.quoted.actor == bot
        others = [actor for actor in self._speakers.get(room, []) if actor != row.actor]
        return row.mentions(bot) or others[-1:] in ([], [bot])

    def _may_be_about(self, proposal: StoredProposal, room: str, row: Row) -> bool:
        """Whether it concerns the sender, and their chat with the agent has not moved on since."""
        settings = self._core.access.rooms.get(room)
        latest = self._store.tasks.latest_in_chat(row.chat(room, settings.agent)) if settings else None
        if latest and latest.question:
            return False
        if latest and latest in self._store.tasks.proposers(proposal.number):
            return True
        has_moved_on = latest is not None and latest.created_at > proposal.created_at
        return not has_moved_on and self._core.access.may_approve(row.actor, proposal.agent, room)

    def _is_topical(self, proposal: StoredProposal) -> bool:
        return not proposal.ended_at or self._core.clock.now() - proposal.ended_at < FRESH_FOR

    def _is_own_elsewhere(self, room: str, row: Row, number: int, verb: Verb) -> bool:
        """An asker's `deny N` for a proposal in the approval room calls off their request, as `stop` does."""
        proposal = self._store.proposals.get(number)
        if verb != "deny" or not proposal or proposal.ended_at:
            return False
        chat_key = row.chat(room, proposal.agent)
        return any(task.chat == chat_key and not task.settled for task in self._store.tasks.proposers(number))

    def _is_confirm_phrase(self, room: str, text: str) -> bool:
        settings = self._core.access.rooms.get(room)
        traits = self._core.runner.traits.get(settings.agent) if settings else None
        return traits is not None and words(text) in map(words, traits.confirm_phrases)


def _answer(text: str, proposal: StoredProposal) -> Meant | None:
    """A reply to the proposal. A question about it is for the agent."""
    if proposal.is_confirmed_by(text) and "?" not in text:
        return Meant("approve", proposal.number, text, "answer")
    said = words(text)
    if answer := read_answer(text):
        halts = (
            answer[0] == "deny"
            and proposal.state == "running"
            and {"stop", "cancel", "abort"} & set(said[:2])
        )
        return Meant("stop" if halts else answer[0], proposal.number, answer[1], "answer")
    is_near = (
        SequenceMatcher(None, " ".join(said)[:100], " ".join(words(proposal.confirm_phrase))).ratio() > 0.6
    )
    if proposal.is_open and (starts_with_yes(text) or is_near):
        return Meant("approve", proposal.number, form="unclear")
    return None
