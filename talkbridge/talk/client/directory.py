"""Reads people's accounts, groups and locales for `Access`, with no more rights than any account has."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import quote, unquote
from zoneinfo import ZoneInfo

from talkbridge.access import GroupsUnreadable
from talkbridge.access.directory import AccountUnreadable, DeletionCheck, FoundAccount
from talkbridge.common.clock import Clock
from talkbridge.store.accounts import AccountEvidence
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.dav import DavClient, principal_property
from talkbridge.talk.client.models import ApiModel, Room, RoomType
from talkbridge.talk.client.multistatus import NOT_NEXTCLOUDS
from talkbridge.talk.client.ocs import ROOM_LIST, OcsClient, Transport, parse
from talkbridge.talk.client.session import Session

T = TypeVar("T")

SHOWS_DISABLED_SINCE = 32  # the oldest Nextcloud whose avatars are known to show it

_DEADLINE = 8  # a phone may be waiting
_FORMER_DIRECT_CHAT = 5  # the type that Talk gives a direct chat when one side is deleted


class _GroupsUnreadable(GroupsUnreadable, TalkError):
    """A `GroupsUnreadable` that the Talk channel can also catch as a `TalkError`."""


class _AccountUnreadable(AccountUnreadable, TalkError):
    """An `AccountUnreadable` that the Talk channel can also catch as a `TalkError`."""


class _Profile(ApiModel):
    timezone: str = ""


class NextcloudDirectory:
    """The `Directory` that asks a real Nextcloud."""

    def __init__(self, session: Session, clock: Clock) -> None:
        self._session = session
        self._client = OcsClient(session)
        self._clock = clock

    async def groups(self, user: str) -> set[str]:
        try:
            with self._clock.move_on_after(_DEADLINE):
                return await self._confirmed(DavClient(self._session).groups, user) or set()
        except TalkError as error:
            raise _GroupsUnreadable(f"cannot read a user's groups: {error}") from None
        raise _GroupsUnreadable(f"cannot read a user's groups: {self._session.error or 'no answer'}")

    async def find(self, user: str) -> FoundAccount | None:
        with self._lookup_errors():
            return await self._confirmed(partial(find_account, self._session), user)

    async def check_deletion(self, evidence: AccountEvidence) -> DeletionCheck | None:
        with self._lookup_errors():
            if evidence.message_id:
                page = await self._client.history(evidence.room, evidence.message_id, inclusive=True)
                message = next((each for each in page.rows if each.id == evidence.message_id), None)
                if message:
                    return DeletionCheck(
                        evidence, self._clock.now() if message.actor_type == "deleted_users" else None
                    )
            elif (room := await self._client.room(evidence.room)).type == _FORMER_DIRECT_CHAT:
                # Talk locked it then, so that was its last activity, in whole seconds.
                return DeletionCheck(evidence, self._clock.now() - self._session.age(room.last_activity + 1))
            else:
                return DeletionCheck(evidence, None)
        return None

    async def open_chat(self, user: str) -> str | None:
        with self._lookup_errors():
            form = {"roomType": RoomType.DIRECT.value, "invite": user}
            return parse(Room, await self._client.call("POST", ROOM_LIST, form)).token
        return None

    async def language(self, user: str | None) -> str | None:
        with self._lookup_errors():
            await self._session.signed_in()
            return await DavClient(self._session).language(user or self._session.user_id)
        return None

    async def zone(self, user: str | None) -> str | None:
        with self._lookup_errors():  # a profile that is switched off or hidden is a refusal
            name = quote(user or self._session.user_id, safe="")
            profile = parse(_Profile, await self._client.call("GET", f"/ocs/v2.php/profile/{name}"))
            with suppress(KeyError, ValueError, OSError):  # PHP also takes offsets and abbreviations
                return ZoneInfo(profile.timezone).key
        return None

    async def _confirmed(self, look_up: Callable[[str], Awaitable[T | None]], user: str) -> T | None:
        """What `look_up` finds. "No such user" is believed only of a server that does find the bot.

        A proxy may answer 404 for every address while Nextcloud is down.
        """
        if (found := await look_up(user)) is not None:
            return found
        if await look_up(self._session.user_id) is None:
            raise TalkError("the server answers 404 for the bot's own account too")
        return await look_up(user)  # Nextcloud may have come back in between

    @contextmanager
    def _lookup_errors(self) -> Iterator[None]:
        """Turn a `TalkError` into `AccountUnreadable`, but suppress a refusal, which means "no such room"."""
        if self._session.error:  # a request would wait for the next sign-in
            raise _AccountUnreadable(f"cannot look up an account: {self._session.error}")
        try:
            yield
        except TalkError as error:
            if isinstance(error, AccountUnreadable) or not error.is_refusal:
                raise _AccountUnreadable(f"cannot look up an account: {error}") from None


async def find_account(transport: Transport, user: str) -> FoundAccount | None:
    """The account with this id, ignoring case, or None if there is none. Raises `TalkError`.

    Whether it is enabled is read from its avatar: only a disabled account gets a guest's, whose file name has
    no size in it. The profile and the hovercard cannot tell a disabled account from a hidden one.
    """
    name = quote(user, safe="")
    try:
        url = (await principal_property(transport, user, "d:principal-URL")).findtext("{DAV:}href")
    except TalkError as error:
        if error.status == HTTPStatus.NOT_FOUND and await _avatar_name(transport, name) is None:
            return None
        raise _AccountUnreadable(str(error)) from None
    if not url:
        raise _AccountUnreadable(NOT_NEXTCLOUDS)
    has_guest_avatar = '"avatar.png"' in (await _avatar_name(transport, name) or "")
    return FoundAccount(unquote(url.rstrip("/").rpartition("/")[2]), is_enabled=not has_guest_avatar)


async def _avatar_name(transport: Transport, name: str) -> str | None:
    """The Content-Disposition header of the user's avatar, or None if there is no such user."""
    try:
        avatar = await transport.request("GET", f"/index.php/avatar/{name}/64")
    except TalkError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        raise _AccountUnreadable(str(error)) from None
    return str(avatar.headers.get("Content-Disposition", ""))
