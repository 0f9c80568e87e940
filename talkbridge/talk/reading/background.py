"""Reads that nobody is waiting for. Only a few run at a time, so that a new message goes first."""

from typing import Protocol

import anyio

from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.store.posts import PostTable

_AT_ONCE = 2
_STALLED_AFTER = 2  # seconds, after which a slow room no longer holds up the queue
_REPLY_WITHIN = 0.2  # by then our reply is usually there, and one read takes it in
_LONGEST_WAIT_FOR_REPLIES = 2


class Readable(Protocol):
    """The part of a `Reader` that is needed here."""

    async def read_now(self) -> None: ...


class BackgroundReads:
    """Two queues: the first read of each room after a start, and rereads that expect only our own reply."""

    def __init__(self, clock: Clock, posts: PostTable) -> None:
        self._clock = clock
        self._posts = posts
        self._first_reads: dict[Readable, None] = {}
        self._rereads: dict[Readable, None] = {}
        self._added = Notifier()

    def __contains__(self, reader: Readable) -> bool:
        return reader in self._first_reads or reader in self._rereads

    def add_first_read(self, reader: Readable) -> None:
        self._first_reads[reader] = None
        self._added.notify()

    def add_reread(self, reader: Readable) -> None:
        self._rereads[reader] = None
        self._added.notify()

    def discard(self, reader: Readable) -> None:
        self._first_reads.pop(reader, None)
        self._rereads.pop(reader, None)

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            for _ in range(_AT_ONCE):
                group.start_soon(self._make_first_reads)
            group.start_soon(self._make_rereads)

    async def _make_first_reads(self) -> None:
        while True:
            await self._added.until(lambda: self._first_reads)
            await self._read_oldest(self._first_reads)

    async def _make_rereads(self) -> None:
        while True:
            await self._added.until(lambda: self._rereads)
            await self._clock.sleep(_REPLY_WITHIN)
            with self._clock.move_on_after(_LONGEST_WAIT_FOR_REPLIES):
                while self._posts.rooms_sending():  # replies go first
                    await self._clock.sleep(_REPLY_WITHIN)
            await self._read_oldest(self._rereads)

    async def _read_oldest(self, queue: dict[Readable, None]) -> None:
        if reader := next(iter(queue), None):
            self.discard(reader)
            with self._clock.move_on_after(_STALLED_AFTER):
                await reader.read_now()
