"""What the agent and its actions really did. Each entry is one write, so kill -9 cannot tear or lose it."""

import json
import os
import time
from pathlib import Path
from typing import Literal, NamedTuple

Kind = Literal["handler", "action"]


class Entry(NamedTuple):
    subject: str
    """The request's text, or the action's target."""
    number: int
    at: float
    worker: int


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)

    def record(self, kind: Kind, subject: str, number: int = 0) -> None:
        with (self._folder / f"{kind}s.jsonl").open("ab", buffering=0) as file:
            file.write(json.dumps(Entry(subject, number, time.time(), os.getpid())).encode() + b"\n")

    def size(self, kind: Kind) -> int:
        path = self._folder / f"{kind}s.jsonl"
        return path.stat().st_size if path.exists() else 0

    def entries(self, kind: Kind, start: int = 0) -> list[Entry]:
        """Those that were written since it had the size `start`."""
        content = (self._folder / f"{kind}s.jsonl").read_bytes() if self.size(kind) else b""
        *lines, _being_written = content[start:].split(b"\n")
        return [Entry(*json.loads(line)) for line in lines]
