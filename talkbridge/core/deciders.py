"""Where a proposal is decided, and whether anybody can decide it there."""

from talkbridge.access import Access, GroupsUnreadable
from talkbridge.access.lists import has_enough_approvers
from talkbridge.config.values import folded
from talkbridge.core.ports import RoomService
from talkbridge.sdk.outputs import Failed
from talkbridge.store.keys import KeyTable
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task

_AGENT_GONE = "that agent is no longer served here."


class Deciders:
    def __init__(self, access: Access, rooms: RoomService, keys: KeyTable) -> None:
        self._access = access
        self._rooms = rooms
        self._keys = keys

    async def room_for(self, task: Task, quorum: int) -> str | None:
        """The room that decides the task's proposal, or None for the phone. Raises `Failed`."""
        if task.agent not in self._access.config.agents:
            raise Failed(_AGENT_GONE)
        elsewhere = self._access.approval_room(task.agent)
        if not task.room:  # a room is told this by the proposal's own message, and a caller sees none
            if await self.are_too_few(task.agent, elsewhere, quorum):
                raise Failed("that needs approval, and too few people may give it. Tell your admin.")
            return elsewhere
        if elsewhere in (None, task.room) or await self._rooms.has_approvers(task.room, task.agent, quorum):
            return task.room
        return elsewhere  # in doubt too, since the approval room is meant to reach an approver

    def why_unserved(self, proposal: StoredProposal) -> str | None:
        """Why the bridge would take no decision on it from anyone, if that is so."""
        if proposal.agent not in self._access.config.agents:
            return _AGENT_GONE
        room = self._access.rooms.get(proposal.room)
        if proposal.room in (None, self._access.approval_room(proposal.agent)):
            return None
        if room and room.agent == proposal.agent:
            return None
        return "the room where it waited no longer decides for this agent. Ask again."

    async def are_too_few(self, agent: str, room: str | None, quorum: int) -> bool:
        """Whether it is certain that too few people could approve there."""
        settings = self._access.config.agents.get(agent)
        if not settings or not has_enough_approvers(settings, quorum):
            return True
        if room:
            return await self._rooms.has_approvers(room, agent, quorum) is False
        keys = [key for key in self._keys.live() if key.covers(agent)]
        users = {folded(key.user) for key in keys if "approve" in key.scopes}
        try:
            for user in users:
                await self._access.load_approver(user, agent, None, fresh=False)
        except GroupsUnreadable:
            return False
        return sum(self._access.may_approve(user, agent) for user in users) < quorum
