"""The sizes of a run. The targets are set for the defaults."""

from dataclasses import dataclass, field
from typing import Any


def _option(default: object, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Settings:
    rooms: int = _option(20, "rooms for the small bridges")
    many_rooms: int = _option(1000, "rooms for the large bridges")
    most_rooms: int = _option(10_000, "rooms for the largest bridge, on the simulator")
    samples: int = _option(100, "questions for each latency")
    burst: int = _option(50, "questions in a burst")
    people: int = _option(100, "people in the crowd")
    restarts: int = _option(5, "restarts and crashes to time")
    idle_seconds: int = _option(900, "how long the idle bridges are watched")
    cpu_seconds: int = _option(120, "how long CPU is counted for each idle bridge")
    requests: int = _option(100_000, "requests over which memory must stay flat")
    stored_rows: int = _option(1_000_000, "rows in the full store")
    seed: int = _option(1, "for the phases and the order of the samples")
    against: str = _option("", "another checkout of talkbridge, to measure beside this one")
    server_pids: str = _option("", "a real server's main PHP-FPM and database processes, as in 812,790")
    occ: str = _option("", "a real server's occ command, to install the bot for wake-ups")
    fpm_status: str = _option("", "the URL of a real server's PHP-FPM status page, to count workers there")
