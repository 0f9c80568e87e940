"""python -m benchmarks.alerts: how soon an alert is in the room, and what a storm or a flap does there."""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import httpx

from benchmarks.process import Installation, wait_until
from benchmarks.server import Server, chosen_server, real_url
from benchmarks.talk.table import Row, markdown
from talkbridge.store import Store
from tests.support.simulator.nextcloud import Account, Message

SECRET = "a secret for the benchmark"
STORM_SECONDS = 10
WATCHED_SECONDS = 90  # more than a minute, so that the limit is seen to lift and to hold again
DECISIONS = 7

COMMANDS = {
    "restart": {
        "run": ["echo", "restarted", "{unit}"],
        "args": {"unit": {"pattern": "[a-z0-9]+"}},
        "approval": "routine",
        "alerts": ["UnitDown"],
    }
}


@dataclass(frozen=True)
class Site:
    """A running bridge with the runbooks agent. Each room has a webhook, named by its token."""

    alice: Account
    bot: Account
    rooms: Sequence[str]
    store: Store
    http: httpx.Client

    def send(self, room: str, unit: str, status: str = "firing") -> None:
        alert = {"status": status, "labels": {"alertname": "UnitDown", "unit": unit}}
        self.http.post(f"/webhooks/{room}", json={"alerts": [alert]}).raise_for_status()

    def newest_post(self) -> int:
        return int(self.store.database.value("SELECT max(id) FROM posts") or 0)

    def sent_at(self, kind: str, after: int) -> float:
        """When Talk took the bridge's next post of this kind. A reader would add the time of its own poll."""
        sql = "SELECT min(ended_at) FROM posts WHERE id > ? AND kind = ? AND state = 'sent'"
        if not wait_until(lambda: self.store.database.value(sql, after, kind), 60):
            raise TimeoutError(f"the bridge sent no {kind}")
        return float(self.store.database.value(sql, after, kind))

    def said(self, room: str) -> list[Message]:
        history = self.alice.history(room)
        return [row for row in history if row.actor_id == self.bot.id and row.type == "comment"]


@contextmanager
def site(server: Server, rooms: int) -> Iterator[Site]:
    alice, bot = server.create_user("alice"), server.create_user("bot")
    tokens = server.create_rooms(rooms, alice, [bot])
    agent = {"handler": "talkbridge.agents:runbooks", "users": [alice.id], "approvers": [alice.id]}
    with tempfile.TemporaryDirectory() as folder:
        setup = Installation(
            Path(folder), server.url, bot, tokens, agent | {"options": {"commands": COMMANDS}}
        )
        hook = {"kind": "alertmanager", "agent": "agent", "secret": SECRET}
        setup.config |= {"api": {"listen": "127.0.0.1:0"}, "webhooks": {}}
        for name, room in setup.config["rooms"].items():
            room["style"] = "chat"
            setup.config["webhooks"][room["token"]] = hook | {"room": name}
        with setup.start() as daemon:
            setup.wait_until_linked(daemon)
            [url] = re.findall(r'"api": "(http://[^"]+)"', daemon.log.read_text())
            headers = {"Authorization": f"Bearer {SECRET}"}
            with (
                Store(setup.state_dir) as store,
                httpx.Client(base_url=url, headers=headers, trust_env=False) as http,
            ):
                yield Site(alice, bot, tokens, store, http)


def latency(server: Server, samples: int) -> Iterator[Row]:
    """A room for each sample, because only a minute's first alerts are posted at once."""
    bridged, bare = [], []
    with site(server, samples + 1) as at:
        for room in at.rooms:
            newest, start = at.newest_post(), time.time()
            at.send(room, "web")
            bridged.append(at.sent_at("alert", newest) - start)
            at.sent_at("proposal", newest)
            text = at.said(room)[0].text
            start = time.time()
            at.bot.post(room, text)
            bare.append(time.time() - start)
    ours, floor = median(bridged[1:]), median(bare[1:])  # the first of each opens a connection
    measured = f"{ours * 1000:.0f} ms against {floor * 1000:.0f} ms: {ours / floor:.2f} times"
    met = ours <= 1.5 * floor if real_url() else None
    yield Row(
        f"An alert, against a bare POST; median of {samples}", measured, "1.5 times, on a real server", met
    )


def flood(server: Server, name: str, calls: Sequence[tuple[str, str]]) -> Iterator[Row]:
    """Send these units and statuses evenly over ten seconds, while a person approves proposals."""
    with site(server, 1) as at, ThreadPoolExecutor(1) as pool:
        [room] = at.rooms
        for number in range(1, 2 * DECISIONS + 1):
            newest = at.newest_post()
            at.alice.post(room, f"restart mine{number}")
            at.sent_at("proposal", newest)
        quiet = median(_decide(at, number) for number in range(1, DECISIONS + 1))
        start = time.monotonic()
        sending = pool.submit(_spread, lambda call: at.send(room, *call), calls)
        busy = median(_decide(at, number) for number in range(DECISIONS + 1, 2 * DECISIONS + 1))
        took = sending.result()
        time.sleep(max(0, start + WATCHED_SECONDS - time.monotonic()))
        asked = {row.id for row in at.alice.history(room) if row.actor_id == at.alice.id}
        said = [row for row in at.said(room) if row.parent_id not in asked]
    most = max(sum(0 <= other.timestamp - row.timestamp < 60 for other in said) for row in said)
    fired, counted = sum(status == "firing" for _, status in calls), sum(map(_firings, said))
    name = f"{name} in {took:.1f} s"
    yield Row(f"{name}: most messages in a minute", str(most), "10", most <= 10)
    yield Row(f"{name}: firings counted in the room", f"{counted:,}", f"{fired:,}", counted == fired)
    measured = f"{busy:.2f} s, against {quiet:.2f} s when quiet"
    yield Row(
        f"{name}: a go to its result; median of {DECISIONS}", measured, "0.5 s more", busy <= quiet + 0.5
    )


def _spread(send: Callable[[Any], None], calls: Sequence[Any]) -> float:
    start = time.monotonic()
    for index, call in enumerate(calls):
        time.sleep(max(0, start + index * STORM_SECONDS / len(calls) - time.monotonic()))
        send(call)
    return time.monotonic() - start


def _decide(at: Site, number: int) -> float:
    newest, start = at.newest_post(), time.time()
    at.alice.post(at.rooms[0], f"go {number}")
    return at.sent_at("result", newest) - start


def _firings(message: Message) -> int:
    total = re.match(r"Alerts: ([\d,]+) fired", message.text)
    return int(total[1].replace(",", "")) if total else int(message.text.startswith("🔴"))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="It uses the simulator, unless TALKBRIDGE_TEST_URL, _ADMIN and _PASSWORD name a real server.",
    )
    parser.add_argument("--only", choices=["latency", "storm", "flap"])
    parser.add_argument("--samples", type=int, default=30, help="for the latency (default: %(default)s)")
    arguments = parser.parse_args()
    storm = [(f"unit{n}", "firing") for n in range(1000)]
    flap = [("web", "firing"), ("web", "resolved")] * 100
    with chosen_server() as server:
        measures = {
            "latency": latency(server, arguments.samples),
            "storm": flood(server, "1,000 alerts", storm),
            "flap": flood(server, "100 flaps", flap),
        }
        rows = [row for name, rows in measures.items() if arguments.only in (None, name) for row in rows]
    print(f"Server: {real_url() or 'simulator'}\n\n{markdown(rows)}")
    return int(any(row.met is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
