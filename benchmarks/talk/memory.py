"""The memory of the daemon and one plain agent's worker, over a long run of requests."""

import time
from collections.abc import Iterator

from benchmarks.process import wait_until
from benchmarks.server import simulated_server
from benchmarks.talk.bots import PATIENCE, QUESTION, Bridge
from benchmarks.talk.settings import Settings
from benchmarks.talk.table import Row

IN_A_ROW = 100  # questions in one room
AHEAD = 500  # questions that are not yet answered
WARM_AFTER = 0.2  # of the requests: by then SQLite's cache has filled
MOST_GROWTH = 0.05
MOST_MEGABYTES = 100


def measure(settings: Settings) -> Iterator[Row]:
    requests, first = settings.requests, int(settings.requests * WARM_AFTER)
    with simulated_server() as server:
        bridge = Bridge(server, settings.rooms)
        bridge.config["nextcloud"]["url"] = server.url  # nothing is timed, so skip the proxy
        bridge.start()
        started = time.monotonic()
        _flood(bridge, first)
        warm = bridge.process.family_megabytes()
        _flood(bridge, requests - first)
        end, rate = bridge.process.family_megabytes(), requests / (time.monotonic() - started)
    for kind, before, after in zip(("RSS", "PSS"), warm, end, strict=True):
        yield Row(
            f"Daemon and one worker over {requests:,} requests, {kind}",
            f"{before:.1f} MB after {first:,}, {after:.1f} MB at the end ({rate:.0f} requests a second)",
            f"under {MOST_MEGABYTES} MB, and at most {MOST_GROWTH:.0%} more",
            after < MOST_MEGABYTES and after <= before * (1 + MOST_GROWTH),
        )


def _flood(bridge: Bridge, requests: int) -> None:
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
        if n % IN_A_ROW == 0:
            wait_for_answers(n - AHEAD)
        room = bridge.rooms[n // IN_A_ROW % len(bridge.rooms)]
        simulator.add_message(room, bridge.asker.id, f"{QUESTION} {n}")
    wait_for_answers(requests)
