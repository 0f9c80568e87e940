"""The poll budget. A waiting poll holds a PHP worker until its timeout, even after we hang up."""

from collections.abc import Callable

import anyio

from talkbridge.bells import Bell
from talkbridge.clock import Clock
from talkbridge.talk.reading.reader import Reader
from talkbridge.talk.server.connection import TalkError
from talkbridge.talk.server.session import Session

POLL = 30  # the longest that Talk waits
HELD_FOR = POLL + 2  # it counts in sleeps of a second, with work in between

_GAP_AFTER_NOTHING = 1.0  # for a server that answers every poll at once


class Polls:
    """Gives each of `budget` slots to one of the most recently active rooms."""

    def __init__(
        self,
        clock: Clock,
        session: Session,
        budget: int,
        candidates: Callable[[], list[Reader]],
        changed: Bell,
    ) -> None:
        self._clock = clock
        self._session = session
        self._candidates = candidates
        self._changed = changed
        self._polled: set[Reader] = set()
        self._budget = budget
        self.usable = 0
        """Slots that the server is not holding for a poll that we have lost."""

    @property
    def held(self) -> int:
        return len(self._polled) + self._budget - self.usable

    async def run(self, first_wait: float) -> None:
        async with anyio.create_task_group() as group:
            for _ in range(self._budget):
                group.start_soon(self._slot, first_wait)

    async def _slot(self, wait: float) -> None:
        await self._clock.sleep(wait)
        self.usable += 1
        while True:
            await self._session.signed_in()
            free = (reader for reader in self._candidates() if reader not in self._polled)
            if reader := max(free, key=lambda reader: reader.active_at, default=None):
                await self._poll(reader)
            else:
                await self._changed.wait()

    async def _poll(self, reader: Reader) -> None:
        started, page, lost = self._clock.monotonic(), None, False
        self._polled.add(reader)
        try:
            page = await reader.read(wait=POLL)
        except TalkError as error:
            reader.fail(error)
            lost = error.unclear
        if page:
            if page.may_have_more:  # the next poll may go to another room
                reader.nudge()
            await reader.rest()
        self._polled.remove(reader)
        if lost:
            self.usable -= 1
            await self._sleep_until(started, HELD_FOR)
            self.usable += 1
        elif not page:
            await self._sleep_until(started, _GAP_AFTER_NOTHING)

    async def _sleep_until(self, started: float, seconds: float) -> None:
        await self._clock.sleep(started + seconds - self._clock.monotonic())
