"""Reads and writes iCalendar. Importing this loads icalendar, so only the calendar's own modules do."""

import re
import threading
import uuid
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Any, cast

from icalendar import Calendar, Component, vDDDTypes
from icalendar.timezone import tzp
from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON
from icalendar.timezone.zoneinfo import ZONEINFO

from talkbridge.personal.times import comes_twice

_ZONE = re.compile(r"^BEGIN:VTIMEZONE\r?\n.*?^END:VTIMEZONE\r?\n", re.MULTILINE | re.DOTALL | re.IGNORECASE)
_YEARLY = re.compile(r"RRULE:((FREQ=YEARLY|(BYMONTH|BYDAY|BYMONTHDAY|INTERVAL|UNTIL|COUNT|WKST)=[^;]*);?)+")
_PROVIDER = ZONEINFO()
_PARSING = threading.Lock()
_ESSENTIALS = ("UID", "RECURRENCE-ID", "SUMMARY", "DTSTART", "DTEND", "DUE", "EXDATE", "STATUS")


class CalendarData:
    """The text of one stored event or task, parsed. Raises ValueError if it is not valid."""

    def __init__(self, text: str) -> None:
        self._known_zones: list[str] = []
        text = _ZONE.sub(self._set_aside_if_known, text)
        with _PARSING:
            # icalendar keeps the first zone that it sees under each name, whoever's event defined it.
            tzp.use(_PROVIDER)
            self.calendar = Calendar.from_ical(text)

    def components(self, kind: str) -> list[Component]:
        return [each for each in self.calendar.subcomponents if each.name == kind]

    def serialised(self) -> str:
        head, begin, rest = cast(str, self.calendar.to_ical().decode()).partition("\r\nBEGIN:")
        zones = "".join(f"\r\n{line}" for zone in self._known_zones for line in re.split(r"\r?\n", zone)[:-1])
        return head + zones + begin + rest

    def essentials(self) -> set[tuple[str, ...]]:
        """What a write must have stored. The server adds to the rest, as when it delivers an invitation."""
        return {
            tuple(repr([value.to_ical() for value in values(component, name)]) for name in _ESSENTIALS)
            for component in self.components("VEVENT") + self.components("VTODO")
        }

    def _set_aside_if_known(self, zone: re.Match[str]) -> str:
        """Leave out a zone that the tz database has. That is more accurate, and much faster to parse."""
        lines = re.sub(r"\r?\n[ \t]", "", zone[0]).splitlines()
        name = next((line.removeprefix("TZID:") for line in lines if line.startswith("TZID:")), "")
        if name in WINDOWS_TO_OLSON or _PROVIDER.knows_timezone_id(name):
            self._known_zones.append(zone[0])
            return ""
        if not all(_YEARLY.fullmatch(line) for line in lines if line.upper().startswith(("RRULE", "EXRULE"))):
            raise ValueError("a time zone changes more often than yearly")  # following it could take hours
        return zone[0]


def values(component: Component, name: str) -> list[Any]:
    """Each of the component's properties with this name."""
    found = component.get(name, [])
    return found if isinstance(found, list) else [found]


def text_of(component: Component, name: str) -> str:
    return str(next(iter(values(component, name)), ""))


def time_of(component: Component, name: str) -> date | None:
    """A day, an aware time, or a floating time. Raises ValueError if the property holds none of them."""
    for found in values(component, name):
        if not isinstance(found.dt, date):
            raise ValueError(f"{name} is not a time")
        if isinstance(found.dt, datetime) and not found.dt.tzinfo and "TZID" in found.params:
            raise ValueError(f"{name} is in an unknown zone")
        return found.dt
    return None


def address_of(person: object) -> str:
    """The e-mail address of an organiser or an attendee, in lower case."""
    return str(person).lower().removeprefix("mailto:")


def time_property(when: date, like: Any = None) -> vDDDTypes:
    """A day or a time as a property in its own zone. With `like`, in that property's zone or UTC."""
    if not isinstance(when, datetime) or not when.tzinfo:
        return vDDDTypes(when)
    if like is not None and isinstance(like.dt, datetime) and not like.dt.tzinfo and not comes_twice(when):
        return vDDDTypes(when.replace(tzinfo=None))  # a floating time stays one
    if like is not None:
        has_zone = isinstance(like.dt, datetime) and like.dt.tzinfo and "TZID" in like.params
        when = when.astimezone(like.dt.tzinfo if has_zone else UTC)
    if comes_twice(when) or str(when.tzinfo) == "UTC":  # with a zone, iCalendar can name only the first
        return vDDDTypes(when.astimezone(UTC))
    if like is not None:
        return _in_zone_of(like, when)
    return vDDDTypes(when)


def occurrence_property(start: date, series_start: Any) -> vDDDTypes:
    """The RECURRENCE-ID or EXDATE of an occurrence, which must be written as the series' start is."""
    if not isinstance(start, datetime):
        return vDDDTypes(start)
    if not isinstance(series_start.dt, datetime):
        return vDDDTypes(start.date())
    if "TZID" not in series_start.params:
        return vDDDTypes(start.astimezone(UTC) if start.tzinfo else start)
    local = start.astimezone(series_start.dt.tzinfo) if start.tzinfo else start
    return _in_zone_of(series_start, local)


def _in_zone_of(other: Any, local: datetime) -> vDDDTypes:
    """A time by the wall clock, with the other property's own name for the zone."""
    written = vDDDTypes(local.replace(tzinfo=None))
    written.params["TZID"] = other.params["TZID"]
    return written


def replace_property(component: Component, name: str, value: object) -> None:
    component.pop(name, None)
    component.add(name, value)


def note_change(component: Component, now: datetime) -> None:
    """Stamp the component, so that attendees and the person's devices take this version as the newer."""
    replace_property(component, "SEQUENCE", int(component.get("SEQUENCE", 0)) + 1)
    replace_property(component, "DTSTAMP", now)
    replace_property(component, "LAST-MODIFIED", now)


def new_object(
    component: Component, now: datetime, properties: Iterable[tuple[str, object]], method: str = ""
) -> tuple[str, str]:
    """A new UID, and the iCalendar of the component with it and with those properties that have a value."""
    uid = str(uuid.uuid4())
    years = []
    for name, value in (("UID", uid), ("DTSTAMP", now), *properties):
        if value:
            component.add(name, value)
        if isinstance(value, vDDDTypes) and "TZID" in value.params:
            years.append(cast(date, value.dt).year)
    calendar = Calendar()
    calendar.add("VERSION", "2.0")
    calendar.add("PRODID", "-//talkbridge//EN")
    if method:
        calendar.add("METHOD", method)
    calendar.add_component(component)
    if years:
        first = date(min(years), 1, 1)
        with _PARSING:
            calendar.add_missing_timezones(first - timedelta(days=366), date(max(years) + 3, 1, 1))
    return uid, calendar.to_ical().decode()
