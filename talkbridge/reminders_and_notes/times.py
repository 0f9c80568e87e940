"""When a reminder fires, and how a person is told that."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from talkbridge.common.clock import DAY, MINUTE
from talkbridge.common.slots import Recurring, next_run
from talkbridge.config.cron import cron_line
from talkbridge.language import Message
from talkbridge.language.dates import moment
from talkbridge.personal.times import definite, when_text
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.reminders_and_notes import SetReminder

MOST_YEARS = 10  # ahead

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


@dataclass(frozen=True, slots=True)
class Timing:
    """A reminder's first time and, if it repeats, its cron line."""

    cron: str
    timezone: str
    due: float


def timing_of(wanted: SetReminder, zone: str, now: float) -> Timing:
    """When the reminder is to fire, for an asker in this zone. Raises `Failed`."""
    if bool(wanted.at) == bool(wanted.cron):
        raise Failed(Message("reminders.needs_a_time"))
    if wanted.at:
        at = definite(wanted.at, ZoneInfo(zone))
        assert isinstance(at, datetime)
        if at.timestamp() < now - MINUTE:
            raise Failed(Message("reminders.passed", when=moment(at)))
        if at.timestamp() > now + MOST_YEARS * 366 * DAY:
            raise Failed(Message("reminders.too_far", years=MOST_YEARS))
        return Timing("", zone, at.timestamp())
    try:
        cron = " ".join(cron_line(wanted.cron).split())
    except ValueError:
        raise Failed(Message("reminders.bad_cron")) from None
    if len(CronSim(cron, datetime.fromtimestamp(now, UTC)).minutes) > 1:
        raise Failed(Message("reminders.too_often"))
    return Timing(cron, zone, next_run(Timing(cron, zone, now), now))


def time_text(at: float, zone: str) -> Message:
    return when_text(datetime.fromtimestamp(at, ZoneInfo(zone)))


def timing_text(timing: Recurring, due: float) -> Message:
    """The next time with its weekday and zone, and how it repeats."""
    first = time_text(due, timing.timezone)
    return Message("reminders.repeating", first=first, how=_repetition(timing.cron)) if timing.cron else first


def _repetition(cron: str) -> Message:
    simple = re.fullmatch(r"\d+ \d+ (\S+) \* (\S+)", cron.lower())
    match simple.groups() if simple else None:
        case ("*", "*"):
            return Message("reminders.daily")
        case ("*", "mon-fri" | "1-5"):
            return Message("reminders.on_weekdays")
        case ("*", day) if day in _WEEKDAYS or day.isdigit():
            return Message("reminders.weekly")
        case (day, "*") if day.isdigit():
            return Message("reminders.monthly", day=int(day))
    return Message("reminders.by_cron", cron=cron)
