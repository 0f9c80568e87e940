"""From the start of the process to its answer to a question that was asked while it was down."""

import time
from collections.abc import Iterator
from statistics import median

from benchmarks.talk.bots import QUESTION, Bridge
from benchmarks.talk.rig import Rig
from benchmarks.talk.table import Row

MOST = 3  # times the small bridge
REST = 2


def measure(rig: Rig) -> Iterator[Row]:
    bridges = [bridge for bridge in (rig.large, rig.small, rig.other) if bridge]
    rounds = [[_restart(bridge) for bridge in bridges] for _ in range(rig.settings.restarts)]
    large, small, *other = map(median, zip(*rounds, strict=True))
    yield Row(
        f"Restart to first answer, {rig.large}",
        f"{large / small:.2f} x: median {large:.2f} s against {small:.2f} s",
        f"at most {MOST} x {rig.small}",
        large / small <= MOST,
    )
    for theirs in other:
        measured = f"{small / theirs:.2f} x: median {small:.2f} s against {theirs:.2f} s"
        yield Row(f"Restart to first answer, {rig.small}, beside the other checkout", measured, "", None)


def _restart(bridge: Bridge) -> float:
    time.sleep(REST)
    bridge.process.stop()
    bridge.asker.post(bridge.visited[-1], QUESTION)
    started = time.monotonic()
    bridge.launch()
    return bridge.wait_for_replies(started)[0].time - started
