"""One person's files, calendars and tasks in memory, for a test to fill and to look at."""

from collections.abc import MutableMapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import NamedTuple

from talkbridge.personal.times import instant, period


class WrittenEvent(NamedTuple):
    """One occurrence of an event. An all-day one ends with its last day. Attendees are e-mail addresses."""

    title: str
    start: date
    end: date
    attendees: tuple[str, ...] = ()


class WrittenTask(NamedTuple):
    title: str
    due: date | None = None
    done: bool = False


@dataclass
class MemoryCalendar:
    """A calendar (VEVENT) or a task list (VTODO), with the iCalendar of each object by its file name."""

    name: str
    kind: str = "VEVENT"
    objects: dict[str, str] = field(default_factory=dict)
    is_writable: bool = True


@dataclass
class MemoryAccount:
    """What one person has in Nextcloud. A day, and a time without a zone, are in `zone`."""

    user: str
    email: str
    name: str = ""
    zone: tzinfo = UTC
    files: MutableMapping[str, bytes] = field(default_factory=dict)
    """The content of each file, by its path. A path that ends with a slash is an empty folder."""
    calendars: dict[str, MemoryCalendar] = field(
        default_factory=lambda: {"personal": MemoryCalendar("Personal")}
    )

    def add_event(self, title: str, start: date, end: date, *, location: str = "", rrule: str = "") -> None:
        """Add an event. `rrule` is iCalendar's rule for repeats, such as "FREQ=WEEKLY"."""
        from icalendar import vRecur

        last = self._local(end) if isinstance(end, datetime) else end + timedelta(days=1)
        times = {"DTSTART": self._local(start), "DTEND": last, "RRULE": rrule and vRecur.from_ical(rrule)}
        self._add(self.calendars["personal"], {"SUMMARY": title, "LOCATION": location, **times})

    def add_task(self, title: str, due: date | None = None) -> None:
        tasks = self.calendars.setdefault("tasks", MemoryCalendar("Tasks", "VTODO"))
        self._add(tasks, {"SUMMARY": title, "DUE": due and self._local(due)})

    def events(self, start: date, end: date) -> list[WrittenEvent]:
        """The events in a range by their start, with repeats expanded. A date is that whole day."""
        from talkbridge.personal.ical import CalendarData, address_of, text_of, values
        from talkbridge.personal.occurrences import occurrences

        within = period(start, end, self.zone)
        series = (CalendarData(text).components("VEVENT") for text in self.objects("VEVENT"))
        found = sorted(
            (each for components in series for each in occurrences(components, self.zone, within)),
            key=lambda each: each.span.start,
        )
        return [
            WrittenEvent(
                text_of(each.component, "SUMMARY"),
                each.start,
                each.end,
                tuple(
                    email
                    for one in values(each.component, "ATTENDEE")
                    if (email := address_of(one)) != self.email
                ),
            )
            for each in found
        ]

    def tasks(self) -> list[WrittenTask]:
        """All the tasks, done or not, in the order in which they were added."""
        from talkbridge.personal.ical import CalendarData, text_of, time_of

        todos = (each for text in self.objects("VTODO") for each in CalendarData(text).components("VTODO"))
        return [
            WrittenTask(text_of(each, "SUMMARY"), time_of(each, "DUE"), "COMPLETED" in each) for each in todos
        ]

    def objects(self, kind: str) -> list[str]:
        """The iCalendar of every event (VEVENT) or task (VTODO)."""
        return [
            text for each in self.calendars.values() if each.kind == kind for text in each.objects.values()
        ]

    def _local(self, when: date) -> date:
        return instant(when, self.zone).astimezone(self.zone) if isinstance(when, datetime) else when

    def _add(self, calendar: MemoryCalendar, properties: dict[str, object]) -> None:
        from icalendar import Event, Todo

        from talkbridge.personal.ical import new_object

        component = Event() if calendar.kind == "VEVENT" else Todo()
        uid, text = new_object(component, datetime.fromtimestamp(0, UTC), properties.items())
        calendar.objects[f"{uid}.ics"] = text
