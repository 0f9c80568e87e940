"""The calls of Nextcloud's WebDAV that the bridge makes: files, and a user's groups and language."""

import json
import re
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from urllib.parse import quote, unquote_plus
from xml.etree import ElementTree

from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.multistatus import (
    NOT_NEXTCLOUDS,
    DavResource,
    propfind,
    props,
    query_resources,
    xml_body,
)
from talkbridge.talk.client.ocs import OcsClient, Transport

TRANSFER_TIME = 120
_SHARE_TO_ROOM = 10
_LONGEST_NAME = 200  # bytes
_LONGEST_CAPTION = 31_000  # Talk stores a share as 32,000 characters of JSON, with the caption in it
_GROUP = re.compile(r"/principals/groups/([^/]+)/?$")


@dataclass(frozen=True, slots=True)
class DavEntry:
    """A file or a folder, with its size in bytes and its modification time in seconds since the epoch."""

    name: str
    owner: str
    size: int
    modified: int


def fits_a_caption(text: str) -> bool:
    """Whether Talk would take the text as the caption of a shared file."""
    return len(json.dumps(text)) + text.count("/") <= _LONGEST_CAPTION  # PHP escapes a slash too


def storable_name(name: str) -> str:
    """A file's name, changed only where Nextcloud would refuse it or read it as a path."""
    name = "".join(char if char.isprintable() and char not in "/\\" else "_" for char in name)
    name = name.strip(" .") or "file"
    stem, dot, suffix = name.rpartition(".") if "." in name[-12:] else (name, "", "")
    if suffix.lower() in ("part", "filepart"):  # Nextcloud's own unfinished uploads
        suffix += "_"
    return stem.encode()[:_LONGEST_NAME].decode(errors="ignore") + dot + suffix


class DavClient:
    """Makes WebDAV calls. A path is relative to the user's files. Every method may raise `TalkError`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def groups(self, user: str) -> set[str] | None:
        """The user's groups, or None if there is no such user.

        Any account may ask, as calendar clients do.
        """
        if (found := await self._of_principal(user, "d:group-membership")) is None:
            return None
        return {unquote_plus(group[1]) for href in found if (group := _GROUP.search(href.text or ""))}

    async def language(self, user: str) -> str | None:
        """The user's language tag, such as "de_DE", or None if there is no such user."""
        found = await self._of_principal(user, "nc:language")
        return None if found is None else found.text or ""

    async def _of_principal(self, user: str, name: str) -> ElementTree.Element | None:
        """One property of a user, or None if there is no such user."""
        try:
            return await principal_property(self._transport, user, name)
        except TalkError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def entry(self, user: str, path: str) -> DavEntry | None:
        """The file or folder at this path, or None."""
        return next(iter(await self._entries(user, path, depth=0)), None)

    async def children(self, user: str, folder: str) -> list[DavEntry]:
        return (await self._entries(user, folder, depth=1))[1:]

    async def download(self, user: str, path: str, etag: str, largest: int) -> bytes:
        """The file's content, of at most `largest` bytes. It fails with 412 if the file has another ETag."""
        response = await self._transport.request(
            "GET",
            file_address(user, path),
            headers={"If-Match": f'"{etag}"'},
            wait=TRANSFER_TIME,
            largest=largest,
        )
        return response.body

    async def make_folder(self, user: str, path: str) -> None:
        try:
            await self._transport.request("MKCOL", file_address(user, path))
        except TalkError as error:
            if error.status != HTTPStatus.METHOD_NOT_ALLOWED:  # it exists
                raise

    async def upload(self, user: str, path: str, content: bytes) -> None:
        await self._transport.request("PUT", file_address(user, path), body=content, wait=TRANSFER_TIME)

    async def remove(self, user: str, path: str) -> None:
        """Delete a file, bypassing the trash bin. If the server keeps it there anyway, it takes no quota."""
        await self._transport.request(
            "DELETE", file_address(user, path), headers={"X-NC-Skip-Trashbin": "true"}
        )

    async def share(
        self, token: str, path: str, *, caption: str, reference: str, reply_to: int | None
    ) -> None:
        """Share one of the bot's files into a room, read-only. Talk posts that as a message."""
        details = {"caption": caption, "replyTo": reply_to}
        form = {
            "shareType": _SHARE_TO_ROOM,
            "shareWith": token,
            "path": f"/{path}",
            "permissions": 1,  # read only
            "referenceId": reference,
            "talkMetaData": json.dumps({key: value for key, value in details.items() if value}),
        }
        await OcsClient(self._transport).call("POST", "/ocs/v2.php/apps/files_sharing/api/v1/shares", form)

    async def _entries(self, user: str, path: str, depth: int) -> list[DavEntry]:
        properties = ("d:getlastmodified", "oc:size", "oc:owner-id")
        found = await propfind(self._transport, file_address(user, path), *properties, depth=depth)
        try:
            return [_entry(each) for each in found]
        except ValueError:
            raise TalkError(NOT_NEXTCLOUDS) from None


async def principal_property(transport: Transport, user: str, name: str) -> ElementTree.Element:
    """One property of a user. Raises `TalkError`, with status 404 if there is no such user."""
    path = f"/remote.php/dav/principals/users/{quote(user, safe='')}/"
    for principal in await query_resources(transport, "PROPFIND", path, xml_body("d:propfind", props(name))):
        if found := principal.find(name):
            return found[0]
    raise TalkError(NOT_NEXTCLOUDS)


def _entry(resource: DavResource) -> DavEntry:
    return DavEntry(
        name=resource.name,
        owner=resource.text("oc:owner-id"),
        size=int(resource.text("oc:size") or 0),
        modified=int(parsedate_to_datetime(resource.text("d:getlastmodified")).timestamp()),
    )


def file_address(user: str, path: str) -> str:
    """The address of a path in a user's files."""
    return f"/remote.php/dav/files/{quote(user, safe='')}/{quote(path)}"
