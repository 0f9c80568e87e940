"""Gives effect to one task's outputs as they come, and gathers its answer."""

import json
from dataclasses import asdict

from talkbridge.action import Action
from talkbridge.clock import Clock
from talkbridge.core.proposals import Proposals
from talkbridge.outputs import Card, Confirmation, Failed, Notice, Plan, Proposal, Reply, Step, Todo
from talkbridge.store import Store
from talkbridge.store.tasks import Part, Task
from talkbridge.text import one_line, shorten, storable

MOST_OUTPUTS = 10_000
MOST_POSTS = 500
MOST_CHARACTERS = 200_000

_LONGEST_STEP = 200


class Outputs:
    def __init__(
        self, task: Task, store: Store, clock: Clock, proposals: Proposals, *, private: bool
    ) -> None:
        self._task = task
        self._store = store
        self._clock = clock
        self._proposals = proposals
        self._texts: list[str] = []
        self._count = 0
        self._characters = 0
        self.posted = 0
        self.proposed: list[int] = []
        self.step = ""
        self.private = private
        self._private_to = (task.user or "") if private else None
        self.detail_url: str | None = None
        self.closed = False

    @property
    def answer(self) -> str:
        return "\n".join(self._texts)

    def emit(self, output: object) -> None:
        """Raises `Failed` past a limit, and once the task has ended, which stops a leftover generator."""
        if self.closed:
            raise Failed("the task has ended.")
        self._count += 1
        if self._count > MOST_OUTPUTS:
            raise Failed(f"the agent gave more than {MOST_OUTPUTS:,} outputs for one request.")
        match output:
            case None:
                pass
            case str():
                self._say(output)
            case Reply():
                self._say(output.text)
                self.private |= output.sensitivity == "private"
                self.detail_url = self._counted(output.detail_url or "") or self.detail_url
            case Notice():
                self._post(Part("notice", self._counted(output.text), bool(output.ok)))
            case Card():
                self._post(Part("card", self._counted(output.text), True))
            case Confirmation():
                self._post(Part("confirmation", self._counted(output.text), True))
            case Proposal():
                self.proposed.append(self._proposals.propose(self._task, output).number)
            case Step():
                self.step = shorten(one_line(storable(output.text)), _LONGEST_STEP)
                self._store.tasks.update(self._task, step=self.step, step_at=self._clock.now())
            case Plan():
                todos = [asdict(Todo(todo) if isinstance(todo, str) else todo) for todo in output.todos]
                self._store.tasks.update(
                    self._task, plan=self._counted(json.dumps(todos, ensure_ascii=False))
                )
            case Action():
                raise Failed(f"the agent gave {type(output).__name__}, which has to be inside Proposal(...).")
            case _:
                kind = type(output).__name__
                raise Failed(f"the agent gave {kind}, which is neither text nor one of talkbridge's outputs.")

    def _counted(self, text: str) -> str:
        self._characters += len(text)
        if self._characters > MOST_CHARACTERS:
            raise Failed(f"the agent gave more than {MOST_CHARACTERS:,} characters for one request.")
        return storable(text)

    def _say(self, text: str) -> None:
        if text.strip():
            self._texts.append(self._counted(text))

    def _post(self, part: Part) -> None:
        if not part.text.strip():
            return
        self.posted += 1
        if self.posted > MOST_POSTS:
            raise Failed(f"the agent gave more than {MOST_POSTS} notices and cards for one request.")
        task = self._task
        if task.room and (part.kind == "notice" or task.delivery != "fetched"):
            reply_to = None if part.kind == "notice" else task.message_id
            self._store.posts.add(
                task.room, part.kind, part.text, ok=part.ok, reply_to=reply_to, private_to=self._private_to
            )
        else:
            self._store.tasks.add_part(task, part)
