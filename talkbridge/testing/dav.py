"""Nextcloud's WebDAV and CalDAV in memory, as far as the bridge uses them for an asker.

It has no shares, quotas or locks, delivers no invitations, and leaves a query's filters to the client.
"""

import hashlib
import re
from collections.abc import Callable, Iterable
from datetime import UTC
from email.utils import formatdate
from http import HTTPStatus
from itertools import accumulate
from urllib.parse import quote
from xml.sax.saxutils import escape

import httpx

from talkbridge.sdk.nextcloud import Period
from talkbridge.talk.client.multistatus import DavResource, parse_xml, xml_body
from talkbridge.testing.dav_account import MemoryAccount, MemoryCalendar

_DAV = "/remote.php/dav"


class MemoryDav:
    """Answers the DAV requests of signed-in people. `accounts` gives everyone on the server."""

    def __init__(self, accounts: Callable[[], Iterable[MemoryAccount]], now: Callable[[], float]) -> None:
        self._accounts = accounts
        self._now = now
        self._ids: dict[tuple[str, str], int] = {}
        self._first_seen: dict[str, float] = {}  # by ETag, which stands in for a time of modification

    def handle(self, account: MemoryAccount, request: httpx.Request) -> httpx.Response:
        """The answer to a request whose body has been read."""
        user = re.escape(account.user)
        calendars = f"/calendars/{user}"
        routes: dict[str, Callable[..., httpx.Response]] = {
            "PROPFIND /principals/users/([^/]+)/": self._principal,
            "REPORT /principals/users/": self._search_people,
            "SEARCH /": self._search_files,
            f"PROPFIND /files/{user}/(.*?)/?": self._describe_files,
            f"GET /files/{user}/(.*?)/?": self._download,
            f"PUT /files/{user}/(.+)": self._upload,
            f"MKCOL /files/{user}/(.+?)/?": self._make_folder,
            f"PROPFIND {calendars}/(?:([^/]+)/)?": self._list_calendars,
            f"POST {calendars}/outbox/": self._free_busy,
            f"MKCALENDAR {calendars}/([^/]+)/": self._make_calendar,
            f"REPORT {calendars}/([^/]+)/": self._query,
            f"(?:PROPFIND|GET|PUT|DELETE) {calendars}/([^/]+)/([^/]+)": self._object,
        }
        line = f"{request.method} {request.url.path.partition(_DAV)[2]}"
        for pattern, answer in routes.items():
            if match := re.fullmatch(pattern, line):
                return answer(account, request, *match.groups())
        return httpx.Response(HTTPStatus.NOT_FOUND)

    # People

    def _principal(self, _: MemoryAccount, request: httpx.Request, user: str) -> httpx.Response:
        found = [each for each in self._accounts() if each.user.lower() == user.lower()]
        return _multistatus(map(_described_person, found)) if found else httpx.Response(HTTPStatus.NOT_FOUND)

    def _search_people(self, _: MemoryAccount, request: httpx.Request) -> httpx.Response:
        query = _body(request)
        text, by_email = query.text("d:match").lower(), query.find("d:property-search/d:prop/s:email-address")
        found = (
            each
            for each in self._accounts()
            if (each.email == text if by_email else text in each.name.lower())
        )
        return _multistatus(map(_described_person, found))

    # Files

    def _search_files(self, account: MemoryAccount, request: httpx.Request) -> httpx.Response:
        query = _body(request)
        words = [
            re.sub(r"\\(.)", r"\1", each.text or "")[1:-1].lower() for each in query.find("d:like/d:literal")
        ]
        ids = [each.text for each in query.find("d:eq/d:literal")]
        found = [
            path
            for path in _paths(account)
            if (words and all(word in path.rpartition("/")[2].lower() for word in words))
            or str(self._id(account, path)) in ids
        ]
        return _multistatus(
            self._described_file(account, path) for path in found[: int(query.text("d:nresults"))]
        )

    def _describe_files(self, account: MemoryAccount, request: httpx.Request, path: str) -> httpx.Response:
        if path not in (paths := _paths(account)):
            return httpx.Response(HTTPStatus.NOT_FOUND)
        children = [each for each in paths if each and each.rpartition("/")[0] == path]
        listed = [path] if request.headers["Depth"] == "0" else [path, *children]
        return _multistatus(self._described_file(account, each) for each in listed)

    def _download(self, account: MemoryAccount, request: httpx.Request, path: str) -> httpx.Response:
        if (content := account.files.get(path)) is None:
            return httpx.Response(HTTPStatus.OK if path in _paths(account) else HTTPStatus.NOT_FOUND)
        return httpx.Response(HTTPStatus.OK, content=content, headers={"OC-ETag": _etag(content)})

    def _upload(self, account: MemoryAccount, request: httpx.Request, path: str) -> httpx.Response:
        if not _may_replace(request, account.files.get(path)):
            return httpx.Response(HTTPStatus.PRECONDITION_FAILED)
        if path.rpartition("/")[0] not in _paths(account):
            return httpx.Response(HTTPStatus.NOT_FOUND)
        account.files[path] = request.content
        return httpx.Response(HTTPStatus.CREATED)

    def _make_folder(self, account: MemoryAccount, request: httpx.Request, path: str) -> httpx.Response:
        account.files[f"{path}/"] = b""
        return httpx.Response(HTTPStatus.CREATED)

    def _id(self, account: MemoryAccount, path: str) -> int:
        return self._ids.setdefault((account.user, path), len(self._ids) + 1)

    def _described_file(self, account: MemoryAccount, path: str) -> str:
        is_file = path in account.files
        within = [
            each for name, each in account.files.items() if not path or f"{name}/".startswith(f"{path}/")
        ]
        etag = _etag(*within) if is_file else _etag(repr([*account.files]).encode(), *within)
        return _response(
            f"/files/{account.user}/{path}",
            f"<oc:fileid>{self._id(account, path)}</oc:fileid><oc:size>{sum(map(len, within))}</oc:size>"
            f"<d:getetag>{etag}</d:getetag><oc:permissions>{'GW' if is_file else 'GCK'}</oc:permissions>"
            f"<d:getlastmodified>{formatdate(self._first_seen.setdefault(etag, self._now()), usegmt=True)}"
            f"</d:getlastmodified><d:resourcetype>{'' if is_file else '<d:collection/>'}</d:resourcetype>",
        )

    # Calendars

    def _list_calendars(
        self, account: MemoryAccount, request: httpx.Request, only: str | None
    ) -> httpx.Response:
        home = f"/calendars/{account.user}/"
        described = (
            _response(
                f"{home}{name}/",
                f"<d:resourcetype><c:calendar/></d:resourcetype><d:displayname>{escape(each.name)}</d:displayname>"
                f"<d:privilege>{'<d:write-content/>' if each.is_writable else '<d:read/>'}</d:privilege>"
                f'<c:comp name="{each.kind}"/>'
                f"<oc:owner-principal>principals/users/{escape(account.user)}</oc:owner-principal>",
            )
            for name, each in account.calendars.items()
            if only in (None, name)
        )
        return _multistatus(described if only else [_response(home, ""), *described])

    def _make_calendar(self, account: MemoryAccount, request: httpx.Request, name: str) -> httpx.Response:
        if name in account.calendars:
            return httpx.Response(HTTPStatus.METHOD_NOT_ALLOWED)
        settings = _body(request)
        [kind] = settings.find("c:comp")
        account.calendars[name] = MemoryCalendar(settings.text("d:displayname"), kind.attrib["name"])
        return httpx.Response(HTTPStatus.CREATED)

    def _query(self, account: MemoryAccount, request: httpx.Request, calendar: str) -> httpx.Response:
        return _multistatus(
            _response(
                f"/calendars/{account.user}/{calendar}/{name}",
                f"<d:getetag>{_etag(text.encode())}</d:getetag><c:calendar-data>{escape(text)}</c:calendar-data>",
            )
            for name, text in account.calendars[calendar].objects.items()
        )

    def _object(
        self, account: MemoryAccount, request: httpx.Request, folder: str, name: str
    ) -> httpx.Response:
        calendar = account.calendars.get(folder)
        if not calendar or (name not in calendar.objects and request.method != "PUT"):
            return httpx.Response(HTTPStatus.NOT_FOUND)
        old = calendar.objects[name].encode() if name in calendar.objects else None
        if request.method == "GET":
            return httpx.Response(HTTPStatus.OK, content=old)
        if request.method == "PROPFIND":
            etag = f"<d:getetag>{_etag(old or b'')}</d:getetag>"
            return _multistatus([_response(f"/calendars/{account.user}/{folder}/{name}", etag)])
        if not _may_replace(request, old):
            return httpx.Response(HTTPStatus.PRECONDITION_FAILED)
        if not calendar.is_writable or (
            request.content and f"BEGIN:{calendar.kind}".encode() not in request.content
        ):
            return httpx.Response(HTTPStatus.FORBIDDEN)
        if request.method == "PUT":
            calendar.objects[name] = request.content.decode()
        else:
            del calendar.objects[name]
        return httpx.Response(HTTPStatus.NO_CONTENT)

    def _free_busy(self, _: MemoryAccount, request: httpx.Request) -> httpx.Response:
        from talkbridge.personal.ical import CalendarData, address_of, values

        [asked] = CalendarData(request.content.decode()).components("VFREEBUSY")
        within = Period(*(values(asked, name)[0].dt for name in ("DTSTART", "DTEND")))
        replies = []
        for attendee in values(asked, "ATTENDEE"):
            account = next((each for each in self._accounts() if each.email == address_of(attendee)), None)
            data = f"<c:calendar-data>{_busy_times(account, within)}</c:calendar-data>" if account else ""
            replies.append(
                f"<c:response><c:recipient><d:href>{escape(attendee)}</d:href></c:recipient>"
                f"<c:request-status>{'2.0' if account else '3.7'}</c:request-status>{data}</c:response>"
            )
        return httpx.Response(HTTPStatus.OK, content=xml_body("c:schedule-response", "".join(replies)))


