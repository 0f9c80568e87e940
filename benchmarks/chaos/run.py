"""One run: the daemon lives and is killed again and again behind a faulty proxy, while people talk."""

import math
import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from benchmarks.chaos.crowd import Crowd
from benchmarks.chaos.judge import Judgement
from benchmarks.chaos.ledger import Kind, Ledger
from benchmarks.process import Installation, Process, wait_until
from benchmarks.server import Server
from tests.doubles.proxy import Answer, FaultyProxy, LoseResponse

LONGEST_TALK = 1.2  # seconds, in one life
# A post in doubt holds up its room for longer than most lives. Without some long ones, kills would soon
# meet only a standing queue.
CATCH_UP_EVERY = 4  # lives
PATIENCE = 90  # seconds without progress; the bridge's longest back-off is 38
BLIND_FOR = 3  # longer than the bridge waits before it resends


@dataclass(frozen=True)
class Settings:
    requests: int = 10_000
    proposals: int = 500
    rooms: int = 50
    kills: int = 200
    failure_rate: float = 0.1
    seed: int = 1


class Moment(Enum):
    HANDLER = "as a handler began"
    ACTION = "as an action began"
    POST = "as a post was stored"
    ANY = "mid-conversation"


@dataclass(frozen=True)
class Report:
    requests: int
    proposals: int
    kills: Counter[str]
    faults: Counter[str]
    judgement: Judgement
    seconds: float


class Run:
    def __init__(self, server: Server, settings: Settings, folder: Path) -> None:
        self._settings = settings
        self._random = random.Random(settings.seed)
        self._ledger = Ledger(folder)
        self._proxy = server.cleanup.enter_context(FaultyProxy(server.url))
        self._crowd = crowd = Crowd(
            server, settings.rooms, settings.requests, settings.proposals, settings.seed
        )
        agent = {
            "handler": "benchmarks.chaos.agent:agent",
            "users": [crowd.bob.id],
            "approvers": [crowd.alice.id],
            "options": {"ledger": str(folder)},
        }
        self._installation = Installation(folder, self._proxy.url, crowd.bot, crowd.rooms, agent)

    def play(self, progress: Callable[[str], None] = lambda _: None) -> Report:
        """Raises RuntimeError if the daemon ever ends by itself."""
        started, crowd, total = time.monotonic(), self._crowd, self._settings.kills
        chaos = self._proxy.chaos(self._settings.failure_rate, self._settings.seed)
        kills: Counter[str] = Counter()
        for left in range(total, 0, -1):
            with self._installation.start() as daemon:
                if left == total:
                    self._installation.wait_until_linked(daemon)
                catch_up = left % CATCH_UP_EVERY == 0
                moment = self._choose_moment(left, catch_up)
                share = crowd.left_to_ask // left
                self._talk(daemon, share - 1, catch_up=catch_up)
                kills[self._reach(moment).value] += 1
                daemon.check()
            if kills.total() % 10 == 0:
                progress(f"{kills.total()} kills, {len(crowd.requests):,} requests")
        self._finish()
        rows = [row for room in crowd.rooms for row in crowd.moe.history(room)]
        judgement = Judgement(crowd, rows, self._ledger)
        seconds = time.monotonic() - started
        return Report(len(crowd.requests), len(crowd.cases), kills, chaos.counts, judgement, seconds)

    def _choose_moment(self, kills_left: int, catch_up: bool) -> Moment:
        if kills_left == 1:
            return Moment.POST
        if catch_up:  # new proposals are sure to have appeared
            return self._random.choice([Moment.ACTION, Moment.ACTION, Moment.POST])
        return self._random.choice(list(Moment))

    def _talk(self, daemon: Process, requests: int, *, catch_up: bool) -> None:
        born, duration = time.monotonic(), self._random.uniform(0, LONGEST_TALK)
        backlog = requests // 4  # said before the daemon is up
        self._ask(backlog)
        self._crowd.decide()
        self._wait_for_a_call(daemon, born)
        self._ask(requests - backlog, duration)
        if catch_up:
            wait_until(lambda: self._crowd.count_unanswered() <= requests, PATIENCE / 3, every=0.5)

    def _reach(self, moment: Moment) -> Moment:
        """Ask once more, and return at the moment to kill. If that does not come, any other will do."""
        approved = self._crowd.decide()
        if moment is Moment.POST:
            lost = self._proxy.fail(LoseResponse(), "POST")
            self._ask(1)
            return moment if wait_until(lambda: lost.hits, PATIENCE, every=0.001) else Moment.ANY
        kind: Kind = "action" if moment is Moment.ACTION else "handler"
        size = self._ledger.size(kind)
        self._ask(1)
        can_come = moment is Moment.HANDLER or (moment is Moment.ACTION and approved)
        came = can_come and wait_until(lambda: self._ledger.size(kind) > size, 3, every=0.001)
        return moment if came else Moment.ANY

    def _ask(self, count: int, duration: float = 0) -> None:
        started = time.monotonic()
        for sent in range(count):
            time.sleep(max(started + duration * (sent + 1) / count - time.monotonic(), 0))
            self._crowd.ask_next()

    def _wait_for_a_call(self, daemon: Process, after: float) -> None:
        def has_called() -> bool:
            daemon.check()
            return self._proxy.calls[-1].time > after

        wait_until(has_called, PATIENCE, every=0.02)

    def _finish(self) -> None:
        """The last life, which lasts until nothing more is owed. Calls keep failing.

        The last kill left a post in doubt. The bridge would usually come across it by reading the room, so
        that fails at first too: only its own look at the history can then keep the post from doubling.
        """
        blind = self._proxy.fail(Answer(502), "GET", "lookIntoFuture=1", times=None)
        with self._installation.start() as daemon:
            self._wait_for_a_call(daemon, time.monotonic())
            time.sleep(BLIND_FOR)
            blind.lift()
            self._wait_until_nothing_is_owed(daemon)
            daemon.stop()  # it sends what it still holds, which may be a double

    def _wait_until_nothing_is_owed(self, daemon: Process) -> None:
        least, progress_at = math.inf, 0.0
        while True:
            daemon.check()
            self._crowd.decide()
            rows = [row for room in self._crowd.rooms for row in self._crowd.read(room)]
            judgement = Judgement(self._crowd, rows, self._ledger)
            if judgement.owed < least:
                least, progress_at = judgement.owed, time.monotonic()
            patience = PATIENCE / 10 if judgement.is_past_mending else PATIENCE
            if not judgement.owed or time.monotonic() - progress_at > patience:
                return
            time.sleep(0.5)
