"""Finds new messages and rooms through the room list. It misses nothing, but is costly for the server."""

import math
from collections.abc import Callable

import anyio
import structlog

from talkbridge.access.rooms import Rooms
from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.common.retry import Backoff
from talkbridge.store import Store
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import Room
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session
from talkbridge.talk.watching.checkpoint import MANY_ROOMS, ListCheckpoint, fingerprint
from talkbridge.talk.watching.intervals import IntervalTimer, RequestTime, full_list_gap, urgent_list_gap
from talkbridge.talk.watching.readers import OVERLAP, Readers

log = structlog.get_logger()


class RoomListWatcher:
    """Lists the rooms that have changed and, less often, all rooms, since only that shows one the bot left.

    Each list goes to `readers`, and then to `on_listed`. A checkpoint is saved only while `are_set_up()`.
    """

    def __init__(
        self,
        store: Store,
        rooms: Rooms,
        clock: Clock,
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
        self.cost = RequestTime(guess=0)  # a start is a slow moment
        self._full_cost = RequestTime(guess=0)
        self._session = session
        self._changed = changed
        self._clock = clock
        self._store = store
        self._rooms = rooms
        self._client = OcsClient(session)
        self._readers = readers
        self._on_listed = on_listed
        self._are_set_up = are_set_up
        self._is_checkpoint_due = False
        self._timer = IntervalTimer(self._clock)
        self._adding = anyio.Lock()  # or a full list would drop a room that was added during it
        self._checkpoint = ListCheckpoint.load(self._store, self._rooms)
        self._since = self._checkpoint.since if self._checkpoint else 0
        self._followed = self._checkpoint.config if self._checkpoint else None
        """The fingerprint of the config that the readers match, or None while a full list is needed."""
        self._config = fingerprint(self._rooms)
        self._is_wanted = False
        self._full_due_at = self._clock.monotonic() + full_list_gap(self._full_cost)

    def list_soon(self, *, full: bool = False) -> None:
        """Ask for a list as soon as its cost allows, and for one of all rooms if `full`."""
        self._is_wanted = True
        if full:
            soonest = self.fully_listed_at + urgent_list_gap(self._full_cost)
            self._full_due_at = min(self._full_due_at, soonest)
        self._timer.changed.notify()

    def follow_config(self) -> None:
        """Ask for a full list if a reload has added or removed a room or a `match`."""
        self._config = fingerprint(self._rooms)
        if self._config != self._followed:
            self._followed = None
            self._timer.changed.notify()

    async def run(self, usual_gap: Callable[[], float]) -> None:
        """List until cancelled. `usual_gap` gives the seconds between lists when none has been asked for."""

        def gap() -> float:
            if self.error or self._followed is None:
                return 0
            until_full = max(self._full_due_at - self._timer.started_at, urgent_list_gap(self.cost))
            return urgent_list_gap(self.cost) if self._is_wanted else min(usual_gap(), until_full)

        waits = Backoff()
        while True:
            await self._timer.next_round(gap)
            await self._session.signed_in()
            try:
                await self._list()
            except TalkError as error:
                seconds = waits.after(error)
                self.error, self.is_stuck = f"cannot list rooms: {error}", error.is_lasting(waits.failures)
                log.warning("cannot list rooms", error=str(error))
                self._changed.notify()
                await self._clock.sleep(seconds)
            else:
                waits.reset()
                self.is_stuck = False

    async def look_up(self, token: str) -> None:
        """Add one room without a list. Call it only for a room that Talk has just said the bot is in."""
        async with self._adding:
            if token in self._readers or token in self._rooms.listed:
                return
            try:
                room = await self._client.room(token)
            except TalkError:
                self.list_soon()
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
        self._is_checkpoint_due |= bool(rooms)  # otherwise the last one is as good
        if self._is_checkpoint_due and self._are_set_up():  # a restart would forget the rooms that are not
            self._save_checkpoint()
        if is_first:
            self._changed.notify()

    def _save_checkpoint(self) -> None:
        self._is_checkpoint_due = False
        if self._followed and len(self._readers) >= MANY_ROOMS:
            ListCheckpoint(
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
        if self._checkpoint and self.listed_at is None:
            self._readers.resume(self._checkpoint, rooms, started)
        else:
            self._readers.follow_changes(rooms, started)
        return rooms
