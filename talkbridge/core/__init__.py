"""Runs tasks, and decides and executes proposals. It knows neither Talk nor HTTP."""

import anyio

from talkbridge.clock import HOUR, Clock
from talkbridge.core.boundary import contain_exits
from talkbridge.core.decisions import Decision, Refusal, Refused
from talkbridge.core.executor import Executor
from talkbridge.core.proposals import Proposals
from talkbridge.core.roster import Roster
from talkbridge.core.tasks import Overloaded, Tasks
from talkbridge.store import Store
from talkbridge.store.retention import prune

__all__ = ["Core", "Decision", "Overloaded", "Refusal", "Refused", "Roster"]


class Core:
    """What a channel holds: it submits tasks and decisions, and reads the store."""

    def __init__(self, store: Store, roster: Roster, clock: Clock) -> None:
        self.store = store
        self.roster = roster
        self.clock = clock
        self.proposals = Proposals(store, roster, clock)
        self.tasks = Tasks(store, roster, clock, self.proposals)
        self.executor = Executor(store, roster, clock, self.proposals)

    async def run(self) -> None:
        """Work until `stop`, then return once the running tasks and actions have ended."""
        contain_exits()
        async with anyio.create_task_group() as chores:
            chores.start_soon(self._expire)
            chores.start_soon(self._prune)
            async with anyio.create_task_group() as work:
                work.start_soon(self.tasks.run)
                work.start_soon(self.executor.run)
            chores.cancel_scope.cancel()

    def stop(self) -> None:
        """Start nothing new. What is waiting stays in the store for the next start."""
        self.tasks.stop()
        self.executor.stop()

    async def _expire(self) -> None:
        while True:
            self.proposals.expire()
            await self.clock.sleep(1)

    async def _prune(self) -> None:
        while True:
            await self.clock.sleep(0.1 if prune(self.store.database, self.store.timeline) else HOUR)
