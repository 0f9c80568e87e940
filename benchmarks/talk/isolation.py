"""What one agent's trouble costs: another agent's time while it spins, and its own after it crashes."""

import time
from collections.abc import Iterator

from benchmarks.process import cpu_seconds, family
from benchmarks.server import simulated_server
from benchmarks.talk import own_time
from benchmarks.talk.bots import QUESTION, Bridge
from benchmarks.talk.settings import Settings
from benchmarks.talk.table import Row
from benchmarks.talk.unruly import CRASH, SPIN

MOST_WHILE_SPINNING = 1.5
MOST_SECONDS_AFTER_A_CRASH = 2
REST = 15  # a worker that keeps dying is restarted ever more slowly


def measure(settings: Settings) -> Iterator[Row]:
    with simulated_server() as server:
        bridge = Bridge(server, rooms=2)
        bridge.config["agents"]["unruly"] = {
            "handler": "benchmarks.talk.unruly:unruly",
            "users": [bridge.asker.id],
        }
        bridge.config["rooms"]["room-1"]["agent"] = "unruly"
        bridge.start()
        yield _after_crashes(bridge, settings.restarts)
        yield _while_spinning(bridge, settings.samples)


def _after_crashes(bridge: Bridge, crashes: int) -> Row:
    seconds = [_crash(bridge, bridge.rooms[1]) for _ in range(crashes)]
    return Row(
        "From a worker's crash to its next answer",
        f"{max(seconds):.2f} s, the slowest of {crashes}",
        f"at most {MOST_SECONDS_AFTER_A_CRASH} s",
        max(seconds) <= MOST_SECONDS_AFTER_A_CRASH,
    )


def _crash(bridge: Bridge, room: str) -> float:
    started = time.monotonic()
    bridge.asker.post(room, CRASH)
    question = bridge.asker.post(room, QUESTION)
    answer = bridge.asker.wait_for(room, lambda row: row.parent_id == question.id, question.id)
    took = time.monotonic() - started
    if answer.text != QUESTION:
        raise RuntimeError(f"after a crash, the answer was {answer.text!r}")
    time.sleep(REST)
    return took


def _while_spinning(bridge: Bridge, samples: int) -> Row:
    [usual] = own_time.medians([bridge], samples)
    bridge.asker.post(bridge.rooms[1], SPIN)
    workers = family(bridge.process.pid)[1:]
    started, before = time.monotonic(), cpu_seconds(*workers)
    [disturbed] = own_time.medians([bridge], samples)
    share = (cpu_seconds(*workers) - before) / (time.monotonic() - started)
    title = f"Own time while another agent spins ({share:.0%} of a core)"
    return own_time.compared(title, disturbed, usual, "the usual", MOST_WHILE_SPINNING)
