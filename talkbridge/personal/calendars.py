"""Reads a person's calendars and task lists over CalDAV."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain, islice
from urllib.parse import quote

import anyio.from_thread
import anyio.to_thread
from icalendar import Component, vCalAddress

from talkbridge.common.safe_display import show
from talkbridge.common.text import shorten
from talkbridge.language import Message
from talkbridge.personal.account import AskerAccount, for_each
from talkbridge.personal.ical import CalendarData, address_of, text_of, time_of, values
from talkbridge.personal.occurrences import Occurrence, occurrences
from talkbridge.personal.people import own_identity
from talkbridge.personal.times import ONE_DAY, YEARS, instant, period
from talkbridge.sdk.nextcloud import CalendarEvent, CalendarTask, Period
from talkbridge.sdk.outputs import Failed
from talkbridge.talk.client.multistatus import DavResource, document, propfind, props, query_resources

MOST_EVENTS = 2000
MOST_TASKS = 2000
# Anyone can send an invitation, and each of its occurrences carries its texts to the worker.
LONGEST_TEXT = 4000
MOST_ATTENDEES = 100
UTC_FORMAT = "%Y%m%dT%H%M%SZ"

_LARGEST_ANSWER = 10_000_000  # bytes, from one calendar
_BIRTHDAYS = "contact_birthdays"
_PROPERTIES = (
    "d:resourcetype",
    "d:displayname",
    "d:current-user-privilege-set",
    "c:supported-calendar-component-set",
    "c:schedule-calendar-transp",
    "oc:owner-principal",
    "oc:calendar-enabled",
    "oc:invite",
    "nc:deleted-at",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Collection:
    """A calendar, a task list, or both in one."""

    path: str
    name: str
    kinds: frozenset[str]
    """What it holds: VEVENT, VTODO. It is empty for one in the trash, and for the inbox and the like."""
    is_own: bool
    is_shared: bool
    is_writable: bool
    is_hidden: bool
    makes_busy: bool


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


class OwnCalendars:
    """The calendars of one account. Each method may raise `Failed` or `TalkError`."""

    def __init__(self, account: AskerAccount) -> None:
        self._session = account.session
        self._zone = account.zone
        self.home = f"/remote.php/dav/calendars/{quote(account.session.user, safe='')}/"

    async def collections(self) -> list[Collection]:
        """All that is in the person's calendar home, with their own first."""
        found = await propfind(self._session, self.home, *_PROPERTIES, depth=1)
        if not found:
            raise Failed(Message("own_calendar.no_calendar"))
        return sorted(map(self._collection, found[1:]), key=lambda each: not each.is_own)

    async def events(self, within: Period) -> list[FoundEvent]:
        """The occurrences in a range by their start, without those that are cancelled or declined."""
        # The server takes days and floating times to be in UTC.
        start, end = within.start - ONE_DAY, within.end + ONE_DAY
        objects = await self._query(
            "VEVENT", f'<c:time-range start="{start:{UTC_FORMAT}}" end="{end:{UTC_FORMAT}}"/>'
        )
        expanded = chain.from_iterable(self._expand(*each, within) for each in objects)
        found = await anyio.to_thread.run_sync(lambda: [*islice(expanded, MOST_EVENTS + 1)])
        if len(found) > MOST_EVENTS:
            raise Failed(Message("own_calendar.too_many_events", limit=MOST_EVENTS))
        components = {id(each.occurrence.component): each.occurrence.component for each in found}
        decliners = {key: _decliners(component) for key, component in components.items()}
        if any(decliners.values()):
            email = (await own_identity(self._session)).email
            found = [each for each in found if email not in decliners[id(each.occurrence.component)]]
        # An invitation is in the asker's calendar, and again in the organiser's if that is shared.
        once = {
            (text_of(each.occurrence.component, "UID"), each.occurrence.span.start): each
            for each in reversed(found)
        }
        return sorted(once.values(), key=lambda each: (each.occurrence.span.start, each.event.title))

    async def event(self, id: str) -> FoundEvent:
        """The occurrence with this id, which begins with the day on which to look."""
        id, day = id.strip().lower(), None
        with suppress(ValueError):
            day = date.fromisoformat(id.partition("-")[0])
        if day and day.year in YEARS:
            near = await self.events(period(day - ONE_DAY, day + ONE_DAY, self._zone))
            if len(found := [each for each in near if each.event.id == id]) == 1:
                return found[0]
        raise Failed(Message("own_calendar.no_event", id=show(shorten(id, 100))))

    async def tasks(self) -> list[FoundTask]:
        """The open tasks, by when they are due. Those with no date come last."""
        objects = await self._query(
            "VTODO", '<c:prop-filter name="COMPLETED"><c:is-not-defined/></c:prop-filter>'
        )
        if len(objects) > MOST_TASKS:
            raise Failed(Message("own_calendar.too_many_tasks", limit=MOST_TASKS))
        found = await anyio.to_thread.run_sync(
            lambda: [task for each in objects for task in self._open_task(*each)]
        )

        def order(each: FoundTask) -> tuple[float, str]:
            return instant(each.task.due, self._zone).timestamp() if each.task.due else float(
                "inf"
            ), each.task.title

        return sorted(found, key=order)

    async def task(self, id: str) -> FoundTask:
        if len(found := [each for each in await self.tasks() if each.task.id == id.strip().lower()]) == 1:
            return found[0]
        raise Failed(Message("own_calendar.no_task", id=show(shorten(id, 100))))

    async def _query(self, kind: str, condition: str) -> list[tuple[Collection, DavResource]]:
        inner = f'<c:comp-filter name="{kind}">{condition}</c:comp-filter>'
        where = f'<c:filter><c:comp-filter name="VCALENDAR">{inner}</c:comp-filter></c:filter>'
        body = document("c:calendar-query", props("d:getetag", "c:calendar-data") + where)

        async def query(collection: Collection) -> list[tuple[Collection, DavResource]]:
            found = await query_resources(
                self._session, "REPORT", collection.path, body, depth=1, largest=_LARGEST_ANSWER
            )
            return [(collection, each) for each in found if each.text("c:calendar-data")]

        shown = [each for each in await self.collections() if each.is_own or not each.is_hidden]
        return [*chain.from_iterable(await for_each(query, [each for each in shown if kind in each.kinds]))]

    def _expand(self, collection: Collection, resource: DavResource, within: Period) -> Iterator[FoundEvent]:
        with _parsed(collection, resource) as stored:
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

    def _open_task(self, collection: Collection, resource: DavResource) -> Iterator[FoundTask]:
        with _parsed(collection, resource) as stored:
            todos = sorted(stored.data.components("VTODO"), key=lambda each: "RECURRENCE-ID" in each)
            if (
                not todos
                or "COMPLETED" in todos[0]
                or text_of(todos[0], "STATUS").upper() in ("COMPLETED", "CANCELLED")
            ):
                return
            due = time_of(todos[0], "DUE")
            task = CalendarTask(
                id=_digest(stored.path),
                title=shorten(text_of(todos[0], "SUMMARY"), LONGEST_TEXT),
                due=instant(due, self._zone).astimezone(self._zone) if isinstance(due, datetime) else due,
                description=shorten(text_of(todos[0], "DESCRIPTION"), LONGEST_TEXT),
                task_list=collection.name,
            )
            yield FoundTask(task, todos[0], stored)

    def _collection(self, resource: DavResource) -> Collection:
        is_own = resource.text("oc:owner-principal") == f"principals/users/{self._session.user}"
        is_in_use = resource.find("d:resourcetype/c:calendar") and not resource.text("nc:deleted-at")
        kinds = [each.get("name", "") for each in resource.find("c:comp")]
        return Collection(
            path=resource.path,
            name=resource.text("d:displayname") or resource.name,
            kinds=frozenset(kinds if is_in_use else ()),
            is_own=is_own,
            is_shared=not is_own or bool(resource.find("oc:invite/*")),
            is_writable=bool(resource.find("d:privilege/d:write-content")),
            is_hidden=resource.text("oc:calendar-enabled") == "0",
            makes_busy=is_own and resource.name != _BIRTHDAYS and not resource.find("c:transparent"),
        )


