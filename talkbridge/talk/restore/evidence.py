"""What the bot's own new rows in a room show, compared with what the store knows of them."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.client.models import Row
from talkbridge.talk.deciding.marks import MARKS
from talkbridge.talk.styles import batch_formats, chat_formats, lookalikes, snag_formats
from talkbridge.talk.styles.base import NOTED, RELAYED, WAITING, WORKING
from talkbridge.talk.styles.references import Reference, read_reference


@dataclass(frozen=True, slots=True, kw_only=True)
class Known:
    """A snapshot of what the store has about some rows of the bot's."""

    references: Set[str] = frozenset()
    """The keys of their references that belong to a stored post."""
    copies: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """For each parent of theirs that is a stored copy, the numbers of the proposals that it shows."""
    unread: Set[int] = frozenset()
    """Their parents that the store has yet to take in."""
    proposals: Mapping[int, StoredProposal] = field(default_factory=dict)
    """The stored proposals among those that they are about, by number."""


@dataclass(frozen=True, slots=True)
class UnknownPost:
    """A message of the bot's about one proposal or more, which the store lacks."""

    number: int
    key: str
    message_id: int
    reply_to: int | None = None
    others: tuple[int, ...] = ()

    @property
    def numbers(self) -> tuple[int, ...]:
        return (self.number, *self.others)


@dataclass(slots=True)
class Evidence:
    """What one room shows. Messages and rows are given by id, and proposals by number."""

    newest: Row | None = None
    """The newest row that the store should know, and does not. Without one, there was no restore."""
    unknown_posts: int = 0
    answers: dict[int, list[int]] = field(default_factory=dict)
    """For each message that was answered, its unknown replies, oldest first. A ✅ leaves the list empty."""
    last_replies: dict[int, int] = field(default_factory=dict)
    """For each message, the newest unknown post that replies to it, even if that is only a card."""
    delayed: set[int | None] = field(default_factory=set)
    """The requests that were told that their files have to wait, or were answered ahead of them.

    None stands for a schedule.
    """
    awaiting: dict[int, int] = field(default_factory=dict)
    """For each proposal that an answer referred to or passed, the request that was left to wait for it."""
    begun: set[int] = field(default_factory=set)
    """The proposals whose action has begun."""
    ended: set[int] = field(default_factory=set)
    reported: set[int] = field(default_factory=set)
    """The proposals that have an unknown result, and not only an outcome line or an edit."""
    marks: dict[int, int] = field(default_factory=dict)
    """The row of each proposal's mark, or 0 if the store had read that, and did not see the action end."""
    copies: dict[str, UnknownPost] = field(default_factory=dict)
    """The unknown copies of proposals, by key."""
    results: dict[str, UnknownPost] = field(default_factory=dict)
    """The unknown results of proposals that were decided in another room, by key."""
    relays: list[UnknownPost] = field(default_factory=list)
    highest_number: int = 0
    posts: dict[str, Row] = field(default_factory=dict)
    """Every unknown post, by key."""


def find_evidence(room: str, own_rows: Sequence[Row], known: Known) -> Evidence:
    """What these rows of the bot's show. They are all that lie beyond the room's cursor, oldest first."""
    evidence = Evidence()
    for row in own_rows:
        if reference := read_reference(row.reference_id):
            if reference.key not in known.references:
                _add_post(evidence, room, row, reference, known)
        elif row.parent:
            _add_reaction_or_edit(evidence, room, row, row.parent, known)
    for number in evidence.ended & known.proposals.keys():
        if known.proposals[number].state == "running":
            evidence.marks.setdefault(number, 0)
    return evidence


def numbers_of(own: Row) -> tuple[int, ...]:
    """The proposals that a message of the bot's is about.

    The first release's references had no number. It wrote only Snag's formats, so the text has it.
    """
    if not (reference := read_reference(own.reference_id)):
        return ()
    number = reference.number
    if not number and not own.editor:
        number = lookalikes.numbered(own.raw) or snag_formats.closed_number(own.raw) or 0
    return (number, *reference.others) if number else ()


