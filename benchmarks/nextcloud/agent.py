"""The agent that times both kinds of read. A request is JSON, with its settings."""

import asyncio
import json
import statistics
import time
from collections.abc import Awaitable, Callable, Sized
from datetime import date

import httpx

from talkbridge import Request
from talkbridge.talk.client.multistatus import props, xml_body

FIRST_DAY, LAST_DAY = date(2027, 6, 7), date(2027, 6, 13)

_START, _END = "20270607T000000Z", "20270614T000000Z"
_FILE = props("oc:fileid", "oc:size", "d:getlastmodified", "d:resourcetype")
_CALENDAR = props("d:resourcetype", "d:displayname", "c:supported-calendar-component-set")


class BareClient:
    def __init__(self, http: httpx.AsyncClient, user: str) -> None:
        self._http = http
        self._user = user

    async def list(self) -> None:
        await self._send("PROPFIND", f"files/{self._user}/Work", xml_body("d:propfind", _FILE))

    async def read(self) -> None:
        await self._send("GET", f"files/{self._user}/Work/plan-0.md")

    async def search(self) -> None:
        scope = f"<d:scope><d:href>/files/{self._user}</d:href><d:depth>infinity</d:depth></d:scope>"
        where = f"<d:like>{props('d:displayname')}<d:literal>%plan%</d:literal></d:like>"
        search = f"<d:select>{_FILE}</d:select><d:from>{scope}</d:from><d:where>{where}</d:where>"
        search += "<d:limit><d:nresults>50</d:nresults></d:limit>"
        await self._send(
            "SEARCH", "", xml_body("d:searchrequest", f"<d:basicsearch>{search}</d:basicsearch>")
        )

    async def events(self) -> None:
        await self._query("VEVENT", f'<c:time-range start="{_START}" end="{_END}"/>')

    async def tasks(self) -> None:
        await self._query("VTODO", "")

    async def busy(self, colleague: str) -> None:
        await self._send(
            "PROPFIND", f"principals/users/{colleague}/", xml_body("d:propfind", props("s:email-address")), 0
        )
        asked = (
            f"BEGIN:VCALENDAR|VERSION:2.0|PRODID:bare|METHOD:REQUEST|BEGIN:VFREEBUSY|UID:1|DTSTAMP:{_START}|"
            f"DTSTART:{_START}|DTEND:{_END}|ORGANIZER:mailto:{self._user}@example.org|"
            f"ATTENDEE:mailto:{colleague}@example.org|END:VFREEBUSY|END:VCALENDAR|"
        )
        await self._send("POST", f"calendars/{self._user}/outbox/", asked.replace("|", "\r\n").encode())

    async def _query(self, kind: str, condition: str) -> None:
        home = f"calendars/{self._user}/"
        listed = await self._send("PROPFIND", home, xml_body("d:propfind", _CALENDAR))
        names = (
            ["tasks"]
            if kind == "VTODO"
            else [n for n in ("personal", "contact_birthdays") if n in listed.text]
        )
        inner = f'<c:comp-filter name="{kind}">{condition}</c:comp-filter>'
        where = f'<c:filter><c:comp-filter name="VCALENDAR">{inner}</c:comp-filter></c:filter>'
        body = xml_body("c:calendar-query", props("d:getetag", "c:calendar-data") + where)
        await asyncio.gather(*(self._send("REPORT", f"{home}{name}/", body) for name in names))

    async def _send(self, method: str, path: str, body: bytes = b"", depth: int = 1) -> httpx.Response:
        self._http.cookies.clear()  # the bridge may keep none, and a session would spare the server work
        headers = {
            "Depth": str(depth),
            "Content-Type": "text/calendar" if method == "POST" else "application/xml",
        }
        return (await self._http.request(method, path, content=body, headers=headers)).raise_for_status()


async def _seconds(call: Callable[[], Awaitable[object]]) -> float:
    started = time.perf_counter()
    await call()
    return time.perf_counter() - started


async def measure(request: Request) -> str:
    """For each kind of read: the bridge's median seconds, the bare client's, and the answer's size."""
    settings, cloud = json.loads(request.text), request.nextcloud
    colleague, headers = settings["colleague"], {"Authorization": f"Bearer {settings['token']}"}
    async with httpx.AsyncClient(
        base_url=settings["dav"], headers=headers, timeout=60, trust_env=False
    ) as http:
        bare = BareClient(http, request.user or "")

        async def busy() -> Sized:
            return (await cloud.abusy([colleague], FIRST_DAY, LAST_DAY))[colleague]

        pairs: dict[str, tuple[Callable[[], Awaitable[Sized]], Callable[[], Awaitable[None]]]] = {
            "search": (lambda: cloud.asearch("plan"), bare.search),
            "list": (lambda: cloud.alist("Work"), bare.list),
            "read": (lambda: cloud.aread("Work/plan-0.md"), bare.read),
            "events": (lambda: cloud.aevents(FIRST_DAY, LAST_DAY), bare.events),
            "busy": (busy, lambda: bare.busy(colleague)),
            "tasks": (cloud.atasks, bare.tasks),
        }
        found = {}
        for name, (ours, theirs) in pairs.items():
            size = len(await ours())
            await theirs()
            times = [(await _seconds(ours), await _seconds(theirs)) for _ in range(settings["repeats"])]
            found[name] = [*map(statistics.median, zip(*times, strict=True)), size]
    return json.dumps(found)
