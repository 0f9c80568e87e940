"""Days, times and ranges in the asker's zone, and how a person is shown them.

Python compares and subtracts two times of one zone by the wall clock. So all such sums here are in UTC.
"""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from talkbridge.language import Message
from talkbridge.language.dates import day, moment, time_of_day
from talkbridge.sdk.nextcloud import Period
from talkbridge.sdk.outputs import Failed

ONE_DAY = timedelta(days=1)
LONGEST_RANGE = 366  # days
YEARS = range(1900, 2300)


def instant(when: date, zone: tzinfo) -> datetime:
    """The time in UTC. A day stands for its start. A day, and a time without a zone, are in `zone`."""
    if not isinstance(when, datetime):
        when = datetime.combine(when, time())
    return (when if when.tzinfo else when.replace(tzinfo=zone)).astimezone(UTC)


def period(start: date, end: date, zone: tzinfo) -> Period:
    """The time from `start` to `end`, in UTC. If the end is a day, all of it is included."""
    return Period(instant(start, zone), instant(end if isinstance(end, datetime) else end + ONE_DAY, zone))


def asked_range(start: date, end: date, zone: tzinfo) -> Period:
    """The range of a query. Raises `Failed` if it is empty or too long."""
    _check_year(start)
    _check_year(end)
    asked = period(start, end, zone)
    if asked.end <= asked.start:
        raise Failed(Message("own_time.ends_first"))
    if (asked.end - asked.start).days > LONGEST_RANGE:
        raise Failed(Message("own_time.range_too_long", limit=LONGEST_RANGE))
    return asked


def overlaps(one: Period, other: Period) -> bool:
    """Whether `one` is in the range `other`. If it has no length, it counts from the range's start on."""
    return one.start < other.end and (one.end > other.start or one.start == other.start)


def merged(periods: Iterable[Period], within: Period) -> list[Period]:
    """The periods in order, cut to the range, with those that touch joined."""
    result: list[Period] = []
    for each in sorted(periods, key=lambda each: each.start):
        start, end = max(each.start, within.start), min(each.end, within.end)
        if start >= end:
            continue
        if result and start <= result[-1].end:
            start, end = result[-1].start, max(end, result.pop().end)
        result.append(Period(start, end))
    return result


def definite(when: date, zone: tzinfo) -> date:
    """A day as it is, or a time in `zone`. Raises `Failed` for a time that the clocks skip or repeat."""
    _check_year(when)
    if not isinstance(when, datetime):
        return when
    local = instant(when, zone).astimezone(zone)
    if not when.tzinfo and local.replace(tzinfo=None) != when:
        raise Failed(Message("own_time.skipped", when=moment(when.replace(tzinfo=zone))))
    if not when.tzinfo and comes_twice(local):
        offsets = [_offset(local.replace(fold=fold)) for fold in (0, 1)]
        raise Failed(Message("own_time.twice", when=moment(local), offsets=offsets))
    return local.replace(microsecond=0)


def definite_span(start: date, end: date, zone: tzinfo) -> tuple[date, date]:
    """An event's start and end, each `definite`. Raises `Failed` if they do not fit together."""
    start, end = definite(start, zone), definite(end, zone)
    if isinstance(start, datetime) != isinstance(end, datetime):
        raise Failed(Message("own_time.mixed"))
    if instant(end, zone) < instant(start, zone):
        raise Failed(Message("own_time.ends_first"))
    return start, end


def comes_twice(when: datetime) -> bool:
    """Whether the clocks of the time's own zone show it twice, as when summer time ends."""
    return when.replace(fold=0).utcoffset() != when.replace(fold=1).utcoffset()


def when_text(when: date) -> Message:
    """A day, or a time with its zone. A time that comes twice has its offset too."""
    if not isinstance(when, datetime):
        return day(when)
    if comes_twice(when):
        when = when.replace(
            tzinfo=timezone(when.utcoffset() or timedelta(), f"{when.tzinfo}, {_offset(when)}")
        )
    return moment(when)


def span_text(start: date, end: date) -> Message:
    """When an event is. An all-day event's `end` is its last day."""
    if not (isinstance(start, datetime) and isinstance(end, datetime)):
        if start == end:
            return Message("own_time.all_day", day=day(start))
        return Message("own_time.all_days", first=day(start), last=day(end))
    if start.date() != end.date() or comes_twice(start) or comes_twice(end):
        return Message("own_time.across_days", start=when_text(start), end=when_text(end))
    return Message(
        "own_time.in_a_day",
        day=day(start),
        start=time_of_day(start),
        end=time_of_day(end),
        zone=str(start.tzinfo),
    )


def _offset(when: datetime) -> str:
    return str(timezone(when.utcoffset() or timedelta()))


def _check_year(when: date) -> None:
    if when.year not in YEARS:
        raise Failed(
            Message("own_time.bad_year", year=str(when.year), first=str(YEARS[0]), last=str(YEARS[-1]))
        )
