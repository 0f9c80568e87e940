"""What each task used: a model's tokens, and tools."""

from dataclasses import astuple

from talkbridge.sdk.outputs import ToolUse, Usage
from talkbridge.store.database import Database


class UsageTable:
    """Each task's tokens, summed by model, and its tool calls."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add_tokens(self, task_id: int, usage: Usage) -> None:
        sql = """INSERT INTO usage VALUES (?1, ?2, ?3, ?4) ON CONFLICT (task, model) DO UPDATE
                 SET input_tokens = input_tokens + ?3, output_tokens = output_tokens + ?4"""
        self._db.run(sql, task_id, *astuple(usage))

    def add_tool(self, task_id: int, use: ToolUse) -> None:
        self._db.insert("tool_uses", task=task_id, tool=use.tool, error=use.error)

    def tokens(self, task_id: int) -> list[Usage]:
        rows = self._db.rows("SELECT model, input_tokens, output_tokens FROM usage WHERE task = ?", task_id)
        return [Usage(**row) for row in rows]

    def tools(self, task_id: int) -> list[ToolUse]:
        rows = self._db.rows("SELECT tool, error FROM tool_uses WHERE task = ? ORDER BY id", task_id)
        return [ToolUse(**row) for row in rows]
