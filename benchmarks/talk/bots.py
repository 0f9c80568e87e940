"""The bots under measurement. Each has its own process, user and rooms, and a proxy that times its calls."""

import itertools
import json
import re
import secrets
import shlex
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from pathlib import Path

from benchmarks.process import Installation, Process, wait_until
from benchmarks.server import Server
from tests.support.doubles.proxy import Call, FaultyProxy

PATIENCE = 120  # seconds for a bot to do what is expected of it
QUESTION = "How are the backups?"

_LONG_POLL = re.compile(r"[?&]timeout=[1-9]")


def is_long_poll(path: str) -> bool:
    return bool(_LONG_POLL.search(path))


def is_full_list(call: Call) -> bool:
    return call.path.endswith("modifiedSince=0")


def is_post(call: Call) -> bool:
    return call.method == "POST" and "/chat/" in call.path and call.status == 201


class Bot(ABC):
    """The asker is a member of the first `visited` rooms only, which spares a real server many calls."""

    process: Process

    def __init__(self, server: Server, rooms: int, visited: int | None = None) -> None:
        self.server = server
        self.account, self.asker = server.create_user("bot"), server.create_user("asker")
        self.visited = server.create_rooms(min(visited or rooms, rooms), self.account, [self.asker])
        self.rooms = self.visited + server.create_rooms(rooms - len(self.visited), self.account)
        self.folder = Path(server.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.proxy = server.cleanup.enter_context(FaultyProxy(server.url))

    @abstractmethod
    def start(self) -> None:
        """Return once it is ready for questions."""

    def calls_since(self, moment: float) -> list[Call]:
        """Newest first."""
        return list(itertools.takewhile(lambda call: call.time >= moment, reversed(self.proxy.calls)))

    def waiting_polls(self, room: str = "") -> list[Call]:
        """The proxy waits for the server even after the bot hangs up, so these are what the server holds."""
        recent = self.calls_since(time.monotonic() - PATIENCE)
        return [call for call in recent if not call.status and room in call.path and is_long_poll(call.path)]

    def ask(self, room: str, questions: int = 1) -> float:
        """Seconds from the start of the first question's POST to the arrival of the last reply's POST."""
        started = time.monotonic()
        for _ in range(questions):
            self.asker.post(room, QUESTION)
        return self.wait_for_replies(started, questions)[0].time - started

    def wait_for_replies(self, since: float, count: int = 1) -> list[Call]:
        """The bot's posts, newest first, once the server has stored this many."""

        def replies() -> list[Call]:
            stored = [call for call in self.calls_since(since) if is_post(call)]
            return stored if len(stored) >= count else []

        try:
            return self.proxy.wait_until(replies, PATIENCE)
        finally:
            self.process.check()


class Floor(Bot):
    def start(self) -> None:
        account, path = self.account, self.folder / "floor.json"
        settings = {"url": self.proxy.url, "user": account.id, "password": account.app_password}
        path.write_text(json.dumps(settings | {"rooms": self.rooms}))
        floor = Process(["benchmarks.talk.floor", path], self.folder / "floor.log")
        self.process = self.server.cleanup.enter_context(floor)
        if not wait_until(lambda: len(self.waiting_polls()) == len(self.rooms), PATIENCE):
            floor.check()
            raise TimeoutError("the floor did not get a poll waiting in every room")


class Bridge(Bot):
    """talkbridge, with its default settings and each room listed in its config."""

    def __init__(self, server: Server, rooms: int, visited: int | None = None) -> None:
        super().__init__(server, rooms, visited)
        agent = {"handler": "benchmarks.talk.echo:echo", "users": [self.asker.id]}
        self.installation = Installation(self.folder, self.proxy.url, self.account, self.rooms, agent)
        self.config = self.installation.config

    def __str__(self) -> str:
        return f"{len(self.rooms):,} rooms"

    def launch(self) -> None:
        self.process = self.server.cleanup.enter_context(self.installation.start())

    def start(self) -> None:
        self.launch()
        self.installation.wait_until_linked(self.process)
        time.sleep(1)
        wait_until(lambda: not self._is_setting_up(), 20 * 60, every=1)

    def _is_setting_up(self) -> bool:
        """A first start changes a setting in each room, and nothing must be timed beside that."""
        return any(call.method != "GET" for call in self.calls_since(time.monotonic() - 3))


class MatchedBridge(Bridge):
    """talkbridge, with one `match` in place of the list of rooms."""

    def __init__(self, server: Server, rooms: int, visited: int | None = None) -> None:
        super().__init__(server, rooms, visited)
        self.config["rooms"] = {"all": {"match": "group", "agent": "agent", "respond": "always"}}


class OtherBridge(Bridge):
    """The talkbridge of another checkout."""

    def __init__(self, server: Server, rooms: int, checkout: str) -> None:
        super().__init__(server, rooms)
        self.installation.checkout = Path(checkout).resolve()

    def __str__(self) -> str:
        return f"{super().__str__()}, the other checkout"


class WokenBridge(Bridge):
    """talkbridge, with Talk's webhook bot installed. It owns its rooms, so it enables the bot itself."""

    def __init__(self, server: Server, rooms: int, visited: int, occ: str) -> None:
        super().__init__(server, rooms, visited)
        self._occ = shlex.split(occ)

    def __str__(self) -> str:
        return f"{super().__str__()} with wake-ups"

    def start(self) -> None:
        secret = secrets.token_hex(32)
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        self._install_bot(f"http://{address}/talk/wake", secret)
        self.config["api"] = {"listen": address}
        self.config["nextcloud"]["wake_secret"] = secret
        super().start()
        self.ask(self.rooms[0])  # the first wake-up
        wait_until(lambda: not self.waiting_polls(), 40)  # polls that outlast this are measured, not hidden

    def _install_bot(self, url: str, secret: str) -> None:
        name = self.account.id
        if self.server.simulator:
            self.server.simulator.install_bot(url, secret, name)
            return
        self._run_occ("talk:bot:install", "--feature=webhook", name, secret, url)
        installed = json.loads(self._run_occ("talk:bot:list", "--output=json"))
        bot_id = next(int(bot["id"]) for bot in installed if bot["name"] == name)
        self.server.cleanup.callback(self._run_occ, "talk:bot:uninstall", str(bot_id))

    def _run_occ(self, *arguments: str) -> bytes:
        return subprocess.check_output([*self._occ, *arguments], timeout=PATIENCE)


def activated(bot: Bot) -> Bot:
    """Make its first room an active one, with a poll waiting there."""
    room = bot.rooms[0]
    bot.ask(room)
    bot.proxy.wait_until(lambda: bot.waiting_polls(room), PATIENCE)
    return bot
