"""People with files and calendars: in memory, or on the real server that the environment names."""

import os
import secrets
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import date
from urllib.parse import quote
from zoneinfo import ZoneInfo

import anyio
import httpx
import pytest
from pydantic import SecretStr

from talkbridge.common.clock import Clock
from talkbridge.config import NextcloudConfig
from talkbridge.language import english
from talkbridge.personal import write_steps
from talkbridge.personal.account import AskerAccount
from talkbridge.personal.calendar_home import home_of
from talkbridge.personal.calendars import OwnCalendars
from talkbridge.personal.files import OwnFiles
from talkbridge.personal.session import PersonSession
from talkbridge.personal.times import asked_range
from talkbridge.personal.write import Write
from talkbridge.sdk.outputs import Failed
from talkbridge.talk.client.connection import HttpConnection
from talkbridge.talk.client.multistatus import propfind, xml_body
from talkbridge.testing.dav import MemoryDav
from talkbridge.testing.dav_account import MemoryAccount

REAL_URL = os.environ.get("TALKBRIDGE_TEST_URL")
BERLIN = ZoneInfo("Europe/Berlin")

needs_a_real_server = pytest.mark.skipif(not REAL_URL, reason="the DAV in memory has no shares or delivery")


@contextmanager
def refused(reason):
    """The block must raise `Failed` with the catalogue's entry of this name."""
    with pytest.raises(Failed) as caught:
        yield
    assert caught.value.text.reason == reason


def vcalendar(*components, kind="VEVENT", zone=""):
    """An object whose components are each given as their lines, with a bar between two."""
    uid = secrets.token_hex(8)
    lines = [f"BEGIN:{kind}|UID:{uid}|DTSTAMP:20270101T000000Z|{each}|END:{kind}" for each in components]
    parts = ["BEGIN:VCALENDAR|VERSION:2.0|PRODID:test", zone, *lines, "END:VCALENDAR|"]
    return "|".join(filter(None, parts)).replace("|", "\r\n")


class Interceptor(httpx.AsyncBaseTransport):
    """Counts requests, and can answer the next of a method with a status or lose its answer."""

    def __init__(self, transport):
        self._transport = transport
        self.methods = []
        self.faults = {}
        """By method: whether the server gets the request, and the status to give, or None for no answer."""

    async def handle_async_request(self, request):
        self.methods.append(request.method)
        if request.method not in self.faults:
            return await self._transport.handle_async_request(request)
        arrives, status = self.faults.pop(request.method)
        if arrives:
            await (await self._transport.handle_async_request(request)).aread()
        if status is None:
            raise httpx.ReadError("lost")
        return httpx.Response(status)


@dataclass
class CloudPerson:
    """Someone's account as the daemon uses it, with shortcuts for what they would do in another client."""

    account: AskerAccount
    email: str

    @property
    def id(self):
        return self.account.session.user

    @property
    def files(self):
        return OwnFiles(self.account)

    @property
    def calendars(self):
        return OwnCalendars(self.account)

    def living_in(self, zone):
        return CloudPerson(AskerAccount(self.account.session, ZoneInfo(zone)), self.email)

    async def send(self, method, path, body=None, **options):
        return await self.account.session.request(method, path, body=body, **options)

    async def put_file(self, path, content):
        await self.send("PUT", self.files.address(path), content)

    async def make_folder(self, path):
        await self.send("MKCOL", self.files.address(path))

    async def make_calendar(self, name, kind="VEVENT"):
        tag = "c:supported-calendar-component-set"
        kinds = f'<{tag}><c:comp name="{kind}"/></{tag}>'
        settings = f"<d:set><d:prop><d:displayname>{name}</d:displayname>{kinds}</d:prop></d:set>"
        path = f"{home_of(self.account.session.user)}{quote(name.lower())}/"
        await self.send("MKCALENDAR", path, xml_body("c:mkcalendar", settings))
        return path

    async def add(self, *components, calendar="personal", **options):
        """Store an object, and return its address."""
        path = f"{home_of(self.account.session.user)}{calendar}/{secrets.token_hex(8)}.ics"
        await self.send("PUT", path, vcalendar(*components, **options).encode())
        return path

    async def events(self, start=date(2027, 1, 1), end=date(2027, 12, 31)):
        return await self.calendars.events(asked_range(start, end, self.account.zone))

    async def starts(self, *limits):
        """Each event's start by the person's own clock, as "03-28 09:00" or as "03-28"."""
        starts = (each.start for each in await self.events(*limits))
        return [f"{each:%m-%d}" if type(each) is date else f"{each:%m-%d %H:%M}" for each in starts]

    async def prepare(self, action):
        """The action's write, as it comes back from the store."""
        return Write.model_validate_json((await write_steps.prepare(action, self.account)).model_dump_json())

    async def do(self, action):
        """Take an action through all its steps, and return the lines that showed it."""
        write = await self.prepare(action)
        assert not await write_steps.verify(write, self.account)
        await write_steps.check(write, self.account)
        await write_steps.run(write, self.account)
        assert await write_steps.verify(write, self.account)
        return english(write.summary)


class Cloud:
    """Makes people, each with a new account."""

    def __init__(self, network):
        self._accounts = {}
        self._dav = MemoryDav(self._accounts.values, Clock().now)
        self.network = Interceptor(network if REAL_URL else httpx.MockTransport(self._answer))
        self.url = REAL_URL or "https://cloud.invalid"
        self.made = []

    async def person(self, name, *, email=None):
        user, password = f"{name.split()[0].lower()}-{secrets.token_hex(4)}", secrets.token_urlsafe(20)
        email = f"{user}@example.org" if email is None else email
        token = user
        if REAL_URL:
            form = {"userid": user, "password": password, "email": email, "displayName": name}
            await self.admin("POST", "/ocs/v2.php/cloud/users", form=form)
            self.made.append(user)
            granted = await self._connection(user, password).request("GET", "/ocs/v2.php/core/getapppassword")
            token = httpx.Response(200, content=granted.body).json()["ocs"]["data"]["apppassword"]
        else:
            self._accounts[user] = MemoryAccount(user, email, name)
        session = PersonSession(user, self._connection(user, password).as_bearer(token), anyio.Semaphore(4))
        person = CloudPerson(AskerAccount(session, BERLIN), email)
        if REAL_URL:  # a new account comes with an event, and with a contact who has a birthday
            calendar = f"{home_of(user)}personal/"
            for example in (await propfind(session, calendar, "d:getetag", depth=1))[1:]:
                await person.send("DELETE", example.path)
            await person.send("DELETE", f"/remote.php/dav/addressbooks/users/{user}/contacts/default")
        return person

    async def admin(self, method, path, **options):
        admin = self._connection(os.environ["TALKBRIDGE_TEST_ADMIN"], os.environ["TALKBRIDGE_TEST_PASSWORD"])
        return await admin.request(method, path, **options)

    def _connection(self, user, password):
        config = NextcloudConfig(url=self.url, user=user, app_password=SecretStr(password))
        return HttpConnection(config, Clock(), self.network)

    def _answer(self, request):
        if request.url.path == "/ocs/v2.php/search/providers":
            return httpx.Response(200, json={"ocs": {"data": []}})
        return self._dav.handle(self._accounts[request.headers["Authorization"].split()[1]], request)


@asynccontextmanager
async def open_cloud():
    async with httpx.AsyncHTTPTransport() if REAL_URL else httpx.MockTransport(None) as network:
        cloud = Cloud(network)
        yield cloud
        for user in cloud.made:
            await cloud.admin("DELETE", f"/ocs/v2.php/cloud/users/{user}")
