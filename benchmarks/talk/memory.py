"""The daemon's resident memory, with few rooms and many, and over a long run of requests."""

import time
from collections.abc import Collection, Iterator

from benchmarks.process import wait_until
from benchmarks.server import simulated_server
from benchmarks.talk.bots import PATIENCE, QUESTION, Bridge
from benchmarks.talk.settings import Settings
from benchmarks.talk.table import Row

FEW_ROOMS = 20
AHEAD = 500  # questions that are not yet answered; the bridge refuses a user's 1,001st
WARM_AFTER = 0.2  # of the requests: by then SQLite's cache has filled
MOST_GROWTH = 0.05


def measure(settings: Settings, _names: Collection[str]) -> Iterator[Row]:
    yield from _with_many_rooms(settings.many_rooms)
    yield from _over_time(settings.requests)


def _with_many_rooms(rooms: int) -> Iterator[Row]:
    with simulated_server() as server:
        bridge = _start(Bridge(server, rooms))
        _flood(bridge, rooms, in_a_row=1)
        yield _peak(bridge, 100)


def _over_time(requests: int) -> Iterator[Row]:
    with simulated_server() as server:
        bridge = _start(Bridge(server, FEW_ROOMS))
        started, first = time.monotonic(), int(requests * WARM_AFTER)
        _flood(bridge, first)
        warm = bridge.process.megabytes()
        _flood(bridge, requests - first)
        end, rate = bridge.process.megabytes(), requests / (time.monotonic() - started)
        yield _peak(bridge, 65)
        yield Row(
            f"Memory over {requests:,} requests",
            f"{warm:.1f} MB after {first:,}, {end:.1f} MB at the end ({rate:.0f} requests a second)",
            f"flat: at most {MOST_GROWTH:.0%} more",
            end <= warm * (1 + MOST_GROWTH),
        )


def _start(bridge: Bridge) -> Bridge:
    bridge.installation.config["nextcloud"]["url"] = bridge.server.url  # nothing is timed, so skip the proxy
    bridge.start()
    return bridge


def _peak(bridge: Bridge, limit: int) -> Row:
    peak = bridge.process.megabytes(peak=True)
    return Row(
        f"Memory, {len(bridge.rooms):,} rooms",
        f"{peak:.1f} MB at its peak",
        f"under {limit} MB",
        peak < limit,
    )


def _flood(bridge: Bridge, requests: int, in_a_row: int = 100) -> None:
    """Ask in each room in turn, and return once all is answered."""
    simulator = bridge.server.simulator
    assert simulator
    before = simulator.request_count(bridge.account.id, "post")

    def wait_for_answers(count: int) -> None:
        if not wait_until(
            lambda: simulator.request_count(bridge.account.id, "post") - before >= count, PATIENCE
        ):
            bridge.process.check()
            raise TimeoutError("the bridge stopped answering")

    for n in range(requests):
        if n % in_a_row == 0:
            wait_for_answers(n - AHEAD)
        room = bridge.rooms[n // in_a_row % len(bridge.rooms)]
        simulator.add_message(room, bridge.asker.id, f"{QUESTION} {n}")
    wait_for_answers(requests)
