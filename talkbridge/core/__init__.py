"""Runs tasks, and decides and executes proposals. It knows no channel, and imports no agent."""

import anyio

from talkbridge.access import Access
from talkbridge.boundary import Runner
from talkbridge.common.clock import HOUR, Clock
from talkbridge.common.notifier import Notifier
from talkbridge.config import Config
from talkbridge.core.decisions import Decision, Refusal, Refused
from talkbridge.core.deletions import DeletedAccounts
from talkbridge.core.executor import Executor
from talkbridge.core.handling import TaskHandler
from talkbridge.core.outlets import Outlet, Outlets
from talkbridge.core.proposals import Proposals
from talkbridge.core.proposing import Proposing
from talkbridge.core.recovery import Recovery
from talkbridge.core.rooms import RoomService
from talkbridge.core.routing import Routing
from talkbridge.core.tasks import Overloaded, Tasks
from talkbridge.core.voice import Transcriber, VoiceMessages
from talkbridge.core.work import Work
from talkbridge.store import Store
from talkbridge.store.retention import prune

__all__ = ["Core", "Decision", "Outlet", "Overloaded", "Refusal", "Refused", "RoomService", "Work"]


class Core:
    """Builds the core's parts, and runs them and the periodic chores until `stop`.

    The daemon hands each channel the parts that it uses.
    """

    def __init__(
        self,
        store: Store,
        access: Access,
        runner: Runner,
        clock: Clock,
        *,
        outlets: list[Outlet],
        rooms: RoomService,
        transcribe: Transcriber,
    ) -> None:
        self.store = store
        self.access = access
        self.runner = runner
        self.clock = clock
        self._rooms = rooms
        listeners = Outlets(outlets)
        self.proposals = Proposals(store, access, clock, listeners)
        self._routing = Routing(store, access, rooms, self.proposals)
        self.proposing = Proposing(store, access, clock, listeners, self.proposals, self._routing)
        voice = VoiceMessages(store.tasks, clock, rooms, transcribe)
        handler = TaskHandler(store, access, runner, listeners, rooms, self.proposing, voice)
        self.tasks = Tasks(store, access, runner, clock, listeners, rooms, self.proposing, handler)
        self.proposals.followers.append(self.tasks.follow)
        self._executor = Executor(store.proposals, runner, clock, rooms, self.proposals)
        self.recovery = Recovery(store, self.tasks, self.proposals)
        access.accounts.on_deletion.append(DeletedAccounts(store, access, self.tasks, self.proposals).apply)
        self._stopping = False
        self._stopped = Notifier()

    @property
    def config(self) -> Config:
        return self.access.config

    @property
    def is_idle(self) -> bool:
        """Whether no task and no action is waiting or running."""
        tasks = self.store.tasks.count("waiting") or self.store.tasks.count("running")
        return not (tasks or self.store.proposals.in_state("approved", "running"))

    async def run(self) -> None:
        """Work until `stop`, then return once the running tasks and actions have ended."""
        async with anyio.create_task_group() as waiting:
            waiting.start_soon(self._cancel_on_stop, waiting.cancel_scope)
            await self.started()
            waiting.cancel_scope.cancel()
        self.proposing.split_wrongly_shared()
        async with anyio.create_task_group() as chores:
            chores.start_soon(self._keep_time)
            chores.start_soon(self._follow_config)
            chores.start_soon(self._prune)
            async with anyio.create_task_group() as work:
                work.start_soon(self.tasks.run)
                work.start_soon(self._executor.run)
            chores.cancel_scope.cancel()
        with self.store.transaction():
            self.store.sentinel.renew()

    async def started(self) -> None:
        """Return once the rooms have had their chance to show that the store is behind them."""
        await self._rooms.until_checked(None)

    def stop(self) -> None:
        """Start nothing new. What is waiting stays in the store for the next start."""
        self._stopping = True
        self._stopped.notify()
        self.tasks.drain()
        self._executor.drain()

    async def _cancel_on_stop(self, scope: anyio.CancelScope) -> None:
        await self._stopped.until(lambda: self._stopping)
        scope.cancel()

    async def _keep_time(self) -> None:
        """Each second, end and erase whatever has expired."""
        while True:
            self.store.age_clock.tick()
            if self.store.age_clock.is_steady:  # a clock that is wrong for a moment must end nothing
                self.proposals.expire()
                self.store.erasure.erase_expired()
            self.store.erasure.empty_log()
            self._routing.withdraw_unserved()
            await self.clock.sleep(1)

    async def _follow_config(self) -> None:
        """After the start and after each reload, withdraw the proposals that have lost their approvers."""
        followed = None
        while True:
            if followed is not self.config:
                followed = self.config
                await self._routing.withdraw_unapprovable()
            await self.clock.sleep(1)

    async def _prune(self) -> None:
        while True:
            await self.clock.sleep(0.1 if prune(self.store.database, self.store.age_clock) else HOUR)
