"""The agent API's chats. A chat has no row of its own: it is the tasks that share a `chat`."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from talkbridge.store.database import Database
from talkbridge.store.tasks import Task


@dataclass(frozen=True, slots=True)
class ChatSummary:
    """A chat as the API lists it."""

    id: str
    agent: str
    opening: str
    """The oldest request that is still kept."""
    latest_task: int
    working: bool
    settled: bool
    is_private: bool
    created_at: float
    updated_at: float


class ChatTable:
    """Read-only queries that group the API's tasks into chats."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, chat: str, user: str) -> ChatSummary | None:
        sql = """SELECT chat AS id, agent,
                        (SELECT text FROM tasks WHERE chat = ?1 ORDER BY id LIMIT 1) AS opening,
                        max(id) AS latest_task, max(ended_at IS NULL) AS working, min(settled) AS settled,
                        max(json_extract(audience, '$.kind') != 'room') AS is_private,
                        min(created_at) AS created_at,
                        max(coalesce(ended_at, created_at)) AS updated_at
                 FROM tasks WHERE chat = ?1 AND origin = 'api' AND +user = ?2 COLLATE NOCASE GROUP BY chat"""
        row = self._db.row(sql, chat, user)
        return ChatSummary(**row) if row else None

    def of_user(self, user: str, agents: Collection[str], *, before: int, limit: int) -> list[ChatSummary]:
        """The chats whose latest task is older than `before`, the most recent first."""
        sql = """SELECT chat FROM tasks
                 WHERE origin = 'api' AND user = ? COLLATE NOCASE
                   AND agent IN (SELECT value FROM json_each(?))
                 GROUP BY chat HAVING max(id) < ? ORDER BY max(id) DESC LIMIT ?"""
        rows = self._db.rows(sql, user, json.dumps(list(agents)), before, limit)
        return [chat for row in rows if (chat := self.get(row["chat"], user))]

    def tasks(self, chat: str, *, before: int, limit: int) -> list[Task]:
        """The newest of the tasks older than `before`, oldest first."""
        sql = "SELECT * FROM tasks WHERE chat = ? AND id < ? ORDER BY id DESC LIMIT ?"
        return [Task.from_row(row) for row in reversed(self._db.rows(sql, chat, before, limit))]

    def plan(self, chat: str) -> list[dict[str, str]] | None:
        sql = "SELECT * FROM tasks WHERE chat = ? AND plan IS NOT NULL ORDER BY id DESC LIMIT 1"
        row = self._db.row(sql, chat)
        return Task.from_row(row).plan if row else None
