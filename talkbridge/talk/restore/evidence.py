"""What the bot's own new rows in a room show, compared with what the store knows of them."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.client.models import Row
from talkbridge.talk.deciding.marks import MARK
from talkbridge.talk.styles import lookalikes, snag_formats
from talkbridge.talk.styles.base import NOTED, WORKING
from talkbridge.talk.styles.references import Reference, read_reference


@dataclass(frozen=True, slots=True, kw_only=True)
class Known:
    """A snapshot of what the store has about some rows of the bot's."""

    references: Set[str] = frozenset()
    """The keys of their references that belong to a stored post."""
    copies: Mapping[int, int] = field(default_factory=dict)
    """For each parent of theirs that is a stored copy of a proposal, that proposal's number."""
    unread: Set[int] = frozenset()
    """Their parents that the store has yet to take in."""
    proposals: Mapping[int, StoredProposal] = field(default_factory=dict)
    """The stored proposals among those that they are about, by number."""


@dataclass(frozen=True, slots=True)
class UnknownPost:
    """A message of the bot's about a proposal, which the store lacks."""

    number: int
    key: str
    message_id: int
    reply_to: int | None = None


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
    """The requests that were told that their files have to wait. None stands for a schedule."""
    begun: set[int] = field(default_factory=set)
    """The proposals whose action has begun."""
    ended: set[int] = field(default_factory=set)
    marks: dict[int, int] = field(default_factory=dict)
    """The row of each proposal's mark."""
    copies: dict[str, UnknownPost] = field(default_factory=dict)
    """The unknown copies of proposals, by key."""
    results: dict[str, UnknownPost] = field(default_factory=dict)
    """The unknown results of proposals that were decided in another room, by key."""
    highest_number: int = 0


def find_evidence(room: str, own_rows: Sequence[Row], known: Known) -> Evidence:
    """What these rows of the bot's show. They are all that lie beyond the room's cursor, oldest first."""
    evidence = Evidence()
    for row in own_rows:
        if reference := read_reference(row.reference_id):
            if reference.key not in known.references:
                _add_post(evidence, room, row, reference, known)
        elif row.parent:
            _add_reaction_or_edit(evidence, row, row.parent, known)
    return evidence


def number_of(own: Row) -> int:
    """The proposal that a message of the bot's is about, or 0.

    The first release's references had no number. It wrote only Snag's formats, so the text has it.
    """
    if not (reference := read_reference(own.reference_id)):
        return 0
    if reference.number or own.editor:
        return reference.number
    return lookalikes.numbered(own.raw) or snag_formats.closed_number(own.raw) or 0


def _add_post(evidence: Evidence, room: str, row: Row, reference: Reference, known: Known) -> None:
    evidence.unknown_posts += 1
    evidence.newest = row
    reply_to = row.parent.id if row.parent else None
    if reference.about == "delay":
        evidence.delayed.add(reply_to)
    if reply_to:
        evidence.last_replies[reply_to] = row.id
        if not reference.prefix:  # a card only shows that work had begun
            evidence.answers.setdefault(reply_to, []).append(row.id)
    if not (number := number_of(row)):
        return
    evidence.highest_number = max(evidence.highest_number, number)
    post, proposal = UnknownPost(number, reference.key, row.id, reply_to), known.proposals.get(number)
    if reference.about != "ending" and not snag_formats.is_outcome_line(row.raw, number):
        evidence.copies[post.key] = post
    elif proposal and proposal.room != room:  # an asker may hear of the end before the approvers do
        evidence.begun.add(number)
        evidence.results[post.key] = post
    else:
        evidence.ended.add(number)


def _add_reaction_or_edit(evidence: Evidence, row: Row, target: Row, known: Known) -> None:
    """Such a row has no reference, so it is unknown only if the store lacks what it shows."""
    number = known.copies.get(target.id) or (number_of(target) if target.actor == row.actor else 0)
    proposal = known.proposals.get(number)
    if row.reaction == MARK:
        evidence.begun.add(number)
        evidence.marks[number] = row.id
        if not proposal or proposal.is_open:
            evidence.newest = row
    elif row.reaction in (WORKING, NOTED):
        if row.reaction == NOTED:
            evidence.answers.setdefault(target.id, [])
        if target.id in known.unread:
            evidence.newest = row
    elif row.system_message == "message_edited" and number and not (proposal and proposal.ended_at):
        evidence.ended.add(number)
        evidence.newest = row
