"""Snag style: messages for the Snag phone app, which parses them and reads them aloud."""

from collections.abc import Sequence

from talkbridge.language import Text
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.styles import lookalikes
from talkbridge.talk.styles import snag_formats as formats
from talkbridge.talk.styles.base import ApprovalForm, Style
from talkbridge.talk.styles.snag_formats import *  # noqa: F403

REPOST_AT = formats.WINDOW - 10  # rows after the newest copy


class SnagStyle(Style):
    hears_commands = False

    def objection(
        self, proposal: StoredProposal, form: ApprovalForm, rest: str, *, is_reply: bool, quotes: bool
    ) -> Text | None:
        go = f"go {proposal.number}"
        if formats.proposal_line(proposal):
            return None if form == "numbered" and not rest else f"To approve it, send only: {go}"
        # Snag posts whatever is dictated, but never as a reply, so this cannot be done by voice.
        if form == "numbered" and is_reply and proposal.is_confirmed_by(rest):
            return None
        return f"That one needs a reply to its card, saying: {go} {proposal.confirm_phrase}"

    def hides(self, text: str, number: int) -> bool:
        return formats.closed_number(text) == number and lookalikes.numbered(text) != number

    def is_out_of_sight(self, proposal: StoredProposal, rows_after: int) -> bool:
        return rows_after >= REPOST_AT and formats.proposal_line(proposal) is not None

    def copies_that_count(self, copies: Sequence[Post]) -> Sequence[Post]:
        """A copy in a thread is only for those who read there."""
        return [copy for copy in copies if not copy.reply_to] or copies
