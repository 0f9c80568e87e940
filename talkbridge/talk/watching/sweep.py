"""Looks for rows that landed behind a room's cursor, as a slow insert can, a few rooms at a time."""

import math

import structlog

from talkbridge.common.clock import Clock
from talkbridge.store.rooms import RoomTable
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import LastMessage
from talkbridge.talk.watching.readers import Readers, working

log = structlog.get_logger()

SWEEP_EVERY = 30

_MOST_BUSY_ROOMS = 5


class Sweeper:
    """Every `SWEEP_EVERY` seconds, chooses some rooms and has their readers look behind the cursor."""

    def __init__(self, table: RoomTable, clock: Clock, readers: Readers) -> None:
        self._clock = clock
        self._table = table
        self._readers = readers
        self._swept_at: dict[str, float] = {}
        self._suspected: dict[str, LastMessage] = {}

    async def run(self) -> None:
        while True:
            await self._clock.sleep(SWEEP_EVERY)
            for token in self._choose():
                self._swept_at[token] = self._clock.monotonic()
                if not (reader := self._readers.get(token)):
                    continue
                try:
                    await reader.sweep()
                except TalkError as error:
                    log.warning("cannot sweep", room=reader.name, error=str(error))
                    break

    def _choose(self) -> list[str]:
        """The rooms that may have missed a message or have had new ones, or else the next in turn."""
        tokens = [reader.token for reader in working(self._readers.all)]
        in_turn = sorted(tokens, key=lambda token: self._swept_at.get(token, -math.inf))
        unswept = self._table.unswept()
        busy = [token for token in in_turn if token in unswept][:_MOST_BUSY_ROOMS]
        with_reason = list(dict.fromkeys(self._suspects() + busy))
        return with_reason or in_turn[:1]

    def _suspects(self) -> list[str]:
        """The rooms whose newest message, by the room list, no read has brought. Each message counts once."""
        announced, suspects = self._readers.announced, []
        for token, newest in list(announced.items()):
            reader = self._readers[token]
            if newest.id is None or reader.has_read(newest):
                del announced[token]
                self._suspected.pop(token, None)
            elif not reader.is_behind and self._suspected.get(token) != newest:
                self._suspected[token] = newest
                suspects.append(token)
                reader.request_read()
        return suspects
