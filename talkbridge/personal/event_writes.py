"""Prepares the writes that add, move and cancel an event. What they show of one comes from the server."""

import copy
from collections.abc import Iterable
from datetime import UTC, date, datetime, tzinfo
from functools import partial
from itertools import islice

from icalendar import Component, Event, vCalAddress

from talkbridge.common.safe_display import show
from talkbridge.language import Message
from talkbridge.personal.account import AskerAccount, for_each
from talkbridge.personal.calendar_home import Collection, list_collections, named_collection
from talkbridge.personal.calendars import FoundEvent, OwnCalendars
from talkbridge.personal.ical import (
    address_of,
    new_object,
    note_change,
    occurrence_property,
    time_property,
    values,
)
from talkbridge.personal.occurrences import Occurrence, occurrences
from talkbridge.personal.people import MOST_PEOPLE, CalendarUser, find_person, own_identity, principal_path
from talkbridge.personal.times import ONE_DAY, YEARS, definite, definite_span, instant, period, span_text
from talkbridge.personal.write import LONGEST_DESCRIPTION, LONGEST_TITLE, Write, field_text, title_text
from talkbridge.sdk.nextcloud_actions import CancelEvent, CreateEvent, MoveEvent
from talkbridge.sdk.outputs import Failed
from talkbridge.talk.client.multistatus import local_path, propfind

_ALL_TIME = period(date(YEARS[0], 1, 1), date(YEARS[-1], 1, 1), UTC)


async def create_event(action: CreateEvent, account: AskerAccount) -> Write:
    title, location = title_text(action.target), field_text(action.location, LONGEST_TITLE)
    description = field_text(action.description, LONGEST_DESCRIPTION, lines=True)
    start, end = definite_span(action.start, action.end, account.zone)
    calendar = await _calendar_for(action.calendar, account)
    organiser, invited = await _invited(action.attendees, account)
    properties: list[tuple[str, object]] = [
        ("SUMMARY", title),
        ("DTSTART", time_property(start)),
        ("DTEND", _end_property(start, end)),
        ("LOCATION", location),
        ("DESCRIPTION", description),
    ]
    when = span_text(start, end)
    details = [Message("own_detail.when", when=when), *_calendar_details(calendar)]
    if location:
        details.append(Message("own_detail.location", text=show(location)))
    if description:
        details.append(Message("own_detail.description", text=show(description)))
    if organiser:
        properties.append(("ORGANIZER", _address(organiser)))
        properties.append(("ATTENDEE", _address(organiser, ROLE="CHAIR", PARTSTAT="ACCEPTED")))
        properties += [("ATTENDEE", _address(each, PARTSTAT="NEEDS-ACTION", RSVP="TRUE")) for each in invited]
        details.append(Message("own_detail.invites", people=[each.label for each in invited]))
    uid, body = new_object(Event(), account.now, properties)
    return Write(
        scope="calendar",
        address=f"{calendar.path}{uid}.ics",
        body=body,
        target=show(title),
        heading=Message("own_heading.add_event", title=show(title)),
        details=details,
        done=Message("own_done.event_added", title=show(title), when=when),
    )


