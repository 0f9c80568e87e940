"""The calls of Talk's OCS API that the bridge makes."""

import json
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any, Protocol, TypeVar

from pydantic import ValidationError

from talkbridge.talk.client.connection import HttpResponse, TalkError, TooLarge
from talkbridge.talk.client.models import ApiModel, Member, Room, Row

API = "/ocs/v2.php/apps/spreed/api"
ROOM_LIST = f"{API}/v4/room"
PAGE = 200  # the most rows that Talk gives at once

# A row and its parent can each hold 32,000 emoji of 12 bytes, so only a small page is sure to fit.
_LARGEST_PAGE = 16_000_000
_SMALL_PAGE = 16
_ModelT = TypeVar("_ModelT", bound=ApiModel)
_Hook = Callable[[dict[str, Any]], Any]


class Transport(Protocol):
    """Sends requests: an `HttpConnection`, or the daemon's `Session`."""

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: dict[str, Any] | None = ...,
        form: dict[str, Any] | None = ...,
        body: bytes | None = ...,
        headers: dict[str, str] | None = ...,
        wait: float = ...,
        largest: int = ...,
    ) -> HttpResponse: ...


@dataclass(frozen=True, slots=True)
class Page:
    """One page of a room's rows."""

    rows: list[Row]
    unreadable: list[int]
    """The ids of rows that do not have the shape of a message."""
    cursor: int | None
    """The id to read on from, or None if there are no more rows. A page of hidden rows has one too."""
    limit: int = PAGE

    @property
    def may_have_more(self) -> bool:
        """Whether another read may find more. Talk counts hidden rows, so even a short page may be full."""
        return not self.rows or self.rows[-1].id != self.cursor or len(self.rows) >= self.limit // 4

    @property
    def newest_at(self) -> int:
        """The timestamp of the newest row, or 0."""
        return max((row.timestamp for row in self.rows), default=0)

    def since(self, cursor: int) -> "Page":
        """The page without the rows before `cursor`."""
        return replace(self, rows=[row for row in self.rows if row.id >= cursor])


class _User(ApiModel):
    id: str


class _Quota(ApiModel):
    quota: int = -1
    used: int = 0


class _Storage(ApiModel):
    quota: _Quota


