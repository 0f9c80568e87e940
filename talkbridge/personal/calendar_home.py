"""Lists a person's calendars and task lists. CalDAV keeps them in a folder, the calendar home."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from talkbridge.common.safe_display import show
from talkbridge.language import Message
from talkbridge.personal.session import PersonSession
from talkbridge.sdk.outputs import Failed
from talkbridge.talk.client.multistatus import DavResource, propfind

_BIRTHDAYS = "contact_birthdays"
_PROPERTIES = (
    "d:resourcetype",
    "d:displayname",
    "d:current-user-privilege-set",
    "c:supported-calendar-component-set",
    "c:schedule-calendar-transp",
    "oc:owner-principal",
    "oc:calendar-enabled",
    "oc:invite",
    "nc:deleted-at",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Collection:
    """A calendar, a task list, or both in one."""

    path: str
    name: str
    kinds: frozenset[str]
    """What it holds: VEVENT, VTODO. It is empty for one in the trash, and for the inbox and the like."""
    is_own: bool
    is_shared: bool
    is_writable: bool
    is_hidden: bool
    makes_busy: bool


def home_of(user: str) -> str:
    """The address of the user's calendar home."""
    return f"/remote.php/dav/calendars/{quote(user, safe='')}/"


async def list_collections(session: PersonSession) -> list[Collection]:
    """All that is in the person's calendar home, with their own first. Raises `Failed` or `TalkError`."""
    found = await propfind(session, home_of(session.user), *_PROPERTIES, depth=1)
    if not found:
        raise Failed(Message("own_calendar.no_calendar"))
    return sorted((_collection(each, session.user) for each in found[1:]), key=lambda each: not each.is_own)


def named_collection(collections: Sequence[Collection], name: str) -> Collection | None:
    """The collection with this name, in any case. Raises `Failed` if it is read-only or not the only one."""
    named = [each for each in collections if each.name.casefold() == name.strip().casefold()]
    if len(named) > 1:
        raise Failed(Message("own_calendar.same_name", name=show(name)))
    if named and not named[0].is_writable:
        raise Failed(Message("own_calendar.read_only", name=show(named[0].name)))
    return next(iter(named), None)


def _collection(resource: DavResource, user: str) -> Collection:
    is_own = resource.text("oc:owner-principal") == f"principals/users/{user}"
    is_in_use = resource.find("d:resourcetype/c:calendar") and not resource.text("nc:deleted-at")
    kinds = [each.get("name", "") for each in resource.find("c:comp")]
    return Collection(
        path=resource.path,
        name=resource.text("d:displayname") or resource.name,
        kinds=frozenset(kinds if is_in_use else ()),
        is_own=is_own,
        is_shared=not is_own or bool(resource.find("oc:invite/*")),
        is_writable=bool(resource.find("d:privilege/d:write-content")),
        is_hidden=resource.text("oc:calendar-enabled") == "0",
        makes_busy=is_own and resource.name != _BIRTHDAYS and not resource.find("c:transparent"),
    )
