"""Finds the people whom an agent names, as Nextcloud's calendar knows them."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote
from xml.sax.saxutils import escape

from talkbridge.common.safe_display import show
from talkbridge.common.text import shorten, words
from talkbridge.language import Message
from talkbridge.personal.session import PersonSession
from talkbridge.sdk.outputs import Failed
from talkbridge.talk.client.multistatus import DavResource, propfind, props, query_resources, xml_body

MOST_PEOPLE = 20
PRINCIPALS = "/remote.php/dav/principals/users/"

_PROPERTIES = ("d:displayname", "d:principal-URL", "s:email-address")
_EMAIL = re.compile(r"[\w.+'=-]+@[\w-]+(\.[\w-]+)*")
_LONGEST_NAME = 254


@dataclass(frozen=True, slots=True)
class CalendarUser:
    """Someone who can be invited: an account, or only an e-mail address."""

    user: str | None
    name: str
    email: str
    """In lower case. It is empty for an account that has none."""

    @property
    def label(self) -> str:
        """The name with the address, since anyone can choose any name."""
        return show(self.email if self.name.lower() in ("", self.email) else f"{self.name} ({self.email})")


def principal_path(user: str) -> str:
    return f"{PRINCIPALS}{quote(user, safe='')}/"


async def own_identity(session: PersonSession) -> CalendarUser:
    return await find_person(session, session.user)


async def find_person(session: PersonSession, name: str) -> CalendarUser:
    """The person with this user id, e-mail address or name. Raises `Failed` unless there is exactly one."""
    name = name.strip().removeprefix("@").strip('"')
    unknown = Failed(Message("own_calendar.no_person", name=show(shorten(name, 100))))
    if not words(name) or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise unknown
    if not re.search(r"[/\\]", name) and (
        found := await propfind(session, principal_path(name), *_PROPERTIES)
    ):
        return _person(found[0])
    if _EMAIL.fullmatch(name):
        return CalendarUser(None, "", name.lower())
    named = [
        each
        for each in await _search(session, "d:displayname", name)
        if {*words(name)} <= {*words(each.name)}
    ]
    if len(named) > 1:
        users = [show(each.user) for each in named[:5]]
        raise Failed(Message("own_calendar.which_person", name=show(name), users=users))
    if not named:
        raise unknown
    return named[0]


async def accounts_with(session: PersonSession, email: str) -> list[CalendarUser]:
    """The accounts that have this e-mail address, as far as the asker may see them."""
    return await _search(session, "s:email-address", email)


async def _search(session: PersonSession, name: str, value: str) -> list[CalendarUser]:
    search = f"<d:property-search>{props(name)}<d:match>{escape(value)}</d:match></d:property-search>"
    body = xml_body("d:principal-property-search", search + props(*_PROPERTIES))
    return [_person(each) for each in await query_resources(session, "REPORT", PRINCIPALS, body)]


def _person(resource: DavResource) -> CalendarUser:
    href = resource.text("d:principal-URL/d:href")
    user = unquote(href.rstrip("/").rpartition("/")[2])
    return CalendarUser(user, resource.text("d:displayname"), resource.text("s:email-address").lower())
