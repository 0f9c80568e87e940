"""Each agent's `memory`."""

from typing import Any

from talkbridge.store.database import Database


class MemoryTable:
    """Stores each agent's `memory` as one JSON object."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def load(self, agent: str) -> dict[str, Any]:
        return dict(self._db.fact(f"memory:{agent}") or {})

    def save(self, agent: str, memory: dict[str, Any]) -> None:
        self._db.set_fact(f"memory:{agent}", memory)