def named_collection(collections: Sequence[Collection], name: str) -> Collection | None:
    """The collection with this name, in any case. Raises `Failed` if it is read-only or not the only one."""
    named = [each for each in collections if each.name.casefold() == name.strip().casefold()]
    if len(named) > 1:
        raise Failed(Message("own_calendar.same_name", name=show(name)))
    if named and not named[0].is_writable:
        raise Failed(Message("own_calendar.read_only", name=show(named[0].name)))
    return next(iter(named), None)


@contextmanager
def _parsed(collection: Collection, resource: DavResource) -> Iterator[StoredObject]:
    """Parse an object, on a thread. An invalid one fails the query, which would be wrong without it."""
    anyio.from_thread.check_cancelled()
    text = resource.text("c:calendar-data")
    try:
        yield StoredObject(collection, resource.path, resource.text("d:getetag"), CalendarData(text))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        title = re.search(r"^SUMMARY[^:\n]*:(.{1,100})", text, re.MULTILINE)
        name = show(title[1].strip() if title else resource.name)
        raise Failed(Message("own_calendar.unreadable", title=name, calendar=show(collection.name))) from None


def _name(attendee: vCalAddress) -> str:
    return shorten(str(attendee.params.get("CN") or address_of(attendee)), 100)


def _decliners(component: Component) -> set[str]:
    attendees = values(component, "ATTENDEE")
    return {address_of(each) for each in attendees if str(each.params.get("PARTSTAT")).upper() == "DECLINED"}


def _digest(*parts: object) -> str:
    return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()[:6]
