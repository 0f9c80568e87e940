"""The bot's own view of Nextcloud's files: what a folder holds, and where a file is now."""

from collections.abc import Collection
from urllib.parse import unquote
from xml.sax.saxutils import escape

from talkbridge.store.document_index import IndexEntry
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.dav import TRANSFER_TIME, file_address
from talkbridge.talk.client.multistatus import (
    NOT_NEXTCLOUDS,
    DavResource,
    propfind,
    props,
    query_resources,
    xml_body,
)
from talkbridge.talk.client.ocs import Transport

_VERSION = ("oc:fileid", "d:getetag")
_ENTRY = (*_VERSION, "d:getcontentlength", "d:getcontenttype", "d:resourcetype")
_MOST_IDS = 100  # that Nextcloud takes in one search
_MOST_PLACES = 10  # at which one file may be shared with the bot


class BotFiles:
    """Reads the files of the account `user`. Every method may raise `TalkError`."""

    def __init__(self, transport: Transport, user: str) -> None:
        self._transport = transport
        self._user = user

    async def folder(self, path: str) -> tuple[IndexEntry, str] | None:
        """The folder at this path and its owner's user id, or None if there is no folder."""
        found = await propfind(self._transport, self._address(path), *_ENTRY, "oc:owner-id")
        if not found or not (entry := self._entry(found[0])).is_folder:
            return None
        return entry._replace(path=path), found[0].text("oc:owner-id")

    async def check_reachable(self) -> None:
        """Raises unless the server is answering. A proxy may answer 404 for every address while it is not."""
        if not await self.folder(""):
            raise TalkError("the server answers 404 for the bot's own files too")

    async def children(self, path: str) -> list[IndexEntry]:
        if not (found := await propfind(self._transport, self._address(path), *_ENTRY, depth=1)):
            raise TalkError("the folder has gone", status=404)
        return [self._entry(each) for each in found[1:]]

    async def download(self, file: IndexEntry, largest: int) -> bytes:
        """The version that was listed. Nextcloud refuses if anything else is at its path by now."""
        address, headers = self._address(file.path), {"If-Match": file.etag}
        answer = await self._transport.request(
            "GET", address, headers=headers, wait=TRANSFER_TIME, largest=largest
        )
        return answer.body

    async def locate(self, ids: Collection[int]) -> list[IndexEntry]:
        """Each path at which the bot has one of these files or folders, with its ETag."""
        ordered, found = sorted(ids), []
        for start in range(0, len(ordered), _MOST_IDS):
            found += await self._search(ordered[start : start + _MOST_IDS])
        return found

    async def _search(self, ids: Collection[int]) -> list[IndexEntry]:
        equals = [f"<d:eq>{props('oc:fileid')}<d:literal>{each}</d:literal></d:eq>" for each in ids]
        where = f"<d:or>{''.join(equals)}</d:or>" if len(equals) > 1 else equals[0]
        scope = f"<d:href>/files/{escape(self._user)}</d:href><d:depth>infinity</d:depth>"
        search = (
            f"<d:basicsearch><d:select>{props(*_VERSION)}</d:select>"
            f"<d:from><d:scope>{scope}</d:scope></d:from><d:where>{where}</d:where>"
            f"<d:limit><d:nresults>{len(ids) * _MOST_PLACES}</d:nresults></d:limit></d:basicsearch>"
        )
        body = xml_body("d:searchrequest", search)
        found = await query_resources(self._transport, "SEARCH", "/remote.php/dav/", body)
        return [self._entry(each) for each in found]

    def _address(self, path: str) -> str:
        return file_address(self._user, path)

    def _entry(self, resource: DavResource) -> IndexEntry:
        try:
            return IndexEntry(
                path=unquote(resource.path).removeprefix(unquote(self._address(""))).rstrip("/"),
                id=int(resource.text("oc:fileid")),
                etag=resource.text("d:getetag"),
                size=int(resource.text("d:getcontentlength") or 0),
                media_type=resource.text("d:getcontenttype"),
                is_folder=bool(resource.find("d:collection")),
            )
        except ValueError:
            raise TalkError(NOT_NEXTCLOUDS) from None
