"""Checks a schedule's cron expression, and rewrites it in the form that cronsim reads."""

import re
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_WEEKDAY = "|".join([*_WEEKDAYS, "[0-7]"])


def cron_line(text: str) -> str:
    """The five fields of a cron expression or of a nickname such as `@daily`. Raises `ValueError`."""
    line = _NICKNAMES.get(text.strip().lower(), text)
    if line.lstrip().startswith("@"):
        raise ValueError(f'choose from {", ".join(_NICKNAMES)}, or write five fields, as in "0 7 * * *"')
    line = re.sub(r"\S+$", lambda last: ",".join(map(_weekdays, last[0].split(","))), line.rstrip())
    try:
        if len(line.split()) != 5:
            raise CronSimError("Wrong number of fields")
        next(CronSim(line, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, StopIteration) as error:
        reason = str(error).lower() or "that date never comes"
        raise ValueError(f'{reason}: write minute, hour, day, month and weekday, as in "0 7 * * *"') from None
    return line


def _weekdays(term: str) -> str:
    """Rewrite a range that wraps around the week, such as fri-sun, as a list of days."""
    match = re.fullmatch(rf"({_WEEKDAY})-({_WEEKDAY})(?:/([1-9]))?", term.lower())
    if not match:
        return term
    first, last = (int(day) if day.isdigit() else _WEEKDAYS.index(day) for day in match.group(1, 2))
    if first <= last:
        return term
    return ",".join(str(day % 7) for day in range(first, last + 8, int(match[3] or 1)))
