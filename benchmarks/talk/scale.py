"""The daemon itself with a great many rooms, on the simulator: its memory, its idle CPU and its own time."""

import time
from collections.abc import Iterator

from benchmarks.process import cpu_seconds
from benchmarks.server import simulated_server
from benchmarks.talk import own_time
from benchmarks.talk.bots import PATIENCE, Bridge, MatchedBridge, activated, is_full_list
from benchmarks.talk.settings import Settings
from benchmarks.talk.table import Row

MOST_MEGABYTES = 150
MOST_CPU = 0.02
MOST_OWN_TIME = 1.2  # times the small bridge
SETTLE = 10


def measure(settings: Settings) -> Iterator[Row]:
    with simulated_server() as server:
        large = MatchedBridge(server, settings.most_rooms, visited=1)
        small = MatchedBridge(server, settings.rooms)
        for bridge in (large, small):
            bridge.start()
            activated(bridge)
        time.sleep(SETTLE)
        before = cpu_seconds(large.process.pid)
        time.sleep(settings.cpu_seconds)
        share = (cpu_seconds(large.process.pid) - before) / settings.cpu_seconds
        yield Row(
            f"The idle daemon's CPU, {large}",
            f"{share:.1%} of a core",
            f"under {MOST_CPU:.0%}",
            share < MOST_CPU,
        )
        ours, theirs = own_time.medians([large, small], settings.samples)
        yield own_time.compared(f"Own time, {large}", ours, theirs, str(small), MOST_OWN_TIME)
        _list_in_full(large)
        now, peak = large.process.megabytes(), large.process.megabytes(peak=True)
        measured = f"{now:.1f} MB, and {peak:.1f} MB at its peak"
        yield Row(
            f"The daemon's memory, {large}", measured, f"under {MOST_MEGABYTES} MB", peak < MOST_MEGABYTES
        )


def _list_in_full(bridge: Bridge) -> None:
    """The full room list takes the most memory. A new `match` brings the next one forward."""
    started = time.monotonic()
    bridge.config["rooms"]["direct"] = {"match": "direct", "agent": "agent"}
    bridge.installation.save()
    bridge.process.reload()
    bridge.proxy.wait_until(
        lambda: any(is_full_list(call) and call.status for call in bridge.calls_since(started)), PATIENCE
    )
    time.sleep(SETTLE)
