"""What the core needs from outside: outlets to tell, and the rooms to ask."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from talkbridge.access import Access
from talkbridge.boundary import Emitted, Runner
from talkbridge.common.clock import Clock
from talkbridge.config.sections import TranscribeConfig
from talkbridge.core.decisions import Decision, Refused
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import Said
from talkbridge.store import Store
from talkbridge.store.proposals import Closure, StoredProposal
from talkbridge.store.tasks import StoredAttachment, Task

Transcriber: TypeAlias = Callable[[TranscribeConfig, str, str, bytes], Awaitable[str]]


class Outlet:
    """Hears what happened, inside the transaction that stores it, and decides what to say and where.

    Every outlet hears everything, and overrides what concerns it.
    """

    def task_started(self, task: Task) -> None:
        pass

    def emitted(self, task: Task, output: Emitted) -> None:
        """A notice, card, confirmation or file, or a step, plan or usage that the store now has."""

    def task_ended(self, task: Task) -> None:
        pass

    def proposed(self, task: Task, proposal: StoredProposal, is_new: bool) -> None:
        """The task has opened a proposal, or has joined an equal one."""

    def decided(self, decision: Decision, proposal: StoredProposal) -> None:
        """The decision counted. After an approval that falls short of the quorum, it is still open."""

    def refused(self, decision: Decision, refused: Refused) -> None:
        pass

    def proposal_moved(self, proposal: StoredProposal) -> None:
        """It has entered another state."""

    def ended_late(self, proposal: StoredProposal) -> None:
        """Its outcome was given as unknown, and now the action has ended after all."""


class Outlets:
    def __init__(self, outlets: Sequence[Outlet]) -> None:
        self._outlets = outlets

    def tell(self, news: Callable[[Outlet], None]) -> None:
        for outlet in self._outlets:
            news(outlet)


class RoomService:
    """What only the channel that owns the rooms can do. This class is a bridge that has none."""

    def is_checked(self, room: str) -> bool:
        """Whether the room has been compared with the store since the start. Its work waits for that."""
        return True

    async def until_checked(self, room: str | None) -> None:
        """With None: until every room has been checked, or has failed to be read."""

    async def catch_up(self, room: str) -> None:
        """Return once all that was said there before this call has been taken in."""

    async def refresh(self, room: str) -> None:
        """As `catch_up`, unless the room has just been refreshed."""

    async def mark(self, proposal: StoredProposal) -> Closure | None:
        """Leave a sign in the proposal's room that its action is about to run, or say why it must not."""
        return Closure("stale", "its room is no longer served.")

    async def has_approvers(self, room: str, agent: str, count: int) -> bool | None:
        """Whether so many members may approve the agent's proposals. None if that cannot be told."""
        return None

    def is_decision(self, task: Task) -> bool:
        """Whether a transcript would have been a decision, had it been typed."""
        return False

    async def download(self, task: Task, attachment: StoredAttachment) -> bytes:
        """The very file that the task's message, or the one that it quotes, shares. Raises `Failed`."""
        raise Failed(f"{attachment.name} is on a Nextcloud that the bridge no longer uses.")

    async def conversation(self, task: Task, limit: int) -> Sequence[Said]:
        return ()


@dataclass(frozen=True, slots=True)
class Ports:
    store: Store
    access: Access
    runner: Runner
    clock: Clock
    outlets: Outlets
    rooms: RoomService
    transcribe: Transcriber
