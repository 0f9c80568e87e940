"""The calls of Nextcloud's WebDAV that the bridge makes: files, and a user's groups."""

import json
import re
from http import HTTPStatus
from urllib.parse import quote, unquote_plus
from xml.etree import ElementTree

from talkbridge.talk.server.client import Client, Transport
from talkbridge.talk.server.connection import TalkError

FOLDER = "talkbridge"  # in the bot's own files

_TRANSFER_TIME = 120
_SHARE_TO_ROOM = 10
_LONGEST_NAME = 200  # bytes
_GROUPS_QUERY = b'<propfind xmlns="DAV:"><prop><group-membership/></prop></propfind>'
_GROUP = re.compile(r"/principals/groups/([^/]+)/?$")


def storable_name(name: str) -> str:
    """A file's name, changed only where Nextcloud would refuse it or read it as a path."""
    name = "".join(char if char.isprintable() and char not in "/\\" else "_" for char in name)
    name = name.strip(" .") or "file"
    stem, dot, suffix = name.rpartition(".") if "." in name[-12:] else (name, "", "")
    if suffix.lower() in ("part", "filepart"):  # Nextcloud's own unfinished uploads
        suffix += "_"
    return stem.encode()[:_LONGEST_NAME].decode(errors="ignore") + dot + suffix


class Dav:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def groups(self, user: str) -> set[str] | None:
        """Any account may ask this, as calendar clients do. None if there is no such user."""
        path = f"/remote.php/dav/principals/users/{quote(user, safe='')}/"
        headers = {"Depth": "0", "Content-Type": "application/xml"}
        try:
            answer = await self._transport.request("PROPFIND", path, body=_GROUPS_QUERY, headers=headers)
            found = ElementTree.fromstring(answer.body).find(".//{DAV:}group-membership")
        except ElementTree.ParseError:
            found = None
        except TalkError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise
        if found is None:
            raise TalkError("the answer is not Nextcloud's: a proxy may not let PROPFIND through")
        return {unquote_plus(group[1]) for href in found if (group := _GROUP.search(href.text or ""))}

    async def upload(self, user: str, folder: str, name: str, content: bytes) -> str:
        """Return the file's path. It gets a folder of its own, so that no name replaces another file."""
        for path in (FOLDER, f"{FOLDER}/{folder}"):
            try:
                await self._transport.request("MKCOL", _file(user, path))
            except TalkError as error:
                if error.status != HTTPStatus.METHOD_NOT_ALLOWED:  # it exists
                    raise
        path = f"{FOLDER}/{folder}/{storable_name(name)}"
        await self._transport.request("PUT", _file(user, path), body=content, wait=_TRANSFER_TIME)
        return path

    async def remove(self, user: str, folder: str) -> None:
        await self._transport.request("DELETE", _file(user, f"{FOLDER}/{folder}"))

    async def share(
        self, token: str, path: str, *, caption: str, reference: str, reply_to: int | None
    ) -> None:
        details = {"caption": caption, "replyTo": reply_to}
        form = {
            "shareType": _SHARE_TO_ROOM,
            "shareWith": token,
            "path": f"/{path}",
            "permissions": 1,  # read only
            "referenceId": reference,
            "talkMetaData": json.dumps({key: value for key, value in details.items() if value}),
        }
        await Client(self._transport).call("POST", "/ocs/v2.php/apps/files_sharing/api/v1/shares", form)


def _file(user: str, path: str) -> str:
    return f"/remote.php/dav/files/{quote(user, safe='')}/{quote(path)}"
