"""Expands an event into its occurrences.

Nextcloud can do that too, but it gives a floating time as UTC, and fails the whole query if one event repeats
too often.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import chain, islice

from dateutil.rrule import rrulestr  # type: ignore[import-untyped]
from icalendar import Component, vRecur

from talkbridge.personal.ical import text_of, time_of, values
from talkbridge.personal.times import ONE_DAY, instant, overlaps, period
from talkbridge.sdk.nextcloud import Period

MOST_REPEATS = 50_000  # from an event's start to the end of the range: a daily one for over a century

# dateutil follows a rule that never matches up to the year 9999. The calendar repeats every 400 years, so
# the rule is followed in the last centuries before that.
_AHEAD = 19 * (date(2400, 1, 1) - date(2000, 1, 1))
_STEPS = {"DAILY": ONE_DAY, "WEEKLY": 7 * ONE_DAY}  # such a rule is the same from any whole step on


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One time that an event takes place, in the asker's zone. An all-day one ends with its last day."""

    component: Component
    """The whole series, or the exception for this occurrence."""
    start: date
    end: date
    span: Period
    recurrence_id: date | None
    """Its start according to the series, in the series' own zone. None if the event does not repeat."""


def occurrences(components: Sequence[Component], zone: tzinfo, within: Period) -> Iterator[Occurrence]:
    """The occurrences of one event in a range, but for cancelled ones. Raises ValueError if it is invalid."""
    exceptions = [each for each in components if "RECURRENCE-ID" in each]
    found: list[Iterator[Occurrence]] = [
        (_occurrence(each, _start(each), time_of(each, "RECURRENCE-ID"), zone) for each in exceptions)
    ]
    found += [
        _of_series(each, exceptions, zone, within) for each in components if "RECURRENCE-ID" not in each
    ]
    for each in chain(*found):
        if overlaps(each.span, within) and text_of(each.component, "STATUS").upper() != "CANCELLED":
            yield each


def _of_series(
    series: Component, exceptions: Sequence[Component], zone: tzinfo, within: Period
) -> Iterator[Occurrence]:
    first = _start(series)
    if "RRULE" not in series and "RDATE" not in series:
        if not any(time_of(each, "RECURRENCE-ID") == first for each in exceptions):
            yield _occurrence(series, first, None, zone)
        return
    own_zone = (first.tzinfo if isinstance(first, datetime) else None) or zone

    def key(when: date) -> date:
        """A day as it is, and a time in UTC. Some clients name an all-day occurrence by its midnight."""
        if not isinstance(when, datetime):
            return when
        return instant(when, own_zone) if isinstance(first, datetime) else when.date()

    replaced = [time_of(each, "RECURRENCE-ID") for each in exceptions]
    taken = {key(when) for when in (*_listed(series, "EXDATE"), *replaced) if when}
    # Whole days with a margin are enough to pass over the years before the range, and much faster.
    earliest = _day(within.start) - (_day(_end(series, first, zone)) - _day(first)) - 3 * ONE_DAY
    rules = (
        _by_rule(rule, first, own_zone, earliest, _day(within.end) + ONE_DAY)
        for rule in values(series, "RRULE")
    )
    for start in chain([first], _listed(series, "RDATE"), *rules):
        if _day(start) >= earliest and key(start) not in taken and _day(start) not in taken:
            taken.add(key(start))
            yield _occurrence(series, start, start, zone)


def _by_rule(rule: vRecur, first: date, zone: tzinfo, first_day: date, last_day: date) -> Iterator[date]:
    """The starts after the first, on these days. They keep their time by the wall clock."""
    parts = {name: value for name, value in rule.items() if value and name not in ("COUNT", "UNTIL")}
    [frequency] = parts["FREQ"]
    is_too_fine = frequency in ("SECONDLY", "MINUTELY") or (frequency == "HOURLY" and "BYSETPOS" in parts)
    if is_too_fine or parts.get("INTERVAL", [1])[0] < 1:
        raise ValueError("the rule could take hours to follow")
    wall = first.replace(tzinfo=None) if isinstance(first, datetime) else datetime.combine(first, time())
    text = vRecur(parts).to_ical().decode()  # type: ignore[no-untyped-call]
    count, until = rule.get("COUNT", [0])[0], rule.get("UNTIL", [None])[0]
    skipped = timedelta()
    if not count and (step := _STEPS.get(frequency, timedelta()) * parts.get("INTERVAL", [1])[0]):
        skipped = step * max(0, (first_day - wall.date()) // step - 1)
    after = wall + skipped + _AHEAD
    later = (each for each in rrulestr(text, dtstart=after) if each > after)
    for number, each in enumerate(islice(later, count - 1 if count else None)):
        if number > MOST_REPEATS:
            raise ValueError("the event repeats too often")
        if (day := each.date() - _AHEAD) < first_day:
            continue
        start = datetime.combine(day, each.time(), first.tzinfo) if isinstance(first, datetime) else day
        if day > last_day or (until and _is_after(start, until, zone)):
            return
        yield start


def _is_after(start: date, until: date, zone: tzinfo) -> bool:
    if isinstance(start, datetime) and isinstance(until, datetime):
        return instant(start, zone) > instant(until, zone)
    return _day(start) > _day(until)


def _occurrence(component: Component, start: date, recurrence_id: date | None, zone: tzinfo) -> Occurrence:
    end = _end(component, start, zone)
    if isinstance(start, datetime):
        span = Period(instant(start, zone), max(instant(start, zone), instant(end, zone)))
        return Occurrence(
            component, span.start.astimezone(zone), span.end.astimezone(zone), span, recurrence_id
        )
    last = max(start, _day(end) - ONE_DAY)
    return Occurrence(component, start, last, period(start, last, zone), recurrence_id)


def _end(component: Component, start: date, zone: tzinfo) -> date:
    """The end of the occurrence with this start. A duration's days go by the wall clock, and nothing else."""
    first, end = _start(component), time_of(component, "DTEND")
    duration: timedelta = next((each.dt for each in values(component, "DURATION")), timedelta())
    if not isinstance(start, datetime):
        return start + (_day(end) - _day(first) if end else duration)
    if end:
        return instant(start, zone) + (instant(end, zone) - instant(first, zone))
    return instant(start + timedelta(duration.days), zone) + timedelta(seconds=duration.seconds)


def _start(component: Component) -> date:
    if not (start := time_of(component, "DTSTART")):
        raise ValueError("the event has no start")
    return start


def _listed(component: Component, name: str) -> list[date]:
    """The days or times of an EXDATE or an RDATE. A period gives its start."""
    found = (each.dt for line in values(component, name) for each in line.dts)
    return [each[0] if isinstance(each, tuple) else each for each in found]


def _day(when: date) -> date:
    return when.date() if isinstance(when, datetime) else when
