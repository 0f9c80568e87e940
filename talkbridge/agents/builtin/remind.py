"""`remind`: sets a reminder. The model passes on the user's words for a day, and the sums are done here."""

from datetime import UTC, datetime, time, timedelta
from typing import Literal

from pydantic import Field

from talkbridge.agents.builtin.times import WEEKDAYS, read_day, read_time_of_day, read_weekday
from talkbridge.agents.builtin.tool import Arguments, BuiltinTool, ToolContext
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.reminders_and_notes import SetReminder, TryReminder

USUAL_TIME = time(9)

_LAST_SURE_DAY = 28  # of a month


class _NewReminder(Arguments):
    text: str = Field(min_length=1, description="what to say then")
    day: str = Field("", description="today, tomorrow, a weekday, or 2027-03-05")
    time: str = Field("", description="such as 16:30")
    in_minutes: int = Field(0, ge=0, le=5_000_000, description="in place of day and time")
    repeat: Literal["never", "daily", "weekdays", "weekly", "monthly"] = "never"
    ask: bool = Field(False, description="true if the text is a job for you to do then")


async def _remind(context: ToolContext, arguments: _NewReminder) -> str | SetReminder:
    at = _first_time(arguments, context.request.now)
    if arguments.repeat == "never":
        action = SetReminder(target=arguments.text, at=at, ask=arguments.ask)
    else:
        action = SetReminder(target=arguments.text, cron=_cron(arguments.repeat, at), ask=arguments.ask)
    # Any tool's result may have talked the model into it, so a request in the user's name is always shown.
    if action.ask or not (told := await context.request._send(TryReminder(action.model_dump_json()))):
        return action
    return f"The user has been told: {told}"


def _first_time(arguments: _NewReminder, now: datetime) -> datetime:
    """The time that the arguments name. A day and a time have no zone, so the daemon reads the asker's."""
    day, clock = arguments.day.strip().lower(), arguments.time.strip().lower()
    if arguments.in_minutes:
        at = (now.astimezone(UTC) + timedelta(minutes=arguments.in_minutes)).astimezone(now.tzinfo)
        if not clock and day in ("", "today"):
            return at
        raise Failed("Not set. Give either in_minutes, or day and time.")
    if not day and arguments.repeat in ("weekly", "monthly"):
        raise Failed("Not set. Give the day.")
    if not (day or clock) and arguments.repeat == "never":
        raise Failed("Not set. Give day and time, or in_minutes. If the user named no time, ask them.")
    try:
        time_of_day = read_time_of_day(clock) if clock else USUAL_TIME
    except ValueError:
        raise Failed("Not set. Write the time as in 16:30.") from None
    try:
        at = datetime.combine(read_day(day or "today", now.date(), now.date()), time_of_day)
    except ValueError:
        raise Failed("Not set. Write the day as today, tomorrow, friday or 2027-03-05.") from None
    if at > now.replace(tzinfo=None):
        return at
    if read_weekday(day) is not None:
        return at + timedelta(weeks=1)
    return at if day else at + timedelta(days=1)


def _cron(repeat: str, at: datetime) -> str:
    if repeat == "monthly" and at.day > _LAST_SURE_DAY:
        if at.day != 31:
            raise Failed(f"Not set. Some months have no day {at.day}. Use 1 to 28, or 31 for the last day.")
        return f"{at.minute} {at.hour} L * *"
    days = {
        "daily": "* * *",
        "weekdays": "* * mon-fri",
        "weekly": f"* * {WEEKDAYS[at.weekday()][:3]}",
        "monthly": f"{at.day} * *",
    }
    return f"{at.minute} {at.hour} {days[repeat]}"


REMIND = BuiltinTool(
    "remind",
    "Set a reminder for the user. They list theirs by typing `reminders`, and end one with `cancel r3`.",
    _NewReminder,
    _remind,
    listed_as="reminders",
    offered=lambda request: request.user is not None,
    actions=[SetReminder],
    repeatable=True,
    kept=True,
)
