"""Answers the bridge's requests to Nextcloud from an `InMemoryRoom`, with no network.

It knows only what a bridge asks of a healthy server with one room. Faults, permissions and all the rest of
Talk are in the simulator, under tests/support/, and a test compares the two.
"""

import json
import re
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

import httpx

from talkbridge.common.clock import DAY
from talkbridge.talk.client.models import EVERY_MESSAGE, RoomType
from talkbridge.talk.client.notifications import NOTIFICATIONS
from talkbridge.talk.client.ocs import API, ROOM_LIST
from talkbridge.testing.dav import MemoryDav
from talkbridge.testing.mentions import find_mentions
from talkbridge.testing.room import InMemoryRoom, RoomEntry, RoomFile

_EDITABLE_FOR = DAY
_ALL_PERMISSIONS = 254
_PRINCIPALS = "/remote.php/dav/principals/users"


class InMemoryTalk(httpx.AsyncBaseTransport):
    """An httpx transport that plays Nextcloud and Talk for the room's bot. It holds no long polls."""

    def __init__(self, room: InMemoryRoom) -> None:
        self._room = room
        self._uploads: dict[str, bytes] = {}
        self._dav = MemoryDav(lambda: map(room.account, room.members), room.clock.now)
        chat, files = f"{API}/v1/chat/{room.token}", f"/remote.php/dav/files/{room.bot}"
        reaction = rf"{API}/v1/reaction/{room.token}/(\d+)"
        self._routes: dict[str, Callable[..., httpx.Response]] = {
            "GET /ocs/v2.php/cloud/user": lambda _: _ocs({"id": room.bot, "quota": {}}),
            f"PROPFIND {_PRINCIPALS}/(.+)/": self._principal,
            "GET /ocs/v2.php/profile/(.+)": lambda *_: _ocs({"timezone": room.timezone}),
            "GET /index.php/avatar/(.+)/64": self._avatar,
            "GET /ocs/v2.php/search/providers": lambda _: _ocs([]),
            "DELETE /ocs/v2.php/core/apppassword": lambda _: _ocs([]),
            f"GET {NOTIFICATIONS}": lambda _: _ocs([]),
            f"GET {ROOM_LIST}": lambda _: _ocs([self._room_json()]),
            f"GET {ROOM_LIST}/{room.token}": lambda _: _ocs(self._room_json()),
            f"GET {ROOM_LIST}/{room.token}/participants": self._members,
            f"GET {chat}": self._read,
            f"POST {chat}": self._post,
            rf"PUT {chat}/(\d+)": self._edit,
            f"POST {reaction}": self._react,
            f"DELETE {reaction}": self._unreact,
            rf"GET {files}/(\d+)": self._download,
            f"(?:(?:GET|PROPFIND) {files}/.*|SEARCH /remote.php/dav/)": self._documents,
            f"(?:MKCOL|DELETE) {files}/.+": lambda _: httpx.Response(HTTPStatus.NO_CONTENT),
            f"PUT {files}(/.+)": self._upload,
            "POST /ocs/v2.php/apps/files_sharing/api/v1/shares": self._share,
        }

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme == "Bearer" and request.url.path.startswith("/remote.php/dav/"):
            return self._dav.handle(
                self._room.account(unquote(token)), request
            )  # a token is a quoted user id
        line = f"{request.method} {request.url.path}"
        for pattern, answer in self._routes.items():
            if match := re.fullmatch(pattern, line):
                return answer(request, *match.groups())
        raise NotImplementedError(f"the room in memory cannot answer {line}")

    # Accounts. The room's members are the only ones, and the room has their groups.

    def _principal(self, _: httpx.Request, user: str) -> httpx.Response:
        if user not in self._room.members:
            return httpx.Response(HTTPStatus.NOT_FOUND)
        url = f"<principal-URL><href>{_PRINCIPALS}/{quote(user, safe='')}/</href></principal-URL>"
        language = f'<language xmlns="http://nextcloud.com/ns">{self._room.language}</language>'
        groups = "".join(
            f"<href>/principals/groups/{quote(name, safe='')}/</href>"
            for name, members in self._room.groups.items()
            if user in members
        )
        properties = f"{url}{language}<group-membership>{groups}</group-membership>"
        answer = f'<multistatus xmlns="DAV:"><response><prop>{properties}</prop></response></multistatus>'
        return httpx.Response(HTTPStatus.MULTI_STATUS, text=answer)

    def _documents(self, request: httpx.Request) -> httpx.Response:
        return self._dav.handle(self._room.account(self._room.bot), request)

    def _avatar(self, _: httpx.Request, user: str) -> httpx.Response:
        return httpx.Response(HTTPStatus.OK if user in self._room.members else HTTPStatus.NOT_FOUND)

    def _members(self, _: httpx.Request) -> httpx.Response:
        return _ocs([{"actorType": "users", "actorId": user} for user in self._room.members])

    # The chat

    def _read(self, request: httpx.Request) -> httpx.Response:
        query, entries = request.url.params, self._room.entries
        known = int(query["lastKnownMessageId"])
        if int(query["lookIntoFuture"]):
            found = entries[known:]
        else:
            found = (entries[: known - 1 + int(query["includeLastKnown"])] if known else entries)[::-1]
        if not (page := found[: int(query["limit"])]):
            return httpx.Response(HTTPStatus.NOT_MODIFIED)
        return _ocs(list(map(self._row_json, page)), headers={"X-Chat-Last-Given": str(page[-1].id)})

    def _post(self, request: httpx.Request) -> httpx.Response:
        form = _form(request)
        message = self._room.post(
            self._room.bot,
            form["message"],
            reply_to=int(form["replyTo"]) or None,
            reference=form["referenceId"],
            silent=form["silent"] == "1",
        )
        return _ocs(self._row_json(message), HTTPStatus.CREATED)

    def _edit(self, request: httpx.Request, message_id: str) -> httpx.Response:
        if self._room.get(int(message_id)).timestamp < self._room.clock.now() - _EDITABLE_FOR:
            return _ocs({"error": "age"}, HTTPStatus.BAD_REQUEST)
        return _ocs(self._row_json(self._room.edit(int(message_id), _form(request)["message"])))

    def _react(self, request: httpx.Request, message_id: str) -> httpx.Response:
        is_new = self._room.react(self._room.bot, int(message_id), _form(request)["reaction"])
        return _ocs({}, HTTPStatus.CREATED if is_new else HTTPStatus.OK)

    def _unreact(self, request: httpx.Request, message_id: str) -> httpx.Response:
        self._room.unreact(self._room.bot, int(message_id), request.url.params["reaction"])
        return _ocs({})

    # Files. The path of a shared file is the id of its message.

    def _download(self, _: httpx.Request, message_id: str) -> httpx.Response:
        file = self._room.get(int(message_id)).file
        assert file
        return httpx.Response(HTTPStatus.OK, content=file.content)

    def _upload(self, request: httpx.Request, path: str) -> httpx.Response:
        self._uploads[path] = request.content
        return httpx.Response(HTTPStatus.CREATED)

    def _share(self, request: httpx.Request) -> httpx.Response:
        form = _form(request)
        details = json.loads(form["talkMetaData"])
        self._room.post(
            self._room.bot,
            details.get("caption", ""),
            reply_to=details.get("replyTo"),
            reference=form["referenceId"],
            file=RoomFile(form["path"].rpartition("/")[2], self._uploads.pop(form["path"])),
        )
        return _ocs({})

    # Talk's JSON

    def _room_json(self) -> dict[str, Any]:
        newest = self._room.entries[-1]
        return {
            "token": self._room.token,
            "type": RoomType.GROUP,
            "permissions": _ALL_PERMISSIONS,
            "notificationLevel": EVERY_MESSAGE,
            "lastActivity": newest.timestamp,
            "lastMessage": self._row_json(newest),
        }

    def _row_json(self, entry: RoomEntry, *, with_parent: bool = True) -> dict[str, Any]:
        text, parameters = with_placeholders(entry.text, self._room)
        kind = "system" if entry.system else "comment"
        if file := entry.file:
            text, kind = text or "{file}", "voice-message" if file.is_voice else kind
            described = {"name": file.name, "mimetype": file.media_type, "size": len(file.content)}
            parameters["file"] = {"type": "file", "path": str(entry.id), **described}
        row: dict[str, Any] = {
            "id": entry.id,
            "actorType": "users",
            "actorId": entry.author,
            "actorDisplayName": self._room.members[entry.author],
            "timestamp": entry.timestamp,
            "message": text,
            "messageParameters": parameters,
            "messageType": kind,
            "systemMessage": entry.system,
            "referenceId": entry.reference,
        }
        if entry.edited_at:
            row |= {"lastEditActorType": "users", "lastEditActorId": entry.author}
            row["lastEditTimestamp"] = entry.edited_at
        if entry.parent_id and with_parent:
            row["parent"] = self._row_json(self._room.get(entry.parent_id), with_parent=False)
        return row


def with_placeholders(text: str, room: InMemoryRoom) -> tuple[str, dict[str, dict[str, Any]]]:
    """A message as Talk hands it out: with a placeholder for each mention, and what each one stands for."""
    parameters: dict[str, dict[str, Any]] = {}
    for mention in find_mentions(text):
        if mention.type == "call" or (mention.type == "user" and mention.id in room.members):
            key = f"mention-{mention.type}{len(parameters) + 1}"
            name = room.members.get(mention.id, mention.id)
            parameters[key] = {"type": mention.type, "id": mention.id, "name": name}
            for spelling in mention.spellings:
                text = text.replace(spelling, f"{{{key}}}")
    return text, parameters


def _form(request: httpx.Request) -> dict[str, str]:
    return dict(parse_qsl(request.content.decode(), keep_blank_values=True))


def _ocs(data: object, status: int = HTTPStatus.OK, headers: dict[str, str] | None = None) -> httpx.Response:
    """A response with the data in OCS's envelope."""
    return httpx.Response(status, headers=headers, text=json.dumps({"ocs": {"data": data}}))
