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
from talkbridge.personal.asker_sessions import AskerSessions
from talkbridge.personal.session import PersonSession
from talkbridge.sdk.nextcloud import Scope
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task

T = TypeVar("T")
R = TypeVar("R")

_REMEMBERED = 256  # tasks, and people


@dataclass(frozen=True, slots=True)
class VersionsRead:
    """The ETag with which each file was read, by address, so that a write can tell it has changed."""

    by_task: dict[str, str] = field(default_factory=dict)
    by_person: dict[str, str] = field(default_factory=dict)
    """The same over all of a person's tasks, since an agent may write what it read for an earlier one."""

    def note_read(self, address: str, etag: str) -> None:
        self.by_task[address] = self.by_person[address] = etag

    def has_changed(self, address: str, etag: str) -> bool:
        """Whether the file was read in another version. Only the task that read it is refused again."""
        if (self.by_task.get(address) or self.by_person.get(address, etag)) == etag:
            return False
        self.forget(address)
        return True

    def forget(self, address: str) -> None:
        self.by_person.pop(address, None)


@dataclass(frozen=True, slots=True)
class AskerAccount:
    """The asker's session, with their time zone and language."""

    session: PersonSession
    zone: tzinfo
    versions: VersionsRead = field(default_factory=VersionsRead)
    language: str = "en"

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(int(self.session.clock.now()), UTC)


class AccountOpener:
    """Opens the account of a task's or a proposal's asker."""

    def __init__(self, sessions: AskerSessions, locales: Locales) -> None:
        self._sessions = sessions
        self._locales = locales
        self._read_by_task: Callable[[int], dict[str, str]] = lru_cache(_REMEMBERED)(lambda _: {})
        self._read_by_person: Callable[[str], dict[str, str]] = lru_cache(_REMEMBERED)(lambda _: {})

    @asynccontextmanager
    async def open(self, work: Task | StoredProposal, scope: Scope) -> AsyncIterator[AskerAccount]:
        """Yield the account. Raises `Failed` as `AskerSessions.session` does."""
        async with self._sessions.session(work, scope) as session:
            locale = await self._locales.load(session.user)
            by_task = self._read_by_task(work.id) if isinstance(work, Task) else {}
            versions = VersionsRead(by_task, self._read_by_person(session.user))
            yield AskerAccount(session, ZoneInfo(locale.zone), versions, locale.language)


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
