"""Reads that nobody is waiting for. They are let out a few at a time, so that a new message goes first."""

from typing import Protocol

import anyio

from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.store.posts import PostTable

_AT_ONCE = 2
_STALLED_AFTER = 2
_REPLY_WITHIN = 0.2  # by then our reply is usually there, and one read takes it in
_LONGEST_YIELD = 2


class Readable(Protocol):
    async def read_now(self) -> None: ...


class Backlog:
    def __init__(self, clock: Clock, posts: PostTable) -> None:
        self._clock = clock
        self._posts = posts
        self._first_reads: dict[Readable, None] = {}
        self._second_looks: dict[Readable, None] = {}
        self._added = Notifier()

    def __contains__(self, reader: Readable) -> bool:
        return reader in self._first_reads or reader in self._second_looks

    def add_first_read(self, reader: Readable) -> None:
        self._first_reads[reader] = None
        self._added.notify()

    def add_second_look(self, reader: Readable) -> None:
        """For a room where the only news is likely to be our own reply."""
        self._second_looks[reader] = None
        self._added.notify()

    def discard(self, reader: Readable) -> None:
        self._first_reads.pop(reader, None)
        self._second_looks.pop(reader, None)

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            for _ in range(_AT_ONCE):
                group.start_soon(self._make_first_reads)
            group.start_soon(self._take_second_looks)

    async def _make_first_reads(self) -> None:
        while True:
            await self._added.until(lambda: self._first_reads)
            await self._read_oldest(self._first_reads)

    async def _take_second_looks(self) -> None:
        while True:
            await self._added.until(lambda: self._second_looks)
            await self._clock.sleep(_REPLY_WITHIN)
            with self._clock.move_on_after(_LONGEST_YIELD):
                while self._posts.rooms_with_hope():  # replies go first
                    await self._clock.sleep(_REPLY_WITHIN)
            await self._read_oldest(self._second_looks)

    async def _read_oldest(self, queue: dict[Readable, None]) -> None:
        if reader := next(iter(queue), None):
            self.discard(reader)
            with self._clock.move_on_after(_STALLED_AFTER):
                await reader.read_now()
