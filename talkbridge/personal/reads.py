"""Answers the queries of `request.nextcloud`. The calendar's modules are loaded when one needs them."""

from talkbridge.common.clock import HOUR
from talkbridge.core.queries import Queries
from talkbridge.documents.reader import DocumentReader
from talkbridge.personal.account import AccountOpener
from talkbridge.personal.files import OwnFiles
from talkbridge.personal.times import asked_range
from talkbridge.sdk.nextcloud import (
    CalendarEvent,
    CalendarTask,
    FileEntry,
    FindBusyTimes,
    ListEvents,
    ListFolder,
    ListTasks,
    Period,
    ReadFile,
    ReadFileText,
    SearchFiles,
)
from talkbridge.store.tasks import Task


class PersonalReads:
    """Reads the files, calendars and tasks of a task's asker. `largest_file` is in bytes."""

    def __init__(self, opener: AccountOpener, reader: DocumentReader, largest_file: int) -> None:
        self._opener = opener
        self._reader = reader
        self._largest_file = largest_file
        self._has_index: dict[str, tuple[float, bool]] = {}  # by user, with when that was found out

    def register(self, queries: Queries) -> None:
        queries.register(SearchFiles, self._search)
        queries.register(ListFolder, self._list)
        queries.register(ReadFile, self._read)
        queries.register(ReadFileText, self._text)
        queries.register(ListEvents, self._events)
        queries.register(FindBusyTimes, self._busy)
        queries.register(ListTasks, self._tasks)

    async def _search(self, task: Task, query: SearchFiles) -> list[FileEntry]:
        async with self._opener.open(task, query.scope) as account:
            files, user, now = OwnFiles(account), account.session.user, account.session.clock.monotonic()
            if user not in self._has_index or now - self._has_index[user][0] > HOUR:
                self._has_index[user] = now, await files.has_content_search()
            return await files.search(query.words, by_content=self._has_index[user][1])

    async def _list(self, task: Task, query: ListFolder) -> list[FileEntry]:
        async with self._opener.open(task, query.scope) as account:
            return await OwnFiles(account).children(query.path)

    async def _read(self, task: Task, query: ReadFile) -> bytes:
        async with self._opener.open(task, query.scope) as account:
            return (await OwnFiles(account).read(query.path, self._largest_file))[1]

    async def _text(self, task: Task, query: ReadFileText) -> str:
        async with self._opener.open(task, query.scope) as account:
            name, content = await OwnFiles(account).read(query.path, self._largest_file)
        return (await self._reader.read(name, content, language=account.language)).text

    async def _events(self, task: Task, query: ListEvents) -> list[CalendarEvent]:
        async with self._opener.open(task, query.scope) as account:
            from talkbridge.personal.calendars import OwnCalendars

            return await OwnCalendars(account).events(asked_range(query.start, query.end, account.zone))

    async def _busy(self, task: Task, query: FindBusyTimes) -> dict[str, list[Period]]:
        async with self._opener.open(task, query.scope) as account:
            from talkbridge.personal.busy import busy_times

            return await busy_times(account, query.people, asked_range(query.start, query.end, account.zone))

    async def _tasks(self, task: Task, query: ListTasks) -> list[CalendarTask]:
        async with self._opener.open(task, query.scope) as account:
            from talkbridge.personal.calendars import OwnCalendars

            return await OwnCalendars(account).tasks()
