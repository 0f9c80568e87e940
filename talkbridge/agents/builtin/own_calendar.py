"""The tools for the asker's own calendar and tasks."""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import partial
from typing import TypeVar

from pydantic import Field

from talkbridge.agents.builtin.own_data import listing, own_tool
from talkbridge.agents.builtin.times import (
    DAY_FORMS,
    TIME_FORMS,
    day_of,
    in_words,
    read_when,
    span_in_words,
)
from talkbridge.agents.builtin.tool import Arguments, ToolContext
from talkbridge.common.text import shorten
from talkbridge.sdk.nextcloud import CalendarEvent, Period
from talkbridge.sdk.nextcloud_actions import (
    CancelEvent,
    CheckWrite,
    CompleteTask,
    CreateEvent,
    CreateTask,
    MoveEvent,
    PersonalAction,
)
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import Request

W = TypeVar("W", bound=PersonalAction)

WORKING_HOURS = (time(9), time(17))

_MOST_PERIODS = 10
_QUARTER = 15 * 60  # seconds
_SATURDAY = 5


class _EventRange(Arguments):
    start: str = Field(default="today", description=DAY_FORMS)
    end: str = Field(default="", description="the last day, if several")


class _FreeTimeWanted(Arguments):
    people: list[str] = Field(default=[], description="colleagues' names")
    start: str = Field(default="", description="the first day")
    end: str = ""
    minutes: int = Field(default=60, ge=1, le=24 * 60)


class _EventToAdd(Arguments):
    title: str = Field(min_length=1)
    start: str = Field(description=TIME_FORMS)
    end: str = ""
    attendees: list[str] = Field(default=[])
    location: str = ""


class _EventToMove(Arguments):
    id: str = Field(min_length=1)
    start: str
    end: str = ""


class _EventToCancel(Arguments):
    id: str = Field(min_length=1)
    series: bool = Field(default=False, description="all its repeats too")


class _NoArguments(Arguments):
    pass


class _TaskToAdd(Arguments):
    title: str = Field(min_length=1)
    due: str = Field(default="", description="a day")


class _TaskToComplete(Arguments):
    id: str = Field(min_length=1)


async def _events(context: ToolContext, arguments: _EventRange) -> str:
    request = context.request
    start = read_when(arguments.start or "today", request.now)
    end = read_when(arguments.end, request.now, start=start) if arguments.end else start
    end = day_of(end) if end == start else end
    events = await request.nextcloud.aevents(start, end)
    return listing(f"Events, {span_in_words(start, end)} {_zone(request)}", [*map(_event_line, events)])


def _event_line(event: CalendarEvent) -> str:
    facts = [
        f"id {event.id}",
        span_in_words(event.start, event.end) + ("" if isinstance(event.start, datetime) else ", all day"),
        shorten(event.title, 100),
        event.location and f"at {shorten(event.location, 80)}",
        "repeats" if event.repeats else "",
        shorten(f"with {', '.join(event.attendees)}", 80) if event.attendees else "",
        event.description,
    ]
    return " | ".join(filter(None, facts))


async def _free_time(context: ToolContext, arguments: _FreeTimeWanted) -> str:
    request, now = context.request, context.request.now
    assert request.user
    start = read_when(arguments.start, now) if arguments.start else now.date()
    end = day_of(start) if arguments.start else start + timedelta(days=7)
    if arguments.end:
        end = read_when(arguments.end, now, start=start)
    people = list(dict.fromkeys([request.user, *arguments.people]))
    busy = await request.nextcloud.abusy(people, start, end)
    free = free_periods(
        (period for periods in busy.values() for period in periods), start, end, arguments.minutes, now
    )
    is_exact = _is_exact(start, end)
    hours = "" if is_exact else f", between {WORKING_HOURS[0]:%H:%M} and {WORKING_HOURS[1]:%H:%M}"
    label = f"When all are free for {arguments.minutes} minutes, {span_in_words(start, end)}{hours}"
    lines = [span_in_words(each.start, each.end) for each in free]
    more = f"\n(There are {len(lines) - _MOST_PERIODS} later ones.)" if len(lines) > _MOST_PERIODS else ""
    return listing(f"{label} {_zone(request)}", lines[:_MOST_PERIODS]) + more


