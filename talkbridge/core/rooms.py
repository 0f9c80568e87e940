"""What the core asks of the channel that owns the rooms."""

from collections.abc import Awaitable, Callable, Sequence, Set
from dataclasses import dataclass

from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import ReadRoom, RoomMessage
from talkbridge.store.audience import ListedFolder
from talkbridge.store.proposals import ApprovalRule, Closure, StoredProposal
from talkbridge.store.tasks import StoredAttachment, Task


@dataclass(frozen=True, slots=True)
class FoundFile:
    """A file that a message still shares."""

    version: str
    """The same only for the same content of the same file. Empty if that cannot be told."""
    download: Callable[[], Awaitable[bytes]]


class RoomService:
    """The operations on rooms that the core needs. The defaults here serve a bridge with no Nextcloud."""

    def is_checked(self, room: str) -> bool:
        """Whether the room has been compared with the store since the start. Its work waits for that."""
        return True

    async def until_checked(self, room: str | None) -> None:
        """Wait until `is_checked`. With None, until every room has been checked or has failed to be read."""

    async def catch_up(self, room: str) -> None:
        """Return once all that was said there before this call has been taken in."""

    async def refresh(self, room: str) -> None:
        """Read the room for edits and deletions, unless that has just been done."""

    async def mark(self, proposal: StoredProposal) -> Closure | None:
        """Leave a sign in the proposal's room that its action is about to run, or say why it must not."""
        return Closure("stale", Message("closure.room_unserved"))

    async def has_approvers(self, rule: ApprovalRule) -> bool | None:
        """Whether the members of the rule's room can make up its quorum. None if that cannot be told."""
        return None

    async def private_room(self, user: str, near: str | None) -> str | None:
        """A served room that only this user can read: `near`, or else their direct chat. Raises `Failed`."""
        return None

    async def readable_folders(self, room: str, folders: Set[ListedFolder]) -> set[ListedFolder]:
        """Those of the folders that everyone in the room may read. Empty if that cannot be told."""
        return set()

    def escalates(self, room: str) -> bool:
        """Whether a proposal that is undecided in this room is escalated."""
        return False

    def is_at_rest(self, proposal: StoredProposal) -> bool:
        """Whether its room shows the proposal, and no approval of it is still being confirmed."""
        return True

    async def takes_posts(self, room: str) -> bool:
        """Whether the bridge may post in the room. False if that cannot be told."""
        return False

    def is_decision(self, task: Task) -> bool:
        """Whether a transcript would have been a decision, had it been typed."""
        return False

    async def find_attached(self, task: Task, attachment: StoredAttachment) -> FoundFile:
        """A file in the task's message, or in the message that it quotes. Raises `Failed`."""
        raise Failed(Message("task.nextcloud_gone", name=attachment.name))

    async def find_shared(self, task: Task, message_id: int) -> FoundFile:
        """The file in a message that `conversation` could give. Raises `Failed`."""
        raise Failed(Message("task.no_such_attachment"))

    async def conversation(self, task: Task, query: ReadRoom) -> Sequence[RoomMessage]:
        """The latest messages that match, of those before the task's request in its room."""
        return ()
