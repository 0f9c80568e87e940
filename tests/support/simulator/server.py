"""The simulator as a test sees it: a URL, controls for what HTTP cannot stage, and gauges."""

import asyncio
import functools
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from talkbridge.testing.dav_account import MemoryAccount
from tests.support.simulator.app import App
from tests.support.simulator.background import ServerThread
from tests.support.simulator.rooms import Actor, RoomType
from tests.support.simulator.talk import ADMIN, Bot, Talk
from tests.support.simulator.webhooks import take_steps

T = TypeVar("T")


class TalkSimulator:
    """Nextcloud with Talk, served on a free loopback port for the length of a `with` block.

    `now` dates messages and the `Date` header; a poll's timeout is always in real seconds. With `tick=0` a
    new message ends a waiting poll at once; `tick=1` looks once a second, as Talk does. `base_path` puts the
    server in a folder, such as "/cloud". `version` is Talk's. `settings` has the switches for the
    notifications app, sharing and the poll cache. Every method may be called from any thread.
    """

    def __init__(
        self,
        now: Callable[[], float] = time.time,
        tick: float = 0.0,
        base_path: str = "",
        version: Literal[19, 22] = 22,
    ) -> None:
        base_path = base_path.rstrip("/")
        self._thread = ServerThread("talk-simulator", self._serve)
        self.url = self._thread.origin + base_path
        self._talk = Talk(self.url, now, version)
        self.settings = self._talk.settings
        self._monitor = self._talk.monitor
        self._app = App(self._talk, base_path, tick)
        self.admin = (ADMIN, self.add_user(ADMIN))

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.stop()

    # Controls

    def add_user(self, id: str, password: str = "", login: str = "", display_name: str = "") -> str:
        """Add a user and return their password, which is "<id>-password" unless given."""
        password = password or f"{id}-password"
        with self._monitor.changing():
            self._talk.accounts.add(id, password, login, display_name)
        return password

    def add_group(self, id: str, members: Iterable[str]) -> None:
        with self._monitor.changing():
            self._talk.accounts.groups[id] = [self._talk.accounts.get(member) for member in members]

    def add_room(self, name: str, members: Sequence[str], token: str | None = None) -> str:
        """Add a group room that the first of these user ids owns, and return its token."""
        with self._monitor.changing():
            owner, *others = map(self._actor, members)
            room = self._talk.create_room(name, RoomType.GROUP, owner, token or "")
            for other in others:
                self._talk.invite(room, owner, other)
            return room.token

    def add_direct_chat(self, user: str, other: str) -> str:
        """Open a direct chat as `user`, and return its token. `other` joins with the first message."""
        with self._monitor.changing():
            return self._talk.open_direct_chat(self._actor(user), self._actor(other)).token

    def set_call(self, token: str, running: bool) -> None:
        """While a call runs, the room is on every list of changed rooms."""
        with self._monitor.changing():
            self._talk.rooms[token].in_call = running

    def hide_members(self, token: str) -> None:
        """Answer 403 when anyone but a moderator asks for the room's participants."""
        with self._monitor.changing():
            self._talk.rooms[token].hides_members = True

    def make_federated(self, token: str, server: str = "https://remote.example") -> None:
        """Describe the room as one that `server` hosts, so that its `lastMessage` has no id."""
        with self._monitor.changing():
            self._talk.rooms[token].remote_server = server

    def add_message(
        self, token: str, user: str, text: str, timestamp: float | None = None, **raw_overrides: Any
    ) -> int:
        """Store a comment with no checks at all, and return its id.

        `raw_overrides` replace or add fields of its JSON, such as `actorType="bots"` or `threadId=7`.
        """
        with self._monitor.changing():
            row = self._talk.add_row(
                self._talk.rooms[token],
                Actor(raw_overrides.get("actorType", "users"), user),
                None if timestamp is None else int(timestamp),
                text=text,
                overrides=raw_overrides or None,
            )
            steps = take_steps(self._talk)
        for step in steps:
            step()
        return row.id

    def set_password(self, user: str, password: str) -> None:
        """Make this the user's only password: their app passwords and cookies stop working."""
        with self._monitor.changing():
            self._talk.accounts.set_password(self._talk.accounts.get(user), password)

    def reject_cookies(self) -> None:
        """Answer 401 to every cookie set so far, whatever password comes with it. New cookies work."""
        with self._monitor.changing():
            self._talk.accounts.reject_cookies()

    def overwrite_host(self, url: str) -> None:
        """Name this address in sign-in links, as Nextcloud's `overwritehost` does."""
        self._talk.overwritten_url = url

    def grant_login(self, user: str, url: str | None = None, timeout: float = 30) -> str:
        """Grant a Login Flow v2 as `user`, waiting for one to start, and return the new app password.

        `url` picks the flow by its login page; the default is the oldest that is still waiting.
        """
        accounts = self._talk.accounts

        def grant() -> str:
            with self._monitor.lock:
                for flow in accounts.flows.values():
                    if not flow.granted and (not url or url.endswith(flow.url.rpartition("/")[2])):
                        account = accounts.get(user)
                        flow.granted = accounts.issue_app_password(account, account.login)
                        flow.granted.name = flow.client
                        return flow.granted.password
            return ""

        return self._monitor.wait_until(grant, timeout, "a login flow to start")

    def cloud(self, user: str) -> MemoryAccount:
        """The user's own files and calendars."""
        return self._talk.accounts.get(user).cloud

    def devices(self, user: str) -> dict[str, str]:
        """The app passwords that the user has granted through a login flow, each with its device's name."""
        with self._monitor.lock:
            accounts = self._talk.accounts
            return {
                each.password: each.name for each in accounts.app_passwords(accounts.get(user)) if each.name
            }

    def suspend_devices(self, user: str, suspended: bool = True) -> None:
        """Refuse those app passwords, as after an admin's reset of the password, until the user signs in."""
        with self._monitor.changing():
            for each in self._talk.accounts.app_passwords(self._talk.accounts.get(user)):
                each.is_suspended = suspended and bool(each.name)

    def install_bot(
        self, url: str, secret: str, name: str = "wake", rooms: Iterable[str] = (), reactions: bool = False
    ) -> int:
        """Install a webhook bot at a plain-HTTP `url`, enable it in these rooms, and return its id.

        `reactions` gives it that feature, without which it does not hear of a new reaction.
        """
        with self._monitor.changing():
            bot = Bot(self._talk.next_id("bot"), name, url, secret, reactions)
            self._talk.bots[bot.id] = bot
            for token in rooms:
                self._talk.rooms[token].bots.add(bot.id)
            return bot.id

    # Gauges

    @property
    def requests(self) -> Counter[tuple[str, str]]:
        """A snapshot of the requests received, by user id (or the login name that failed) and kind.

        The kinds: read, post, edit, delete, react, reactions (their list), rooms (the list), room,
        participants, manage, bots, notifications (the list), dismiss, notify (a room's level), groups, user,
        capabilities, status, account, login, upload, download, share and unknown.
        """
        with self._monitor.lock:
            return self._talk.requests.copy()

    def set_locale(self, user: str, language: str = "en", timezone: str | None = "UTC") -> None:
        """Set what a user chose in Nextcloud. With no time zone, their profile is switched off."""
        with self._monitor.lock:
            found = self._talk.accounts.find(user)
            found.language, found.timezone = language, timezone

    def request_count(self, user: str | None = None, kind: str | None = None) -> int:
        return sum(_matching(self.requests, user, kind))

    def server_seconds(self, user: str | None = None, kind: str | None = None) -> float:
        """The time that a real server would have spent on these requests, apart from waiting."""
        with self._monitor.lock:
            return sum(_matching(self._talk.server_seconds, user, kind))

    def notification_count(self, user: str) -> int:
        """All that the user has, not only the 25 that the list shows."""
        with self._monitor.lock:
            return len(self._talk.inboxes[self._actor(user)])

    def trash_size(self, user: str) -> int:
        """The bytes in the user's trash bin, which take up disk space but no quota."""
        with self._monitor.lock:
            return self._talk.accounts.get(user).home.trash_size

    def waiting_polls(self, user: str) -> int:
        """How many workers this user's long polls hold now, counting those that it has hung up on."""
        return self._talk.waiting_polls[user]

    def peak_waiting_polls(self, user: str) -> int:
        return self._talk.peak_waiting_polls[user]

    @property
    def failed_logins(self) -> int:
        """Wrong passwords so far. After 11 in a row every password gets 429, for 30 minutes."""
        return self._talk.accounts.failed_logins

    def wait_until(self, predicate: Callable[[], T], timeout: float = 30) -> T:
        """Ask `predicate` after each request or change until it is true; AssertionError after `timeout`."""
        return self._monitor.wait_until(predicate, timeout)

    def _actor(self, user: str) -> Actor:
        return Actor("users", self._talk.accounts.get(user).id)

    async def _serve(self, listener: socket.socket, stopping: asyncio.Event) -> None:
        config = uvicorn.Config(
            self._app.asgi,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=3600,  # a connection that closes as it is reused would be an unplanned fault
        )
        config.load()
        # Not `Server.run`, which logs, and takes a fifth of a second to stop.
        state = ServerState()
        protocol = functools.partial(H11Protocol, config=config, server_state=state, app_state={})
        server = await asyncio.get_running_loop().create_server(protocol, sock=listener, backlog=2048)
        await stopping.wait()
        server.close()
        for connection in list(state.connections):
            connection.transport.abort()
        await asyncio.sleep(0)  # lets the connections close; waiting polls are cancelled with the loop


def _matching(tally: Mapping[tuple[str, str], T], user: str | None, kind: str | None) -> list[T]:
    return [amount for (who, what), amount in tally.items() if user in (None, who) and kind in (None, what)]
