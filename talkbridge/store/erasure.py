"""Erases what people and agents said, with the copies of it, once it is gone from Talk.

The rows stay, and so do a proposal's terms and the audit trail: they are the record of what was done.
"""

import json
from collections.abc import Iterable, Set
from dataclasses import asdict
from typing import get_args

from talkbridge.common.text import one_line, words
from talkbridge.language import Message
from talkbridge.store.audience import EVERYONE
from talkbridge.store.copies import is_about
from talkbridge.store.database import Database
from talkbridge.store.history import HistoryTable
from talkbridge.store.operations import ReplyContent
from talkbridge.store.posts import PostTable
from talkbridge.store.proposals import ProposalTable
from talkbridge.store.relays import RelayTable
from talkbridge.store.reminders import ReminderTable
from talkbridge.store.sources import Source, SourceTable
from talkbridge.store.tasks import Erased, Task, TaskTable
from talkbridge.store.texts import to_column

_QUOTE_GONE = Message("task_answer.quote_gone")

_DEPTHS = get_args(Erased)
_SHORTEST_WORD = 5
_SHORTEST_WITH_DIGIT = 3


class Erasure:
    """Erases a message's text from the store, and any later answer in its chat that repeats words of it."""

    def __init__(
        self,
        database: Database,
        tasks: TaskTable,
        history: HistoryTable,
        proposals: ProposalTable,
        posts: PostTable,
        relays: RelayTable,
        sources: SourceTable,
    ) -> None:
        self._db = database
        self._tasks = tasks
        self._history = history
        self._proposals = proposals
        self._posts = posts
        self._relays = relays
        self._sources = sources
        self._erased_words: dict[int, set[str]] = {}  # erased words that a running task has read
        self._unsent: set[int] = set()  # posts that hold an erased answer, and are still owed
        self._is_in_log = True  # the last run may have ended before it could empty the log

    def erase_message(self, room: str, message_id: int) -> None:
        """Erase a request, an answer or a quoted message, whichever this one was."""
        with self._db.transaction():
            self._is_in_log |= self._relays.retract_message(room, message_id)
            self._is_in_log |= bool(ReminderTable(self._db).erase_asked_by(room, message_id))
            for task in self._tasks.asked_by(room, message_id):
                self._erase_request(task)
            for task in self._tasks.quoting(room, message_id):
                self._erase_quote(task)
            self._erase_source(Source(room, message_id))
            self._erase_source(Source(room, message_id, is_file=True))
            for post in self._posts.behind(room, message_id):
                if post.task and (author := self._tasks.get(post.task)):
                    self._erase_repeats(author, _distinctive_words(author.answer))
                    self._erase(author, "answer")
                    continue
                for proposal in filter(None, map(self._proposals.get, post.proposals)):
                    said = _distinctive_words(proposal.result) if proposal.agents_words else set()
                    for task in self._tasks.proposers(proposal.number):
                        self._erase_repeats(task, said)
                    self._erase_result(proposal.number)

    def replace_message(self, room: str, message_id: int, *, text: str, quote: str) -> None:
        """Apply an edit. `text` is the message as a request, and `quote` as another request quotes it."""
        with self._db.transaction():
            for task in self._tasks.asked_by(room, message_id):
                if task.erased != "request":
                    self._overwrite(task, text=text)
                    self._erase_reasons_unless_in(task, text)
                    self._erase_repeats(task, _distinctive_words(task.text) - _distinctive_words(text))
            for task in self._tasks.quoting(room, message_id):
                self._overwrite(task, quote=quote)
                self._erase_repeats(task, _distinctive_words(task.quote) - _distinctive_words(quote))
            self._erase_source(Source(room, message_id), left=quote)

    def erase_room(self, room: str, *, before: int | None = None) -> None:
        """Erase the room's finished work, or with `before` all that was asked before that message."""
        with self._db.transaction():
            self._is_in_log |= self._relays.retract_room(room, before=before)
            for task in self._tasks.shown_in(room):
                if task.settled or (before and task.message_id and task.message_id < before):
                    self._erase(task, "request")

    def erase_rooms_except(self, present: Set[str]) -> None:
        """Erase the finished work of every other room: it is deleted, or the bot cannot see its deletions.

        A task with a waiting post is left for a later call, since the bot may be added again.
        """
        with self._db.transaction():
            for room in self._relays.rooms() - present:
                self._is_in_log |= self._relays.retract_room(room)
            for room in self._tasks.rooms() - present:
                owed = {post.task for post in self._posts.waiting_in(room)}
                for task in self._tasks.shown_in(room):
                    if task.settled and task.id not in owed:
                        self._erase(task, "request")

    def erase_user(self, user: str) -> int:
        """Erase a user's tasks on every channel, others' quotes of them, and the reasons for their denials.

        Returns how many of their requests had not been erased before.
        """
        with self._db.transaction():
            self._is_in_log |= self._relays.retract_user(user)
            tasks = self._tasks.of_user(user)
            for task in tasks:
                self.erase_task(task)
                quoting = (
                    self._tasks.quoting(task.room, task.message_id) if task.room and task.message_id else ()
                )
                for other in quoting:
                    self._erase_quote(other)
            denied = to_column(Message("closure.denied", who=user))
            self._db.update(
                "proposals", "state = 'denied' AND decided_by = ? COLLATE NOCASE", user, result=denied
            )
            self._db.run(
                "DELETE FROM responses WHERE key IN (SELECT id FROM keys WHERE user = ? COLLATE NOCASE)", user
            )
        return sum(task.erased != "request" and not task.resumes for task in tasks)

    def erase_task(self, task: Task) -> None:
        self._erase(task, "request")

    def erase_expired(self) -> None:
        """Erase each request and quote whose message Talk has expired."""
        now = self._db.now()
        self._is_in_log |= self._relays.retract_expired()
        if expired := self._tasks.expired(now):
            with self._db.transaction():
                for task in expired:
                    is_request = task.expires_at is not None and task.expires_at <= now
                    (self._erase_request if is_request else self._erase_quote)(task)
                    if task.room and (message_id := task.message_id if is_request else task.quoted_id):
                        self._erase_source(Source(task.room, message_id, is_file=True))

    def note_ended(self, task: Task) -> Task:
        """Erase what a task said after an erasure during its run, and return the task as it then is.

        Call it once the task's posts are queued.
        """
        forbidden = self._erased_words.pop(task.id, None)
        if task.erased or (forbidden and self._repeats(task, forbidden)):
            self._erase(task, task.erased or "answer")
            return self._tasks.get(task.id) or task
        if forbidden:
            self._erase_rounds_with(task, forbidden)
        self._sources.note_ended(
            task.id, lambda: _distinctive_words([self._said_by(task), self._calls_of(task)])
        )
        return task

    def note_erased(self) -> None:
        """Have the log emptied, because another table has erased someone's words."""
        self._is_in_log = True

    def empty_log(self) -> None:
        """Empty SQLite's write-ahead log, if erased text may still be in it. Call this often."""
        for post_id in list(self._unsent):
            if self._db.row("SELECT 1 FROM posts WHERE id = ? AND state != 'waiting'", post_id):
                self._unsent.remove(post_id)
                self._is_in_log = True
        if self._is_in_log:
            self._is_in_log = not self._db.empty_log()

    def _erase_request(self, task: Task) -> None:
        self._erase_repeats(task, _distinctive_words(task.text) | _distinctive_words(task.answer))
        self._erase(task, "request")

    def _erase_source(self, source: Source, left: str = "") -> None:
        """Erase the answers that repeat a message or a file that their tasks read in the room."""
        for task_id, lost in self._sources.take_out(source, left).items():
            if not (task := self._tasks.get(task_id)):
                continue
            self._erase_repeats(task, _distinctive_words(task.answer if lost is None else list(lost)))
            if lost is None:
                self._erase(task, "answer")

    def _erase_reasons_unless_in(self, task: Task, text: str) -> None:
        for proposal in self._proposals.of_task(task.id):
            if proposal.asker == task.user and proposal.reason not in one_line(text):
                self._db.update("proposals", "number = ?", proposal.number, reason="")
                self._relays.retract_message(task.room or "", task.message_id or 0)

    def _erase_quote(self, task: Task) -> None:
        own_files = json.dumps([asdict(file) for file in task.files if not file.quoted])
        self._overwrite(task, quote=None, quoted_id=None, quote_expires_at=None, files=own_files)
        if task.attempts or task.resumes:  # otherwise the agent has yet to see it
            self._erase_repeats(task, _distinctive_words(task.quote) | _distinctive_words(task.answer))
            self._erase(task, "quote")

    def _erase_repeats(self, source: Task, erased: Set[str]) -> None:
        """Erase each answer in the chat, from this task on, that has one of these words from its history."""
        for task in self._tasks.from_on_in_chat(source) if erased else ():
            forbidden = erased - _distinctive_words(task.text)
            if task.state == "running":
                self._erased_words.setdefault(task.id, set()).update(forbidden)
            elif task.ended_at and self._repeats(task, forbidden):
                self._erase(task, "answer")
            else:
                self._erase_rounds_with(task, forbidden)

    def _erase_rounds_with(self, task: Task, erased: Set[str]) -> None:
        """Erase the task's tool calls and their results, if they have one of these words."""
        if _has_any(self._calls_of(task), erased):
            self._history.erase_rounds(task.id)
            self._is_in_log = True

    def _calls_of(self, task: Task) -> list[object]:
        return [
            (round_.text, _values_in(call.arguments), call.result)
            for round_ in self._history.rounds(task.id)
            for call in round_.calls
        ]

    def _repeats(self, task: Task, erased: Set[str]) -> bool:
        """Whether anything that the task said has one of these words."""
        return _has_any(self._said_by(task), erased)

    def _said_by(self, task: Task) -> list[object]:
        said: list[object] = [task.answer, task.step, task.error, task.detail_url, task.plan]
        said += [task.question.state, task.question.choices] if task.question else []
        said += [state for _, state in self._proposals.resume_states(task.id)]
        said += [(proposal.evidence, proposal.reason) for proposal in self._proposals.of_task(task.id)]
        said += [row[0] for row in self._db.rows("SELECT error FROM tool_uses WHERE task = ?", task.id)]
        return said

    def _erase(self, task: Task, depth: Erased) -> None:
        erased = self._db.value("SELECT erased FROM tasks WHERE id = ?", task.id)
        depth = max(depth, erased or depth, key=_DEPTHS.index)
        columns = dict.fromkeys(("answer", "step", "plan", "question", "detail_url", "error"))
        if depth == "request":
            columns |= dict.fromkeys(("quote", "quoted_id", "expires_at", "quote_expires_at"))
            columns |= {"text": "", "files": "[]", "context": "{}"}
        self._overwrite(task, **columns, erased=depth)
        self._db.run("DELETE FROM parts WHERE task = ?", task.id)
        self._history.erase_rounds(task.id)
        self._sources.erase(task.id)
        self._db.update("tool_uses", "task = ? AND error IS NOT NULL", task.id, error="")
        self._db.update("task_proposals", "task = ?", task.id, state="null")
        self._erase_posts(task, depth)
        for proposal in self._proposals.of_task(task.id):
            proposers = self._tasks.proposers(proposal.number)
            if proposal.asker == task.user:  # the evidence is theirs, even if an older task has joined
                self._db.update("proposals", "number = ?", proposal.number, evidence="", reason="")
            if all(each.erased == "request" for each in proposers):
                self._erase_result(proposal.number)
        # A resume that waits would be given the state that has just gone.
        where = "root = ? AND resumes = ? AND state = 'waiting' AND erased IS NULL"
        self._db.update("tasks", where, task.root or task.id, task.id, erased="answer")

    def _overwrite(self, task: Task, **columns: object) -> None:
        self._db.update("tasks", "id = ?", task.id, **columns)
        self._is_in_log = True
        self._tasks.notify(task)

    def _erase_posts(self, task: Task, depth: Erased) -> None:
        for post in self._posts.of_task(task.id):
            if post.state != "waiting" or not post.content:  # a post that has ended has no words
                continue
            if depth == "answer":
                self._unsent.add(post.id)
            elif depth == "quote" and isinstance(post.content, ReplyContent):  # its asker is owed a reply
                self._posts.set_content(post, ReplyContent(_QUOTE_GONE))
            elif post.proposal:
                self._posts.erase_words(post)
            else:
                self._posts.end(post, "dropped", "its request was deleted or erased")
        if depth == "quote" and task.ended_at:
            self._reply_in_place_of_dropped(task)

    def _reply_in_place_of_dropped(self, task: Task) -> None:
        """Tell the asker why there is no answer, if a dropped post, such as a file, was all of it."""
        posts = self._posts.of_task(task.id)
        dropped = [post for post in posts if post.state == "dropped" and post.reply_to]
        if dropped and not any(post.kind in ("reply", "referral") for post in posts):
            self._posts.add_beside(dropped[-1], ReplyContent(_QUOTE_GONE), audience=EVERYONE)

    def _erase_result(self, number: int) -> None:
        """Erase a proposal's result, unless it has yet to be posted or to reach a resume."""
        where = f"""number = ? AND agents_words AND ended_at IS NOT NULL
                   AND NOT EXISTS (SELECT 1 FROM posts WHERE {is_about("number")} AND state = 'waiting')"""
        if all(task.settled for task in self._tasks.proposers(number)):
            self._db.update("proposals", where, number, result="", data=None, error=None)
            terms = dict.fromkeys(("prepared", "summary", "target", "outline", "result"), "")
            own = where.replace("agents_words", "asker_decides")  # its terms are the asker's own words too
            self._db.update("proposals", own, number, **terms, fields="{}", verification=None)
            self._is_in_log = True


def _has_any(said: object, erased: Set[str]) -> bool:
    return any(not erased.isdisjoint(words(text)) for text in _texts_in(said))


def _values_in(arguments: str) -> object:
    """A call's arguments without JSON's escapes, which would hide a word. They need not be valid JSON."""
    try:
        return json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments


def _distinctive_words(text: object) -> set[str]:
    """The words of a text that an answer would hardly have by chance."""
    return {
        word
        for part in _texts_in(text)
        for word in words(part)
        if len(word) >= (_SHORTEST_WORD if word.isalpha() else _SHORTEST_WITH_DIGIT)
    }


def _texts_in(value: object) -> Iterable[str]:
    """Each text and number in a value. Of a message, only the arguments are anybody's own words."""
    if isinstance(value, Message):
        yield from _texts_in(list(value.arguments.values()))
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    elif value is not None:
        yield str(value)
