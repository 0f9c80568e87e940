"""The bridge behind a `Dialogue`, and the few ways in which a dialogue differs from a room."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from talkbridge.config import Config
from talkbridge.core.rooms import FoundFile
from talkbridge.daemon.parts import Parts, StandIns
from talkbridge.store import Store
from talkbridge.store.audience import Audience, ListedFolder
from talkbridge.store.tasks import NewTask, StoredAttachment, Task
from talkbridge.talk.client.room_lookup import RoomLookup
from talkbridge.testing.bridge import InMemoryBridge
from talkbridge.testing.clock import MovableClock
from talkbridge.testing.recorder import Recorder
from talkbridge.testing.room import InMemoryRoom, RoomFile

_LOOK_EVERY = 0.002  # real seconds
_SKIP = 0.1  # seconds of the bridge's clock


@dataclass(frozen=True, slots=True)
class RequestExtras:
    """What a test can put in a request, and a Talk message cannot hold."""

    context: Mapping[str, Any]
    files: Sequence[RoomFile]
    """Those after the first, since a message shares only one."""


class _PrivateLookup(RoomLookup):
    """Lets private posts through, so that a test can read them. `Exchange.private` marks them."""

    async def may_read(self, audience: Audience, room: str) -> bool:
        return True

    async def readable_folders(self, room: str, folders: Set[ListedFolder]) -> set[ListedFolder]:
        return set(folders)


class DialogueBridge(InMemoryBridge):
    """Tells a recorder what happens, withholds nothing, and adds `extras` to requests, by message id."""

    def __init__(
        self,
        config: Config,
        room: InMemoryRoom,
        store_dir: Path,
        agents: Mapping[str, object],
        recorder: Recorder,
        extras: Mapping[int | None, RequestExtras],
    ) -> None:
        super().__init__(config, room, store_dir, agents)
        self._recorder = recorder
        self._extras = extras

    async def settle(self, clock: MovableClock, timeout: float | None) -> bool:
        """Wait up to `timeout` real seconds for the bridge to finish all its work. Returns whether it did."""
        with anyio.move_on_after(timeout):
            while True:
                await self.read_room()
                if self.is_settled:
                    return True
                seen = len(self.room.entries)
                await anyio.sleep(_LOOK_EVERY)
                # A post may be waiting for the clock, as a notice does for others to join it.
                if self.core.is_idle and len(self.room.entries) == seen and self.has_work:
                    clock.advance(_SKIP)
        return False

    def _stand_ins(self) -> StandIns:
        return super()._stand_ins()._replace(lookup=_PrivateLookup, outlets=[self._recorder])

    def _build(self, store: Store) -> Parts:
        parts = super()._build(store)
        assert parts.talk
        self.room.on_entry = partial(self._recorder.record, store)
        tasks, rooms = parts.core.tasks, parts.talk.posts.rooms
        submit, find = tasks.submit, rooms.find_attached

        def submit_with_extras(new: NewTask, **limits: float) -> Task:
            if extras := self._extras.get(new.message_id):
                more = [
                    StoredAttachment(f.name, f.media_type, len(f.content), f.is_voice) for f in extras.files
                ]
                new = replace(new, context=extras.context, files=[*new.files, *more])
            return submit(new, **limits)

        async def find_or_extra(task: Task, attachment: StoredAttachment) -> FoundFile:
            extras = self._extras.get(task.message_id)
            for file in extras.files if extras else ():
                if file.name == attachment.name:
                    return FoundFile("", partial(_given, file.content))
            return await find(task, attachment)

        tasks.submit, rooms.find_attached = submit_with_extras, find_or_extra  # type: ignore[method-assign]
        return parts


async def _given(content: bytes) -> bytes:
    return content
