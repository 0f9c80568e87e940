"""An agent's memory as it is saved. A retired worker and a fresh one may both be changing it."""

from collections.abc import Callable
from typing import Any

from talkbridge.boundary import Memories
from talkbridge.worker.merging import copied, merge, same
from talkbridge.worker.messages import Change, Remember

Tell = Callable[[Remember], None]


class SavedMemory:
    def __init__(self, agent: str, memories: Memories) -> None:
        self._agent = agent
        self._memories = memories
        self._values: dict[str, Any] | None = None
        self._unsaved = False
        self._holders: dict[Tell, int] = {}
        """Each worker that has it, with the number of changes that it has made."""

    def share(self, tell: Tell) -> None:
        """Give it to a worker, unless that has it already."""
        if tell not in self._holders:
            if self._values is None:
                self._values = copied(self._memories.load(self._agent))
            self._holders[tell] = 0
            tell(Remember(self._values, 0))

    def forget(self, tell: Tell) -> None:
        self._holders.pop(tell, None)

    def apply(self, change: Change, author: Tell) -> None:
        if self._values is None or author not in self._holders:
            raise ValueError("a change to a memory that the worker was never given")
        if was_current := same(self._values, change.before):
            self._values = change.after
        else:
            merge(self._values, change.before, change.after)
        self._unsaved = True
        self._holders[author] += 1
        for tell, changes in self._holders.items():
            if tell != author or not was_current:
                tell(Remember(self._values, changes))

    def save(self) -> None:
        if self._unsaved and self._values is not None:
            self._memories.save(self._agent, copied(self._values))
            self._unsaved = False
