"""How soon a question is answered, beside the floor."""

import itertools
import random
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import mean, median

from benchmarks.server import chosen_server
from benchmarks.talk.bots import PATIENCE, Bot, Bridge, Floor, WokenBridge, woken_bridge
from benchmarks.talk.settings import Settings
from benchmarks.talk.table import NO_OCC, Row
from talkbridge.talk.server.client import ROOM_LIST

TICK = 1.0  # a waiting poll looks for news this often
REST = 1.3  # after a reply: the bot's poll brings that back a tick later, and only then waits anew
BURSTS = 3
MOST_FOR_A_BURST = 1.2  # times the floor

_LATENCIES = {
    "active": ("Mean latency in an active room", 1.1),
    "quiet": ("Mean latency in a quiet room", 1.3),
    "wakeups": ("Mean latency with wake-ups", 0.5),
}


class Series:
    """Questions to one bot, in one room or else in a different quiet room each time.

    Latency depends on how long ago the bot last looked for news. Those phases are drawn one from each equal
    slice of the period, which gives the same mean as plain random ones with far less noise.
    """

    def __init__(self, bot: Bot, samples: int, draw: random.Random, *, quiet: bool = False) -> None:
        self.bot = bot
        self.seconds: list[float] = []
        self._quiet = quiet
        self._rooms = itertools.cycle(bot.rooms if quiet else bot.rooms[:1])
        self._phases = [(n + draw.random()) / samples for n in draw.sample(range(samples), samples)]
        self._rested_at = 0.0

    def sample(self) -> None:
        time.sleep(max(self._rested_at - time.monotonic(), 0))
        room = next(room for room in self._rooms if not (self._quiet and self.bot.waiting_polls(room)))
        looked_at, period = self._rhythm(room)
        time.sleep((looked_at + self._phases.pop() * period - time.monotonic()) % period)
        self.seconds.append(self.bot.ask(room))
        self._rested_at = time.monotonic() + REST

    def _rhythm(self, room: str) -> tuple[float, float]:
        """A moment when the bot looked for news of the room, and how often it does."""
        if polls := self.bot.waiting_polls(room):
            return polls[0].time, TICK
        recent = self.bot.calls_since(time.monotonic() - 5 * TICK)
        scans = [call.time for call in recent if f"{ROOM_LIST}?" in call.path]
        return (scans[0], (scans[0] - scans[-1]) / (len(scans) - 1)) if len(scans) > 1 else (0, TICK)


def measure(settings: Settings, names: Collection[str]) -> Iterator[Row]:
    with chosen_server() as server:
        bots: dict[str, Bot] = {}
        if "wakeups" in names and (woken := woken_bridge(server, settings.rooms, settings.occ)):
            bots["wakeups"] = woken
        if "active" in names or "burst" in names:
            bots["active"] = Bridge(server, settings.rooms)
        if "quiet" in names:
            bots["quiet"] = Bridge(server, settings.rooms)
        if bots:
            bots["floor"] = Floor(server, settings.rooms)
        with ThreadPoolExecutor() as pool:
            list(pool.map(_warm_up, bots.values()))
        wanted = [name for name in _LATENCIES if name in names]
        rows = list(_latencies(bots, wanted, settings)) if wanted else []
        if "burst" in names:
            rows.append(_burst(bots["active"], bots["floor"], settings.burst))
    # These targets are set for a real server. The simulator answers in a fraction of PHP's time.
    for row in rows:
        yield replace(row, target="on a real server only", met=None) if server.simulator else row


def _warm_up(bot: Bot) -> None:
    """Start the bot, and make its first room an active one."""
    bot.start()
    room = bot.rooms[0]
    bot.ask(room)
    if not isinstance(bot, WokenBridge):
        bot.proxy.wait_until(lambda: bot.waiting_polls(room), PATIENCE)


def _latencies(bots: dict[str, Bot], wanted: list[str], settings: Settings) -> Iterator[Row]:
    draw = random.Random(settings.seed)
    series = {
        name: Series(bot, settings.samples, draw, quiet=name == "quiet")
        for name, bot in bots.items()
        if name in (*wanted, "floor")
    }
    with ThreadPoolExecutor(len(_LATENCIES) + 1) as pool:
        for _ in range(settings.samples):  # in step, so that all meet the same machine
            list(pool.map(Series.sample, series.values()))
    for name in wanted:
        title, most = _LATENCIES[name]
        title, target = f"{title}, of {settings.rooms}", f"at most {most} x floor"
        if name not in series:
            yield Row(title, NO_OCC, target, None)
            continue
        ours, floor = series[name].seconds, series["floor"].seconds
        ratio = mean(ours) / mean(floor)
        yield Row(title, f"{ratio:.2f} x: {_summary(ours)}; floor {_summary(floor)}", target, ratio <= most)


def _summary(seconds: list[float]) -> str:
    return f"{mean(seconds):.3f} s (median {median(seconds):.3f})"


def _burst(bridge: Bot, floor: Bot, questions: int) -> Row:
    seconds: dict[Bot, list[float]] = {bridge: [], floor: []}
    reads = dict.fromkeys(seconds, 0)
    for n, bot in itertools.product(range(BURSTS), seconds):
        time.sleep(REST)
        room = bot.rooms[0]
        [poll, *_] = bot.proxy.wait_until(partial(bot.waiting_polls, room), PATIENCE)
        time.sleep((poll.time + (n + 0.5) / BURSTS * TICK - time.monotonic()) % TICK)  # the same for both
        started = time.monotonic()
        seconds[bot].append(bot.ask(room, questions))
        reads[bot] += sum(call.method == "GET" and room in call.path for call in bot.calls_since(started))
    ours, theirs = mean(seconds[bridge]), mean(seconds[floor])
    return Row(
        f"Burst of {questions} questions in one room",
        f"{ours / theirs:.2f} x: {ours:.2f} s ({reads[bridge] / BURSTS:.0f} reads); "
        f"floor {theirs:.2f} s ({reads[floor] / BURSTS:.0f} reads)",
        f"at most {MOST_FOR_A_BURST} x floor",
        ours / theirs <= MOST_FOR_A_BURST,
    )
