"""Looks after the messages that show open proposals, which are called their copies."""

from collections import defaultdict
from collections.abc import Mapping

from talkbridge.access.rooms import Rooms
from talkbridge.common.clock import MINUTE, Clock
from talkbridge.core.proposals import Proposals
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.operations import ProposalContent, Send
from talkbridge.store.posts import Post
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.session import Session
from talkbridge.talk.reading.meaning import HistoryCleared, Meaning, MessageChanged, PersonMessage
from talkbridge.talk.styles import Style, style_of
from talkbridge.talk.styles.lookalikes import spent_number
from talkbridge.talk.styles.phrases import Phrase, read_decision

LONGEST_REPOST_GAP = 15 * MINUTE

_CLOCK_MARGIN = 3  # between our clock and the server's


class ProposalCopies:
    """Withdraws a proposal whose copy was tampered with or imitated, and reposts one that is out of sight."""

    def __init__(
        self, store: Store, rooms: Rooms, clock: Clock, session: Session, proposals: Proposals
    ) -> None:
        self._store = store
        self._rooms = rooms
        self._clock = clock
        self._session = session
        self._proposals = proposals

    def observe(self, room: str, meaning: Meaning) -> None:
        """Apply a new row to the room's open proposals, and keep later ones from any number in it."""
        style, text = style_of(self._rooms, room), meaning.text
        shown = meaning.changed if isinstance(meaning, MessageChanged) else meaning.row
        is_foreign = shown.actor != self._session.user_id or shown.is_rewritten
        if text and is_foreign and (spent := spent_number(text, _phrase_in(meaning))):
            self._store.proposals.skip_number(spent)
        for proposal in self._store.proposals.open_in(room):
            number = proposal.number
            if reason := self._reason_to_withdraw(number, meaning, shown, style):
                self._proposals.withdraw(number, reason)
            elif style.hides(text, number):
                self._store.copies.hide(number, before=shown.id)
            else:
                self._store.copies.count_row(number, before=meaning.row.id)

    def inspect(self, number: int, ids: list[int], found: Mapping[int, Row]) -> None:
        """Withdraw the proposal unless each of these copies is untouched. `found` is what Talk has now."""
        for copy in self._store.copies.of(number):
            if copy.message_id not in ids:
                continue
            message = found.get(copy.message_id or 0)
            if message and message.is_rewritten:
                self._proposals.withdraw(
                    number, Message("withdrawn_in_room.edited", who=message.editor or "")
                )
            elif message.deleted if message else not self._has_expired(copy):
                self._proposals.withdraw(number, Message("withdrawn_in_room.missing"))

    def repost(self, room: str) -> None:
        """Post again each open proposal whose newest copy has expired or is out of sight."""
        if not (proposals := self._store.proposals.open_in(room)):
            return
        style = style_of(self._rooms, room)
        being_approved = {decision.number for decision in self._store.rooms.decisions(room)}
        due: defaultdict[Post, list[int]] = defaultdict(list)  # by the copy that showed them
        for proposal in proposals:
            copies = style.copies_that_count(self._store.copies.of(proposal.number))
            if proposal.number in being_approved or not copies or copies[-1].state != "sent":
                continue
            newest = copies[-1]
            gap = 0 if len(copies) == 1 else min(MINUTE * 2 ** (len(copies) - 2), LONGEST_REPOST_GAP)
            is_needed = self._has_expired(newest) or style.is_out_of_sight(proposal, newest.rows_after)
            if is_needed and self._clock.now() >= newest.created_at + gap:
                due[newest].append(proposal.number)
        for copy, (first, *others) in due.items():
            self._store.posts.add(room, Send(ProposalContent(first, others=others)), audience=copy.audience)

    def _reason_to_withdraw(self, number: int, meaning: Meaning, shown: Row, style: Style) -> Message | None:
        """Why the row withdraws the proposal, or None. `shown` is it, or the message that it changes."""
        bot, who = self._session.user_id, meaning.row.editor or meaning.row.actor
        if isinstance(meaning, HistoryCleared):
            return Message("withdrawn_in_room.history_cleared", who=who)
        if who == bot:
            return None
        if shown.id in self._store.copies.message_ids(number):
            if meaning.row.system_message == "message_deleted":
                return Message("withdrawn_in_room.deleted", who=who)
            return Message("withdrawn_in_room.edited", who=who)
        if number in style.imitated_numbers(meaning.text, as_ours=shown.actor == bot):
            return Message("withdrawn_in_room.imitated", who=who)
        return None

    def _has_expired(self, copy: Post) -> bool:
        """Whether the room's message expiry has removed the copy."""
        return copy.vanishes_at is not None and copy.vanishes_at <= self._clock.now() + _CLOCK_MARGIN


def _phrase_in(meaning: Meaning) -> Phrase | None:
    return meaning.wording.phrase if isinstance(meaning, PersonMessage) else read_decision(meaning.text)
