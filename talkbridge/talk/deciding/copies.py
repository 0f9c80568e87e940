"""Watches over the posted copies of open proposals: withdraws the tampered, and reposts the unseen."""

from collections.abc import Mapping

from talkbridge.clock import MINUTE
from talkbridge.core import Core
from talkbridge.store.posts import Post
from talkbridge.talk.server.messages import Message
from talkbridge.talk.server.session import Session
from talkbridge.talk.styles.conventions import (
    SNAG_WINDOW,
    closed_number,
    imitated_number,
    is_outcome_line,
    proposal_line,
    reference_key,
    used_number,
)

REPOST_AT = SNAG_WINDOW - 10  # rows after the newest copy
LONGEST_REPOST_GAP = 15 * MINUTE


class Copies:
    def __init__(self, core: Core, session: Session) -> None:
        self._store = core.store
        self._clock = core.clock
        self._proposals = core.proposals
        self._session = session

    def ids(self, number: int) -> list[int]:
        """The messages that have shown this proposal, oldest first."""
        return [copy.message_id for copy in self._store.posts.copies(number) if copy.message_id]

    def observe(self, room: str, row: Message) -> None:
        """Apply one new row of the room."""
        changed = row.parent if row.system_message in ("message_edited", "message_deleted") else None
        shown = changed or row
        text = shown.text(addressed_to=self._session.user_id) if shown.is_said else ""
        self._store.proposals.skip_number(used_number(text) or 0)
        closed, imitated = closed_number(text), imitated_number(text)
        for proposal in self._store.proposals.open_in(room):
            number = proposal.number
            is_copy = shown.id in self.ids(number)
            if reason := self._reason_to_withdraw(number, row, text, is_copy, imitated):
                self._proposals.withdraw(number, reason)
            elif closed == number and imitated != number:
                self._store.posts.bury(number, before=shown.id, rows=SNAG_WINDOW)
            else:
                self._store.posts.bury(number, before=row.id, rows=1)

    def _reason_to_withdraw(
        self, number: int, row: Message, text: str, is_copy: bool, imitated: int | None
    ) -> str | None:
        who = row.editor or row.actor
        if row.system_message == "history_cleared":
            return f"{who} cleared the room's history."
        if who == self._session.user_id:
            # Our own outcome line for a proposal that we hold as open: the state is from a backup.
            ended = reference_key(row.reference_id) and is_outcome_line(text, number)
            return "it had already ended." if ended else None
        if is_copy:
            return f"{who} {'deleted' if row.system_message == 'message_deleted' else 'edited'} its message."
        return f"{who} posted a look-alike." if imitated == number else None

    def inspect(self, number: int, ids: list[int], found: Mapping[int, Message]) -> None:
        """Withdraw the proposal unless each of these copies, just read again, is untouched."""
        for copy in self._store.posts.copies(number):
            if copy.message_id not in ids:
                continue
            message = found.get(copy.message_id or 0)
            if message and message.editor:
                self._proposals.withdraw(number, f"{message.editor} edited its message.")
            elif message.deleted if message else not self._has_vanished(copy):
                self._proposals.withdraw(number, "its message was deleted.")

    def repost(self, room: str) -> None:
        """Post again each open proposal that Snag would no longer see as open."""
        deciding = {decision.number for decision in self._store.rooms.decisions(room)}
        for proposal in self._store.proposals.open_in(room):
            copies = self._store.posts.copies(proposal.number)
            if proposal.number in deciding or not copies or copies[-1].state != "sent":
                continue
            newest = copies[-1]
            hidden = self._has_vanished(newest) or (newest.buried >= REPOST_AT and proposal_line(proposal))
            gap = 0 if len(copies) == 1 else min(MINUTE * 2 ** (len(copies) - 2), LONGEST_REPOST_GAP)
            if hidden and self._clock.now() >= newest.created_at + gap:
                self._store.posts.add(room, "proposal", proposal=proposal.number)

    def _has_vanished(self, copy: Post) -> bool:
        """Whether the room's message expiry has taken it. The margin covers the two clocks."""
        return copy.vanishes_at is not None and copy.vanishes_at <= self._clock.now() + 3
