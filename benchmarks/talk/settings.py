"""The sizes of a run. The targets are set for the defaults."""

from dataclasses import dataclass, field
from typing import Any


def _option(default: object, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Settings:
    rooms: int = _option(50, "rooms for each bot; the floor holds a PHP worker for every one")
    many_rooms: int = _option(1000, "rooms for the large bridge")
    samples: int = _option(100, "questions for each latency")
    burst: int = _option(50, "questions in a burst")
    idle_seconds: int = _option(120, "how long idle requests are counted")
    requests: int = _option(100_000, "requests over which memory must stay flat")
    stored_rows: int = _option(1_000_000, "rows in the full store")
    seed: int = _option(1, "for the phases and the order of the samples")
    occ: str = _option("", "a real server's occ command, to install the bot for wake-ups")
    fpm_status: str = _option("", "the URL of a real server's PHP-FPM status page, to count workers there")
