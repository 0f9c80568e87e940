"""One run: the daemon lives and dies again and again behind a faulty proxy, while people talk."""

import math
import os
import random
import signal
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.chaos.action_requests import ActionRequests
from benchmarks.chaos.agent import TIMEOUT
from benchmarks.chaos.crowd import Crowd
from benchmarks.chaos.judge import Judgement
from benchmarks.chaos.ledger import Entry, Kind, Ledger
from benchmarks.chaos.machine import Machine
from benchmarks.chaos.plan import Harm, Life, Moment, Settings, plan
from benchmarks.chaos.upsets import Cause, Upsets
from benchmarks.process import Installation, Process, wait_until
from benchmarks.server import Server
from talkbridge.store import Store
from tests.support.doubles.proxy import PASSING_400, Answer, FaultyProxy, LoseResponse

LONGEST_TALK = 0.6  # seconds, for each third of a life's requests
BLIND_FOR = 3  # longer than the bridge waits before it resends
_LEDGER = "ledger"
_SHARE_PERIOD = 10  # seconds, since a run is over before Nextcloud's own period is
_COMES_WITHIN = 3  # seconds, or else that moment is not waited for


@dataclass(frozen=True)
class Report:
    upsets: Upsets
    failed_calls: Counter[str]
    judgement: Judgement
    seconds: float


