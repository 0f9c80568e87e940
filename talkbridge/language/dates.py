"""Dates and times as messages, so that each catalogue writes them in its own way."""

from datetime import date, datetime, time

from talkbridge.language.message import Message


def day(when: date) -> Message:
    """A date with its weekday, such as "Friday 5 March 2027"."""
    weekday, month = Message(f"weekday.{when.isoweekday()}"), Message(f"month.{when.month}")
    return Message("date.day", weekday=weekday, day=when.day, month=month, year=when.year)


def time_of_day(when: datetime | time) -> Message:
    """The hour and the minute, such as "09:30"."""
    return Message("date.time", hour=when.hour, minute=when.minute)


def moment(when: datetime) -> Message:
    """An aware datetime in its own zone, such as "Friday 5 March 2027, 09:30 (Europe/Berlin)"."""
    return Message("date.moment", day=day(when), time=time_of_day(when), zone=str(when.tzinfo))
