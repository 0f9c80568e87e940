"""Decides when each room is read: a few by long poll, the rest on a hint from the room list or a wake-up."""

import math

import anyio
import structlog
from anyio.abc import TaskGroup

from talkbridge.bells import Bell
from talkbridge.clock import MINUTE
from talkbridge.core import Core
from talkbridge.health import SAVED_EVERY, Health
from talkbridge.store.proposals import UNENDED
from talkbridge.talk.reading.reader import Reader, ReaderParts
from talkbridge.talk.server.client import Client
from talkbridge.talk.server.connection import TalkError
from talkbridge.talk.server.messages import LastMessage, Room
from talkbridge.talk.watching.polls import HELD_FOR, Polls
from talkbridge.talk.watching.wakeups import Wakeups

log = structlog.get_logger()

SCAN_EVERY = 0.92  # with two polls and the sweep, just under 75 requests a minute
BACKSTOP_EVERY = 10
FULL_LIST_EVERY = 5 * MINUTE  # a room that we were removed from is only absent
OVERLAP = 5  # a message's time is taken before it is written, so it can land behind a scan

SWEEP_EVERY = 30
_TALK_CACHE = 31  # Talk may answer "nothing new" from a cache for this long


class Watcher:
    def __init__(self, core: Core, parts: ReaderParts) -> None:
        session = parts.session
        self.readers: dict[str, Reader] = {}
        self.changed = Bell()
        self.error: str | None = None
        self.wakeups = Wakeups(core.clock)
        budget = session.connection.config.max_long_polls
        self.polls = Polls(core.clock, session, budget, self._in_need_of_polling, self.changed)
        self._core = core
        self._clock = core.clock
        self._client = Client(session)
        self._parts = parts
        self._must_list = True
        self._list_due = Bell()
        self.is_listed = False
        self.refused: set[str] = set()
        """Listed rooms that are federated."""
        self._budget = budget
        self._group: TaskGroup | None = None
        self._hints: dict[str, LastMessage] = {}
        self._hinted: set[str] = set()
        self._before = Health.load(core.store)

    async def run(self) -> None:
        async with anyio.create_task_group() as self._group:
            self._group.start_soon(self.polls.run, self._old_polls_last())
            self._group.start_soon(self._scan)
            self._group.start_soon(self._sweep)

    def follow_config(self) -> None:
        """A room that the config has gained is read once a full list has shown what it is."""
        self._drop_lost_rooms()
        self._must_list = True
        self._list_due.notify()

    def _drop_lost_rooms(self) -> None:
        for token in self.readers.keys() - self._core.access.rooms.tokens:
            self.readers.pop(token).scope.cancel()
            self._parts.gate.forget(token)
        self.changed.notify()

    def _follow_list(self, rooms: list[Room], *, full: bool) -> None:
        assert self._group
        self._parts.linking.take_in(rooms, full=full)
        served = self._core.access.rooms.tokens
        if full:
            self.refused = {room.token for room in rooms if room.remote_server} & served
            self._drop_lost_rooms()
        listed = served if full else {room.token for room in rooms if not room.remote_server} & served
        in_hand = {each.room for each in self._core.store.proposals.in_state(*UNENDED)}
        for token in listed - self.readers.keys() - self.refused:
            reader = self.readers[token] = Reader(token, self._core, self._parts, self.changed)
            self._group.start_soon(reader.run)
            if not reader.is_linked or token in in_hand:  # the list shows no reaction, edit or deletion
                reader.nudge()

    def wake(self, token: str) -> None:
        if reader := self.readers.get(token):
            self.wakeups.hear(token)
            reader.nudge()

    def _old_polls_last(self) -> float:
        """How long the server may still hold the polls of the process before this one."""
        if not self._before:
            return 0
        longest = SAVED_EVERY + HELD_FOR
        return min(longest, self._before.at + longest - self._clock.now())

    def _in_need_of_polling(self) -> list[Reader]:
        return [
            reader
            for reader in self.readers.values()
            if reader.read_at and not reader.error and not self.wakeups.cover(reader.token)
        ]

    def _scan_gap(self) -> float:
        if self._must_list:
            return 0
        if self._core.access.rooms.rules and not self.wakeups.arriving:
            return SCAN_EVERY
        unwatched = sum(not self.wakeups.cover(token) for token in self.readers)
        if len(self.readers) <= self._budget:  # a room that is failing retries by itself
            unwatched = len(self._in_need_of_polling())
        if unwatched > self.polls.usable:
            return SCAN_EVERY
        return BACKSTOP_EVERY if self.wakeups.arriving else math.inf

    async def _scan(self) -> None:
        since, failures, scanned_at, listed_at = 0, 0, -math.inf, -math.inf
        while True:
            was_arriving = self.wakeups.arriving
            self.wakeups.review(self.readers.values())
            if was_arriving != self.wakeups.arriving:
                self.changed.notify()
            gap = self._scan_gap()
            waited = self._clock.monotonic() - scanned_at
            if waited < gap or gap == math.inf:
                with self._clock.move_on_after(min(SCAN_EVERY, gap - waited)):
                    await self._list_due.wait()
                continue
            scanned_at = self._clock.monotonic()
            full = self._must_list or scanned_at - listed_at >= FULL_LIST_EVERY
            self._must_list = False
            try:
                rooms, since = await self._client.rooms(0 if full else max(since - OVERLAP, 0))
            except TalkError as error:
                failures += 1
                self._must_list |= full
                self.error = f"cannot list rooms: {error}"
                log.warning("cannot list rooms", error=str(error))
                self.changed.notify()
                await self._clock.sleep(error.wait_after(failures))
                continue
            self.error = None
            failures, listed_at = 0, scanned_at if full else listed_at
            self._follow_list(rooms, full=full)
            self.is_listed = True
            self._take_hints(rooms, scanned_at, full=full)

    def _take_hints(self, rooms: list[Room], at: float, *, full: bool) -> None:
        for room in rooms:
            if reader := self.readers.get(room.token):
                self._take_hint(reader, room)
        if full:
            for token in self.readers.keys() - {room.token for room in rooms}:
                self.readers[token].nudge()  # to learn why
        for reader in self.readers.values():
            reader.confirm(at)
        if full:
            self.changed.notify()

    def _take_hint(self, reader: Reader, room: Room) -> None:
        newest = room.last_message
        if reader.active_at == -math.inf:
            reader.active_at = self._parts.session.monotonic(room.last_activity)
        if newest.id is None:
            reader.nudge()
        elif self._hints.get(room.token) != newest and not reader.has_read(newest):
            self._hints[room.token] = newest
            self._hinted.add(room.token)
            reader.nudge()

    async def _sweep(self) -> None:
        """Look for what cursors and hints miss, one room at a time."""
        swept_at: dict[str, float] = {}
        while True:
            await self._clock.sleep(SWEEP_EVERY)
            suspects = self._suspects()
            healthy = [token for token, reader in self.readers.items() if not reader.error]
            in_turn = sorted(healthy, key=lambda token: swept_at.get(token, -math.inf))
            # Rooms that have had messages go first. An idle bridge sweeps one room a round.
            busy = self._core.store.rooms.unswept()
            chosen = suspects + [token for token in in_turn if token in busy][:5] or in_turn[:1]
            for token in dict.fromkeys(chosen):
                swept_at[token] = self._clock.monotonic()
                if not (reader := self.readers.get(token)):
                    continue
                try:
                    await reader.sweep()
                except TalkError as error:
                    log.warning("cannot sweep", room=reader.name, error=str(error))
                    break

    def _suspects(self) -> list[str]:
        """Rooms whose newest message, by the room list, no read has brought."""
        hinted, self._hinted = self._hinted, set()
        readers = [self.readers[token] for token in hinted if token in self.readers]
        suspects = [
            reader
            for reader in readers
            if not reader.error and not reader.has_read(self._hints[reader.token])
        ]
        for reader in suspects:
            reader.nudge(_TALK_CACHE)
        return [reader.token for reader in suspects]