async def move_event(action: MoveEvent, account: AskerAccount) -> Write:
    found, asker, organiser = await _event_to_change(action.target, account)
    old, stored, title = found.occurrence, found.stored, show(found.event.title)
    if organiser:
        raise Failed(Message("own_calendar.not_organiser", title=title, organiser=organiser.label))
    start, end = _moved_span(old, action, account.zone)
    moved = old.component
    if old.recurrence_id and "RECURRENCE-ID" not in moved:
        moved = _new_exception(moved, old.recurrence_id)
        stored.data.calendar.add_component(moved)
    like = moved["DTSTART"]
    for name in ("DTSTART", "DTEND", "DURATION"):
        moved.pop(name, None)
    moved.add("DTSTART", time_property(start, like))
    if end_property := _end_property(start, end, like):
        moved.add("DTEND", end_property)
    note_change(moved, account.now)
    for attendee in values(moved, "ATTENDEE"):
        if address_of(attendee) != asker.email:  # what they said was about the old time
            attendee.params.update({"PARTSTAT": "NEEDS-ACTION", "RSVP": "TRUE"})
    details = [
        Message("own_detail.old_time", when=span_text(old.start, old.end)),
        Message("own_detail.new_time", when=span_text(start, end)),
        *([Message("own_detail.one_occurrence")] if old.recurrence_id else []),
        *_calendar_details(stored.collection),
        *_who_is_told([moved], asker),
    ]
    return Write(
        scope="calendar",
        address=stored.path,
        body=stored.data.serialised(),
        etag=stored.etag,
        target=title,
        heading=Message("own_heading.move_event", title=title),
        details=details,
        done=Message("own_done.event_moved", title=title, when=span_text(start, end)),
    )


async def cancel_event(action: CancelEvent, account: AskerAccount) -> Write:
    found, asker, organiser = await _event_to_change(action.target, account)
    old, stored, title = found.occurrence, found.stored, show(found.event.title)
    if organiser and not stored.collection.is_own:
        raise Failed(Message("own_calendar.not_organiser", title=title, organiser=organiser.label))
    components = stored.data.components("VEVENT")
    first_two = islice(occurrences(components, account.zone, _ALL_TIME), 2)
    has_others = found.event.repeats and len([*first_two]) > 1
    stays = has_others and not action.series
    details = [Message("own_detail.when", when=span_text(old.start, old.end))]
    if has_others:
        details.append(
            Message("own_detail.one_occurrence") if stays else Message("own_detail.all_occurrences")
        )
    details += _calendar_details(stored.collection)
    if organiser:
        heading = Message("own_heading.decline_event", title=title)
        done = Message("own_done.declined", title=title)
        details.append(Message("own_detail.tells", people=[organiser.label]))
    else:
        heading = Message("own_heading.cancel_event", title=title)
        done = Message("own_done.cancelled", title=title)
        details += _who_is_told([old.component] if stays else components, asker)
    if stays:
        _leave_out(found, account.now, is_organiser=not organiser)
    return Write(
        scope="calendar",
        address=stored.path,
        body=stored.data.serialised() if stays else None,
        etag=stored.etag,
        target=title,
        heading=heading,
        details=details,
        done=done,
    )


async def _calendar_for(name: str, account: AskerAccount) -> Collection:
    calendars = [each for each in await list_collections(account.session) if "VEVENT" in each.kinds]
    own = [each for each in calendars if each.is_own and each.is_writable]
    if name.strip() and (named := named_collection(calendars, name)):
        return named
    if not own:
        raise Failed(Message("own_calendar.no_calendar"))
    if name.strip():
        names = [show(each.name) for each in calendars if each.is_writable]
        raise Failed(Message("own_calendar.no_such_calendar", name=show(name), names=names))
    if len(own) == 1:
        return own[0]
    setting = "c:schedule-default-calendar-URL"
    found = await propfind(account.session, principal_path(account.session.user), setting)
    default = [local_path(each.text(f"{setting}/d:href")) for each in found]
    return next((each for each in own if each.path in default), own[0])


async def _invited(
    names: tuple[str, ...], account: AskerAccount
) -> tuple[CalendarUser | None, list[CalendarUser]]:
    """The asker as the organiser, and each other person once. With nobody else, there is no organiser."""
    if len(names) > MOST_PEOPLE:
        raise Failed(Message("own_calendar.too_many_people", limit=MOST_PEOPLE))
    if not names:
        return None, []
    asker, *people = await for_each(partial(find_person, account.session), [account.session.user, *names])
    others = [each for each in people if each.user != asker.user and (each.user or each.email != asker.email)]
    if not others:
        return None, []
    if not asker.email:
        raise Failed(Message("own_calendar.own_email_missing"))
    if without := [show(each.name) for each in others if not each.email]:
        raise Failed(Message("own_calendar.email_missing", people=without))
    return asker, [*{each.email: each for each in reversed(others)}.values()][::-1]


