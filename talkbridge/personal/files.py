"""Finds and reads a person's files. Every address is built from their own user id and a checked path."""

import re
import unicodedata
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

from talkbridge.common.safe_display import show
from talkbridge.common.text import shorten
from talkbridge.language import Message
from talkbridge.personal.account import AskerAccount
from talkbridge.sdk.nextcloud import FileEntry
from talkbridge.sdk.outputs import Failed
from talkbridge.talk.client.connection import TalkError, TooLarge
from talkbridge.talk.client.dav import TRANSFER_TIME, file_address
from talkbridge.talk.client.multistatus import DavResource, propfind, props, query_resources, xml_body
from talkbridge.talk.client.ocs import OcsClient

MOST_FOUND = 50
MOST_LISTED = 2000
LONGEST_PATH = 1000
LONGEST_SEARCH = 200

ENTRY_PROPERTIES = ("oc:fileid", "oc:size", "d:getlastmodified", "d:resourcetype")

_PROVIDERS = "/ocs/v2.php/search/providers"
_CONTENT_SEARCH = "fulltextsearch"
_FILE_ID = re.compile(
    r"^[^?]*/(?:f|apps/files/\w+)/([0-9]{1,18})/?(?:\?|$)|[?&](?:fileid|openfile)=([0-9]{1,18})"
)
_NO_PATH = re.compile(r"[\\\x00-\x1f\x7f\ud800-\udfff]|://|(^|/)\s*\.\.\s*(/|$)")


def clean_path(path: str) -> str:
    """The path as Nextcloud spells it. Raises `Failed` if it could lead out of the person's files."""
    path = unicodedata.normalize("NFC", path.strip())
    if len(path) > LONGEST_PATH or _NO_PATH.search(path):
        raise Failed(Message("own_file.bad_path", path=show(shorten(path, 100))))
    return "/".join(part for part in path.split("/") if part not in ("", "."))


def linked_file_id(link: str) -> str | None:
    """The id of the file that an internal link, or the Files app's address, points to."""
    found = _FILE_ID.search(link)
    return (found[1] or found[2]) if found else None


