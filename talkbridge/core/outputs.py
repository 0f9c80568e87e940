"""Gives effect to one task's outputs as they come, and gathers its answer."""

import json
from dataclasses import replace
from typing import Literal, TypeVar

from talkbridge.boundary import Emitted, Proposed, Shared, round_to_json
from talkbridge.common.text import one_line, shorten, storable
from talkbridge.config import Config
from talkbridge.core.cleaning import as_name, cleaned
from talkbridge.core.links import defuse_links
from talkbridge.core.outlets import Outlets
from talkbridge.core.privacy import narrowed_to_asker
from talkbridge.core.proposing import Proposing
from talkbridge.core.queries import Queries
from talkbridge.core.token_limit import TokenLimit
from talkbridge.language import Message, Text, english
from talkbridge.sdk.outputs import (
    Ask,
    Card,
    Confirmation,
    Failed,
    Notice,
    Plan,
    Reply,
    Silence,
    Step,
    Todo,
    ToolRound,
    ToolUse,
    Usage,
)
from talkbridge.sdk.queries import Query
from talkbridge.store import Store
from talkbridge.store.tasks import Conclusion, Task

A = TypeVar("A")

MOST_OUTPUTS = 10_000
MOST_PARTS = 500
MOST_FILES = 20
MOST_CHARACTERS = 200_000

_LONGEST_ERROR = 2000
_MOST_IN_ROUNDS = 2_000_000  # characters
_MOST_TOKENS = 10**12  # so that no sum overflows SQLite's integers


class TaskOutputs:
    """The `Host` of one task: what its handler can call. Past a limit, the methods raise `Failed`."""

    def __init__(
        self,
        task: Task,
        store: Store,
        outlets: Outlets,
        queries: Queries,
        proposing: Proposing,
        limit: TokenLimit | None,
        config: Config,
    ) -> None:
        self._task = task
        self._store = store
        self._outlets = outlets
        self._queries = queries
        self._proposing = proposing
        self._limit = limit
        self._config = config
        self._texts: list[Text] = []
        self._count = self._characters = self._parts = self._files = self._round_characters = 0
        self._conclusion = Conclusion(state="completed")

    @property
    def conclusion(self) -> Conclusion:
        """How the task ends if its handler returns now. Its replies are joined into one answer."""
        plain = [text for text in self._texts if isinstance(text, str)]
        is_plain = len(plain) == len(self._texts)
        answer = "\n".join(plain) if is_plain else Message("joined.lines", parts=self._texts)
        return replace(self._conclusion, answer=answer)

    async def emit(self, output: Emitted) -> None:
        self._count += 1
        _check(self._count, MOST_OUTPUTS, "outputs")
        match output:
            case Reply():
                self._reply(output)
            case Ask():
                self._ask(output)
            case Silence():
                self._conclusion = replace(self._conclusion, silent=True)
            case ToolRound():
                self._keep_round(output)
            case Proposed():
                if self._task.could_leak:
                    output = replace(output, evidence=cleaned(output.evidence, self._defused))
                try:
                    await self._proposing.propose(self._task, output)
                finally:  # proposing may have narrowed the task's audience
                    self._task = self._store.tasks.get(self._task.id) or self._task
            case _:
                # A record of progress can wait for the sync that ends the task.
                with self._store.transaction(synced=not isinstance(output, Step | Plan | Usage | ToolUse)):
                    if kept := self._keep(output):
                        self._outlets.tell(lambda outlet: outlet.emitted(self._task, kept))
                if self._limit and isinstance(output, Usage | ToolUse):
                    self._limit.check(output)

    async def answer(self, query: Query[A]) -> A:
        try:
            return await self._queries.answer(self._task, query)
        finally:  # the answer may have narrowed the task's audience
            self._task = self._store.tasks.get(self._task.id) or self._task

    def _reply(self, reply: Reply) -> None:
        if reply.sensitivity == "private":
            self._task = self._store.tasks.narrow(self._task, narrowed_to_asker(self._task))
        if english(reply.text).strip():
            self._texts.append(cleaned(reply.text, self._counted))
        if reply.detail_url:
            self._conclusion = replace(self._conclusion, detail_url=self._measured(reply.detail_url))

    def _ask(self, ask: Ask) -> None:
        if self._conclusion.question:
            raise Failed(Message("task.two_questions"))
        self._measured(json.dumps(ask.state, ensure_ascii=False))
        choices = [one_line(self._counted(choice)) for choice in ask.choices]
        question = replace(ask, text=cleaned(ask.text, storable), choices=choices)
        self._reply(Reply(ask.text))
        self._conclusion = replace(self._conclusion, question=question)

    def _keep_round(self, round_: ToolRound) -> None:
        """Store the round for the chat's history. What is past the limit is left out, and fails nothing."""
        self._round_characters += len(round_to_json(round_))
        if round_.calls and self._task.chat and self._round_characters <= _MOST_IN_ROUNDS:
            with self._store.transaction(synced=False):
                self._store.history.add_round(self._task.id, round_)

    def _keep(
        self, output: Notice | Card | Confirmation | Shared | Step | Plan | Usage | ToolUse
    ) -> Emitted | None:
        """Store what the core keeps of the output, and return it fit to show. None if it is empty."""
        task, tasks = self._task, self._store.tasks
        match output:
            case Notice() | Card() | Confirmation():
                if not english(output.text).strip():
                    return None
                self._parts += 1
                _check(self._parts, MOST_PARTS, "parts")
                return replace(output, text=cleaned(output.text, self._counted))
            case Shared():
                self._files += 1
                _check(self._files, MOST_FILES, "files")
                return replace(
                    output, name=as_name(output.name), caption=cleaned(output.caption, self._counted)
                )
            case Step():
                output = Step(cleaned(output.text, lambda text: as_name(self._defused(text))))
                self._task = tasks.set_step(task, output.text)
            case Plan():
                todos = [Todo(todo) if isinstance(todo, str) else todo for todo in output.todos]
                self._task = tasks.set_plan(
                    task, [replace(todo, text=self._counted(todo.text)) for todo in todos]
                )
            case Usage():
                if not all(
                    0 <= tokens <= _MOST_TOKENS for tokens in (output.input_tokens, output.output_tokens)
                ):
                    return None  # a wrong count must not fail the task
                output = replace(output, model=as_name(output.model))
                self._store.usage.add_tokens(task.id, output)
            case ToolUse():
                output = ToolUse(
                    as_name(output.tool), output.error and shorten(storable(output.error), _LONGEST_ERROR)
                )
                self._store.usage.add_tool(task.id, output)
        return output

    def _counted(self, text: str) -> str:
        """Words for a person, made fit to store and to show."""
        return self._defused(self._measured(text))

    def _defused(self, text: str) -> str:
        if not self._task.could_leak:
            return text
        return defuse_links(text, lambda: [self._task], self._config, self._store)

    def _measured(self, text: str) -> str:
        """The text made storable, after it has been counted against the task's limit."""
        self._characters += len(text)
        _check(self._characters, MOST_CHARACTERS, "characters")
        return storable(text)


def _check(count: int, most: int, what: Literal["outputs", "parts", "files", "characters"]) -> None:
    if count > most:
        raise Failed(Message(f"task_limit.{what}", limit=most))
