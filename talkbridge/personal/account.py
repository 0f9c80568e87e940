"""A person's account, as the reads and writes of their files and calendars use it."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import TypeVar
from zoneinfo import ZoneInfo

import anyio

from talkbridge.access.locales import Locales
from talkbridge.personal.gate import Gate
from talkbridge.personal.session import PersonSession
from talkbridge.sdk.nextcloud import Scope
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task

T = TypeVar("T")
R = TypeVar("R")

_TASKS_REMEMBERED = 256


@dataclass(frozen=True, slots=True)
class AskerAccount:
    """The asker's session, with their time zone and language."""

    session: PersonSession
    zone: tzinfo
    etags_read: dict[str, str] = field(default_factory=dict)
    """The version of each file that the task has read, by its path. A write replaces no other."""
    language: str = "en"

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(int(self.session.clock.now()), UTC)


class AccountOpener:
    """Opens the account of a task's or a proposal's asker, through the gate."""

    def __init__(self, gate: Gate, locales: Locales) -> None:
        self._gate = gate
        self._locales = locales
        self._etags_read: Callable[[int], dict[str, str]] = lru_cache(_TASKS_REMEMBERED)(lambda _: {})

    @asynccontextmanager
    async def open(self, work: Task | StoredProposal, scope: Scope) -> AsyncIterator[AskerAccount]:
        """Raises `Failed` as `Gate.session` does."""
        async with self._gate.session(work, scope) as session:
            locale = await self._locales.load(session.user)
            etags_read = self._etags_read(work.id) if isinstance(work, Task) else {}
            yield AskerAccount(session, ZoneInfo(locale.zone), etags_read, locale.language)


async def for_each(function: Callable[[T], Awaitable[R]], items: Iterable[T]) -> list[R]:
    """The function's result for each item, all awaited at once. The first error is raised as it is."""
    results: dict[int, R] = {}

    async def call(place: int, item: T) -> None:
        results[place] = await function(item)

    try:
        async with anyio.create_task_group() as group:
            for place, item in enumerate(items):
                group.start_soon(call, place, item)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [results[place] for place in sorted(results)]
