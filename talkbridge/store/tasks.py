"""Tasks: each request, from the commit that accepts it to its answer."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from talkbridge.common.notifier import Notifier
from talkbridge.common.text import storable
from talkbridge.language import Text
from talkbridge.language.message import from_json, to_json
from talkbridge.sdk.outputs import Ask, Todo
from talkbridge.store.audience import EVERYONE, Audience
from talkbridge.store.database import Database
from talkbridge.store.origin import FETCHED, Origin, Person
from talkbridge.store.texts import from_column, to_column

TaskEnding = Literal["completed", "failed", "stopped"]
TaskState = Literal["waiting", "running"] | TaskEnding
# How much of a task has been erased: all that it said; that and the message that it quotes; or everything.
Erased = Literal["answer", "quote", "request"]
PartKind = Literal["card", "confirmation", "notice", "file"]


@dataclass(frozen=True, slots=True)
class StoredAttachment:
    """A file that came with a request. Its content stays in Nextcloud."""

    name: str
    media_type: str
    size: int
    voice: bool
    quoted: bool = False
    """It came with the message that the request replies to."""


@dataclass(frozen=True, slots=True, kw_only=True)
class NewTask:
    """A request as a channel submits it."""

    agent: str
    origin: Origin
    text: str
    person: Person | None = None
    """Who asked. An alert and a schedule have nobody."""
    room: str | None = None
    thread: int | None = None
    message_id: int | None = None
    """The message that asked, if the origin is a message."""
    parent_post: int | None = None
    """The alert's report, to which the task's posts are replies."""
    key: str | None = None
    """What the channel calls the request, so that a repeat of it is accepted only once."""
    chat: str | None = None
    quote: str | None = None
    quoted_id: int | None = None
    expires_at: float | None = None
    """When Talk expires its message or, if it has none, its latest post."""
    quote_expires_at: float | None = None
    context: Mapping[str, Any] = field(default_factory=dict)
    files: Sequence[StoredAttachment] = ()
    audience: Audience = EVERYONE
    personal: bool = False
    """Whether it has been shown its asker's own data, or something that drew on that."""
    knows_notes: bool = False
    """Whether its model has the asker's notes. They must not leak, but are trusted as input."""
    root: int | None = None
    """For a resume, the task that began the work."""
    resumes: int | None = None
    """For a resume, the task whose proposals have ended."""

    @property
    def user(self) -> str | None:
        """The id of the person who asked."""
        return self.person.id if self.person else None

    @property
    def could_leak(self) -> bool:
        """Whether what it says could hold its asker's own data."""
        return self.personal or self.knows_notes


@dataclass(frozen=True, slots=True, kw_only=True)
class Task(NewTask):
    """A stored task: one run of an agent's handler or `resume`. `Conclusion` describes how it ended."""

    id: int
    state: TaskState
    attempts: int
    step: Text | None
    step_at: float | None
    plan: list[dict[str, str]] | None
    answer: Text | None
    question: Ask | None
    silent: bool
    detail_url: str | None
    error: str | None
    forgotten: bool
    """Whether `new` has taken it out of its chat's history."""
    in_history: Literal["whole", "abridged", "dropped"]
    """How much of it is left in its chat's history, which gives way as it grows."""
    erased: Erased | None
    settled: bool
    """Whether it has ended, and so have all its proposals."""
    created_at: float
    started_at: float | None
    ended_at: float | None

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Task":
        columns = dict(zip(row.keys(), row, strict=True))
        user, name = columns.pop("user"), columns.pop("user_name")
        decoded = {
            "origin": Origin(row["origin"]),
            "person": Person(user, name) if user else None,
            "audience": Audience.from_json(row["audience"]),
            "personal": bool(row["personal"]),
            "knows_notes": bool(row["knows_notes"]),
            "context": json.loads(row["context"]),
            "files": [StoredAttachment(**file) for file in json.loads(row["files"])],
            "plan": row["plan"] and json.loads(row["plan"]),
            "question": row["question"] and _question_from_json(row["question"]),
            "answer": from_column(row["answer"]),
            "step": from_column(row["step"]),
        }
        return cls(**columns | decoded)


