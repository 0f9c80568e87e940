"""Reads the days and times that a model writes, and words those that it is told."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from talkbridge.language import english
from talkbridge.language.dates import day
from talkbridge.sdk.outputs import Failed

DAY_FORMS = "YYYY-MM-DD, today, tomorrow or a weekday"
TIME_FORMS = "as in 2030-01-31 14:00, or friday 14:00"
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_NEAR = {"yesterday": -1, "today": 0, "tomorrow": 1}
_WEEKDAY_NUMBERS = {form: n for n, name in enumerate(WEEKDAYS) for form in (name, name[:3], f"{name}s")}
_TIME_OF_DAY = re.compile(r"(\d\d?)(?:[:.](\d\d)(?::\d\d)?)? ?(?:([ap])\.?m\.?)?")
# The time needs a colon, am or pm, because "friday 3" and "12.03" could be dates.
_DAY_AND_TIME = re.compile(r"((?:on )?[a-z]{3,})?[ ,]*(?:at )?(\d\d?:.+|\d.*m\.?)?")


def read_when(text: str, now: datetime, *, start: date | None = None, is_past: bool = False) -> date:
    """A day, or a day and a time. Small models cannot count days, so it takes their names. Raises `Failed`.

    A weekday is the first from today on or, if `is_past`, the last up to today. For the end of a range it is
    the first from `start` on, and a time alone is on the day of `start`.
    """
    text, first = text.strip(), day_of(start or now)
    with suppress(ValueError):
        if re.match(r"\d{4}-", text):
            return datetime.fromisoformat(text) if len(text) > len("2030-01-31") else date.fromisoformat(text)
        if text and (match := _DAY_AND_TIME.fullmatch(text.lower())):
            name, clock = match.groups()
            week_begins = first - timedelta(days=6) if is_past else first
            found = read_day(name, now.date(), week_begins) if name else first
            return datetime.combine(found, read_time_of_day(clock)) if clock else found
    raise Failed(f"Not run: write a day as {DAY_FORMS}, and any time after it as HH:MM.")


def read_day(text: str, today: date, week_begins: date) -> date:
    """A day in lower case. A weekday is the first from `week_begins` on. Raises `ValueError`."""
    if text in _NEAR:
        return today + timedelta(days=_NEAR[text])
    if (weekday := read_weekday(text)) is not None:
        return week_begins + timedelta(days=(weekday - week_begins.weekday()) % 7)
    return date.fromisoformat(text)


def read_weekday(text: str) -> int | None:
    """The weekday's number, from 0 for Monday, or None if the text names none."""
    return _WEEKDAY_NUMBERS.get(text.removeprefix("on "))


def read_time_of_day(text: str) -> time:
    """A time in lower case, such as 16:30, 7.30 or 4pm. Raises `ValueError`."""
    if not (match := _TIME_OF_DAY.fullmatch(text)):
        raise ValueError(text)
    hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
    if half and not 1 <= hour <= 12:
        raise ValueError(text)
    return time(hour % 12 + 12 * (half == "p") if half else hour, minute)


def day_of(when: date) -> date:
    return when.date() if isinstance(when, datetime) else when


def in_words(when: date) -> str:
    """A day with its weekday, and its time if it has one."""
    return english(day(when)) + (f", {when:%H:%M}" if isinstance(when, datetime) else "")


def span_in_words(start: date, end: date) -> str:
    if start == end:
        return in_words(start)
    is_one_day = isinstance(end, datetime) and day_of(start) == end.date()
    return f"{in_words(start)} to {f'{end:%H:%M}' if is_one_day else in_words(end)}"
