"""The room list. It misses no message, but Talk loads every room for it, so it is asked for sparingly."""

import math
from collections.abc import Callable

import anyio
import structlog

from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.core import Core
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import Room
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session
from talkbridge.talk.watching.bookmark import MANY_ROOMS, Bookmark, fingerprint
from talkbridge.talk.watching.intervals import Cost, Timer, full_list_gap, urgent_list_gap
from talkbridge.talk.watching.readers import OVERLAP, Readers

log = structlog.get_logger()


class RoomList:
    """Most lists hold only the rooms that changed. A room that the bot has left shows only in a full one."""

    def __init__(
        self,
        core: Core,
        session: Session,
        changed: Notifier,
        readers: Readers,
        on_listed: Callable[[list[Room]], None],
        are_set_up: Callable[[], bool],
    ) -> None:
        self.error: str | None = None
        self.is_stuck = False
        self.listed_at: float | None = None
        self.fully_listed_at = -math.inf
        self.cost = Cost(guess=0)  # a start is a slow moment
        self._full_cost = Cost(guess=0)
        self._session = session
        self._changed = changed
        self._clock: Clock = core.clock
        self._store = core.store
        self._rooms = core.access.rooms
        self._client = OcsClient(session)
        self._readers = readers
        self._on_listed = on_listed
        self._are_set_up = are_set_up
        self._owes_bookmark = False
        self._timer = Timer(self._clock)
        self._adding = anyio.Lock()  # or a full list would let go of a room that was added during it
        self._bookmark = Bookmark.load(self._store, self._rooms)
        self._since = self._bookmark.since if self._bookmark else 0
        self._followed = self._bookmark.config if self._bookmark else None
        """The fingerprint of the config that the readers match. None while a full list is owed."""
        self._config = fingerprint(self._rooms)
        self._is_wanted = False
        self._full_due_at = self._clock.monotonic() + full_list_gap(self._full_cost)

    def hurry(self, *, full: bool = False) -> None:
        """Ask for a list as soon as its cost allows."""
        self._is_wanted = True
        if full:
            soonest = self.fully_listed_at + urgent_list_gap(self._full_cost)
            self._full_due_at = min(self._full_due_at, soonest)
        self._timer.changed.notify()

    def follow_config(self) -> None:
        """Only a config that has gained or lost a room or a `match` needs a full list."""
        self._config = fingerprint(self._rooms)
        if self._config != self._followed:
            self._followed = None
            self._timer.changed.notify()

    async def run(self, usual_gap: Callable[[], float]) -> None:
        def gap() -> float:
            if self.error or self._followed is None:
                return 0
            until_full = max(self._full_due_at - self._timer.started_at, urgent_list_gap(self.cost))
            return urgent_list_gap(self.cost) if self._is_wanted else min(usual_gap(), until_full)

        failures = 0
        while True:
            await self._timer.next_round(gap)
            await self._session.signed_in()
            try:
                await self._list()
            except TalkError as error:
                failures += 1
                self.error, self.is_stuck = f"cannot list rooms: {error}", error.is_lasting(failures)
                log.warning("cannot list rooms", error=str(error))
                self._changed.notify()
                await self._clock.sleep(error.wait_after(failures))
            else:
                failures, self.is_stuck = 0, False

    async def look_up(self, token: str) -> None:
        """Take in one room without a list. Call it only for a room that Talk has just said the bot is in."""
        async with self._adding:
            if token in self._readers or token in self._rooms.listed:
                return
            try:
                room = await self._client.room(token)
            except TalkError:
                self.hurry()
                return
            if token not in self._rooms.listed:
                self._readers.follow_changes([room], self._clock.monotonic())
                self._on_listed([room])

    async def _list(self) -> None:
        started, is_first = self._clock.monotonic(), self.listed_at is None
        self._is_wanted = False
        if self._followed is None or started >= self._full_due_at:
            rooms = await self._list_all(started)
        else:
            rooms = await self._list_changes(started)
        self.error, self.listed_at = None, started
        self._on_listed(rooms)
        self._owes_bookmark |= bool(rooms)  # otherwise the last one is as good
        if self._owes_bookmark and self._are_set_up():  # a restart would forget the rooms that are not
            self._leave_bookmark()
        if is_first:
            self._changed.notify()

    def _leave_bookmark(self) -> None:
        self._owes_bookmark = False
        if self._followed and len(self._readers) >= MANY_ROOMS:
            Bookmark(
                config=self._followed,
                since=self._since,
                behind={reader.token for reader in self._readers.all if reader.is_behind},
                federated=self._readers.federated,
                direct=self._rooms.direct & self._rooms.listed.keys(),
            ).save(self._store)

    async def _list_all(self, started: float) -> list[Room]:
        async with self._adding:
            config = None
            while config != self._config:  # a reload may come while we wait
                config = self._config
                rooms, self._since = await self._client.rooms()
            self._full_cost.note(self._clock.monotonic() - started)
            self._full_due_at = started + full_list_gap(self._full_cost)
            self._followed, self.fully_listed_at = config, started
            self._readers.follow_full_list(rooms, started)
        return rooms

    async def _list_changes(self, started: float) -> list[Room]:
        rooms, until = await self._client.rooms(max(self._since - OVERLAP, 1))
        has_clock_gone_back = until < self._since - OVERLAP
        if has_clock_gone_back or self._followed is None:  # or a reload has come meanwhile
            return await self._list_all(started)
        self.cost.note(self._clock.monotonic() - started)
        self._since = until
        if self._bookmark and self.listed_at is None:
            self._readers.resume(self._bookmark, rooms, started)
        else:
            self._readers.follow_changes(rooms, started)
        return rooms
