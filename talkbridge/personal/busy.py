"""Finds when people are busy. Nextcloud tells a colleague's times, and nothing of what they are for."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, timedelta
from functools import partial
from http import HTTPStatus
from urllib.parse import quote, urlsplit

from icalendar import FreeBusy, vCalAddress

from talkbridge.common.safe_display import show
from talkbridge.language import Message
from talkbridge.personal.account import AskerAccount, for_each
from talkbridge.personal.calendar_home import home_of
from talkbridge.personal.calendars import OwnCalendars
from talkbridge.personal.ical import CalendarData, address_of, new_object, values
from talkbridge.personal.people import MOST_PEOPLE, PRINCIPALS, accounts_with, find_person
from talkbridge.personal.times import instant, merged
from talkbridge.sdk.nextcloud import Period
from talkbridge.sdk.outputs import Failed
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.multistatus import NAMESPACES, DavResource, parse_xml


async def busy_times(account: AskerAccount, names: Sequence[str], within: Period) -> dict[str, list[Period]]:
    """Each person's busy periods. Raises `Failed` if anyone's cannot be had, so that nobody seems free."""
    if len(names) > MOST_PEOPLE:
        raise Failed(Message("own_calendar.too_many_people", limit=MOST_PEOPLE))
    session = account.session
    people = await for_each(partial(find_person, session), names)
    emails = sorted({each.email for each in people if each.email and each.user != session.user})
    of_others = await _of_colleagues(account, emails, within) if emails else {}
    found: dict[str, list[Period]] = {}
    for name, person in zip(names, people, strict=True):
        if person.user == session.user:
            found[name] = merged(await OwnCalendars(account).busy(within), within)
        elif person.email in of_others:
            found[name] = merged(of_others[person.email], within)
    if unknown := [show(name) for name in names if name not in found]:
        raise Failed(Message("own_calendar.busy_unknown", people=unknown))
    return found


async def _of_colleagues(
    account: AskerAccount, emails: Sequence[str], within: Period
) -> dict[str, list[Period]]:
    """The busy periods of each address that is one account's. Of several, the server would pick any."""
    answers: dict[str, list[Period]] = {}
    ambiguous: set[str] = set()

    async def ask() -> None:
        answers.update(await _ask_server(account, emails, within))

    async def check(email: str) -> None:
        if len(await accounts_with(account.session, email)) != 1:
            ambiguous.add(email)

    calls: list[Callable[[], Awaitable[None]]] = [ask, *(partial(check, email) for email in emails)]
    await for_each(lambda call: call(), calls)
    return {email: periods for email, periods in answers.items() if email not in ambiguous}


async def _ask_server(
    account: AskerAccount, emails: Sequence[str], within: Period
) -> dict[str, list[Period]]:
    """The busy periods of each address for which the server has an answer."""
    # The server compares this with the asker's address as it would quote that itself.
    asker = f"{urlsplit(account.session.url).path}{PRINCIPALS}{quote(account.session.user, safe='():@')}/"
    properties = [
        ("DTSTART", within.start),
        ("DTEND", within.end),
        ("ORGANIZER", vCalAddress(asker)),
        *(("ATTENDEE", vCalAddress(f"mailto:{email}")) for email in emails),
    ]
    _, body = new_object(FreeBusy(), account.now, properties, method="REQUEST")
    outbox = f"{home_of(account.session.user)}outbox/"
    headers = {"Content-Type": "text/calendar; charset=utf-8"}
    try:
        answer = await account.session.request("POST", outbox, body=body.encode(), headers=headers)
    except TalkError as error:
        # One event of a colleague's that repeats too often gives 500.
        if error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.INTERNAL_SERVER_ERROR):
            return {}
        raise
    replies = map(DavResource, parse_xml(answer.body).findall("c:response", NAMESPACES))
    return {
        address_of(reply.text("c:recipient/d:href")): _periods(reply.text("c:calendar-data"))
        for reply in replies
        if reply.text("c:request-status").startswith("2.")
    }


def _periods(text: str) -> list[Period]:
    found = []
    for component in CalendarData(text).components("VFREEBUSY"):
        for each in values(component, "FREEBUSY"):
            start, end = each.dt
            if each.params.get("FBTYPE") != "FREE":
                end = start + end if isinstance(end, timedelta) else end
                found.append(Period(instant(start, UTC), instant(end, UTC)))
    return found
