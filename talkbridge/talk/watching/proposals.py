"""Reads the rooms that await a decision, since no other source announces a reaction or an edit."""

import math

from talkbridge.common.clock import Clock
from talkbridge.store.proposals import OPEN, ProposalTable
from talkbridge.talk.deciding.copies import ProposalCopies
from talkbridge.talk.reading.reader import Reader
from talkbridge.talk.watching.readers import Readers, working

SHORTEST_GAP = 1
LONGEST_GAP = 15

_ROUND = 0.5  # one room is read in each, so that many open proposals cannot flood the server
_IDLE_ROUND = 1
_QUIET_PER_GAP = 60  # after five quiet minutes, the gap is five seconds


class ProposalWatcher:
    """Has each room with an open proposal read every 1 to 15 s, more often while it is active."""

    def __init__(
        self, proposals: ProposalTable, clock: Clock, readers: Readers, copies: ProposalCopies
    ) -> None:
        self._proposals = proposals
        self._clock = clock
        self._readers = readers
        self._copies = copies
        self._looked_at: dict[str, float] = {}

    def rooms(self) -> set[str]:
        """The tokens of the rooms that have an open proposal."""
        return {each.room for each in self._proposals.in_state(*OPEN) if each.room}

    async def run(self) -> None:
        while True:
            await self._clock.sleep(_ROUND if self._looked_at else _IDLE_ROUND)
            readers = [self._readers[token] for token in self.rooms() if token in self._readers]
            self._looked_at = {each.token: self._looked_at.get(each.token, -math.inf) for each in readers}
            reader = max(working(readers), key=self._urgency, default=None)
            if reader and self._lateness(reader) >= 1:
                self._looked_at[reader.token] = self._clock.monotonic()
                self._copies.repost(reader.token)
                reader.request_read()

    def _urgency(self, reader: Reader) -> tuple[float, float]:
        """A sort key. A room that has waited over `LONGEST_GAP` comes first, or busy ones would starve it."""
        overdue = self._clock.monotonic() - self._looked_at[reader.token] - LONGEST_GAP
        return max(overdue, 0), self._lateness(reader)

    def _lateness(self, reader: Reader) -> float:
        """The time since the room was last read, divided by its gap, which grows while it is quiet."""
        now = self._clock.monotonic()
        gap = min(max((now - reader.status.active_at) / _QUIET_PER_GAP, SHORTEST_GAP), LONGEST_GAP)
        return (now - self._looked_at[reader.token]) / gap
