"""What each task used: a model's tokens, and tools."""

from collections import Counter
from datetime import datetime, time, timedelta

from talkbridge.sdk.outputs import ToolUse, Usage
from talkbridge.store.database import Database
from talkbridge.store.origin import Origin


def payer_of(user: str | None, origin: Origin) -> str:
    """Whose `daily_tokens` a task uses. An agent's schedules count as one person, and so do its alerts."""
    return user.lower() if user else "(schedules)" if origin is Origin.SCHEDULE else "(alerts)"


class UsageTable:
    """Each task's tokens, summed by model, and its tool calls."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add_tokens(self, task_id: int, usage: Usage) -> None:
        sql = """INSERT INTO usage VALUES (?1, ?2, ?3, ?4) ON CONFLICT (task, model) DO UPDATE
                 SET input_tokens = input_tokens + ?3, output_tokens = output_tokens + ?4"""
        self._db.run(sql, task_id, usage.model, usage.input_tokens, usage.output_tokens)

    def day(self) -> tuple[float, float]:
        """This machine's last midnight and its next. A person could move their own, by changing zone."""
        today = datetime.fromtimestamp(self._db.now()).date()  # noqa: DTZ006
        start, end = (datetime.combine(day, time()).timestamp() for day in (today, today + timedelta(1)))
        return start, end

    def today(self, agent: str) -> Counter[str]:
        """The tokens of the agent's tasks that ended today or have yet to end, by `payer_of`."""
        sql = """SELECT user, origin, sum(input_tokens + output_tokens) FROM (
                     SELECT id, user, origin, agent FROM tasks
                     WHERE settled AND ended_at >= ?2 AND ended_at < ?3
                     UNION ALL
                     SELECT id, user, origin, agent FROM tasks
                     WHERE NOT settled AND coalesce(ended_at, ?2) >= ?2
                 ) CROSS JOIN usage ON task = id WHERE agent = ?1 GROUP BY user, origin"""
        used: Counter[str] = Counter()
        for user, origin, tokens in self._db.rows(sql, agent, *self.day()):
            used[payer_of(user, Origin(origin))] += tokens
        return used

    def add_tool(self, task_id: int, use: ToolUse) -> None:
        self._db.insert("tool_uses", task=task_id, tool=use.tool, error=use.error)

    def tokens(self, task_id: int) -> list[Usage]:
        rows = self._db.rows("SELECT model, input_tokens, output_tokens FROM usage WHERE task = ?", task_id)
        return [Usage(**row) for row in rows]

    def tools(self, task_id: int) -> list[ToolUse]:
        rows = self._db.rows("SELECT tool, error FROM tool_uses WHERE task = ? ORDER BY id", task_id)
        return [ToolUse(**row) for row in rows]
