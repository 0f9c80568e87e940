"""What the bridge costs its server: time and CPU while idle, and PHP workers held by waiting polls."""

import itertools
import ssl
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx

from benchmarks.process import cpu_seconds, family
from benchmarks.talk.bots import Bridge, WokenBridge, is_full_list, is_long_poll
from benchmarks.talk.rig import Rig
from benchmarks.talk.table import NO_OCC, Row
from talkbridge.talk.client.ocs import ROOM_LIST
from tests.support.doubles.proxy import Call

SETTLE = 5
TALK_FOR = 35  # longer than a poll, so that the polls have to change rooms

_TLS = ssl.create_default_context()  # shared: it costs more than the request


def idle(rig: Rig) -> Iterator[Row]:
    """The server's time is that of every request but waiting polls, from its arrival to its answer."""
    bridges = rig.to_compare()
    time.sleep(SETTLE)
    started, minutes = time.monotonic(), rig.settings.idle_seconds / 60
    time.sleep(rig.settings.idle_seconds)
    seconds = {bridge: _server_seconds(bridge, started) / minutes for bridge in bridges}
    targets: dict[Bridge | None, tuple[float, Bridge | None]] = {
        rig.small: (1, rig.other),
        rig.large: (2, rig.small),
        rig.woken: (0.5, rig.small),
    }
    for bridge in bridges:
        calls = bridge.calls_since(started)
        lists = [call for call in calls if f"{ROOM_LIST}?" in call.path]
        full = sum(map(is_full_list, lists))
        title = f"Server time for an idle minute, {bridge}"
        measured = (
            f"{seconds[bridge]:.2f} s in {len(calls) / minutes:.1f} requests "
            f"({len(lists)} room lists took {_seconds(lists):.1f} s in all; {full} were full)"
        )
        most, other = targets.get(bridge, (0, None))
        if other:
            ratio = seconds[bridge] / seconds[other]
            yield Row(title, f"{ratio:.2f} x: {measured}", f"at most {most} x {other}", ratio <= most)
        else:
            yield Row(title, measured, "", None)
    if not rig.woken:
        yield Row("Server time for an idle minute, with wake-ups", NO_OCC, "", None)


def cpu(rig: Rig) -> Iterator[Row]:
    """A process does not say whom it works for, so the bridges take turns while the others are paused."""
    if not rig.settings.server_pids:
        yield Row("The server's CPU for an idle minute", "skipped: it needs --server-pids", "", None)
        return
    mains, minutes = [int(pid) for pid in rig.settings.server_pids.split(",")], rig.settings.cpu_seconds / 60
    for bridge in rig.to_compare():
        with ExitStack() as paused:
            for other in rig.running:
                if other is not bridge:
                    paused.enter_context(other.process.paused())
            time.sleep(SETTLE)
            started, before = time.monotonic(), [cpu_seconds(*family(pid)) for pid in mains]
            time.sleep(rig.settings.cpu_seconds)
            used = [cpu_seconds(*family(pid)) - then for pid, then in zip(mains, before, strict=True)]
            waited = _server_seconds(bridge, started) / minutes
        each = " + ".join(f"{seconds / minutes:.2f}" for seconds in used)
        measured = f"{each} s, for {waited:.2f} s of server time"
        yield Row(f"The server's CPU for an idle minute, {bridge}", measured, "", None)


def _server_seconds(bridge: Bridge, since: float) -> float:
    bridge.process.check()
    return _seconds([call for call in bridge.calls_since(since) if not is_long_poll(call.path)])


def _seconds(calls: Sequence[Call]) -> float:
    return sum(call.answered_at - call.time for call in calls if call.answered_at)


def workers(rig: Rig) -> Iterator[Row]:
    """The most that each bridge holds at once while people talk in one room after another."""
    bridges = [bridge for bridge in (rig.small, rig.large, rig.woken) if bridge]
    simulator, fpm_status, peaks = rig.server.simulator, rig.settings.fpm_status, Counter[str]()
    with ThreadPoolExecutor(len(bridges)) as pool:
        talks = [pool.submit(_talk_in_turn, bridge) for bridge in bridges]
        while not all(talk.done() for talk in talks):
            peaks |= _held_now(bridges, fpm_status)
            time.sleep(0.1)
        for talk in talks:
            talk.result()
    source = "the simulator" if simulator else "PHP-FPM" if fpm_status else "a proxy"
    for bridge in bridges:
        peak, most = peaks[bridge.account.id], 0 if isinstance(bridge, WokenBridge) else 2
        if simulator and most:  # exact, and since the start, when even a woken bridge polls
            peak = simulator.peak_waiting_polls(bridge.account.id)
        name = f"Workers held by waiting polls, {bridge}"
        yield Row(name, f"{peak}, counted by {source}", f"at most {most}", peak <= most)


def _talk_in_turn(bridge: Bridge) -> None:
    deadline, rooms = time.monotonic() + TALK_FOR, itertools.cycle(bridge.visited)
    while time.monotonic() < deadline:
        bridge.ask(next(rooms))
        time.sleep(0.5)


def _held_now(bridges: Sequence[Bridge], fpm_status: str) -> Counter[str]:
    """Waiting polls, by user."""
    if simulator := bridges[0].server.simulator:
        return Counter({bridge.account.id: simulator.waiting_polls(bridge.account.id) for bridge in bridges})
    if not fpm_status:
        return Counter({bridge.account.id: len(bridge.waiting_polls()) for bridge in bridges})
    status = httpx.get(httpx.URL(fpm_status, query=b"json&full"), verify=_TLS, trust_env=False)
    return Counter(
        worker["user"]
        for worker in status.raise_for_status().json()["processes"]
        if worker["state"] != "Idle" and is_long_poll(worker["request uri"])
    )
