"""Reads a person's calendars and task lists over CalDAV."""

import hashlib
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from http import HTTPStatus
from itertools import chain, islice

import anyio.from_thread
import anyio.to_thread
from icalendar import Component, vCalAddress

from talkbridge.common.safe_display import show
from talkbridge.common.text import shorten
from talkbridge.language import Message
from talkbridge.language.catalogue import catalogue
from talkbridge.personal.account import AskerAccount, for_each
from talkbridge.personal.calendar_home import Collection, list_collections
from talkbridge.personal.ical import CalendarData, address_of, text_of, time_of, values
from talkbridge.personal.occurrences import Occurrence, occurrences
from talkbridge.personal.people import own_identity
from talkbridge.personal.times import ONE_DAY, YEARS, instant, period
from talkbridge.sdk.nextcloud import CalendarEvent, CalendarTask, Period
from talkbridge.sdk.outputs import Failed
from talkbridge.talk.client.connection import TalkError, TooLarge
from talkbridge.talk.client.multistatus import DavResource, props, query_resources, xml_body

MOST_EVENTS = 2000
MOST_TASKS = 2000
# Anyone can send an invitation, and each of its occurrences carries its texts to the worker.
LONGEST_TEXT = 4000
MOST_ATTENDEES = 100
UTC_FORMAT = "%Y%m%dT%H%M%SZ"

_LARGEST_ANSWER = 10_000_000  # bytes, from one calendar
_OF_ONE_CALENDAR = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.INTERNAL_SERVER_ERROR)
_INSTANT = timedelta(microseconds=1)
_CLOSED = ("COMPLETED", "CANCELLED")


@dataclass(frozen=True, slots=True)
class StoredObject:
    """An event with all its occurrences, or a task."""

    collection: Collection
    path: str
    etag: str
    data: CalendarData

    def check_writable(self) -> None:
        """Raise `Failed` if the asker cannot change it."""
        if not self.collection.is_writable:
            raise Failed(Message("own_calendar.read_only", name=show(self.collection.name)))
        # The server gives only the times of another's confidential event. Storing that would lose the rest.
        classes = {text_of(each, "CLASS").upper() for each in self.data.calendar.subcomponents}
        if not self.collection.is_own and classes - {"", "PUBLIC"}:
            raise Failed(Message("own_calendar.confidential"))


@dataclass(frozen=True, slots=True)
class FoundEvent:
    event: CalendarEvent
    occurrence: Occurrence
    stored: StoredObject


@dataclass(frozen=True, slots=True)
class FoundTask:
    task: CalendarTask
    component: Component
    stored: StoredObject


@dataclass(frozen=True, slots=True)
class _Unread:
    """An event or a task that could not be read or, with no title, a whole collection."""

    collection: Collection
    title: str = ""


