"""One run of moves: the daemon lives and dies behind a faulty proxy, and every other life is rolled back."""

import itertools
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.chaos.agent import TIMEOUT
from benchmarks.chaos.ledger import Ledger
from benchmarks.chaos.machine import Copy, Machine
from benchmarks.chaos.moves.agent import EXPIRES_AFTER, MOVES_AFTER
from benchmarks.chaos.moves.judge import MoveFault, MoveJudgement
from benchmarks.chaos.moves.people import People, Story
from benchmarks.chaos.upsets import Cause, Upsets
from benchmarks.process import Installation, Process, wait_until
from benchmarks.server import Server
from tests.support.doubles.proxy import FaultyProxy

_LEDGER = "ledger"


@dataclass(frozen=True)
class MoveSettings:
    lives: int = 24
    requests: int = 9
    """In each life, and in the last one, which is not killed."""
    failure_rate: float = 0.1
    patience: int = 60
    """Seconds for which each step is waited for."""
    seed: int = 1


class MoveRun:
    def __init__(self, server: Server, settings: MoveSettings, folder: Path) -> None:
        self.upsets = Upsets()
        self._settings = settings
        self._folder = folder
        self._random = random.Random(settings.seed)
        self._ledger = Ledger(folder / _LEDGER)
        self._proxy = server.cleanup.enter_context(FaultyProxy(server.url))
        self._people = People(server, settings.seed)
        self._installation = _install(folder, self._proxy.url, self._people)
        self._machine = Machine(self._installation)

    def play(self) -> MoveJudgement:
        """Raises RuntimeError if the daemon ever ends by itself."""
        self._proxy.chaos(self._settings.failure_rate, self._settings.seed)
        copies = itertools.cycle([each for copy in Copy for each in (copy, None)])
        for lived, copy in zip(range(self._settings.lives), copies, strict=False):
            with self._machine.start() as daemon:
                if not lived:
                    self._installation.wait_until_linked(daemon)
                saved_at = self._live(daemon, copy)
            self._machine.end_survivors()
            if copy:
                self._machine.put_back(copy)
                self.upsets.note(Cause.ROLLBACK, copy.value, saved_at)
        with self._machine.start() as daemon:
            self._finish(daemon)
            daemon.stop()
        self._machine.end_survivors()
        judgement = self._judge()
        (self._folder / "rooms.txt").write_text("\n\n".join(map(str, self._people.rooms)))
        (self._folder / "upsets.txt").write_text(str(self.upsets))
        return judgement

    def _live(self, daemon: Process, copy: Copy | None) -> float:
        """Returns when the state was copied: before the requests, or while their proposals are open."""
        people, saves_first, saved_at = self._people, self._random.random() < 0.3, time.time()
        self._talk_until(daemon, people.greet())  # so that what the last life left has been taken up
        if copy and saves_first:
            saved_at = time.time()
            self._machine.save(copy, daemon)
        stories = [people.ask() for _ in range(self._settings.requests)]
        self._talk_until(daemon, lambda: sum(bool(each.numbers) for each in stories) > len(stories) / 2)
        if copy and not saves_first:
            saved_at = time.time()
            self._machine.save(copy, daemon)
        self._talk_until(daemon, lambda: any(people.copies(each, people.approval_room) for each in stories))
        last_moment = time.monotonic() + self._random.uniform(0, EXPIRES_AFTER)
        self._talk_until(daemon, lambda: time.monotonic() > last_moment)
        ending_at = time.time()
        daemon.kill()
        self.upsets.note(Cause.END, "kill -9", ending_at)
        return saved_at

    def _finish(self, daemon: Process) -> None:
        """The last life, in which nothing but failed calls can be blamed."""
        people, owed = self._people, {MoveFault.NEVER_RAN, MoveFault.NO_ENDING}
        self._talk_until(daemon, people.greet())
        stories = [people.ask() for _ in range(self._settings.requests)]
        self._talk_until(daemon, lambda: all(each.is_over or self._has_run(each) for each in stories))
        self._talk_until(daemon, people.greet())
        self._talk_until(daemon, lambda: not self._judge().faults.keys() & owed)

    def _talk_until(self, daemon: Process, condition: Callable[[], object]) -> None:
        def holds() -> object:
            daemon.check()
            self._people.act()
            return condition()

        wait_until(holds, self._settings.patience, every=0.2)

    def _has_run(self, story: Story) -> bool:
        return any(entry.subject in story.targets for entry in self._ledger.entries("action"))

    def _judge(self) -> MoveJudgement:
        return MoveJudgement(self._people, self._ledger, self.upsets)


def _install(folder: Path, url: str, people: People) -> Installation:
    agent = {
        "handler": "benchmarks.chaos.moves.agent:agent",
        "users": [people.bob.id],
        "approvers": [user.id for user in people.approvers],
        "approval_room": "room-0",
        "escalate_after": f"{MOVES_AFTER}s",
        "timeout": TIMEOUT,
        "options": {"ledger": _LEDGER},
        "writable": [_LEDGER],
    }
    installation = Installation(folder, url, people.bot, [room.token for room in people.rooms], agent)
    for room in installation.config["rooms"].values():
        room["style"] = "chat"
    return installation
