"""Resolves a person's message or reaction against the room's proposals: which does it try to decide, and how.

What a person could mean as a decision never reaches the agent, which might answer "Done!".
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from talkbridge.access import Access
from talkbridge.boundary import Runner
from talkbridge.common.clock import Clock
from talkbridge.common.number_lists import write_numbers
from talkbridge.common.text import words
from talkbridge.core.decisions import APPROVAL_VALID_FOR, Verb
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import NewTask
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.session import Session
from talkbridge.talk.languages import language_of_proposal
from talkbridge.talk.reading.meaning import PersonMessage, Reaction, Wording
from talkbridge.talk.styles import Style
from talkbridge.talk.styles.base import ApprovalForm
from talkbridge.talk.styles.phrases import (
    approves_in,
    read_all,
    read_answer,
    read_decision,
    says_stop,
    starts_with_yes,
)

_NEAR_MISS = 0.6  # how alike a reply and the confirm phrase must be, from 0 to 1


@dataclass(frozen=True, slots=True)
class Intent:
    """An attempt to decide one proposal. Whether it counts is judged later."""

    verb: Verb
    number: int
    rest: str = ""
    """The words that came with it."""
    form: ApprovalForm = "numbered"
    hint: Message | None = None
    """Why it does not count, if it was meant for a nudge, or for a batch that it cannot approve."""


def sounds_like_a_decision(task: NewTask, store: Store, style: Style) -> bool:
    """Whether words that cannot count as a decision, such as a transcript, would be one if typed."""
    numbers = {proposal.number for proposal in store.proposals.open_in(task.room)}
    if phrase := read_decision(task.text):
        return phrase.number in numbers
    if numbers and read_all(task.text):
        return True
    quoted = style.imitated_numbers(task.quote or "", as_ours=True)
    return bool(quoted & numbers) and read_answer(task.text) is not None


class IntentResolver:
    """Finds intents by the state of the moment. It changes nothing in the store."""

    def __init__(self, store: Store, access: Access, runner: Runner, clock: Clock, session: Session) -> None:
        self._store = store
        self._access = access
        self._runner = runner
        self._clock = clock
        self._session = session
        self._speakers: dict[str, list[str]] = {}  # each room's latest two, the newest last

    def note_speaker(self, room: str, actor: str) -> None:
        """Remember who spoke last, which tells whether a bare "yes" is meant for the bot."""
        earlier = [each for each in self._speakers.get(room, []) if each != actor]
        self._speakers[room] = [*earlier[-1:], actor]

    def candidates(self, room: str, meaning: PersonMessage | Reaction) -> list[StoredProposal]:
        """Every proposal that `resolve` could find the row to be about, whatever its sender's rights are."""
        if isinstance(meaning, Reaction):
            if not meaning.vote:
                return []
            return self._shown_in_parent(room, meaning.row) or self._nudged_about(room, meaning.row)
        named = filter(None, (self.proposal(room, number) for number in meaning.wording.numbers))
        in_context = [
            proposal
            for proposal in self._store.proposals.unbegun_in(room)
            if meaning.wording.bare_answer or proposal.is_confirmed_by(meaning.text)
        ]
        if meaning.wording.command == "stop":  # its answer lists those that the sender could stop
            in_context += [each for each in self._store.proposals.in_state("running") if each.room == room]
        return [*self._shown_in_parent(room, meaning.row), *named, *in_context]

    def resolve(self, room: str, meaning: PersonMessage | Reaction) -> list[Intent]:
        """The row's intents. Most rows have none, and `deny 5 and 6` has two."""
        intents = self._resolve(room, meaning)
        if isinstance(meaning, Reaction):
            return intents
        return [
            replace(each, form="unclear") if self._is_foreign(room, meaning.text, each) else each
            for each in intents
        ]

    def _is_foreign(self, room: str, text: str, intent: Intent) -> bool:
        """Whether it is an approval that is clear neither in the proposal's language nor in English."""
        proposal = self.proposal(room, intent.number) if intent.verb == "approve" else None
        if not proposal or proposal.is_confirmed_by(text):
            return False
        return not approves_in(
            language_of_proposal(intent.number, self._store), text, proposal.confirm_phrase
        )

    def _resolve(self, room: str, meaning: PersonMessage | Reaction) -> list[Intent]:
        shown = self._shown_in_parent(room, meaning.row)
        if isinstance(meaning, Reaction):
            if meaning.vote and not shown:
                return _on_a_nudge(self._nudged_about(room, meaning.row))
            unended = [each for each in shown if not each.ended_at]  # a thumb on an ended one is no decision
            return _for_all(meaning.vote, unended, room, "reaction") if meaning.vote and unended else []
        if not shown:
            return self._by_number(room, meaning) or self._by_context(room, meaning)
        if len(shown) > 1:
            return self._by_reply_to_batch(room, meaning, shown)
        [parent] = shown
        answer, phrase = _by_reply(meaning.wording, parent), meaning.wording.phrase
        if answer and answer.verb != "approve":  # "No, 1 user is still logged in" is not about proposal 1
            names_another = phrase and phrase.exact and phrase.number != parent.number
            return [answer, *(self._by_number(room, meaning) if names_another else [])]
        return self._by_number(room, meaning, is_reply=True) or ([answer] if answer else [])

    def proposal(self, room: str, number: int) -> StoredProposal | None:
        """The proposal with this number, if it belongs to the room or has moved from there."""
        proposal = self._store.proposals.get(number)
        return proposal if proposal and room in (proposal.room, proposal.moved_from) else None

    def _shown_in_parent(self, room: str, row: Row) -> list[StoredProposal]:
        """The room's proposals that the row's parent shows. A message never gains one once it is posted."""
        copy = self._store.copies.at(room, row.parent.id) if row.parent else None
        return list(filter(None, (self.proposal(room, number) for number in copy.proposals))) if copy else []

    def _nudged_about(self, room: str, row: Row) -> list[StoredProposal]:
        """The open proposals that the row's parent is a nudge about."""
        post = self._store.copies.nudge_at(room, row.parent.id) if row.parent else None
        proposals = (self.proposal(room, number) for number in post.proposals) if post else ()
        return [each for each in proposals if each and each.is_open]

    def _by_reply_to_batch(
        self, room: str, message: PersonMessage, shown: Sequence[StoredProposal]
    ) -> list[Intent]:
        """The intents of a reply to several proposals. It is about them all, unless it gives numbers."""
        wording, phrase = message.wording, message.wording.phrase
        unended = [each for each in shown if not each.ended_at] or shown
        vote, reason = wording.answer or (None, "")
        # "No, 2 users are still logged in" denies them all.
        is_numbered = wording.stop_number is not None or (phrase and (phrase.exact or vote != "deny"))
        if is_numbered and (intents := self._by_number(room, message, is_reply=True)):
            return intents
        if vote == "deny":
            return [Intent(_deny_or_stop(wording, each), each.number, reason, "answer") for each in unended]
        if vote:
            return _for_all(vote, unended, room, "answer")
        still_open = [each for each in shown if each.is_open]
        attempts = list(filter(None, (_by_reply(wording, each) for each in still_open)))
        if len(still_open) > 1 and (attempts or wording.command == "all"):
            return _for_all("approve", still_open, room, "unclear")
        return attempts

    def _by_number(self, room: str, message: PersonMessage, *, is_reply: bool = False) -> list[Intent]:
        """The intents of `go N`, `deny N` or `stop N`. `is_reply` says that its parent is a proposal."""
        wording = message.wording
        if self._calls_off_a_moved_one(room, message):
            return []
        if wording.stop_number is not None:
            proposal = self.proposal(room, wording.stop_number)
            may_be_running = proposal and (self._is_recent(proposal) or proposal.state == "unknown")
            return [Intent("stop", wording.stop_number)] if may_be_running else []
        if not (phrase := wording.phrase):
            return []
        proposal = self.proposal(room, phrase.number)
        if proposal and phrase.verb == "approve" and not phrase.exact:  # its confirm phrase raises no doubt
            phrase = read_decision(wording.text, proposal.confirm_phrase, wording.language) or phrase
        if not (is_reply or (proposal and self._is_recent(proposal))):
            # With no such proposal in hand, "cancel 4711" and "go 5 miles north" are for the agent.
            goes_on = len(words(phrase.rest)) > 1 and not (
                wording.approved or self._is_confirm_phrase(room, phrase.rest)
            )
            is_small_talk = goes_on if phrase.verb == "approve" else not phrase.exact
            is_a_stop = phrase.verb == "deny" and self._is_senders_own(room, message.row, phrase.number)
            if phrase.is_loose or is_small_talk or is_a_stop:
                return []
        if wording.approved and not (proposal and proposal.is_confirmed_by(phrase.rest)):
            return [Intent("approve", number) for number in wording.approved]
        if phrase.verb == "approve":
            return [Intent("approve", phrase.number, phrase.rest, "numbered" if phrase.exact else "unclear")]
        more = [number for number in wording.more_denied if self.proposal(room, number)]
        return [Intent("deny", number, phrase.rest) for number in (phrase.number, *more)]

    def _by_context(self, room: str, message: PersonMessage) -> list[Intent]:
        """The intent of a bare "yes", "no" or confirm phrase that follows a proposal, but is no reply."""
        proposals = self._store.proposals.unbegun_in(room)
        if not proposals or not self._speaks_to_bot(room, message.row):
            return []
        proposals = [each for each in proposals if self._may_be_about(each, room, message.row)]
        if confirmed := [each for each in proposals if each.is_confirmed_by(message.text)]:
            return [Intent("approve", confirmed[-1].number, form="unclear")]
        vote = message.wording.bare_answer
        if not proposals or not vote or message.wording.command:
            return []
        # Among several proposals even a "no" is ambiguous, and an unclear approval earns the hint.
        return [Intent(vote if len(proposals) == 1 else "approve", proposals[-1].number, form="unclear")]

    def _speaks_to_bot(self, room: str, row: Row) -> bool:
        bot = self._session.user_id
        if row.quoted:
            return row.quoted.actor == bot
        others = [actor for actor in self._speakers.get(room, []) if actor != row.actor]
        return row.mentions(bot) or others[-1:] in ([], [bot])

    def _may_be_about(self, proposal: StoredProposal, room: str, row: Row) -> bool:
        """Whether the proposal concerns the sender, and their chat with the agent has not moved on since."""
        settings = self._access.rooms.get(room)
        latest = self._store.tasks.latest_in_chat(row.chat(room, settings.agent)) if settings else None
        if latest and latest.question:
            return False
        if latest and latest in self._store.tasks.proposers(proposal.number):
            return True
        has_moved_on = latest is not None and latest.created_at > proposal.created_at
        return not has_moved_on and self._access.may_decide(row.actor, proposal.rule)

    def _is_recent(self, proposal: StoredProposal) -> bool:
        return not proposal.ended_at or self._clock.now() - proposal.ended_at < APPROVAL_VALID_FOR

    def _calls_off_a_moved_one(self, room: str, message: PersonMessage) -> bool:
        """Whether it is an asker's `stop N` or `deny N` for a proposal that has left, which is a command."""
        phrase, number = message.wording.phrase, message.wording.stop_number
        if number is None and phrase and phrase.verb == "deny" and phrase.exact:
            number = phrase.number
        proposal = self.proposal(room, number) if number else None
        return bool(
            proposal and proposal.room != room and self._is_senders_own(room, message.row, proposal.number)
        )

    def _is_senders_own(self, room: str, row: Row, number: int) -> bool:
        """Whether the sender's chat here awaits that proposal, so that a deny is their `stop` command."""
        proposal = self._store.proposals.get(number)
        if not proposal or proposal.ended_at:
            return False
        chat = row.chat(room, proposal.agent)
        return any(task.chat == chat and not task.settled for task in self._store.tasks.proposers(number))

    def _is_confirm_phrase(self, room: str, text: str) -> bool:
        settings = self._access.rooms.get(room)
        traits = self._runner.traits.get(settings.agent) if settings else None
        return traits is not None and words(text) in map(words, traits.confirm_phrases)