class OwnCalendars:
    """The calendars of one account. Each method may raise `Failed` or `TalkError`."""

    def __init__(self, account: AskerAccount) -> None:
        self._session = account.session
        self._zone = account.zone
        self._language = account.language

    async def events(self, within: Period) -> list[CalendarEvent]:
        """The occurrences in a range by their start, after an entry for each thing that was not read."""
        found, unread = await self.find_events(within)
        first, last = (each.astimezone(self._zone).date() for each in (within.start, within.end - _INSTANT))
        return [
            CalendarEvent(
                id="",
                title=self._unread_title(each, Message("own_unread.event", title=each.title)),
                start=first,
                end=last,
                location="",
                description="",
                attendees=[],
                calendar=each.collection.name,
                repeats=False,
                busy=False,
                unread=True,
            )
            for each in unread
        ] + [each.event for each in found]

    async def busy(self, within: Period) -> list[Period]:
        """The spans of the events that make the person busy. Raises `Failed` if one of those is unread."""
        found, unread = await self.find_events(within)
        if doubt := next((each for each in unread if each.collection.makes_busy), None):
            title, calendar = show(doubt.title), show(doubt.collection.name)
            raise Failed(Message("own_calendar.unreadable", title=title, calendar=calendar))
        return [each.occurrence.span for each in found if each.event.busy]

    async def event(self, id: str) -> FoundEvent:
        """The occurrence with this id, which begins with the day on which to look."""
        id, day = id.strip().lower(), None
        with suppress(ValueError):
            day = date.fromisoformat(id.partition("-")[0])
        if day and day.year in YEARS:
            near, _ = await self.find_events(period(day - ONE_DAY, day + ONE_DAY, self._zone))
            if len(found := [each for each in near if each.event.id == id]) == 1:
                return found[0]
        raise Failed(Message("own_calendar.no_event", id=show(shorten(id, 100))))

    async def tasks(self) -> list[CalendarTask]:
        """The open tasks by when they are due, after those that were not read. Undated ones come last."""
        found, unread = await self._open_tasks()

        def order(task: CalendarTask) -> tuple[float, str]:
            return instant(task.due, self._zone).timestamp() if task.due else math.inf, task.title

        return [
            CalendarTask(
                id="",
                title=self._unread_title(each, Message("own_unread.task", title=each.title)),
                due=None,
                description="",
                task_list=each.collection.name,
                unread=True,
            )
            for each in unread
        ] + sorted((each.task for each in found), key=order)

    async def task(self, id: str) -> FoundTask:
        tasks, _ = await self._open_tasks()
        if len(found := [each for each in tasks if each.task.id == id.strip().lower()]) == 1:
            return found[0]
        raise Failed(Message("own_calendar.no_task", id=show(shorten(id, 100))))

    async def find_events(self, within: Period) -> tuple[list[FoundEvent], list[_Unread]]:
        """The occurrences in a range by their start, without those that are cancelled or declined."""
        # The server takes days and floating times to be in UTC.
        start, end = within.start - ONE_DAY, within.end + ONE_DAY
        objects, unread = await self._query(
            "VEVENT", f'<c:time-range start="{start:{UTC_FORMAT}}" end="{end:{UTC_FORMAT}}"/>'
        )
        found: list[FoundEvent] = []
        frequent: list[tuple[list[FoundEvent], _Unread]] = []
        room = MOST_EVENTS

        def expand(stored: StoredObject, as_unread: _Unread) -> None:
            nonlocal room
            series = [*islice(self._expand(stored, within), MOST_EVENTS + 1)]
            if len(series) <= (end - start).days:
                found.extend(series)
            elif len(series) <= room:
                frequent.append((series, as_unread))
                room -= len(series)
            else:
                unread.append(as_unread)
            if len(found) > MOST_EVENTS:
                raise Failed(Message("own_calendar.too_many_events", limit=MOST_EVENTS))

        unread += await anyio.to_thread.run_sync(_read_each, objects, expand)
        # What repeats more often than daily gets only the room that the others leave.
        for series, as_unread in frequent:
            if len(found) + len(series) <= MOST_EVENTS:
                found += series
            else:
                unread.append(as_unread)
        components = {id(each.occurrence.component): each.occurrence.component for each in found}
        decliners = {key: _decliners(component) for key, component in components.items()}
        if any(decliners.values()):
            email = (await own_identity(self._session)).email
            found = [each for each in found if email not in decliners[id(each.occurrence.component)]]
        # An invitation is in the asker's calendar, and again in the organiser's if that is shared.
        once = {
            (text_of(each.occurrence.component, "UID"), each.occurrence.span.start): each
            for each in sorted(found, key=lambda each: each.stored.collection.is_own)
        }
        return sorted(once.values(), key=lambda each: (each.occurrence.span.start, each.event.title)), unread

    async def _open_tasks(self) -> tuple[list[FoundTask], list[_Unread]]:
        objects, unread = await self._query(
            "VTODO", '<c:prop-filter name="COMPLETED"><c:is-not-defined/></c:prop-filter>'
        )
        if len(objects) > MOST_TASKS:
            raise Failed(Message("own_calendar.too_many_tasks", limit=MOST_TASKS))
        found: list[FoundTask] = []
        unread += await anyio.to_thread.run_sync(
            _read_each, objects, lambda stored, _: found.extend(self._open_task(stored))
        )
        return found, unread

    async def _query(
        self, kind: str, condition: str
    ) -> tuple[list[tuple[Collection, DavResource]], list[_Unread]]:
        """The matching objects, and those of other people's collections that the server would not give."""
        inner = f'<c:comp-filter name="{kind}">{condition}</c:comp-filter>'
        where = f'<c:filter><c:comp-filter name="VCALENDAR">{inner}</c:comp-filter></c:filter>'
        body = xml_body("c:calendar-query", props("d:getetag", "c:calendar-data") + where)
        unread = []

        async def query(collection: Collection) -> list[tuple[Collection, DavResource]]:
            try:
                found = await query_resources(
                    self._session, "REPORT", collection.path, body, depth=1, largest=_LARGEST_ANSWER
                )
            except TalkError as error:
                if collection.is_own or not (isinstance(error, TooLarge) or error.status in _OF_ONE_CALENDAR):
                    raise
                unread.append(_Unread(collection))
                return []
            return [(collection, each) for each in found if each.text("c:calendar-data")]

        shown = [each for each in await list_collections(self._session) if each.is_own or not each.is_hidden]
        answers = await for_each(query, [each for each in shown if kind in each.kinds])
        return [*chain.from_iterable(answers)], unread

    def _expand(self, stored: StoredObject, within: Period) -> Iterator[FoundEvent]:
        collection = stored.collection
        for occurrence in occurrences(stored.data.components("VEVENT"), self._zone, within):
            component, start = occurrence.component, occurrence.span.start
            event = CalendarEvent(
                id=f"{occurrence.start:%Y%m%d}-{_digest(stored.path, start, occurrence.recurrence_id)}",
                title=shorten(text_of(component, "SUMMARY"), LONGEST_TEXT),
                start=occurrence.start,
                end=occurrence.end,
                location=shorten(text_of(component, "LOCATION"), LONGEST_TEXT),
                description=shorten(text_of(component, "DESCRIPTION"), LONGEST_TEXT),
                attendees=[_name(each) for each in values(component, "ATTENDEE")[:MOST_ATTENDEES]],
                calendar=collection.name,
                repeats=occurrence.recurrence_id is not None,
                busy=collection.makes_busy and text_of(component, "TRANSP").upper() != "TRANSPARENT",
            )
            yield FoundEvent(event, occurrence, stored)

    def _open_task(self, stored: StoredObject) -> Iterator[FoundTask]:
        todos = sorted(stored.data.components("VTODO"), key=lambda each: "RECURRENCE-ID" in each)
        if not todos or "COMPLETED" in todos[0] or text_of(todos[0], "STATUS").upper() in _CLOSED:
            return
        due = time_of(todos[0], "DUE")
        task = CalendarTask(
            id=_digest(stored.path),
            title=shorten(text_of(todos[0], "SUMMARY"), LONGEST_TEXT),
            due=instant(due, self._zone).astimezone(self._zone) if isinstance(due, datetime) else due,
            description=shorten(text_of(todos[0], "DESCRIPTION"), LONGEST_TEXT),
            task_list=stored.collection.name,
        )
        yield FoundTask(task, todos[0], stored)

    def _unread_title(self, unread: _Unread, of_object: Message) -> str:
        """Says what is missing, so that an agent that only lists titles tells the asker too."""
        whole = Message("own_unread.calendar", name=unread.collection.name)
        return catalogue(self._language).render(of_object if unread.title else whole)


def _read_each(
    objects: Sequence[tuple[Collection, DavResource]], read: Callable[[StoredObject, _Unread], object]
) -> list[_Unread]:
    """Parse and `read` each object, on a thread. Returns the invalid ones, which anyone can send."""
    invalid = []
    for collection, resource in objects:
        anyio.from_thread.check_cancelled()
        text = resource.text("c:calendar-data")
        title = re.search(r"^SUMMARY[^:\n]*:(\S.{0,99})", text, re.MULTILINE)
        as_unread = _Unread(collection, title[1].replace("\\", "").strip() if title else resource.name)
        try:
            stored = StoredObject(collection, resource.path, resource.text("d:getetag"), CalendarData(text))
            read(stored, as_unread)
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            invalid.append(as_unread)
    return invalid


def _name(attendee: vCalAddress) -> str:
    return shorten(str(attendee.params.get("CN") or address_of(attendee)), 100)


def _decliners(component: Component) -> set[str]:
    attendees = values(component, "ATTENDEE")
    return {address_of(each) for each in attendees if str(each.params.get("PARTSTAT")).upper() == "DECLINED"}


def _digest(*parts: object) -> str:
    return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()[:6]
