"""Long polls, within a budget. Each holds a PHP worker until its timeout, even after we hang up."""

import math
from collections.abc import Callable, Set
from operator import attrgetter

import anyio
import structlog

from talkbridge.common.clock import HOUR, MINUTE, Clock
from talkbridge.common.notifier import Notifier
from talkbridge.store.health import SAVED_EVERY, Health
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.session import Session
from talkbridge.talk.reading.reader import Reader

log = structlog.get_logger()

POLL = 30  # the longest that Talk waits

_OVERRUN = 2  # seconds by which a poll can outlast its timeout, since Talk counts only its sleeps
_SHORTEST_CUT = 9  # a poll that breaks off sooner is a fault, and not a proxy's time limit
_MARGIN = 5
_SHORTENED_AT_FIRST = 5 * MINUTE  # one cut may have been a web server's restart
_SHORTENED_FOR = 6 * HOUR
_GAP_AFTER_NOTHING = 1.0  # for a server that answers every poll at once


class LongPolls:
    """Runs up to `budget` long polls: in rooms that await a decision first, then in recently active ones."""

    def __init__(
        self,
        clock: Clock,
        session: Session,
        budget: int,
        candidates: Callable[[], list[Reader]],
        deciding: Callable[[], Set[str]],
        changed: Notifier,
    ) -> None:
        self._clock = clock
        self._session = session
        self._candidates = candidates
        self._deciding = deciding
        self._changed = changed
        self._short_wait = POLL
        self._short_until = -math.inf
        self._polled: set[Reader] = set()
        self._budget = budget
        self.usable = 0
        """How many slots are ours to use.

        The server may still be holding the others, for polls that broke off.
        """

    @property
    def held(self) -> int:
        """How many PHP workers our polls may be holding."""
        return len(self._polled) + self._budget - self.usable

    async def run(self, last_run: Health | None) -> None:
        """Start polling once any polls of the previous process, which reported `last_run`, have ended."""
        longest = SAVED_EVERY + POLL + _OVERRUN
        first_wait = min(longest, last_run.at + longest - self._clock.now()) if last_run else 0
        async with anyio.create_task_group() as group:
            for _ in range(self._budget):
                group.start_soon(self._slot, first_wait)

    async def _slot(self, wait: float) -> None:
        await self._clock.sleep(wait)
        self.usable += 1
        while True:
            await self._session.signed_in()
            if reader := self._choose():
                await self._poll(reader)
            else:
                await self._changed.wait()

    def _choose(self) -> Reader | None:
        """The next room to poll. Rooms that await a decision have no priority for the last slot."""
        free = [reader for reader in self._candidates() if reader not in self._polled]
        deciding = self._deciding()
        if sum(reader.token in deciding for reader in self._polled) < self._budget - 1:
            free = [reader for reader in free if reader.token in deciding] or free
        return max(free, key=attrgetter("status.active_at"), default=None)

    async def _poll(self, reader: Reader) -> None:
        """Poll one room, and keep the slot until it is safe to use again."""
        started, page, lost, down_at = self._clock.monotonic(), None, False, None
        wait = self._short_wait if started < self._short_until else POLL
        self._polled.add(reader)
        try:
            page = await reader.read(wait=wait)
        except TalkError as error:
            lost, lasted = error.unclear, self._clock.monotonic() - started
            if lost and _SHORTEST_CUT <= lasted <= wait + _MARGIN:
                self._shorten(started, lasted)
                reader.request_read()  # if the server is down, this read shows it
            else:
                reader.fail(error)
                down_at = None if error.is_refusal else started + lasted
        if page:
            if page.may_have_more:  # the next poll may go to another room
                reader.request_read()
            await reader.pause()
        self._polled.remove(reader)
        if lost:
            self.usable -= 1
            await self._sleep_until(started, wait + _OVERRUN)
            self.usable += 1
        elif not page:
            await self._sleep_until(started, _GAP_AFTER_NOTHING)
        if down_at is not None:  # or an outage would fail one room after another, and each would retry
            await self._session.accepted_after(down_at)

    def _shorten(self, started: float, cut_after: float) -> None:
        """Make the next polls end before a proxy's time limit, which would cut off every idle one."""
        self._short_wait = round(min(cut_after, POLL)) - _MARGIN
        is_again = 0 <= started - self._short_until < _SHORTENED_AT_FIRST
        until = started + (_SHORTENED_FOR if is_again else _SHORTENED_AT_FIRST)
        self._short_until = max(self._short_until, until)
        log.info("a poll was cut off, so the next ones are shorter", seconds=self._short_wait)

    async def _sleep_until(self, started: float, seconds: float) -> None:
        await self._clock.sleep(started + seconds - self._clock.monotonic())
