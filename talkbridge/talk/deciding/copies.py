"""Watches over the posted copies of open proposals: withdraws the tampered, and reposts the unseen."""

from collections.abc import Mapping

from talkbridge.common.clock import MINUTE
from talkbridge.core import Core
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.session import Session
from talkbridge.talk.styles import chat, snag
from talkbridge.talk.styles.phrases import read_decision

REPOST_AT = snag.WINDOW - 10  # rows after the newest copy
LONGEST_REPOST_GAP = 15 * MINUTE


def used_number(text: str) -> int:
    """The number that a message spends, as a proposal or as a decision, or else 0."""
    phrase = read_decision(text)
    return (
        phrase.number
        if phrase and phrase.exact
        else snag.imitated_number(text) or chat.copied_number(text) or 0
    )


class ProposalCopies:
    def __init__(self, core: Core, session: Session) -> None:
        self._store = core.store
        self._access = core.access
        self._clock = core.clock
        self._proposals = core.proposals
        self._session = session

    def ids(self, number: int) -> list[int]:
        """The messages that have shown this proposal, oldest first."""
        return [copy.message_id for copy in self._store.posts.copies(number) if copy.message_id]

    def observe(self, room: str, row: Row) -> None:
        """Apply one new row of the room."""
        changed = row.parent if row.system_message in ("message_edited", "message_deleted") else None
        shown = changed or row
        text = shown.text(addressed_to=self._session.user_id) if shown.is_said else ""
        if shown.actor != self._session.user_id or shown.is_rewritten:
            self._store.proposals.skip_number(used_number(text))
        for proposal in self._store.proposals.open_in(room):
            number = proposal.number
            if reason := self._reason_to_withdraw(number, row, shown, text):
                self._proposals.withdraw(number, reason)
            elif snag.closed_number(text) == number and snag.imitated_number(text) != number:
                self._store.posts.bury(number, before=shown.id, rows=snag.WINDOW)
            else:
                self._store.posts.bury(number, before=row.id, rows=1)

    def inspect(self, number: int, ids: list[int], found: Mapping[int, Row]) -> None:
        """Withdraw the proposal unless each of these copies, just read again, is untouched."""
        for copy in self._store.posts.copies(number):
            if copy.message_id not in ids:
                continue
            message = found.get(copy.message_id or 0)
            if message and message.editor:
                self._proposals.withdraw(number, f"{message.editor} edited its message.")
            elif (message and message.deleted) or not (message or self._has_vanished(copy)):
                self._proposals.withdraw(number, "its message was deleted.")

    def repost(self, room: str) -> None:
        """Post again each open proposal that has left the room, or that Snag would take for closed."""
        proposals = self._store.proposals.open_in(room)
        deciding = {decision.number for decision in self._store.rooms.decisions(room)} if proposals else ()
        for proposal in proposals:
            copies = self._copies_that_count(proposal)
            if proposal.number in deciding or not copies or copies[-1].state != "sent":
                continue
            newest = copies[-1]
            gap = 0 if len(copies) == 1 else min(MINUTE * 2 ** (len(copies) - 2), LONGEST_REPOST_GAP)
            if self._is_hidden(proposal, newest) and self._clock.now() >= newest.created_at + gap:
                self._store.posts.add(
                    room, "proposal", proposal=proposal.number, private_to=newest.private_to
                )

    def _reason_to_withdraw(self, number: int, row: Row, shown: Row, text: str) -> str | None:
        who = row.editor or row.actor
        if row.system_message == "history_cleared":
            return f"{who} cleared the room's history."
        if who == self._session.user_id:
            return None
        if shown.id in self.ids(number):
            return f"{who} {'deleted' if row.system_message == 'message_deleted' else 'edited'} its message."
        # Under our own name, far less would pass for a proposal.
        in_chat = (
            chat.imitated_number(text) if shown.actor == self._session.user_id else chat.copied_number(text)
        )
        return f"{who} posted a look-alike." if number in (in_chat, snag.imitated_number(text)) else None

    def _copies_that_count(self, proposal: StoredProposal) -> list[Post]:
        """In Snag style, a copy in a thread is only for those who read there."""
        copies = self._store.posts.copies(proposal.number)
        is_chat = self._access.rooms.style(proposal.room) == "chat"
        return copies if is_chat else [copy for copy in copies if not copy.reply_to] or copies

    def _is_hidden(self, proposal: StoredProposal, newest: Post) -> bool:
        spoken = (
            self._access.rooms.style(proposal.room) == "snag" and snag.proposal_line(proposal) is not None
        )
        return self._has_vanished(newest) or (spoken and newest.buried >= REPOST_AT)

    def _has_vanished(self, copy: Post) -> bool:
        """Whether the room's message expiry has taken it. The margin covers the two clocks."""
        return copy.vanishes_at is not None and copy.vanishes_at <= self._clock.now() + 3
