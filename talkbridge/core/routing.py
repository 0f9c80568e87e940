"""Where a proposal is decided, and whether anybody can decide it there."""

from collections import defaultdict
from dataclasses import replace

from talkbridge.access import Access, GroupsUnreadable
from talkbridge.boundary import Terms
from talkbridge.config.values import folded
from talkbridge.core.proposals import Proposals
from talkbridge.core.rooms import RoomService
from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.store import Store
from talkbridge.store.origin import Origin
from talkbridge.store.proposals import OPEN, ApprovalRule, Closure, StoredProposal
from talkbridge.store.tasks import Task

_TOO_FEW = Closure("withdrawn", Message("closure.too_few_approvers"))


class Routing:
    """Chooses where a proposal is decided, and withdraws those that nobody can decide any longer."""

    def __init__(self, store: Store, access: Access, rooms: RoomService, proposals: Proposals) -> None:
        self._table = store.proposals
        self._keys = store.keys
        self._access = access
        self._rooms = rooms
        self._proposals = proposals
        self._short_of_approvers: set[int] = set()  # the proposals' numbers, at the last check

    async def room_for(self, task: Task, terms: Terms) -> str | None:
        """The room that decides the task's proposal, or None for the phone. Raises `Failed`."""
        if task.agent not in self._access.config.agents:
            raise Failed(Message("job.agent_gone"))
        rule = ApprovalRule.of(terms, task.agent, task.room, task.user)
        if rule.asker_decides:
            return await self._askers_own_room(task, rule, fits_a_phone=not terms.abridged)
        elsewhere = self._access.approval_room(task.agent)
        if task.room and elsewhere not in (None, task.room) and await self._rooms.has_approvers(rule):
            return task.room
        rule = rule.in_room(elsewhere or task.room)  # in doubt too: the approval room is meant to reach one
        if terms.abridged and not rule.room:
            raise Failed(Message("terms_file.no_room"))
        # In a room, the proposal's own message says if there are too few, and others can still be added.
        if (not task.room or self._access.is_narrowed(rule)) and await self._are_too_few(rule):
            raise Failed(await self._why_too_few(rule))
        return rule.room

    async def _askers_own_room(self, task: Task, rule: ApprovalRule, *, fits_a_phone: bool) -> str | None:
        """Where only the asker sees the proposal: on the phone that asked, or in a room with nobody else."""
        if not task.user:
            raise Failed(Message("task.no_asker_to_decide"))
        if task.origin is Origin.API and fits_a_phone and not await self._are_too_few(rule.in_room(None)):
            return None
        if room := await self._rooms.private_room(task.user, task.room):
            return room
        raise Failed(Message("task.no_private_place"))

    def withdraw_unserved(self) -> None:
        """Withdraw each open proposal whose agent or room is no longer served."""
        for proposal in self._table.in_state(*OPEN):
            if reason := self._why_unserved(proposal):
                self._proposals.withdraw(proposal.number, reason)

    async def withdraw_unapprovable(self, *, at_once: bool) -> None:
        """Withdraw each open proposal that too few people could approve. This asks Talk for members.

        Unless `at_once`, the last check must have found the same, since an approver may be away only briefly.
        """
        earlier, self._short_of_approvers = self._short_of_approvers, set()
        alike = defaultdict(list)
        for proposal in self._table.in_state(*OPEN):
            if not self._why_unserved(proposal):
                rule = proposal.rule
                asker_matters = rule.asker_decides or not self._access.counts_own(rule)
                alike[rule if asker_matters else replace(rule, asker=None)].append(proposal.number)
        for rule, numbers in alike.items():
            if await self._are_too_few(rule):
                self._short_of_approvers.update(numbers)
                for number in numbers:
                    if at_once or number in earlier:
                        self._proposals.end(number, OPEN, _TOO_FEW)

    def _why_unserved(self, proposal: StoredProposal) -> Message | None:
        """Why the bridge would take no decision on the proposal from anyone, or None if it would."""
        if proposal.agent not in self._access.config.agents:
            return Message("job.agent_gone")
        room = self._access.rooms.get(proposal.room)
        if proposal.room in (None, self._access.approval_room(proposal.agent)):
            return None
        if room and (room.agent == proposal.agent or proposal.asker_decides):
            return None
        return Message("closure.room_changed")

    async def _why_too_few(self, rule: ApprovalRule) -> Message:
        if self._access.counts_own(rule) or await self._are_too_few(replace(rule, asker=None)):
            return Message("task.too_few_approvers")
        return Message("task.too_few_other_approvers")

    async def _are_too_few(self, rule: ApprovalRule) -> bool:
        """Whether it is certain that too few people could approve."""
        if not self._access.could_be_met(rule):
            return True
        if rule.room:
            return await self._rooms.has_approvers(rule) is False
        keys = [key for key in self._keys.live() if key.covers(rule.agent)]
        users = {folded(key.user) for key in keys if "approve" in key.scopes}
        try:
            for user in users:
                await self._access.load_approver(user, rule, fresh=False)
        except GroupsUnreadable:
            return False
        return sum(self._access.may_approve(user, rule) for user in users) < rule.quorum