def free_periods(busy: Iterable[Period], start: date, end: date, minutes: int, now: datetime) -> list[Period]:
    """The periods still to come that are long enough, and in which nobody is busy.

    The sums are in timestamps, because Python subtracts two times of one zone by the wall clock.
    """
    zone, taken = now.tzinfo or UTC, sorted((each.start.timestamp(), each.end.timestamp()) for each in busy)
    soonest = -(-now.timestamp() // _QUARTER) * _QUARTER
    free = []
    for opens, closes in _windows(start, end, zone):
        since = max(opens, soonest)
        for begins, ends in [*taken, (closes, closes)]:
            if (until := min(begins, closes)) - since >= minutes * 60:
                free.append(Period(datetime.fromtimestamp(since, zone), datetime.fromtimestamp(until, zone)))
            since = max(since, ends)
    return free


def _is_exact(start: date, end: date) -> bool:
    """Whether the range names its own hours."""
    return isinstance(start, datetime) and isinstance(end, datetime) and start.date() == end.date()


def _windows(start: date, end: date, zone: tzinfo) -> Iterator[tuple[float, float]]:
    """The working hours of each day in the range. A weekend counts only if the range has no other day."""

    def stamp(when: date, at: time) -> float:
        when = when if isinstance(when, datetime) else datetime.combine(when, at)
        return when.replace(tzinfo=when.tzinfo or zone).timestamp()

    first, last = stamp(start, time.min), stamp(end, time.max)
    if _is_exact(start, end):
        yield first, last
        return
    days = [day_of(start) + timedelta(days=n) for n in range((day_of(end) - day_of(start)).days + 1)]
    for each in [each for each in days if each.weekday() < _SATURDAY] or days:
        yield max(first, stamp(each, WORKING_HOURS[0])), min(last, stamp(each, WORKING_HOURS[1]))


async def _create_event(context: ToolContext, arguments: _EventToAdd) -> CreateEvent:
    now = context.request.now
    start = read_when(arguments.start, now)
    end = start + timedelta(hours=1) if isinstance(start, datetime) else start
    event = CreateEvent(
        target=arguments.title,
        start=start,
        end=read_when(arguments.end, now, start=start) if arguments.end else end,
        attendees=tuple(arguments.attendees),
        location=arguments.location,
    )
    return await _checked(context.request, event)


async def _move_event(context: ToolContext, arguments: _EventToMove) -> MoveEvent:
    start = read_when(arguments.start, context.request.now)
    end = read_when(arguments.end, context.request.now, start=start) if arguments.end else None
    return await _checked(context.request, MoveEvent(target=arguments.id, start=start, end=end))


async def _cancel_event(context: ToolContext, arguments: _EventToCancel) -> CancelEvent:
    return await _checked(context.request, CancelEvent(target=arguments.id, series=arguments.series))


async def _tasks(context: ToolContext, arguments: _NoArguments) -> str:
    lines = [
        f"id {task.id} | {f'due {in_words(task.due)} | ' if task.due else ''}{task.title}"
        for task in await context.request.nextcloud.atasks()
    ]
    return listing(f"Open tasks {_zone(context.request)}", lines)


async def _create_task(context: ToolContext, arguments: _TaskToAdd) -> CreateTask:
    due = read_when(arguments.due, context.request.now) if arguments.due else None
    return await _checked(context.request, CreateTask(target=arguments.title, due=due))


async def _complete_task(context: ToolContext, arguments: _TaskToComplete) -> CompleteTask:
    return await _checked(context.request, CompleteTask(target=arguments.id))


async def _checked(request: Request, action: W) -> W:
    """The action, if it could be proposed. Otherwise the model is told why, and can try again."""
    try:
        await request._send(CheckWrite(type(action).__name__, action.model_dump_json()))
    except Failed:
        request._personal.set()  # the reason may name one of the asker's events
        raise
    return action


def _zone(request: Request) -> str:
    return f"({request.now.tzinfo}{', an assumed zone' if request.zone_assumed else ''})"


_tool = partial(own_tool, "calendar")

CALENDAR_TOOLS = (
    _tool("list_events", "What is in the user's calendar, with ids.", _EventRange, _events),
    _tool("find_free_time", "When the user and colleagues are all free.", _FreeTimeWanted, _free_time),
    _tool(
        "create_event",
        "Add an event, of an hour by default.",
        _EventToAdd,
        _create_event,
        proposes=CreateEvent,
    ),
    _tool("move_event", "Move an event from list_events.", _EventToMove, _move_event, proposes=MoveEvent),
    _tool(
        "cancel_event",
        "Cancel an event from list_events.",
        _EventToCancel,
        _cancel_event,
        proposes=CancelEvent,
    ),
    _tool("list_tasks", "The user's to-do list, with ids.", _NoArguments, _tasks),
    _tool("create_task", "Add to the to-do list.", _TaskToAdd, _create_task, proposes=CreateTask),
    _tool(
        "complete_task",
        "Tick off a task from list_tasks.",
        _TaskToComplete,
        _complete_task,
        proposes=CompleteTask,
    ),
)
