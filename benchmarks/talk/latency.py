"""How soon a question is answered, beside the floor."""

import itertools
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import mean, median

from benchmarks.talk.bots import PATIENCE, Bot, activated
from benchmarks.talk.rig import Rig
from benchmarks.talk.table import NO_OCC, Row
from talkbridge.talk.client.notifications import NOTIFICATIONS

TICK = 1.0  # a waiting poll looks for news this often
REST = 1.3  # after a reply: the bot's poll brings that back a tick later, and only then waits anew
BURSTS = 3
MOST_FOR_A_BURST = 1.2  # times the floor
MOST_WHEN_MATCHED = 1.1  # times a listed room: equal, within the noise


class Series:
    """Questions to one bot, in one room or else in a different quiet room each time.

    Latency depends on how long ago the bot last looked for news. Those phases are drawn one from each equal
    slice of the period, which gives the same mean as plain random ones with far less noise.
    """

    def __init__(self, bot: Bot, samples: int, draw: random.Random, *, quiet: bool = False) -> None:
        self.bot = bot
        self.seconds: list[float] = []
        self._quiet = quiet
        self._rooms = itertools.cycle(bot.visited if quiet else bot.rooms[:1])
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
        looks = [call.time for call in recent if call.method == "GET" and NOTIFICATIONS in call.path]
        if len(looks) < 3:  # with wake-ups there is no rhythm
            return 0, TICK
        return looks[0], (looks[0] - looks[-1]) / (len(looks) - 1)


def beside_the_floor(rig: Rig) -> Iterator[Row]:
    samples, draw = rig.settings.samples, random.Random(rig.settings.seed)
    floor = Series(activated(rig.floor), samples, draw)
    cases = {
        f"Latency in an active room, {rig.small}": (Series(activated(rig.small), samples, draw), 0.9),
        f"Latency in a quiet room, {rig.large}": (Series(rig.large, samples, draw, quiet=True), 1.2),
    }
    if rig.woken:
        cases[f"Latency, {rig.woken}"] = Series(rig.woken, samples, draw, quiet=True), 0.3
    else:
        yield Row("Latency with wake-ups", NO_OCC, "at most 0.3 x floor", None)
    _sample_in_step([floor, *(series for series, _ in cases.values())], samples)
    for title, (series, most) in cases.items():
        yield _compared(title, series, floor, "floor", most)


def matched(rig: Rig) -> Iterator[Row]:
    samples, draw = rig.settings.samples, random.Random(rig.settings.seed)
    by_rule, listed = (Series(bridge, samples, draw, quiet=True) for bridge in (rig.matched, rig.small))
    _sample_in_step([by_rule, listed], samples)
    yield _compared("Latency in a quiet matched room", by_rule, listed, "listed", MOST_WHEN_MATCHED)


def _sample_in_step(series: list[Series], samples: int) -> None:
    """So that all meet the same machine."""
    with ThreadPoolExecutor(len(series)) as pool:
        for _ in range(samples):
            list(pool.map(Series.sample, series))


def _compared(title: str, ours: Series, theirs: Series, their_name: str, most: float) -> Row:
    ratio = mean(ours.seconds) / mean(theirs.seconds)
    measured = f"{ratio:.2f} x: {_summary(ours.seconds)}; {their_name} {_summary(theirs.seconds)}"
    return Row(title, measured, f"at most {most} x {their_name}", ratio <= most)


def _summary(seconds: list[float]) -> str:
    return f"{mean(seconds):.3f} s (median {median(seconds):.3f})"


def burst(rig: Rig) -> Iterator[Row]:
    bridge, floor, questions = activated(rig.small), activated(rig.floor), rig.settings.burst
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
    yield Row(
        f"Burst of {questions} questions in one room",
        f"{ours / theirs:.2f} x: {ours:.2f} s ({reads[bridge] / BURSTS:.0f} reads); "
        f"floor {theirs:.2f} s ({reads[floor] / BURSTS:.0f} reads)",
        f"at most {MOST_FOR_A_BURST} x floor",
        ours / theirs <= MOST_FOR_A_BURST,
    )
