"""`request.nextcloud`: the asker's own files, calendars and tasks, which the daemon reads for an agent."""

from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date, datetime, timezone, tzinfo
from functools import wraps
from typing import Annotated, Any, ClassVar, Concatenate, Literal, ParamSpec, TypeAlias, TypeVar

from pydantic import BeforeValidator

from talkbridge.sdk.queries import Query, SendQuery, from_thread

A = TypeVar("A")
P = ParamSpec("P")
R = TypeVar("R", "FileEntry", "CalendarEvent", "CalendarTask", "Period")

Scope = Literal["files", "calendar"]


def _day_or_time(value: object) -> object:
    """Keeps a day apart from its midnight, which pydantic would confuse, and a time equal to its JSON."""
    if isinstance(value, str):
        value = datetime.fromisoformat(value) if len(value) > len("2030-01-31") else date.fromisoformat(value)
    if isinstance(value, datetime) and (offset := value.utcoffset()) is not None:
        return value.replace(tzinfo=timezone(offset))
    return value


When: TypeAlias = Annotated[datetime | date, BeforeValidator(_day_or_time)]
"""A time, or a whole day. A day, and a time without a zone, are in the asker's zone."""


@dataclass(frozen=True, slots=True, kw_only=True)
class FileEntry:
    """A file or a folder of the asker's."""

    path: str
    link: str
    """It opens only for those who have the file already."""
    size: int
    modified: datetime
    is_folder: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class CalendarEvent:
    """An event, or one occurrence of an event that repeats."""

    id: str
    """The `target` for `MoveEvent` and `CancelEvent`. It changes when the event moves."""
    title: str
    start: When
    end: When
    """An all-day event has dates: its first day and its last."""
    location: str
    description: str
    attendees: Sequence[str]
    calendar: str
    repeats: bool
    busy: bool
    """False for an event that shows as free, a birthday, or one in somebody else's calendar."""
    unread: bool = False
    """Whether it stands for something that could not be read. Its title says so, and it fills the range."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CalendarTask:
    """A task that is still open."""

    id: str
    """The `target` for `CompleteTask`."""
    title: str
    due: When | None
    description: str
    task_list: str
    unread: bool = False
    """Whether it stands for something that could not be read. Its title says so."""


@dataclass(frozen=True, slots=True)
class Period:
    """A stretch of time, up to but without its end."""

    start: datetime
    end: datetime


class PersonalQuery(Query[A]):
    """A query that the daemon answers as the asker, if the agent's `as_asker` has its scope."""

    __slots__ = ()
    is_personal = True
    scope: ClassVar[Scope]


@dataclass(frozen=True, slots=True)
class SearchFiles(PersonalQuery[list[FileEntry]]):
    scope = "files"
    words: str


@dataclass(frozen=True, slots=True)
class ListFolder(PersonalQuery[list[FileEntry]]):
    scope = "files"
    path: str


@dataclass(frozen=True, slots=True)
class ReadFile(PersonalQuery[bytes]):
    scope = "files"
    path: str


@dataclass(frozen=True, slots=True)
class ReadFileText(PersonalQuery[str]):
    scope = "files"
    path: str


@dataclass(frozen=True, slots=True)
class ListEvents(PersonalQuery[list[CalendarEvent]]):
    scope = "calendar"
    start: When
    end: When


@dataclass(frozen=True, slots=True)
class FindBusyTimes(PersonalQuery[dict[str, list[Period]]]):
    scope = "calendar"
    people: Sequence[str]
    start: When
    end: When


@dataclass(frozen=True, slots=True)
class ListTasks(PersonalQuery[list[CalendarTask]]):
    scope = "calendar"


def _sync(
    method: Callable[Concatenate["Nextcloud", P], Coroutine[Any, Any, A]],
) -> Callable[Concatenate["Nextcloud", P], A]:
    """An async method's twin, for a sync handler."""

    @wraps(method, assigned=("__doc__",))
    def twin(self: "Nextcloud", /, *args: P.args, **kwargs: P.kwargs) -> A:
        return from_thread(method.__name__[1:], lambda: method(self, *args, **kwargs))

    return twin


class Nextcloud:
    """The asker's own Nextcloud. Each method raises `Failed` with a reason that is fit to show.

    An async handler uses the methods with an `a` in front. Times come back in the asker's zone.
    """

    def __init__(self, send: SendQuery, zone: tzinfo | None) -> None:
        self._send = send
        self._zone = zone

    async def asearch(self, words: str) -> Sequence[FileEntry]:
        """The newest files and folders with all these words in the name, or in the content if indexed."""
        return [self._local(entry) for entry in await self._send(SearchFiles(words))]

    async def alist(self, folder: str = "") -> Sequence[FileEntry]:
        """What a folder holds, by name. It takes a path or a link."""
        return [self._local(entry) for entry in await self._send(ListFolder(folder))]

    async def aread(self, file: str) -> bytes:
        """A file's content. It takes a path or a link."""
        return await self._send(ReadFile(file))

    async def atext(self, file: str) -> str:
        """A document's text. It takes a path or a link."""
        return await self._send(ReadFileText(file))

    async def aevents(self, start: When, end: When) -> Sequence[CalendarEvent]:
        """The events in this range by their start, with repeats expanded. A date is that whole day."""
        return [self._local(event) for event in await self._send(ListEvents(start, end))]

    async def abusy(self, people: Sequence[str], start: When, end: When) -> dict[str, Sequence[Period]]:
        """When each of these users is busy. It fails if anyone's times cannot be had."""
        found = await self._send(
            FindBusyTimes([people] if isinstance(people, str) else [*people], start, end)
        )
        return {person: [self._local(period) for period in periods] for person, periods in found.items()}

    async def atasks(self) -> Sequence[CalendarTask]:
        """The open tasks, by when they are due."""
        return [self._local(task) for task in await self._send(ListTasks())]

    search = _sync(asearch)
    list = _sync(alist)
    read = _sync(aread)
    text = _sync(atext)
    events = _sync(aevents)
    busy = _sync(abusy)
    tasks = _sync(atasks)

    def _local(self, result: R) -> R:
        """The result with its times in the asker's zone, since only their offsets cross from the daemon."""
        values = {field.name: getattr(result, field.name) for field in fields(result)}
        times: dict[str, Any] = {
            name: value.astimezone(self._zone)
            for name, value in values.items()
            if isinstance(value, datetime)
        }
        return replace(result, **times) if self._zone else result