@dataclass(frozen=True, slots=True, kw_only=True)
class Conclusion:
    """How a task ends."""

    state: TaskEnding
    answer: Text = ""
    """The agent's answer if it completed, and otherwise the reason."""
    question: Ask | None = None
    silent: bool = False
    """Nothing is to be said in place of an empty answer."""
    detail_url: str | None = None
    error: str | None = None
    """The cause of a failure, such as a traceback. Only the admin sees it."""


@dataclass(frozen=True, slots=True)
class Part:
    """An output other than the answer, kept for a caller who fetches it."""

    kind: PartKind
    text: Text
    ok: bool = True


def _question_to_json(question: Ask) -> str:
    return json.dumps({"text": to_json(question.text), "choices": question.choices, "state": question.state})


def _question_from_json(stored: str) -> Ask:
    question = json.loads(stored)
    return Ask(from_json(question.pop("text")), **question)


def chat_key(agent: str, user: str, *place: str | int) -> str:
    """The id of a chat: one user and one agent in one place, such as a room or a session."""
    return json.dumps([agent, user, *place])


def room_chat(agent: str, user: str, room: str, thread: int | None = None) -> str:
    """The key of a user's chat with an agent in a room, or in one of its threads."""
    return chat_key(agent, user, "room", room, thread or 0)


