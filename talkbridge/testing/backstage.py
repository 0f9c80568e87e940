"""The real core, workers and outlets on a background thread, with a transcript in place of Talk."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

import anyio
from anyio.abc import TaskStatus
from anyio.from_thread import start_blocking_portal

from talkbridge.access import Access
from talkbridge.access.rooms import Rooms
from talkbridge.common.clock import Clock
from talkbridge.config import Config
from talkbridge.core import Core, RoomService
from talkbridge.daemon.transcription import transcribe
from talkbridge.runner import Workers
from talkbridge.sdk.request import Said
from talkbridge.store import Store
from talkbridge.store.proposals import Closure, StoredProposal
from talkbridge.store.tasks import StoredAttachment, Task
from talkbridge.talk.deciding.intents import sounds_like_a_decision
from talkbridge.talk.posting.outlet import RoomOutlet
from talkbridge.talk.posting.timers import Timers
from talkbridge.talk.styles import style_of
from talkbridge.testing.exchange import Exchange
from talkbridge.testing.recorder import Recorder

T = TypeVar("T")


class PretendRoom(RoomService):
    store: Store
    rooms: Rooms

    def __init__(self) -> None:
        self.files: dict[tuple[int | None, str], bytes] = {}
        """By message id and name."""
        self.said: dict[int, Said] = {}
        """By message id."""

    async def mark(self, proposal: StoredProposal) -> Closure | None:
        return None

    def is_decision(self, task: Task) -> bool:
        return sounds_like_a_decision(task, self.store, style_of(self.rooms, task.room))

    async def download(self, task: Task, attachment: StoredAttachment) -> bytes:
        return self.files[task.message_id, attachment.name]

    async def conversation(self, task: Task, limit: int) -> Sequence[Said]:
        before = task.message_id or max(self.said, default=0) + 1
        return [said for message_id, said in self.said.items() if message_id < before][-limit:]


class Backstage:
    """After `kill`, another `start` finds what kill -9 would have left."""

    _core: Core

    def __init__(self, clock: Clock) -> None:
        self.room = PretendRoom()
        self.recorder = Recorder()
        self._clock = clock
        self._stack = ExitStack()

    def start(self, config: Config, given: Mapping[str, object], state: Path) -> None:
        """The store is kept in `state`, whatever the config says."""
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self._running, _ = self._portal.start_task(self._run, config, given, state)
            stack.callback(self._running.cancel)
            self._stack = stack.pop_all()

    def kill(self) -> None:
        self._stack.close()

    def close(self) -> None:
        """If no work is left, end in order, so that the agent's `lifespan` is left."""
        if not self._running.done() and self.call(lambda core: core.is_idle):
            self.call(Core.stop)
            self._running.result()
        self.kill()

    def call(self, function: Callable[[Core], T]) -> T:
        """Run a function on the core's own thread. Raises what stopped the core, if anything did."""
        if self._running.done():
            self._running.result()
        return self._portal.call(function, self._core)

    def settle(self, timeout: float | None) -> Exchange | None:
        """What was said since the last time, once no work is left. None if that takes too long."""
        return self._portal.call(self._settle, timeout)

    async def _run(
        self, config: Config, given: Mapping[str, object], state: Path, *, task_status: TaskStatus[None]
    ) -> None:
        clock = self._clock
        with Store(state, clock) as store:
            async with Workers(config, clock, store.memories, given) as workers:
                access, timers = Access(config, store, clock), Timers(clock)
                self.room.rooms = access.rooms
                outlets = [RoomOutlet(store, access, workers, clock, timers)]
                self.room.store = store
                self.recorder.follow()
                self._core = Core(
                    store,
                    access,
                    workers,
                    clock,
                    outlets=[*outlets, self.recorder],
                    rooms=self.room,
                    transcribe=transcribe,
                )
                async with anyio.create_task_group() as group:
                    group.start_soon(timers.run)
                    task_status.started()
                    await self._core.run()
                    group.cancel_scope.cancel()

    async def _settle(self, timeout: float | None) -> Exchange | None:
        with anyio.move_on_after(timeout):
            await self.recorder.changed.until(lambda: self._core.is_idle)
        self.recorder.take_posts(self._core)
        return self.recorder.finish_exchange() if self._core.is_idle else None