def _for_all(vote: Verb, proposals: Sequence[StoredProposal], room: str, form: ApprovalForm) -> list[Intent]:
    """The intents of one vote on a whole message. Several must all be routine to be approved."""
    if vote == "approve":
        still_open = [each for each in proposals if each.is_open]
        proposals = [each for each in still_open if each.room == room] or still_open or proposals
    numbers = [each.number for each in proposals]
    if vote == "approve" and len(numbers) > 1:
        if any(each.approval_class != "routine" for each in proposals):
            return [Intent(vote, numbers[0], form=form, hint=Message("batch_post.hint_mixed"))]
        if form == "unclear":
            hint = Message("proposal_post.hint_reaction", command=f"go {write_numbers(numbers)}")
            return [Intent(vote, numbers[0], form=form, hint=hint)]
    return [Intent(vote, number, form=form) for number in numbers]


def _on_a_nudge(proposals: Sequence[StoredProposal]) -> list[Intent]:
    """The intents of a thumb on a nudge. It shows no terms, so either thumb only gets the hint."""
    if not proposals:
        return []
    numbers = write_numbers(each.number for each in proposals)
    hint = Message("escalation.not_the_proposal", count=len(proposals), numbers=numbers)
    return [Intent("approve", proposals[0].number, form="unclear", hint=hint)]


def _deny_or_stop(wording: Wording, proposal: StoredProposal) -> Verb:
    """What a no in a reply means for the proposal. Only some words stop an action that has begun."""
    return "stop" if proposal.state == "running" and says_stop(wording.text) else "deny"


def _by_reply(wording: Wording, proposal: StoredProposal) -> Intent | None:
    """The intent of a reply to the proposal. A question about it has none, and goes to the agent."""
    text = wording.text
    if proposal.is_confirmed_by(text) and "?" not in text:
        return Intent("approve", proposal.number, text, "answer")
    said = words(text)
    if wording.answer:
        vote, reason = wording.answer
        verb = _deny_or_stop(wording, proposal) if vote == "deny" else vote
        return Intent(verb, proposal.number, reason, "answer")
    likeness = SequenceMatcher(None, " ".join(said)[:100], " ".join(words(proposal.confirm_phrase))).ratio()
    if proposal.is_open and (starts_with_yes(text, wording.language) or likeness > _NEAR_MISS):
        return Intent("approve", proposal.number, form="unclear")
    return None
