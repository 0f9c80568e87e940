"""Requests that hold their response until the core has something to say. Giving up never stops the work."""

from collections.abc import Callable

import anyio

from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task


class Waits:
    """The calls that are waiting for a task or a proposal, each for a limited time."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._scopes: set[anyio.CancelScope] = set()
        self._released = False

    async def until_answered(self, task: Task, seconds: float) -> None:
        tasks = self._store.tasks
        await self._until(tasks.changed(task.id), lambda: (tasks.get(task.id) or task).ended_at, seconds)

    async def until_ended(self, proposal: StoredProposal, seconds: float) -> StoredProposal:
        """Return the proposal as it then stands."""

        def latest() -> StoredProposal:
            return self._store.proposals.get(proposal.number) or proposal

        await self._until(self._store.proposals.changed(proposal.number), lambda: latest().ended_at, seconds)
        return latest()

    def release(self) -> None:
        """End every wait. Call it once the core has stopped."""
        self._released = True
        for scope in self._scopes:
            scope.cancel()

    async def _until(self, notifier: Notifier, condition: Callable[[], object], seconds: float) -> None:
        with self._clock.move_on_after(seconds) as scope:
            self._scopes.add(scope)
            try:
                await notifier.until(lambda: self._released or condition())
            finally:
                self._scopes.remove(scope)
