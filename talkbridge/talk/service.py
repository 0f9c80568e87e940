"""Talk's side of `RoomService`: what the core asks of the rooms."""

import math
from collections.abc import Sequence, Set
from contextlib import suppress

import structlog

from talkbridge.access import Access
from talkbridge.common.clock import Clock
from talkbridge.common.retry import retry
from talkbridge.core import RoomService
from talkbridge.core.rooms import FoundFile
from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import ReadRoom, RoomMessage
from talkbridge.store import Store
from talkbridge.store.audience import Audience, ListedFolder
from talkbridge.store.proposals import UNBEGUN, ApprovalRule, Closure, StoredProposal
from talkbridge.store.tasks import StoredAttachment, Task
from talkbridge.talk.catch_up import CatchUpRequests
from talkbridge.talk.checked_rooms import CheckedRooms
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.downloads import Downloads
from talkbridge.talk.client.room_lookup import RoomLookup
from talkbridge.talk.client.session import Session
from talkbridge.talk.conversations import Conversations
from talkbridge.talk.deciding.intents import sounds_like_a_decision
from talkbridge.talk.deciding.marks import Marks
from talkbridge.talk.direct_chats import DirectChats
from talkbridge.talk.styles import style_of

log = structlog.get_logger()

_REFRESH_GAP = 0.5  # seconds, so that a long queue of tasks does not cost a read for each
_MEMBERS_WITHIN = 10  # seconds


class TalkRooms(RoomService):
    """The rooms on a Nextcloud. `RoomService` describes each method."""

    def __init__(
        self,
        store: Store,
        access: Access,
        clock: Clock,
        session: Session,
        checked: CheckedRooms,
        catch_ups: CatchUpRequests,
        lookup: RoomLookup,
        direct_chats: DirectChats,
    ) -> None:
        self._store = store
        self._access = access
        self._rooms = access.rooms
        self._from_before = {each.number for each in store.proposals.in_state(*UNBEGUN)}
        self._clock = clock
        self._lookup = lookup
        self._direct_chats = direct_chats
        self._marks = Marks(store, clock, session)
        self._downloads = Downloads(session)
        self._conversations = Conversations(store.tasks, session)
        self._checked = checked
        self._catch_ups = catch_ups
        self._refreshed_at: dict[str, float] = {}

    def is_checked(self, room: str) -> bool:
        return self._checked.is_checked(room)

    async def until_checked(self, room: str | None) -> None:
        await self._checked.until_checked(room)

    async def catch_up(self, room: str) -> None:
        await self._catch_ups.catch_up(room)

    async def refresh(self, room: str) -> None:
        now = self._clock.monotonic()
        if now - self._refreshed_at.get(room, -math.inf) > _REFRESH_GAP:
            await self._catch_ups.catch_up(room, is_strict=False)
            self._refreshed_at[room] = self._clock.monotonic()

    async def mark(self, proposal: StoredProposal) -> Closure | None:
        target = self._access.escalation_room(proposal.rule)
        may_move = self._access.escalate_after(proposal.agent) and self.escalates(proposal.room or "")
        if target and may_move and proposal.number in self._from_before and not self.is_checked(target):
            # If the store was put back, only the approval room shows that this has moved there, and has run.
            await self.until_checked(target)
            if (latest := self._store.proposals.get(proposal.number)) and latest.room != proposal.room:
                return Closure("stale", Message("recovery.lost"))
        return await self._marks.leave(proposal)

    def escalates(self, room: str) -> bool:
        return style_of(self._rooms, room).escalates

    def is_at_rest(self, proposal: StoredProposal) -> bool:
        copies, waiting = (
            self._store.copies.of(proposal.number),
            self._store.rooms.decisions(proposal.room or ""),
        )
        is_shown = bool(copies) and copies[-1].state == "sent"
        return is_shown and all(decision.number != proposal.number for decision in waiting)

    async def takes_posts(self, room: str) -> bool:
        with self._clock.move_on_after(_MEMBERS_WITHIN):
            return await self._lookup.takes_posts(room)
        return False

    async def has_approvers(self, rule: ApprovalRule) -> bool | None:
        with self._clock.move_on_after(_MEMBERS_WITHIN):
            found, is_all = await retry(
                lambda: self._lookup.approvers(rule, most=rule.quorum),
                self._clock,
                on=TalkError,
                on_failure=lambda error, _: log.warning("cannot look for approvers", error=str(error)),
            )
            return len(found) == rule.quorum or (False if is_all else None)
        return None

    async def private_room(self, user: str, near: str | None) -> str | None:
        with self._clock.move_on_after(_MEMBERS_WITHIN), suppress(TalkError):
            if near and await self._lookup.may_read(Audience.only(user), near):
                return near
            return await self._direct_chats.of(user)
        raise Failed(Message("task.talk_unreadable"))

    async def readable_folders(self, room: str, folders: Set[ListedFolder]) -> set[ListedFolder]:
        with self._clock.move_on_after(_MEMBERS_WITHIN), suppress(TalkError):
            return await self._lookup.readable_folders(room, folders)
        return set()

    def is_decision(self, task: Task) -> bool:
        return sounds_like_a_decision(task, self._store, style_of(self._rooms, task.room))

    async def find_attached(self, task: Task, attachment: StoredAttachment) -> FoundFile:
        return await self._downloads.find(task.room or "", task.message_id or 0, attachment)

    async def find_shared(self, task: Task, message_id: int) -> FoundFile:
        return await self._conversations.find_file(task, message_id)

    async def conversation(self, task: Task, query: ReadRoom) -> Sequence[RoomMessage]:
        return await self._conversations.read(task, query)
