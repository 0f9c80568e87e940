"""Prepares, checks, runs and verifies a write to a person's own Nextcloud."""

from contextlib import suppress
from http import HTTPStatus
from xml.sax.saxutils import escape

from talkbridge.language import Message, english
from talkbridge.personal.account import AskerAccount
from talkbridge.personal.file_writes import save_file
from talkbridge.personal.write import Write
from talkbridge.sdk.nextcloud_actions import PersonalAction, SaveFile
from talkbridge.sdk.outputs import Failed, Unknown
from talkbridge.talk.client.connection import TalkError, TooLarge
from talkbridge.talk.client.multistatus import propfind, xml_body

LONGEST_SHOWN = 24_000  # characters, so that a proposal fits in one message of Talk's

_LARGEST_STORED = 10_000_000  # bytes


async def prepare(action: PersonalAction, account: AskerAccount) -> Write:
    """Turn an action into a write, from what the server has now. Raises `Failed` if it could not run."""
    if isinstance(action, SaveFile):
        write = await save_file(action, account)
    else:
        from talkbridge.personal.calendar_writes import calendar_write  # it loads icalendar

        write = await calendar_write(action, account)
    if max(len(english(write.summary)), len(english(write.outline))) > LONGEST_SHOWN:
        raise Failed(Message("own_write.too_long_to_show"))
    return write


async def check(write: Write, account: AskerAccount) -> None:
    """Raise `Failed` if what is at the write's address is not what was there when it was proposed."""
    if write.scope == "calendar" and not write.new_list:
        # Nextcloud stores an event even in a calendar that is in the trash.
        calendar = await propfind(account.session, write.folder, "nc:deleted-at")
        if not calendar or calendar[0].text("nc:deleted-at"):
            raise Failed(Message("own_write.calendar_gone", name=write.target))
    found = await propfind(account.session, write.address, "d:getetag")
    if write.etag and not found:
        raise Failed(Message("own_write.gone", name=write.target))
    if found and found[0].text("d:getetag") != write.etag:
        raise Failed(_conflict(write))


async def run(write: Write, account: AskerAccount) -> Message:
    """Send the write once, and say what was done. With `Failed`, it was not stored."""
    kind = "text/calendar" if write.scope == "calendar" else "text/plain"
    headers = {"If-Match": write.etag} if write.etag else {"If-None-Match": "*"}
    account.versions.forget(write.address)
    if write.new_list:
        await _make_list(write, write.new_list, account)
    try:
        if write.body is None:
            await account.session.request("DELETE", write.address, headers=headers)
        else:
            headers["Content-Type"] = f"{kind}; charset=utf-8"
            await account.session.request("PUT", write.address, body=write.body.encode(), headers=headers)
    except TalkError as error:
        if refusal := _refusal(write, error.status):
            raise Failed(refusal) from None
        if not error.unclear:
            raise
        await _find_out(write, account, has_ended=error.status == HTTPStatus.INTERNAL_SERVER_ERROR)
    return write.done


async def verify(write: Write, account: AskerAccount) -> bool:
    """Whether the server has what the write stores, or no longer has what it cancels."""
    try:
        stored = (await account.session.request("GET", write.address, largest=_LARGEST_STORED)).body
    except TooLarge:
        return False
    except TalkError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return write.body is None
        raise
    if write.body is None:
        return False
    if write.scope == "files":
        return stored == write.body.encode()
    from talkbridge.personal.ical import CalendarData  # it loads icalendar

    with suppress(ValueError):
        return CalendarData(stored.decode()).essentials() == CalendarData(write.body).essentials()
    return False


async def _find_out(write: Write, account: AskerAccount, *, has_ended: bool) -> None:
    """Return if a write whose answer was lost took effect. Otherwise raise `Failed` or `Unknown`.

    Unless the request `has_ended` on the server, the write may still take effect.
    """
    try:
        if await verify(write, account):
            return
    except TalkError:
        has_ended = False
    raise Failed(Message("own_write.server_error")) if has_ended else Unknown(Message("own_write.no_answer"))


async def _make_list(write: Write, name: str, account: AskerAccount) -> None:
    kinds = '<c:supported-calendar-component-set><c:comp name="VTODO"/></c:supported-calendar-component-set>'
    settings = f"<d:set><d:prop><d:displayname>{escape(name)}</d:displayname>{kinds}</d:prop></d:set>"
    try:
        await account.session.request(
            "MKCALENDAR",
            write.folder,
            body=xml_body("c:mkcalendar", settings),
            headers={"Content-Type": "application/xml"},
        )
    except TalkError as error:
        if error.status == HTTPStatus.FORBIDDEN:
            raise Failed(Message("own_write.no_new_list")) from None
        # Another proposal may have made it. After a lost answer, the task's own request will tell.
        if error.status != HTTPStatus.METHOD_NOT_ALLOWED and not error.unclear:
            raise


def _refusal(write: Write, status: int) -> Message | None:
    match status:
        case HTTPStatus.PRECONDITION_FAILED:
            return _conflict(write)
        case HTTPStatus.LOCKED:
            return Message("own_write.locked", name=write.target)
        case HTTPStatus.INSUFFICIENT_STORAGE | HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return Message("own_write.no_space")
        case HTTPStatus.FORBIDDEN:
            return Message("own_write.forbidden", name=write.target)
        case HTTPStatus.NOT_FOUND | HTTPStatus.CONFLICT if write.scope == "files":
            return Message("own_write.folder_gone", name=write.target)
        case HTTPStatus.NOT_FOUND | HTTPStatus.CONFLICT:
            return Message("own_write.calendar_gone", name=write.target)
        case HTTPStatus.BAD_REQUEST | HTTPStatus.UNSUPPORTED_MEDIA_TYPE:
            return Message("own_write.not_accepted", name=write.target)
    return None


def _conflict(write: Write) -> Message:
    if write.etag:
        return Message("own_write.changed", name=write.target)
    return Message("own_write.appeared", name=write.target)
