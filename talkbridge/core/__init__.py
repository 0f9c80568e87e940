"""Runs tasks, and decides and executes proposals. It knows no channel, and imports no agent."""

import anyio

from talkbridge.access import Access
from talkbridge.boundary import Runner
from talkbridge.common.clock import Clock
from talkbridge.core.bridge_actions import BridgeActions
from talkbridge.core.decisions import Decision, Refusal, Refused
from talkbridge.core.deletions import DeletedAccounts
from talkbridge.core.escalation import Escalation
from talkbridge.core.executor import Executor
from talkbridge.core.file_queries import FileQueries
from talkbridge.core.folder_access import FolderAccess
from talkbridge.core.handling import TaskHandler
from talkbridge.core.housekeeping import Housekeeping
from talkbridge.core.outlets import Outlet, Outlets
from talkbridge.core.proposals import Proposals
from talkbridge.core.proposing import Proposing
from talkbridge.core.queries import Queries
from talkbridge.core.recovery import Recovery
from talkbridge.core.room_queries import RoomQueries
from talkbridge.core.rooms import RoomService
from talkbridge.core.routing import Routing
from talkbridge.core.tasks import Overloaded, Tasks
from talkbridge.core.voice import Transcriber, VoiceMessages
from talkbridge.core.work import Work
from talkbridge.documents.reader import DocumentReader
from talkbridge.sdk.request import ReadRoom
from talkbridge.store import Store

__all__ = ["Core", "Decision", "Outlet", "Overloaded", "Refusal", "Refused", "RoomService", "Work"]


class Core:
    """The core's life cycle: it builds the parts, runs them, and stops them in order.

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
        self._rooms = rooms
        listeners = Outlets(outlets)
        self.proposals = Proposals(store, access, clock, listeners)
        routing = Routing(store, access, rooms, self.proposals)
        self.actions = BridgeActions(runner, store.proposals)
        self.proposing = Proposing(store, access, clock, listeners, self.proposals, routing, self.actions)
        voice = VoiceMessages(store.tasks, clock, rooms, transcribe)
        self.queries = Queries()
        room_queries = RoomQueries(store.tasks, store.sources, rooms)
        self.queries.register(ReadRoom, room_queries.conversation)
        self.document_reader = DocumentReader(clock)
        files = FileQueries(room_queries, store.sources, access, clock, self.document_reader, voice)
        files.register(self.queries)
        self.folders = FolderAccess(store, access, rooms)
        handler = TaskHandler(
            store, access, runner, listeners, self.queries, self.proposing, voice, self.folders
        )
        self.tasks = Tasks(store, access, runner, clock, listeners, rooms, self.proposing, handler)
        self.proposals.on_change.append(self.tasks.proposal_moved)
        self._executor = Executor(store.proposals, self.actions, clock, rooms, self.proposals)
        self.escalation = Escalation(store, access, clock, listeners, rooms, self.proposals)
        self._housekeeping = Housekeeping(
            store, access, clock, self.tasks, self.proposals, routing, self.escalation
        )
        self.recovery = Recovery(store, self.tasks, self.proposals)
        access.accounts.on_deletion.append(DeletedAccounts(store, access, self.tasks, self.proposals).apply)
        self._first_wait: anyio.CancelScope | None = None
        self._stopping = False

    @property
    def is_idle(self) -> bool:
        """Whether no task and no action is waiting or running."""
        tasks = self.store.tasks.count("waiting") or self.store.tasks.count("running")
        return not (tasks or self.store.proposals.in_state("approved", "running"))

    async def run(self) -> None:
        """Work until `stop`, then return once the running tasks and actions have ended."""
        async with anyio.create_task_group() as housekeeping:
            housekeeping.start_soon(self.access.locales.run)  # a room's first read waits for its languages
            with anyio.CancelScope() as self._first_wait:
                if not self._stopping:
                    await self.started()
            self.proposing.split_wrongly_shared()
            housekeeping.start_soon(self._housekeeping.run)
            async with anyio.create_task_group() as work:
                work.start_soon(self.tasks.run)
                work.start_soon(self._executor.run)
            housekeeping.cancel_scope.cancel()
        with self.store.transaction():
            self.store.sentinel.renew()

    async def started(self) -> None:
        """Return once each room has been checked for a restore, or has failed to be read."""
        await self._rooms.until_checked(None)

    def stop(self) -> None:
        """Start nothing new. What is waiting stays in the store for the next start."""
        self._stopping = True
        if self._first_wait:
            self._first_wait.cancel()
        self.tasks.drain()
        self._executor.drain()
