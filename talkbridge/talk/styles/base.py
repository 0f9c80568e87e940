"""`Style`: the one object that knows how a room is spoken to, and how what is said there is understood."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal

from talkbridge.language import Catalogue, Text
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.styles import lookalikes, snag_formats
from talkbridge.talk.styles.phrases import read_decision

WORKING = "👀"  # on a request that is taking a while
NOTED = "✅"  # on a message that needs no other answer

ApprovalForm = Literal["numbered", "answer", "reaction", "unclear"]
"""How an approval was given. "answer" is a reply to the proposal that has no number."""


class Style(ABC):
    """A style of room, in one language. It keeps no state, so all such rooms share one."""

    hears_commands = True
    """Whether the bridge itself answers `help`, `pending` and `new`, and a `stop` with nothing to stop."""
    edits_proposals = False
    """Whether a proposal ends with an edit of its message, so that its result is a message apart."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue

    # What people say

    @abstractmethod
    def objection(
        self, proposal: StoredProposal, form: ApprovalForm, rest: str, *, is_reply: bool, quotes: bool
    ) -> Text | None:
        """Why this approval does not count, or None if it does.

        `rest` is the words that came with it. `is_reply` says that its parent is a copy of the proposal, and
        `quotes` that its sender chose that parent, which in a thread they need not have done.
        """

    def imitated_numbers(self, text: str, *, as_ours: bool) -> set[int]:
        """The proposals that a message could pass for. It takes far less under the bridge's own name."""
        in_words = lookalikes.suggested(text) if as_ours else lookalikes.copied(text)
        return {number for number in (lookalikes.numbered(text), in_words) if number is not None}

    def spent_number(self, text: str) -> int:
        """The number that someone's message uses as a proposal or a decision would, or else 0."""
        phrase = read_decision(text)
        if phrase and phrase.exact:
            return phrase.number
        return lookalikes.numbered(text) or lookalikes.copied(text) or 0

    # When a proposal is posted again

    def hides(self, text: str, number: int) -> bool:
        """Whether this message makes the room's readers take an open proposal for closed."""
        return False

    def is_out_of_sight(self, proposal: StoredProposal, rows_after: int) -> bool:
        """Whether a copy that so many rows have followed can no longer be decided."""
        return False

    def copies_that_count(self, copies: Sequence[Post]) -> Sequence[Post]:
        """Those of a proposal's copies that keep it in sight of the whole room."""
        return copies

    # What the bridge's own messages show after a restore. The first release's references had no number, and
    # it wrote only Snag's formats, so these hold whatever the room's style is now.

    def number_shown(self, text: str) -> int:
        """The proposal that a message of ours shows or ends, going by its text alone, or else 0."""
        return lookalikes.numbered(text) or snag_formats.closed_number(text) or 0

    def is_ending(self, text: str, number: int) -> bool:
        """Whether a message of ours ends the proposal, going by its text alone."""
        return snag_formats.is_outcome_line(text, number)
