"""What the bridge costs its server: requests while idle, and PHP workers held by waiting polls."""

import itertools
import ssl
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import httpx

from benchmarks.server import chosen_server
from benchmarks.talk.bots import Bridge, WokenBridge, is_long_poll, woken_bridge
from benchmarks.talk.settings import Settings
from benchmarks.talk.table import NO_OCC, Row

SETTLE = 5
TALK_FOR = 35  # longer than a poll, so that the polls have to change rooms

_TLS = ssl.create_default_context()  # shared: it costs more than the request


def measure(settings: Settings, names: Collection[str]) -> Iterator[Row]:
    with chosen_server() as server:
        bridges = [Bridge(server, settings.many_rooms, settings.rooms), Bridge(server, settings.rooms)]
        if woken := woken_bridge(server, settings.rooms, settings.occ):
            bridges.append(woken)
        for bridge in bridges:
            bridge.start()
        time.sleep(SETTLE)
        if "idle" in names:
            yield from _idle_requests(bridges, settings.idle_seconds)
            if not woken:
                yield Row("Idle requests a minute, with wake-ups", NO_OCC, "at most 10", None)
        if "workers" in names:
            yield from _workers(bridges, settings.fpm_status)
            if not woken:
                yield Row("Workers held by waiting polls, with wake-ups", NO_OCC, "at most 0", None)


def _describe(bridge: Bridge) -> str:
    return f"{len(bridge.rooms):,} rooms" + (" with wake-ups" if isinstance(bridge, WokenBridge) else "")


def _idle_requests(bridges: Sequence[Bridge], seconds: float) -> Iterator[Row]:
    started = time.monotonic()
    time.sleep(seconds)
    for bridge in bridges:
        bridge.process.check()
        rate = sum(call.time < started + seconds for call in bridge.calls_since(started)) * 60 / seconds
        most = 10 if isinstance(bridge, WokenBridge) else 75
        yield Row(
            f"Idle requests a minute, {_describe(bridge)}", f"{rate:.1f}", f"at most {most}", rate <= most
        )


def _workers(bridges: Sequence[Bridge], fpm_status: str) -> Iterator[Row]:
    """The most that each bridge holds at once while people talk in one room after another."""
    simulator, peaks = bridges[0].server.simulator, Counter[str]()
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
        name = f"Workers held by waiting polls, {_describe(bridge)}"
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