def _busy_times(account: MemoryAccount, within: Period) -> str:
    """The iCalendar of a person's busy times. Nextcloud takes their days and floating times to be in UTC."""
    from talkbridge.personal.calendars import UTC_FORMAT
    from talkbridge.personal.ical import CalendarData, text_of
    from talkbridge.personal.occurrences import occurrences

    lines = [
        f"FREEBUSY:{each.span.start:{UTC_FORMAT}}/{each.span.end:{UTC_FORMAT}}"
        for text in account.objects("VEVENT")
        for each in occurrences(CalendarData(text).components("VEVENT"), UTC, within)
        if text_of(each.component, "TRANSP") != "TRANSPARENT"
    ]
    return "\n".join(["BEGIN:VCALENDAR", "BEGIN:VFREEBUSY", *lines, "END:VFREEBUSY", "END:VCALENDAR", ""])


def _paths(account: MemoryAccount) -> list[str]:
    """The path of every file and folder. The top folder's is empty."""
    steps = (accumulate(path.strip("/").split("/"), "{}/{}".format) for path in account.files)
    return sorted({""}.union(*steps))


def _may_replace(request: httpx.Request, old: bytes | None) -> bool:
    if "If-Match" in request.headers:
        return old is not None and request.headers["If-Match"] == _etag(old)
    return old is None or "If-None-Match" not in request.headers


def _etag(*contents: bytes) -> str:
    return f'"{hashlib.sha256(b"".join(contents)).hexdigest()[:32]}"'


def _body(request: httpx.Request) -> DavResource:
    return DavResource(parse_xml(request.content))


def _described_person(account: MemoryAccount) -> str:
    path = f"/principals/users/{account.user}/"
    return _response(
        path,
        f"<d:displayname>{escape(account.name or account.user)}</d:displayname>"
        f"<d:principal-URL><d:href>{_DAV}{quote(path)}</d:href></d:principal-URL>"
        f"<s:email-address>{escape(account.email)}</s:email-address>",
    )


def _response(path: str, properties: str) -> str:
    found = f"<d:propstat><d:prop>{properties}</d:prop></d:propstat>"
    return f"<d:response><d:href>{_DAV}{quote(path)}</d:href>{found}</d:response>"


def _multistatus(responses: Iterable[str]) -> httpx.Response:
    return httpx.Response(HTTPStatus.MULTI_STATUS, content=xml_body("d:multistatus", "".join(responses)))
