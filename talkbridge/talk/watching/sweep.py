"""Looks for rows that landed behind a cursor, a few rooms at a time."""

import math

import structlog

from talkbridge.core import Core
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import LastMessage
from talkbridge.talk.watching.readers import Readers

log = structlog.get_logger()

SWEEP_EVERY = 30

_MOST_BUSY_ROOMS = 5


class Sweep:
    def __init__(self, core: Core, readers: Readers) -> None:
        self._clock = core.clock
        self._store = core.store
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
        """The rooms with a reason for a sweep. If there are none, the one whose turn it is."""
        sound = [
            reader.token for reader in self._readers.all if reader.status.read_at and not reader.status.error
        ]
        in_turn = sorted(sound, key=lambda token: self._swept_at.get(token, -math.inf))
        unswept = self._store.rooms.unswept()
        busy = [token for token in in_turn if token in unswept][:_MOST_BUSY_ROOMS]
        with_reason = list(dict.fromkeys(self._suspects() + busy))
        return with_reason or in_turn[:1]

    def _suspects(self) -> list[str]:
        """Rooms whose newest message, by the room list, no read has brought. Each message counts once."""
        hints, suspects = self._readers.hints, []
        for token, newest in list(hints.items()):
            reader = self._readers[token]
            if newest.id is None or reader.has_read(newest):
                del hints[token]
                self._suspected.pop(token, None)
            elif not reader.is_behind and self._suspected.get(token) != newest:
                self._suspected[token] = newest
                suspects.append(token)
                reader.nudge()
        return suspects
