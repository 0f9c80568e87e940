"""Tasks: each request, from the commit that accepts it to its answer."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from talkbridge.bells import Bell
from talkbridge.store.database import Database

TaskState = Literal["waiting", "running", "completed", "failed"]
# Where the answer goes: a reply to `message_id`, a notice in `room`, or nowhere until the caller asks.
Delivery = Literal["reply", "notice", "fetched"]
PartKind = Literal["card", "confirmation", "notice"]


@dataclass(frozen=True, slots=True)
class File:
    name: str
    media_type: str
    size: int
    voice: bool
    path: str


@dataclass(frozen=True, slots=True, kw_only=True)
class NewTask:
    agent: str
    channel: str
    delivery: Delivery
    text: str
    user: str | None = None
    room: str | None = None
    message_id: int | None = None
    key: str | None = None
    chat: str | None = None
    quote: str | None = None
    context: Mapping[str, Any] = field(default_factory=dict)
    files: Sequence[File] = ()
    root: int | None = None
    resumes: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Task(NewTask):
    id: int
    state: TaskState
    attempts: int
    step: str | None
    step_at: float | None
    plan: list[dict[str, str]] | None
    answer: str | None
    private: bool
    detail_url: str | None
    settled: bool
    created_at: float
    ended_at: float | None

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Task":
        decoded = {
            "context": json.loads(row["context"]),
            "files": [File(**file) for file in json.loads(row["files"])],
            "plan": json.loads(row["plan"] or "null"),
        }
        return cls(**{**row, **decoded})


@dataclass(frozen=True, slots=True)
class Part:
    kind: PartKind
    text: str
    ok: bool


def chat_key(agent: str, user: str, *place: str | int) -> str:
    """A chat is one user and one agent in one place, such as a room or a session."""
    return json.dumps([agent, user, *place])


class TaskTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def changed(self, root: int) -> Bell:
        """Notified when this task, a resume of it, or one of their proposals changes."""
        return self._db.bells["task", root]

    def notify(self, task: Task) -> None:
        self._db.bells.notify(("task", task.root or task.id))

    def add(self, new: NewTask) -> Task:
        columns = {column.name: getattr(new, column.name) for column in fields(NewTask)}
        columns["context"] = json.dumps(dict(new.context))
        columns["files"] = json.dumps([asdict(file) for file in new.files])
        return Task.from_row(self._db.insert("tasks", **columns, created_at=self._db.now()))

    def get(self, task_id: int) -> Task | None:
        return next(iter(self._select("id = ?", task_id)), None)

    def by_key(self, key: str) -> Task | None:
        return next(iter(self._select("key = ?", key)), None)

    def with_resumes(self, root: int) -> list[Task]:
        return self._select("id = ?1 OR root = ?1 ORDER BY id", root)

    def in_state(self, state: Literal["waiting", "running"]) -> list[Task]:
        return self._select("NOT settled AND state = ? ORDER BY id", state)

    def count(self, state: Literal["waiting", "running"]) -> int:
        return int(self._db.value("SELECT count(*) FROM tasks WHERE NOT settled AND state = ?", state))

    def count_waiting_for(self, user: str) -> int:
        sql = "SELECT count(*) FROM tasks WHERE NOT settled AND state = 'waiting' AND user = ?"
        return int(self._db.value(sql, user))

    def earlier_in_chat(self, task: Task, limit: int) -> list[sqlite3.Row]:
        """The `text`, `answer`, `resumes` and `private` of completed tasks, newest first."""
        sql = """SELECT text, answer, resumes, private FROM tasks
                 WHERE chat = ? AND id < ? AND state = 'completed' ORDER BY id DESC LIMIT ?"""
        return self._db.rows(sql, task.chat, task.id, limit)

    def start(self, task_id: int) -> Task | None:
        sql = """UPDATE tasks SET state = 'running', attempts = attempts + 1
                 WHERE id = ? AND state = 'waiting' RETURNING *"""
        row = self._db.row(sql, task_id)
        return Task.from_row(row) if row else None

    def update(self, task: Task, **columns: object) -> Task:
        self._db.update("tasks", "id = ?", task.id, **columns)
        self.notify(task)
        return self._select("id = ?", task.id)[0]

    def add_part(self, task: Task, part: Part) -> None:
        self._db.insert("parts", task=task.id, **asdict(part))

    def parts(self, task: Task) -> list[Part]:
        rows = self._db.rows("SELECT kind, text, ok FROM parts WHERE task = ? ORDER BY id", task.id)
        return [Part(**row) for row in rows]

    def proposers(self, number: int) -> list[Task]:
        return self._select("id IN (SELECT task FROM task_proposals WHERE proposal = ?) ORDER BY id", number)

    def _select(self, where: str, *parameters: object) -> list[Task]:
        return [
            Task.from_row(row) for row in self._db.rows(f"SELECT * FROM tasks WHERE {where}", *parameters)
        ]