class OwnFiles:
    """The files of one account. Each method may raise `Failed` or `TalkError`."""

    def __init__(self, account: AskerAccount) -> None:
        self._account = account
        self._session = account.session

    async def has_content_search(self) -> bool:
        providers = await OcsClient(self._session).call("GET", _PROVIDERS)
        return any(provider["id"] == _CONTENT_SEARCH for provider in providers)

    async def search(self, text: str, *, by_content: bool) -> list[FileEntry]:
        """The newest entries whose name has every word or, with `by_content`, that the index finds."""
        words = unicodedata.normalize("NFC", "".join(c if c.isprintable() else " " for c in text)).split()
        if not words or len(text) > LONGEST_SEARCH:
            raise Failed(Message("own_file.bad_search", limit=LONGEST_SEARCH))
        patterns = ("%" + re.sub(r"[\\%_]", r"\\\g<0>", word) + "%" for word in words)
        by_name = _joined("and", [_condition("like", "d:displayname", each) for each in patterns])
        ids = await self._ids_by_content(" ".join(words)) if by_content else []
        return await self._find(_joined("or", [by_name, *(_condition("eq", "oc:fileid", id) for id in ids)]))

    async def children(self, folder: str) -> list[FileEntry]:
        path = await self.locate(folder)
        found = await propfind(self._session, self.address(path), *ENTRY_PROPERTIES, depth=1)
        if not found:
            raise Failed(Message("own_file.no_folder", path=show(path)))
        itself, *children = map(self.entry, found)
        if not itself.is_folder:
            raise Failed(Message("own_file.not_a_folder", path=show(path)))
        if len(children) > MOST_LISTED:
            raise Failed(Message("own_file.too_many", path=show(path), limit=MOST_LISTED))
        return sorted(children, key=lambda entry: entry.path.casefold())

    async def read(self, file: str, largest: int) -> tuple[str, bytes]:
        """The file's name and content."""
        path = await self.locate(file)
        try:
            answer = await self._session.request(
                "GET", self.address(path), wait=TRANSFER_TIME, largest=largest
            )
        except TooLarge:
            raise Failed(Message("own_file.too_large", path=show(path), limit=largest)) from None
        except TalkError as error:
            match error.status:
                case HTTPStatus.NOT_FOUND | HTTPStatus.BAD_REQUEST:
                    raise Failed(Message("own_file.missing", path=show(path))) from None
                case HTTPStatus.FORBIDDEN:
                    raise Failed(Message("own_file.no_download", path=show(path))) from None
                case HTTPStatus.LOCKED:
                    raise Failed(Message("own_write.locked", name=show(path))) from None
            raise
        # Compression changes the plain ETag header. For a folder, Nextcloud sends a page with neither.
        if not (etag := answer.headers.get("OC-ETag")):
            raise Failed(Message("own_file.is_folder", path=show(path or "/")))
        self._account.versions.note_read(self.address(path), etag)
        return path.rpartition("/")[2], answer.body

    async def locate(self, text: str) -> str:
        """The path that a path or a link stands for. A link is only read, and never requested."""
        if not (link := re.fullmatch(r"\s*<?(https?://([^/\s]*)(/\S*?)?)>?\s*", text, re.IGNORECASE)):
            return clean_path(text)
        hosts = {urlsplit(url).netloc.lower() for url in (self._session.url, self._session.public_url)}
        if link[2].lower() not in hosts:
            raise Failed(Message("own_file.other_server"))
        address = (link[3] or "").partition("#")[0]
        if file_id := linked_file_id(address):
            if found := await self._find(_condition("eq", "oc:fileid", file_id)):
                return found[0].path
            raise Failed(Message("own_file.link_unknown"))
        if "/apps/files" in address and (folder := parse_qs(address.partition("?")[2]).get("dir")):
            return clean_path(folder[0])
        raise Failed(Message("own_file.not_a_file_link"))

    def address(self, path: str) -> str:
        return file_address(self._session.user, path)

    def entry(self, resource: DavResource) -> FileEntry:
        """The entry of a resource that has `ENTRY_PROPERTIES`."""
        return FileEntry(
            path=unquote(resource.path).removeprefix(unquote(self.address(""))).rstrip("/"),
            link=f"{self._session.public_url}/index.php/f/{resource.text('oc:fileid')}",
            size=max(0, int(resource.text("oc:size") or 0)),
            modified=parsedate_to_datetime(resource.text("d:getlastmodified")).astimezone(self._account.zone),
            is_folder=bool(resource.find("d:collection")),
        )

    async def _find(self, condition: str) -> list[FileEntry]:
        scope = f"<d:href>/files/{escape(self._session.user)}</d:href><d:depth>infinity</d:depth>"
        search = (
            f"<d:basicsearch><d:select>{props(*ENTRY_PROPERTIES)}</d:select>"
            f"<d:from><d:scope>{scope}</d:scope></d:from><d:where>{condition}</d:where>"
            f"<d:orderby><d:order>{props('d:getlastmodified')}<d:descending/></d:order></d:orderby>"
            f"<d:limit><d:nresults>{MOST_FOUND}</d:nresults></d:limit></d:basicsearch>"
        )
        body = xml_body("d:searchrequest", search)
        return [
            self.entry(each)
            for each in await query_resources(self._session, "SEARCH", "/remote.php/dav/", body)
        ]

    async def _ids_by_content(self, text: str) -> list[str]:
        path = f"{_PROVIDERS}/{_CONTENT_SEARCH}/search"
        found = await OcsClient(self._session).call(
            "GET", path, query={"term": text, "limit": MOST_FOUND // 2}
        )
        return [id for entry in found["entries"] if (id := linked_file_id(entry["resourceUrl"]))]


def _condition(operator: str, name: str, value: str) -> str:
    return f"<d:{operator}>{props(name)}<d:literal>{escape(value)}</d:literal></d:{operator}>"


def _joined(operator: str, conditions: list[str]) -> str:
    return conditions[0] if len(conditions) == 1 else f"<d:{operator}>{''.join(conditions)}</d:{operator}>"