class TaskTable:
    """The stored tasks, with their parts."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def changed(self, root: int) -> Notifier:
        """Notified when this task, a resume of it, or one of their proposals changes."""
        return self._db.notifiers["task", root]

    def notify(self, task: Task) -> None:
        self._db.notifiers.notify(("task", task.root or task.id))

    def add(self, new: NewTask) -> Task:
        columns = {column.name: getattr(new, column.name) for column in fields(NewTask)}
        person = columns.pop("person")
        columns |= {"user": new.user, "user_name": storable(person.name) if person else ""}
        columns["audience"] = new.audience.to_json()
        columns["context"] = json.dumps(dict(new.context))
        columns["files"] = json.dumps([asdict(file) for file in new.files])
        return Task.from_row(self._db.insert("tasks", **columns, created_at=self._db.now()))

    def skip_ids(self, count: int) -> None:
        self._db.skip_ids_through("tasks", self._db.last_id("tasks") + count)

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

    def from_on_in_chat(self, task: Task) -> list[Task]:
        """This task, and those that came after it in its chat, or in a chat that one of them was moved to."""
        where = """id = ?1 OR id > ?1 AND chat IN (
                       SELECT ?2 UNION SELECT chat FROM tasks
                       WHERE id > ?1 AND room = ?3 AND thread IS ?4 AND user = ?5 AND agent = ?6
                   ) ORDER BY id"""
        return self._select(where, task.id, task.chat, task.room, task.thread, task.user, task.agent)

    def asked_by(self, room: str, message_id: int) -> list[Task]:
        """The task of this message, and its resumes."""
        return self._select("room = ? AND message_id = ? ORDER BY id", room, message_id)

    def quoting(self, room: str, message_id: int) -> list[Task]:
        return self._select("quoted_id = ? AND +room = ? ORDER BY id", message_id, room)

    def shown_in(self, room: str) -> list[Task]:
        """The tasks that answer in this room, and whose requests have not been erased."""
        return self._select("room = ? AND origin NOT IN (?, ?) AND erased IS NOT 'request'", room, *FETCHED)

    def forget_ids_after(self, room: str, message_id: int) -> None:
        """Untie finished tasks from later messages, whose ids a restored Nextcloud will give to others."""
        for column in ("message_id", "quoted_id"):
            self._db.update(
                "tasks", f"room = ? AND settled AND {column} > ?", room, message_id, **{column: None}
            )

    def rooms(self) -> set[str]:
        """The tokens of the rooms that have a task."""
        return {room for (room,) in self._db.rows("SELECT DISTINCT room FROM tasks WHERE room IS NOT NULL")}

    def of_user(self, user: str) -> list[Task]:
        return self._select("user = ? COLLATE NOCASE ORDER BY id", user)

    def expired(self, now: float) -> list[Task]:
        """The tasks whose message, or quoted message, Talk has expired.

        One that no message asked for counts only once its work is over and posted.
        """
        where = """id IN (SELECT id FROM tasks WHERE expires_at <= ?1
                          UNION SELECT id FROM tasks WHERE quote_expires_at <= ?1)
                   AND (message_id IS NOT NULL OR settled AND NOT EXISTS (
                       SELECT 1 FROM posts WHERE task = tasks.id AND +posts.state = 'waiting'))"""
        return self._select(where, now)

    def expire_with_post(self, task_id: int, at: float) -> None:
        """Have a task that no message asked for, such as a schedule's, expire when its post does."""
        where = "id = ? AND message_id IS NULL AND origin NOT IN (?, ?) AND erased IS NOT 'request'"
        self._db.update("tasks", where, task_id, *FETCHED, expires_at=at)

    def latest_in_chat(self, chat: str) -> Task | None:
        return next(iter(self._select("chat = ? ORDER BY id DESC LIMIT 1", chat)), None)

    def open_question(self, chat: str, since: float, until: float, *, before: int | None) -> Ask | None:
        """The latest question asked between those times, unless a request has followed it."""
        where = """id IN (
                       SELECT id FROM tasks
                       WHERE chat = ?1 AND id < coalesce(?4, 1 << 62) ORDER BY id DESC LIMIT 50
                   )
                   AND question IS NOT NULL AND NOT forgotten AND ended_at BETWEEN ?2 AND ?3
                   AND NOT EXISTS (
                       SELECT 1 FROM tasks AS later
                       WHERE later.chat = ?1 AND later.id > tasks.id AND later.id < coalesce(?4, 1 << 62)
                         AND later.resumes IS NULL AND later.created_at >= tasks.ended_at
                   ) ORDER BY ended_at DESC LIMIT 1"""
        return next((task.question for task in self._select(where, chat, since, until, before)), None)

    def unsettled_in_chat(self, chat: str) -> list[Task]:
        """The chat's unsettled tasks, with those that were asked for there and have moved to another."""
        near = self._select(
            "NOT settled AND (+chat = ?1 OR +chat > '' AND instr(?1, room)) ORDER BY +id", chat
        )
        return [
            task
            for task in near
            if chat in (task.chat, room_chat(task.agent, task.user or "", task.room or "", task.thread))
        ]

    def forget_chat(self, chat: str, message_id: int) -> None:
        """Start the chat's history afresh. `message_id` is that of the `new` which asked for this."""
        self._db.run("REPLACE INTO chat_starts VALUES (?, ?)", chat, message_id)
        self._db.update("tasks", "chat = ? AND NOT forgotten", chat, forgotten=True)

    def start_of_chat(self, task: Task) -> int:
        """The id of the latest `new` in the task's chat, if that came before its request. Otherwise 0."""
        sql = "SELECT message_id FROM chat_starts WHERE chat = ? AND message_id < ?"
        return int(self._db.value(sql, task.chat, task.message_id) or 0)

    def start(self, task_id: int) -> Task | None:
        """Make a waiting task running. If it is in any other state, change nothing and return None."""
        sql = """UPDATE tasks SET state = 'running', attempts = attempts + 1, started_at = ?
                 WHERE id = ? AND state = 'waiting' RETURNING *"""
        row = self._db.row(sql, self._db.now(), task_id)
        return Task.from_row(row) if row else None

    def put_back(self, task: Task) -> Task:
        """Make a task wait again, after an interruption."""
        return self._change(task, state="waiting")

    def set_transcript(self, task: Task, voice: StoredAttachment, said: str) -> Task:
        """Store a recording's text as the request or its quote, unless that was erased meanwhile."""
        task = self._select("id = ?", task.id)[0]
        if voice not in task.files:
            return task
        return self._change(task, quote=said) if voice.quoted else self._change(task, text=said)

    def narrow(self, task: Task, audience: Audience) -> Task:
        """Leave only those in the task's audience who are in this one too."""
        narrowed = task.audience.narrowed(audience)
        if narrowed == task.audience:
            return task
        stored = self.get(task.id) or task  # another of its queries may have narrowed it meanwhile
        return self._change(task, audience=narrowed.narrowed(stored.audience).to_json())

    def mark_personal(self, task: Task) -> Task:
        """Record that the task is shown its asker's own data, so that only they may read what it says."""
        return self.inherit_personal(self.narrow(task, Audience.only(task.user)))

    def inherit_personal(self, task: Task) -> Task:
        """Record that the task is shown something that drew on its asker's own data."""
        return task if task.personal else self._change(task, personal=True)

    def mark_notes_known(self, task: Task) -> None:
        with self._db.transaction(synced=False):
            self._change(task, knows_notes=True)

    def can_see_personal_post(self, task: Task) -> bool:
        """Whether the task quotes, or can read in its room, a private post of its asker's personal work."""
        sql = """SELECT 1 FROM tasks INDEXED BY tasks_personal CROSS JOIN posts ON posts.task = tasks.id
                 WHERE personal AND user = ?1 AND +posts.room = ?2 AND posts.audience = tasks.audience
                   AND (+posts.message_id = ?3 OR +posts.message_id > coalesce(
                       (SELECT message_id FROM chat_starts WHERE chat = ?4 AND message_id < ?5), 0))"""
        return bool(self._db.row(sql, task.user, task.room, task.quoted_id, task.chat, task.message_id))

    def set_step(self, task: Task, step: Text) -> Task:
        return self._change(task, step=to_column(step), step_at=self._db.now())

    def set_plan(self, task: Task, todos: Sequence[Todo]) -> Task:
        return self._change(task, plan=json.dumps([asdict(todo) for todo in todos]))

    def end(self, task: Task, conclusion: Conclusion) -> Task:
        columns = {column.name: getattr(conclusion, column.name) for column in fields(Conclusion)}
        columns["answer"] = to_column(conclusion.answer)
        columns["question"] = conclusion.question and _question_to_json(conclusion.question)
        return self._change(task, **columns, ended_at=self._db.now())

    def settle(self, task: Task) -> None:
        self._db.update("tasks", "id = ?", task.id, settled=True)
        self.notify(task)

    def note_file_read(self, task: Task) -> None:
        with self._db.transaction(synced=False):
            self._db.run("INSERT OR IGNORE INTO file_readers VALUES (?)", task.root or task.id)

    def has_read_a_file(self, task: Task) -> bool:
        """Whether the agent has read a room's file or a team's document, at any point of the task's work."""
        return bool(self._db.row("SELECT 1 FROM file_readers WHERE task = ?", task.root or task.id))

    def add_part(self, task: Task, part: Part) -> None:
        self._db.insert("parts", task=task.id, kind=part.kind, text=to_column(part.text), ok=part.ok)

    def parts(self, task: Task) -> list[Part]:
        rows = self._db.rows("SELECT kind, text, ok FROM parts WHERE task = ? ORDER BY id", task.id)
        return [Part(kind, from_column(text), ok) for kind, text, ok in rows]

    def proposers(self, number: int) -> list[Task]:
        """The tasks that opened or joined this proposal, oldest first."""
        return self._select("id IN (SELECT task FROM task_proposals WHERE proposal = ?) ORDER BY id", number)

    def _change(self, task: Task, **columns: object) -> Task:
        row = self._db.update_row("tasks", task.id, **columns)
        self.notify(task)
        return Task.from_row(row)

    def _select(self, where: str, *parameters: object) -> list[Task]:
        return [
            Task.from_row(row) for row in self._db.rows(f"SELECT * FROM tasks WHERE {where}", *parameters)
        ]
