"""What a chat's history is made from: its latest tasks, with their rounds of tool calls."""

import sqlite3
from collections.abc import Sequence

from talkbridge.boundary import round_to_json, rounds_from_json
from talkbridge.sdk.outputs import ToolRound
from talkbridge.store.database import Database
from talkbridge.store.tasks import Task

_ROUNDS = "SELECT group_concat(round) FROM (SELECT round FROM tool_rounds WHERE task = {task} ORDER BY id)"


class HistoryTable:
    """Reads a chat's latest tasks, and records which of them have given way."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def before(self, task: Task, limit: int) -> list[sqlite3.Row]:
        """The columns that make a history, of the tasks before this one in its chat, newest first."""
        sql = f"""SELECT id, root, resumes, state, message_id, text, quote, files, answer, audience, erased,
                         forgotten, in_history, personal, coalesce(started_at, created_at) AS at,
                         ({_ROUNDS.format(task="tasks.id")}) AS rounds,
                         EXISTS (SELECT 1 FROM task_proposals WHERE task = tasks.id) AS has_proposals
                  FROM tasks WHERE chat = ? AND id < ? ORDER BY id DESC LIMIT ?"""
        return self._db.rows(sql, task.chat, task.id, limit) if task.chat else []

    def add_round(self, task_id: int, round_: ToolRound) -> None:
        self._db.insert("tool_rounds", task=task_id, round=round_to_json(round_))

    def rounds(self, task_id: int) -> Sequence[ToolRound]:
        return rounds_from_json(self._db.value(_ROUNDS.format(task="?"), task_id) or "")

    def erase_rounds(self, task_id: int) -> None:
        self._db.run("DELETE FROM tool_rounds WHERE task = ?", task_id)

    def abridge(self, task_id: int, rounds: Sequence[ToolRound]) -> None:
        """Have the history show only the start of the task's texts, and these rounds in place of its own."""
        self._db.update("tasks", "id = ?", task_id, in_history="abridged")
        self.erase_rounds(task_id)
        for round_ in rounds:
            self.add_round(task_id, round_)

    def drop(self, task_id: int) -> None:
        """Have the history begin after this task."""
        self._db.update("tasks", "id = ?", task_id, in_history="dropped")
        self.erase_rounds(task_id)
