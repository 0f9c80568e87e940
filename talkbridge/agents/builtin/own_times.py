"""Reads the days and times that a model writes, and words those that it is told."""

import re
from datetime import date, datetime, time, timedelta

from talkbridge.language import english
from talkbridge.language.dates import day
from talkbridge.sdk.outputs import Failed

DAY_FORMS = "YYYY-MM-DD, today, tomorrow or a weekday"
TIME_FORMS = "as in 2030-01-31 14:00, or friday 14:00"
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_NEAR = {"yesterday": -1, "today": 0, "tomorrow": 1}
_IN_WORDS = re.compile(r"([a-z]*)[ ,]*(?:at )?(?:(\d\d?)(?::(\d\d))? ?([ap]m)?)?")


def read_when(text: str, now: datetime, *, start: date | None = None) -> date:
    """A day or a time. Small models cannot count days, so it takes their names. Raises `Failed`.

    A weekday is the first from today on. For the end of a range it is the first from `start` on, and a
    time alone is on the day of `start`.
    """
    text = text.strip()
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return date.fromisoformat(text)
        if re.match(r"\d{4}-", text):
            return datetime.fromisoformat(text)
        return _from_words(text.lower(), now.date(), day_of(start) if start else now.date())
    except ValueError:
        raise Failed(f"Not run: write a day as {DAY_FORMS}, and any time after it as HH:MM.") from None


def _from_words(text: str, today: date, first: date) -> date:
    if not text or not (match := _IN_WORDS.fullmatch(text)):
        raise ValueError(text)
    name, hour, minute, half = match.groups()
    if name in _NEAR:
        first = today + timedelta(days=_NEAR[name])
    elif name:
        first += timedelta(days=(WEEKDAYS.index(name) - first.weekday()) % 7)
    if not hour:
        return first
    if not (1 <= int(hour) <= 12 if half else minute):  # "friday 3" could be a time or a date
        raise ValueError(text)
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    return datetime.combine(first, time(hours, int(minute or 0)))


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
