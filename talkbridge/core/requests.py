"""Builds what a handler is given: the request with its history and memory, and a resume's outcomes."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, cast

from talkbridge.core.roster import Roster
from talkbridge.core.terms import load_action
from talkbridge.outputs import Failed
from talkbridge.request import Attachment, Ending, Outcome, Request, Turn
from talkbridge.store import Store
from talkbridge.store.tasks import File, Task
from talkbridge.text import shorten

HISTORY_REQUESTS = 20
HISTORY_CHARACTERS = 32_000
LARGEST_MEMORY = 100_000  # characters of JSON

_LONGEST_TURN = 8000


class Requests:
    def __init__(self, store: Store, roster: Roster) -> None:
        self._store = store
        self._roster = roster
        self._memories: dict[str, dict[str, Any]] = {}
        self.download: Callable[[File], Awaitable[bytes]] = _unreachable
        """Set by the channel that brings files."""

    def build(self, task: Task) -> Request:
        return Request(
            task.text,
            user=task.user,
            agent=task.agent,
            channel=task.channel,
            room=self._roster.config.room_names.get(task.room or ""),
            options=self._roster.agents[task.agent].options,
            context=task.context,
            attachments=[
                Attachment(file.name, file.media_type, file.size, file.voice, partial(self.download, file))
                for file in task.files
            ],
            quote=task.quote,
            history=self._history(task),
            memory=self._memory(task.agent),
        )

    def outcomes(self, task: Task) -> list[Outcome]:
        """How each proposal of the task that this one resumes has ended."""
        assert task.resumes
        agent = self._roster.agents[task.agent].agent
        proposals = {proposal.number: proposal for proposal in self._store.proposals.of_task(task.resumes)}
        return [
            Outcome(
                number=number,
                action=load_action(proposals[number], agent),
                status=cast(Ending, proposals[number].state),
                text=proposals[number].result or "",
                decided_by=proposals[number].decided_by,
                state=state,
                data=json.loads(proposals[number].data or "null"),
            )
            for number, state in self._store.proposals.resume_states(task.resumes)
        ]

    def save_memory(self, agent: str) -> str | None:
        """Store the agent's memory. If it cannot be stored, go back to what was, and say why."""
        memory, saved = self._memory(agent), self._store.fact(f"memory:{agent}") or {}
        try:
            text = json.dumps(memory.copy())
            _check_keys(memory)
        except (TypeError, ValueError, RecursionError):
            problem = "holds a value that is not JSON, or a key that is not a string"
        else:
            if len(text) <= LARGEST_MEMORY:
                if text != json.dumps(saved):
                    self._store.set_fact(f"memory:{agent}", json.loads(text))
                return None
            problem = f"is over {LARGEST_MEMORY:,} characters"
        memory.clear()
        memory.update(saved)
        return f"the agent's memory {problem}, so its changes were not kept."

    def _memory(self, agent: str) -> dict[str, Any]:
        # One dict for all of the agent's tasks, so that concurrent ones do not undo each other.
        if agent not in self._memories:
            self._memories[agent] = self._store.fact(f"memory:{agent}") or {}
        return self._memories[agent]

    def _history(self, task: Task) -> list[Turn]:
        turns: list[Turn] = []
        always_private = self._roster.config.agents[task.agent].sensitivity == "private"
        for text, answer, resumes, private in self._store.tasks.earlier_in_chat(task, HISTORY_REQUESTS):
            if private and not always_private:  # a model could repeat it in an answer that is not private
                continue
            earlier = [] if resumes else [Turn("user", shorten(text, _LONGEST_TURN))]
            earlier += [Turn("agent", shorten(answer, _LONGEST_TURN))] if answer else []
            if sum(len(turn.text) for turn in earlier + turns) > HISTORY_CHARACTERS:
                break
            turns = earlier + turns
        return turns


def _check_keys(value: object) -> None:
    """JSON would turn the key 7 into "7", and the agent would miss it only after a restart."""
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in list(value)):  # copied, as another task may be writing
            raise TypeError("a key is not a string")
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            _check_keys(item)


async def _unreachable(file: File) -> bytes:
    raise Failed(f"{file.name} is on a Nextcloud that the bridge no longer uses.")