class OcsClient:
    """Calls Talk's OCS API. Rooms are named by token, and every method may raise `TalkError`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def call(
        self,
        method: str,
        path: str,
        form: dict[str, Any] | None = None,
        *,
        query: dict[str, Any] | None = None,
    ) -> Any:
        """Make any OCS call, and return the `data` in its envelope."""
        return _data(
            await self._transport.request(method, path, query={"format": "json", **(query or {})}, form=form)
        )

    async def user_id(self) -> str:
        """The bot's user id, which can differ from its login name."""
        return parse(_User, await self.call("GET", "/ocs/v2.php/cloud/user")).id

    async def free_space(self) -> int | None:
        """The bytes left in the bot's quota, or None if it has no quota.

        WebDAV has this figure too, but minutes old.
        """
        storage = parse(_Storage, await self.call("GET", "/ocs/v2.php/cloud/user")).quota
        return storage.quota - storage.used if storage.quota >= 0 else None

    async def rooms(self, modified_since: int = 0) -> tuple[list[Room], int]:
        """The rooms with activity since then, and the server's time for the next call."""
        query = {"format": "json", "noStatusUpdate": 1, "modifiedSince": modified_since}
        answer = await self._transport.request("GET", ROOM_LIST, query=query)
        rooms = [parse(Room, room) for room in rows_of(answer, _parse_if_room)]
        return rooms, _number(answer, "X-Nextcloud-Talk-Modified-Before") or 0

    async def room(self, token: str) -> Room:
        """One room.

        Talk throttles an address that asks for a room it is not in, so make sure of that first.
        """
        return parse(Room, await self.call("GET", f"{ROOM_LIST}/{token}"))

    async def members(self, token: str) -> set[str]:
        """Everyone in the room, named as `Row.actor` names them."""
        answer = await self._transport.request(
            "GET", f"{ROOM_LIST}/{token}/participants", query={"format": "json"}
        )
        return {parse(Member, member).actor for member in rows_of(answer)}

    async def members_if_shown(self, token: str) -> set[str] | None:
        """Like `members`, but None in a room that shows its members only to its moderators."""
        try:
            return await self.members(token)
        except TalkError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            return None

    async def read(self, token: str, after: int, *, wait: int = 0) -> Page:
        """The rows after the cursor, oldest first. With `wait`, this is a long poll.

        Talk caches "nothing after this row" for 30 s, and neither a reaction nor a message that is still
        being announced clears that. So a read that does not wait starts one row earlier, and may repeat it.
        Talk clears the room's notifications before it looks, so none is lost for a row that this misses.
        """
        start = after if wait else max(after - 1, 0)
        return await self._page(
            token, wait, lookIntoFuture=1, lastKnownMessageId=start, timeout=wait, markNotificationsAsRead=1
        )

    async def history(self, token: str, before: int = 0, *, inclusive: bool = False) -> Page:
        """The rows before a message, or the newest ones, newest first."""
        return await self._page(
            token, 0, lookIntoFuture=0, lastKnownMessageId=before, includeLastKnown=int(inclusive)
        )

    async def back_to(self, token: str, oldest: int, before: int = 0) -> AsyncIterator[Page]:
        """Pages of history, until one reaches the row with this id."""
        while (page := await self.history(token, before)).cursor not in (None, before):
            yield page
            before = page.cursor or 0
            if before <= oldest:
                return

    async def find(self, token: str, ids: Iterable[int]) -> dict[int, Row]:
        """These messages as they stand now. One that no longer exists is left out."""
        wanted = set(ids)
        found: dict[int, Row] = {}
        while wanted:
            newest = max(wanted)
            page = await self.history(token, newest, inclusive=True)
            found |= {row.id: row for row in page.rows if row.id in wanted}
            wanted -= {newest, *found}
        return found

    async def still_stands(self, token: str, message_id: int) -> bool:
        """Whether a message exists and is not deleted.

        Talk gives the same 400 for a reply to a deleted message as for a temporary fault, and this tells
        which.
        """
        message = (await self.find(token, [message_id])).get(message_id)
        return bool(message and message.is_said)

    async def post(self, token: str, text: str, *, reference: str, reply_to: int | None, silent: bool) -> Row:
        """Post a message, and return it as Talk stored it."""
        form = {"message": text, "referenceId": reference, "replyTo": reply_to or 0, "silent": int(silent)}
        return parse(Row, await self.call("POST", f"{API}/v1/chat/{token}", form))

    async def delete(self, token: str, message_id: int) -> None:
        await self.call("DELETE", f"{API}/v1/chat/{token}/{message_id}")

    async def edit(self, token: str, message_id: int, text: str) -> None:
        await self.call("PUT", f"{API}/v1/chat/{token}/{message_id}", {"message": text})

    async def react(self, token: str, message_id: int, emoji: str) -> bool:
        """Add a reaction. Returns False if the bot had already added it."""
        path = f"{API}/v1/reaction/{token}/{message_id}"
        answer = await self._transport.request(
            "POST", path, query={"format": "json"}, form={"reaction": emoji}
        )
        _data(answer)
        return answer.status == HTTPStatus.CREATED

    async def unreact(self, token: str, message_id: int, emoji: str) -> None:
        path = f"{API}/v1/reaction/{token}/{message_id}"
        await self._transport.request("DELETE", path, query={"format": "json", "reaction": emoji})

    async def _page(self, token: str, wait: int, limit: int = PAGE, **place: int) -> Page:
        quiet = {"setReadMarker": 0, "noStatusUpdate": 1}  # spares writes
        path, query = f"{API}/v1/chat/{token}", {"format": "json", "limit": limit, **quiet, **place}
        try:
            answer = await self._transport.request("GET", path, query=query, wait=wait, largest=_LARGEST_PAGE)
        except TooLarge:
            if limit == _SMALL_PAGE:
                raise
            return await self._page(token, wait, _SMALL_PAGE, **place)
        if answer.status == HTTPStatus.NOT_MODIFIED:
            return Page([], [], None)
        messages, unreadable = [], []
        for row in rows_of(answer):
            try:
                messages.append(Row.model_validate(row))
            except ValidationError:
                if isinstance(row, dict) and isinstance(row.get("id"), int):
                    unreadable.append(row["id"])
        cursor = _number(answer, "X-Chat-Last-Given")
        if messages and cursor is None:
            raise TalkError("the X-Chat-Last-Given header is missing: a proxy may be removing it")
        return Page(messages, unreadable, cursor, limit)


def _parse_if_room(item: dict[str, Any]) -> Any:
    """A JSON hook that parses each room as it is decoded, since thousands of dicts take much memory."""
    return parse(Room, item) if "lastActivity" in item and "token" in item else item


def _data(answer: HttpResponse, hook: _Hook | None = None) -> Any:
    try:
        return json.loads(answer.body, object_hook=hook)["ocs"]["data"]
    except (ValueError, KeyError, TypeError):
        raise _not_talk(f"HTTP {answer.status}, but the body") from None


def rows_of(answer: HttpResponse, hook: _Hook | None = None) -> list[Any]:
    """The list in an OCS response's envelope. Raises `TalkError` if there is none."""
    rows = _data(answer, hook)
    if not isinstance(rows, list):
        raise _not_talk("the list")
    return rows


def parse(model: type[_ModelT], data: Any) -> _ModelT:
    """Validate the data as this model. Raises `TalkError` if it does not fit."""
    try:
        return model.model_validate(data)
    except ValidationError:
        raise _not_talk("the data") from None


def _number(answer: HttpResponse, header: str) -> int | None:
    value = answer.headers.get(header, "")
    return int(value) if value.isdecimal() else None


def _not_talk(what: str) -> TalkError:
    return TalkError(
        f"{what} is not Nextcloud's answer: a proxy or a login page may be in the way", unclear=True
    )
