"""Each person's `notes` with each agent."""

import json
from functools import cached_property
from typing import Any

from talkbridge.store.database import Database


class NoteTable:
    """Stores one JSON object for each person and agent."""

    def __init__(self, database: Database) -> None:
        self._db = database

    @cached_property
    def _agents(self) -> set[str]:
        """The agents that may have notes."""
        return {agent for (agent,) in self._db.rows("SELECT DISTINCT agent FROM notes")}

    def as_json(self, user: str | None, agent: str) -> str:
        """The notes as they are stored, or "". For an agent that keeps none, nothing is read."""
        if not user or agent not in self._agents:
            return ""
        return self._db.value("SELECT notes FROM notes WHERE user = ? AND agent = ?", user, agent) or ""

    def load(self, user: str, agent: str) -> dict[str, Any]:
        return dict(json.loads(self.as_json(user, agent) or "{}"))

    def of_user(self, user: str) -> dict[str, dict[str, Any]]:
        """All of the user's notes, by agent."""
        rows = self._db.rows("SELECT agent, notes FROM notes WHERE user = ? ORDER BY agent", user)
        return {agent: json.loads(notes) for agent, notes in rows}

    def save(self, user: str, agent: str, notes: dict[str, Any]) -> None:
        self._agents.add(agent)
        if notes:
            self._db.run("REPLACE INTO notes VALUES (?, ?, ?)", user, agent, json.dumps(notes))
        else:
            self._db.run("DELETE FROM notes WHERE user = ? AND agent = ?", user, agent)

    def erase(self, user: str) -> int:
        """Erase all of the user's notes, and return how many keys they had."""
        count = sum(map(len, self.of_user(user).values()))
        self._db.run("DELETE FROM notes WHERE user = ?", user)
        return count
