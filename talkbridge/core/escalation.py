"""Escalation: an undecided proposal moves to the approval room, or its approvers there are nudged once."""

from collections import defaultdict
from collections.abc import Sequence

from talkbridge.access import Access
from talkbridge.common.clock import MINUTE, Clock
from talkbridge.core.outlets import Outlets
from talkbridge.core.proposals import Proposals
from talkbridge.core.rooms import RoomService
from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal

RETRY_AFTER = 5 * MINUTE  # if the approval room could not decide it, or Talk did not answer

_CAUGHT_UP_WITHIN = 10  # seconds


class Escalation:
    """Escalates each proposal at most once. A move is one commit, so only one room can ever approve it."""

    def __init__(
        self,
        store: Store,
        access: Access,
        clock: Clock,
        outlets: Outlets,
        rooms: RoomService,
        proposals: Proposals,
    ) -> None:
        self._store = store
        self._table = store.proposals
        self._access = access
        self._clock = clock
        self._outlets = outlets
        self._rooms = rooms
        self._proposals = proposals
        self._retry_at: dict[int, float] = {}

    async def escalate_due(self) -> None:
        """Escalate the proposals that are due, and with them the other open ones of their tasks."""
        now = self._clock.monotonic()
        self._retry_at = {number: at for number, at in self._retry_at.items() if at > now}
        for agent in self._access.config.agents:
            for (room, target), tasks in self._due(agent).items():
                await self._escalate_from(room, target, tasks)

    def _due(self, agent: str) -> dict[tuple[str, str], set[int]]:
        """For each room and its approval room, the ids of the tasks that have a proposal due there."""
        due: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        if (after := self._access.escalate_after(agent)) is None:
            return {}
        for proposal in self._table.unescalated(agent, made_by=self._store.database.now() - after):
            room, target = proposal.room, self._access.escalation_room(proposal.rule)
            if not room or not target or proposal.number in self._retry_at or not self._rooms.escalates(room):
                continue
            # Either room may yet show that this happened before the store was put back.
            if self._rooms.is_checked(room) and self._rooms.is_checked(target):
                due[room, target] |= {task.id for task in self._store.tasks.proposers(proposal.number)[:1]}
        return due

    async def _escalate_from(self, room: str, target: str, tasks: set[int]) -> None:
        config = self._access.config
        groups = [self._open_of(task, room, target) for task in sorted(tasks)]
        proposals = [each for group in groups if all(map(self._rooms.is_at_rest, group)) for each in group]
        rules = {proposal.rule for proposal in proposals}
        if rules and room != target:  # it must not leave a room that could decide it for one that cannot
            rules = rules if await self._rooms.takes_posts(target) else set()
            rules = {rule for rule in rules if await self._rooms.has_approvers(rule.in_room(target))}
        if not rules or not await self._has_caught_up(room):
            rules = set()
        retry_at = self._clock.monotonic() + RETRY_AFTER
        self._retry_at |= {each.number: retry_at for each in proposals if each.rule not in rules}
        for task in sorted(tasks):
            group = [each for each in self._open_of(task, room, target) if each.rule in rules]
            if group and config is self._access.config and all(map(self._rooms.is_at_rest, group)):
                self._escalate(group, target)

    def _open_of(self, task: int, room: str, target: str) -> list[StoredProposal]:
        return [
            each
            for each in self._table.of_task(task)
            if each.is_approvable_at(self._clock.now()) and not each.escalated_at
            if (each.room, self._access.escalation_room(each.rule)) == (room, target)
        ]

    async def _has_caught_up(self, room: str) -> bool:
        """Read the room, so that a decision that has already been given there counts."""
        with self._clock.move_on_after(_CAUGHT_UP_WITHIN):
            await self._rooms.catch_up(room)
            return True
        return False

    def _escalate(self, group: Sequence[StoredProposal], target: str) -> None:
        escalated: list[StoredProposal] = []
        lapsed: list[str] = []
        with self._store.transaction():
            for proposal in group:
                if proposal.room != target:
                    lapsed += [approval.who for approval in self._table.approvals(proposal.number)]
                if changed := self._table.escalate(proposal, target):
                    self._proposals.audit("moved" if changed.moved_from else "nudged", changed, None, None)
                    escalated.append(changed)
            self._store.sentinel.renew()
            self._outlets.tell(lambda outlet: outlet.escalated(escalated, list(dict.fromkeys(lapsed))))