def _add_post(evidence: Evidence, room: str, row: Row, reference: Reference, known: Known) -> None:
    evidence.unknown_posts += 1
    evidence.posts[reference.key] = row
    evidence.newest = row
    if reference.about == "relay":
        evidence.highest_number = max(evidence.highest_number, reference.number)
        evidence.relays.append(UnknownPost(reference.number, reference.key, row.id))
        return
    reply_to = row.parent.id if row.parent else None
    if reference.about == "delay":
        evidence.delayed.add(reply_to)
    if reply_to:
        evidence.last_replies[reply_to] = row.id
        if not reference.prefix:  # a card only shows that work had begun
            evidence.answers.setdefault(reply_to, []).append(row.id)
    if not (numbers := numbers_of(row)):
        return
    evidence.highest_number = max(evidence.highest_number, *numbers)
    if reference.about == "awaited":
        if reply_to:
            evidence.awaiting |= dict.fromkeys(numbers, reply_to)
        return
    number = numbers[0]
    post, proposal = (
        UnknownPost(number, reference.key, row.id, reply_to, numbers[1:]),
        known.proposals.get(number),
    )
    is_outcome_line = snag_formats.is_outcome_line(row.raw, number)
    if reference.about == "ending" and not is_outcome_line:
        evidence.reported.update(numbers)
    if reference.about != "ending" and not is_outcome_line:
        evidence.copies[post.key] = post
        if not row.editor and row.is_said:  # a proposal that ends before it is posted shows that at once
            evidence.ended |= _newly_ended(room, row, numbers, known, is_edited=False)
    elif proposal and proposal.room != room:  # an asker may hear of the end before the approvers do
        evidence.begun.update(numbers)
        evidence.results[post.key] = post
    else:
        evidence.ended.update(numbers)


def _add_reaction_or_edit(evidence: Evidence, room: str, row: Row, target: Row, known: Known) -> None:
    """Such a row has no reference, so it is unknown only if the store lacks what it shows."""
    numbers = known.copies.get(target.id) or (numbers_of(target) if target.actor == row.actor else ())
    if number := dict(zip(MARKS, numbers, strict=False)).get(row.reaction or ""):
        evidence.begun.add(number)
        evidence.marks[number] = row.id
        if not (proposal := known.proposals.get(number)) or proposal.is_open:
            evidence.newest = row
    elif row.reaction in (WAITING, WORKING, NOTED, RELAYED):
        if row.reaction not in (WAITING, WORKING):
            evidence.answers.setdefault(target.id, [])
        if target.id in known.unread:
            evidence.newest = row
    elif row.system_message == "message_edited" and (ended := _newly_ended(room, target, numbers, known)):
        evidence.ended |= ended
        evidence.newest = row


def _newly_ended(
    room: str, copy: Row, numbers: Sequence[int], known: Known, *, is_edited: bool = True
) -> set[int]:
    """The proposals whose ending this message shows, and the store lacks."""
    shown = _shown_as_ended(copy, numbers, known, is_edited=is_edited)
    stored = {number: known.proposals.get(number) for number in shown}
    return {
        number for number, each in stored.items() if not each or (each.room == room and not each.ended_at)
    }


def _shown_as_ended(copy: Row, numbers: Sequence[int], known: Known, *, is_edited: bool) -> Set[int]:
    """The proposals whose ending the bot has shown in this message."""
    if not copy.is_said or copy.is_rewritten:
        # The bot's words are gone. It edits the message of a single open proposal only to end that.
        unapproved = {
            each for each in numbers if each not in known.proposals or known.proposals[each].is_open
        }
        return unapproved if len(numbers) == 1 else set()
    if len(numbers) > 1:
        return batch_formats.ended_in(copy.raw) & set(numbers)
    return set(numbers) if chat_formats.shows_an_ending(copy.raw, is_edited=is_edited) else set()