async def _event_to_change(
    id: str, account: AskerAccount
) -> tuple[FoundEvent, CalendarUser, CalendarUser | None]:
    """The event, the asker, and the organiser if the asker is only a guest at it."""
    found = await OwnCalendars(account).event(id)
    found.stored.check_writable()
    asker = await own_identity(account.session)
    component = found.occurrence.component
    is_invited = asker.email in map(address_of, values(component, "ATTENDEE"))
    if found.stored.collection.is_own and not is_invited:  # an imported booking names an organiser too
        return found, asker, None
    organisers = map(_person, values(component, "ORGANIZER"))
    return found, asker, next((each for each in organisers if each.email != asker.email), None)


def _moved_span(old: Occurrence, action: MoveEvent, zone: tzinfo) -> tuple[date, date]:
    """The new start and end. With no end the event keeps its length, and with only a day its time too."""
    start = action.start
    if action.end:
        return definite_span(start, action.end, zone)
    if not isinstance(old.start, datetime):
        if isinstance(start, datetime):
            raise Failed(Message("own_time.needs_end"))
        return definite_span(start, definite(start, zone) + (old.end - old.start), zone)
    if not isinstance(start, datetime):
        start = datetime.combine(start, old.start.time())
    start = definite(start, zone)
    return definite_span(start, instant(start, zone) + (old.span.end - old.span.start), zone)


def _new_exception(series: Component, recurrence_id: date) -> Component:
    """A copy of the series that stands for one of its occurrences."""
    exception = copy.deepcopy(series)
    for name in ("RRULE", "RDATE", "EXDATE", "EXRULE"):
        exception.pop(name, None)
    exception.add("RECURRENCE-ID", occurrence_property(recurrence_id, series["DTSTART"]))
    return exception


def _leave_out(found: FoundEvent, now: datetime, *, is_organiser: bool) -> None:
    """Take one occurrence out of its series, with its exception if it has one."""
    occurrence, data = found.occurrence, found.stored.data
    assert occurrence.recurrence_id
    if "RECURRENCE-ID" in occurrence.component:
        data.calendar.subcomponents[:] = [
            each for each in data.calendar.subcomponents if each is not occurrence.component
        ]
    for series in data.components("VEVENT"):
        if "RECURRENCE-ID" not in series:
            series.add(
                "EXDATE", occurrence_property(occurrence.recurrence_id, series["DTSTART"]), encode=False
            )
            if is_organiser:
                note_change(series, now)


def _end_property(start: date, end: date, like: object = None) -> object:
    """DTEND, which is the day after an all-day event. An event with no length has none."""
    if not isinstance(end, datetime):
        return time_property(end + ONE_DAY)
    return time_property(end, like) if instant(end, UTC) > instant(start, UTC) else None


def _calendar_details(calendar: Collection) -> list[Message]:
    shared = [Message("own_detail.shared_calendar")] if calendar.is_shared else []
    return [Message("own_detail.calendar", name=show(calendar.name)), *shared]


def _who_is_told(components: Iterable[Component], asker: CalendarUser) -> list[Message]:
    """The detail on whom Nextcloud will tell: the attendees of an event that the asker organises."""
    organised = (each for each in components if asker.email in map(address_of, values(each, "ORGANIZER")))
    attendees = (_person(each) for component in organised for each in values(component, "ATTENDEE"))
    labels = {each.email: each.label for each in attendees if each.email != asker.email}
    return [Message("own_detail.tells", people=[*labels.values()])] if labels else []


def _address(person: CalendarUser, **parameters: str) -> vCalAddress:
    name = {"CN": field_text(person.name, LONGEST_TITLE)} if person.name else {}
    return vCalAddress(f"mailto:{person.email}", params=name | parameters)


def _person(address: vCalAddress) -> CalendarUser:
    return CalendarUser(None, str(address.params.get("CN", "")), address_of(address))
