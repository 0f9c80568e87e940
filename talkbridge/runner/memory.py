"""An agent's memory as it is saved. A retired worker and a fresh one may both be changing it."""

from collections.abc import Callable
from typing import Any

from talkbridge.boundary import Memories
from talkbridge.worker.merging import copied, merge, same
from talkbridge.worker.protocol import MemoryChange, MemoryUpdate

SendUpdate = Callable[[MemoryUpdate], None]


class SavedMemory:
    """The runner's copy of one agent's memory. It merges each worker's changes, and tells the others."""

    def __init__(self, agent: str, memories: Memories) -> None:
        self._agent = agent
        self._memories = memories
        self._values: dict[str, Any] | None = None
        self._unsaved = False
        self._holders: dict[SendUpdate, int] = {}
        """Each worker that has it, with the number of changes that it has made."""

    def share(self, send: SendUpdate) -> None:
        """Send the memory to a worker, unless that has it already."""
        if send not in self._holders:
            if self._values is None:
                self._values = copied(self._memories.load(self._agent))
            self._holders[send] = 0
            send(MemoryUpdate(self._values, 0))

    def forget(self, send: SendUpdate) -> None:
        """Send no more to a worker that has ended."""
        self._holders.pop(send, None)

    def apply(self, change: MemoryChange, author: SendUpdate) -> None:
        """Merge a worker's change, and update each worker whose copy now differs."""
        if self._values is None or author not in self._holders:
            raise ValueError("a change to a memory that the worker was never given")
        if was_current := same(self._values, change.before):
            self._values = change.after
        else:
            merge(self._values, change.before, change.after)
        self._unsaved = True
        self._holders[author] += 1
        for send, changes in self._holders.items():
            if send != author or not was_current:
                send(MemoryUpdate(self._values, changes))

    def save(self) -> None:
        """Write the memory to the store, if it has changed."""
        if self._unsaved and self._values is not None:
            self._memories.save(self._agent, copied(self._values))
            self._unsaved = False
