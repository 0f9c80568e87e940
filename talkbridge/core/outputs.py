"""Gives effect to one task's outputs as they come, and gathers its answer."""

import json
from collections.abc import Sequence
from dataclasses import replace

from talkbridge.boundary import Emitted, Proposed, Shared
from talkbridge.common.text import one_line, shorten, storable
from talkbridge.core.ports import Ports
from talkbridge.core.privacy import narrowed_to_asker
from talkbridge.core.proposals import Proposals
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
    ToolUse,
    Usage,
)
from talkbridge.sdk.request import Said
from talkbridge.store.tasks import Conclusion, Task

MOST_OUTPUTS = 10_000
MOST_PARTS = 500
MOST_FILES = 20
MOST_CHARACTERS = 200_000
MOST_MESSAGES = 200  # of a conversation

_LONGEST_NAME = 200  # of a step, a tool or a model
_LONGEST_ERROR = 2000
_MOST_TOKENS = 10**12  # so that no sum overflows SQLite's integers


class Outputs:
    """The `Host` of one task. Its methods raise `Failed` past a limit."""

    def __init__(self, task: Task, ports: Ports, proposals: Proposals) -> None:
        self._task = task
        self._ports = ports
        self._store = ports.store
        self._proposals = proposals
        self._texts: list[str] = []
        self._count = self._characters = self._parts = self._files = 0
        self._conclusion = Conclusion(state="completed")

    @property
    def conclusion(self) -> Conclusion:
        return replace(self._conclusion, answer="\n".join(self._texts))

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
            case Proposed():
                await self._proposals.propose(self._task, output)
            case _:
                # A record of progress can wait for the sync that ends the task.
                with self._store.transaction(synced=not isinstance(output, Step | Plan | Usage | ToolUse)):
                    if kept := self._keep(output):
                        self._ports.outlets.tell(lambda outlet: outlet.emitted(self._task, kept))

    async def download(self, attachment: int) -> bytes:
        if attachment not in range(len(self._task.files)):
            raise Failed("the request has no such attachment.")
        return await self._ports.rooms.download(self._task, self._task.files[attachment])

    async def conversation(self, limit: int) -> Sequence[Said]:
        return (
            await self._ports.rooms.conversation(self._task, min(limit, MOST_MESSAGES)) if limit > 0 else ()
        )

    def _reply(self, reply: Reply) -> None:
        if reply.sensitivity == "private":
            self._task = self._store.tasks.narrow(self._task, narrowed_to_asker(self._task))
        if reply.text.strip():
            self._texts.append(self._counted(reply.text))
        if reply.detail_url:
            self._conclusion = replace(self._conclusion, detail_url=self._counted(reply.detail_url))

    def _ask(self, ask: Ask) -> None:
        if self._conclusion.question:
            raise Failed("the agent asked two questions in one answer.")
        self._counted(json.dumps(ask.state, ensure_ascii=False))
        choices = [one_line(self._counted(choice)) for choice in ask.choices]
        question = replace(ask, text=storable(ask.text), choices=choices)
        self._reply(Reply(ask.text))
        self._conclusion = replace(self._conclusion, question=question)

    def _keep(
        self, output: Notice | Card | Confirmation | Shared | Step | Plan | Usage | ToolUse
    ) -> Emitted | None:
        """Store what the core keeps of the output, and return it fit to show. None if it is empty."""
        task, tasks = self._task, self._store.tasks
        match output:
            case Notice() | Card() | Confirmation():
                if not output.text.strip():
                    return None
                self._parts += 1
                _check(self._parts, MOST_PARTS, "notices and cards")
                return replace(output, text=self._counted(output.text))
            case Shared():
                self._files += 1
                _check(self._files, MOST_FILES, "files")
                return replace(output, name=_name(output.name), caption=self._counted(output.caption))
            case Step():
                output = Step(_name(output.text))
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
                    return None  # a server's nonsense must not cost the answer
                output = replace(output, model=_name(output.model))
                self._store.usage.add_tokens(task.id, output)
            case ToolUse():
                output = ToolUse(
                    _name(output.tool), output.error and shorten(storable(output.error), _LONGEST_ERROR)
                )
                self._store.usage.add_tool(task.id, output)
        return output

    def _counted(self, text: str) -> str:
        self._characters += len(text)
        _check(self._characters, MOST_CHARACTERS, "characters")
        return storable(text)


def _check(count: int, most: int, what: str) -> None:
    if count > most:
        raise Failed(f"the agent gave more than {most:,} {what} for one request.")


def _name(text: str) -> str:
    return shorten(one_line(storable(text)), _LONGEST_NAME)