class Run:
    def __init__(self, server: Server, settings: Settings, folder: Path) -> None:
        if server.simulator:
            server.simulator.settings.poll_cache = True
            server.simulator.settings.most_shares = settings.most_shares
            server.simulator.settings.share_period = _SHARE_PERIOD
        self._settings = settings
        self._folder = folder
        self._random = random.Random(settings.seed)
        self._ledger = Ledger(folder / _LEDGER)
        self._proxy = server.cleanup.enter_context(FaultyProxy(server.url))
        self._crowd = Crowd(server, settings.rooms, settings.requests, settings.proposals, settings.seed)
        self._action_requests = ActionRequests(
            server, self._crowd.bot, settings.reminders, settings.writes, settings.seed
        )
        self._installation = _install(folder, self._proxy.url, self._crowd, self._action_requests)
        self._machine = Machine(self._installation)
        self._upsets = Upsets()
        self._survivors: list[str] = []
        self._saved_at = self._jumped_at = 0.0
        self._jump = ""

    def play(self, progress: Callable[[str], None] = lambda _: None) -> Report:
        """Raises RuntimeError if the daemon ever ends by itself."""
        started, lives = time.monotonic(), plan(self._settings)
        chaos = self._proxy.chaos(self._settings.failure_rate, self._settings.seed)
        # So that the shortest run meets both, on any server.
        limited = self._proxy.fail(Answer(429), "POST", "/shares")
        refused = self._proxy.fail(PASSING_400, "POST", "/chat/")
        for lived, life in enumerate(lives):
            with self._machine.start() as daemon:
                if not lived:
                    self._installation.wait_until_linked(daemon)
                self._live(daemon, life, self._crowd.left_to_ask // (len(lives) - lived))
            self._survivors += self._machine.end_survivors()
            if life.put_back:
                self._machine.put_back(life.put_back)
                name = f"{life.put_back.value} after {'SIGTERM' if life.sigterm else 'kill -9'}"
                self._upsets.note(Cause.ROLLBACK, name, self._saved_at, newest_row=self._crowd.newest_row())
            if lived % 10 == 9:
                progress(f"{lived + 1} lives, {len(self._crowd.requests):,} requests")
        self._finish()
        judgement = self._judge()
        (self._folder / "rooms.txt").write_text(
            "\n\n".join(map(str, self._crowd.rooms + self._action_requests.rooms))
        )
        (self._folder / "upsets.txt").write_text(str(self._upsets))
        failed_calls = chaos.counts + Counter({"400": refused.hits, "429 for a share": limited.hits})
        return Report(self._upsets, failed_calls, judgement, time.monotonic() - started)

    def _live(self, daemon: Process, life: Life, requests: int) -> None:
        crowd, born = self._crowd, time.monotonic()
        left_after = crowd.left_to_ask - requests
        self._ask(requests // 4)  # before the daemon is up
        crowd.decide()
        self._wait_for_a_call(daemon, born)
        self._talk(requests // 4)
        if life.save:
            self._catch_up(requests // 4)  # so that the copy holds open proposals
            self._saved_at = time.time()
            self._machine.save(life.save, daemon)
        if life.jump:
            self._jump, self._jumped_at = f"{life.jump:+} days", time.time()
            self._machine.set_date_error(life.jump)
        if life.harm:
            self._harm(daemon, life.harm)
        if not life.save:  # or else the copy's open proposals are kept for the last moment
            crowd.decide()
        self._talk(requests // 4)
        if life.correct_date:
            self._machine.set_date_error(0)
            self._upsets.note(Cause.DATE, self._jump, self._jumped_at)
        self._talk(crowd.left_to_ask - left_after - 1)
        if life.catch_up:
            self._catch_up(requests // 2)
        moment = self._reach(life.last_moment)
        daemon.check()
        ending_at = time.time()
        daemon.stop() if life.sigterm else daemon.kill()
        self._upsets.note(Cause.END, "SIGTERM" if life.sigterm else f"kill -9 {moment.value}", ending_at)

    def _catch_up(self, most_unanswered: int) -> None:
        wait_until(lambda: self._crowd.count_unanswered() <= most_unanswered, TIMEOUT / 2, every=0.3)

    def _talk(self, requests: int) -> None:
        self._ask(requests, self._random.uniform(0, LONGEST_TALK))
        self._crowd.stop_lingering()
        self._action_requests.decide()

    def _ask(self, count: int, duration: float = 0) -> None:
        started = time.monotonic()
        for sent in range(min(count, self._crowd.left_to_ask)):
            time.sleep(max(started + duration * (sent + 1) / count - time.monotonic(), 0))
            self._crowd.ask_next()
            self._action_requests.ask(1 - self._crowd.left_to_ask / self._settings.requests)

    def _harm(self, daemon: Process, harm: Harm) -> None:
        """Aim at a worker that has just begun something."""
        if not (begun := self._next_begun("action") or self._next_begun("handler")):
            return
        since = time.time()
        if harm is Harm.RELOAD:
            os.kill(daemon.pid, signal.SIGHUP)
        else:
            self._machine.signal(begun.worker, signal.SIGKILL if harm is Harm.KILL else signal.SIGSTOP)
        if harm is Harm.PAUSE:
            time.sleep(1)
            self._machine.signal(begun.worker, signal.SIGCONT)
        if harm in (Harm.RELOAD, Harm.PAUSE):  # these excuse nothing
            self._upsets.note(Cause.WORKER, harm.value, math.inf)
        else:
            self._upsets.note(Cause.WORKER, harm.value, since, lasts=TIMEOUT if harm is Harm.FREEZE else 1)

    def _reach(self, moment: Moment) -> Moment:
        """Return at that moment. If it does not come, any other will do."""
        if moment is Moment.POST:
            self._crowd.decide()
            lost = self._proxy.fail(LoseResponse(), "POST", "/chat/")
            self._ask(1)
            came = wait_until(lambda: lost.hits, _COMES_WITHIN, every=0.001)
            lost.lift()
        else:
            came = moment is not Moment.ANY and bool(
                self._next_begun("action" if moment is Moment.ACTION else "handler")
            )
        self._ask(0 if came else 1)
        return moment if came else Moment.ANY

    def _next_begun(self, kind: Kind) -> Entry | None:
        """Give cause for a handler or an action to run, and return as one begins."""
        size = self._ledger.size(kind)
        if kind == "handler":
            self._ask(1)
        elif not self._crowd.decide():
            return None
        came = wait_until(lambda: self._ledger.size(kind) > size, _COMES_WITHIN, every=0.001)
        return self._ledger.entries(kind, size)[-1] if came else None

    def _wait_for_a_call(self, daemon: Process, after: float) -> None:
        def has_called() -> bool:
            daemon.check()
            return self._proxy.calls[-1].time > after

        wait_until(has_called, self._settings.patience, every=0.02)

    def _finish(self) -> None:
        """The last life, which lasts until nothing more is owed. Calls keep failing.

        The last kill left a post in doubt. The bridge would usually come across it by reading the room, so
        that fails at first too: only its own look at the history can then keep the post from doubling.
        """
        self._ask(self._crowd.left_to_ask)
        self._action_requests.ask(1)
        blind = self._proxy.fail(Answer(502), "GET", "lookIntoFuture=1", times=None)
        with self._machine.start() as daemon:
            self._wait_for_a_call(daemon, time.monotonic())
            time.sleep(BLIND_FOR)
            blind.lift()
            self._crowd.ask_last()
            self._wait_until_nothing_is_owed(daemon)
            daemon.stop()  # it sends what it still holds, which may be a double
        self._survivors += self._machine.end_survivors()

    def _wait_until_nothing_is_owed(self, daemon: Process) -> None:
        least, progress_at = math.inf, time.monotonic()
        while time.monotonic() - progress_at < self._settings.patience:
            daemon.check()
            self._crowd.decide()
            self._action_requests.decide()
            owed = self._judge().owed
            if not owed and not self._crowd.is_deciding:
                return
            if owed < least:
                least, progress_at = owed, time.monotonic()
            time.sleep(1)

    def _judge(self) -> Judgement:
        self._crowd.read_again()
        return Judgement(self._crowd, self._action_requests, self._ledger, self._upsets, self._survivors)


def _install(folder: Path, url: str, crowd: Crowd, action_requests: ActionRequests) -> Installation:
    agent = {
        "handler": "benchmarks.chaos.agent:agent",
        "users": [user.id for user in (*crowd.users, *action_requests.people)],
        "as_asker": ["files", "calendar"],
        "approvers": [user.id for user in crowd.approvers],
        "approval_room": "room-0",
        "timeout": TIMEOUT,
        "options": {"ledger": _LEDGER},
        "writable": [_LEDGER],
    }
    installation = Installation(folder, url, crowd.bot, [room.token for room in crowd.rooms], agent)
    rooms = installation.config["rooms"]
    for settings, room in zip(rooms.values(), crowd.rooms, strict=True):
        settings["style"] = room.style
    rooms |= {kind: {"match": kind, "agent": "agent", "respond": "always"} for kind in ("direct", "group")}
    with Store(installation.state_dir) as store:
        for person in action_requests.people:
            store.connections.connect(person.id, person.app_password)
    return installation
