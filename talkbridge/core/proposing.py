"""Links tasks to proposals: opening one, joining an equal one, and leaving it."""

from collections.abc import Sequence
from dataclasses import replace

from talkbridge.access import Access
from talkbridge.boundary import Proposed, Terms
from talkbridge.common.clock import Clock
from talkbridge.core.bridge_actions import BridgeActions
from talkbridge.core.cleaning import as_reason, cleaned
from talkbridge.core.outlets import Outlets
from talkbridge.core.privacy import may_join, narrowed_to_asker
from talkbridge.core.proposals import Proposals
from talkbridge.core.routing import Routing
from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.store import Store
from talkbridge.store.origin import Origin, Person
from talkbridge.store.proposals import UNBEGUN, UNENDED, StoredProposal
from talkbridge.store.tasks import Task

MOST_OPEN = 50  # of one asker with one agent in one room, so that approvers can still find each one
MOST_OPEN_FOR_ALERTS = 200  # alerts wait for a place beforehand, so a request that has begun may finish


class Proposing:
    """Links tasks to proposals. Tasks that propose the same terms share one, where privacy allows it."""

    def __init__(
        self,
        store: Store,
        access: Access,
        clock: Clock,
        outlets: Outlets,
        proposals: Proposals,
        routing: Routing,
        actions: BridgeActions,
    ) -> None:
        self._store = store
        self._table = store.proposals
        self._access = access
        self._clock = clock
        self._outlets = outlets
        self._proposals = proposals
        self._routing = routing
        self._actions = actions

    async def propose(self, task: Task, proposed: Proposed) -> None:
        """Open a proposal, or join an equal one. Raises `Failed` if it cannot be made."""
        proposed = await self._actions.settle(task, proposed)
        if proposed.terms.asker_decides:  # its answer and its resume would tell the room of it
            task = self._store.tasks.narrow(task, narrowed_to_asker(task))
        room = await self._routing.room_for(task, proposed.terms)
        with self._store.transaction():
            equal = self._find_equal(task, room, proposed.terms)
            if not equal:
                self._check_limit(task, room)
            proposal = self._join(task, equal) if equal else self._open(task, room, proposed)
            is_news = proposal not in self._table.of_task(task.id)
            self._table.attach(proposal.number, task.id, proposed)
            if is_news:
                self._outlets.tell(lambda outlet: outlet.proposed(task, proposal, not equal))
        self._store.tasks.notify(task)

    def call_off(
        self, proposal: StoredProposal, leaving: Sequence[Task], reason: Message | None = None
    ) -> None:
        """Take these tasks, which have one asker, off the proposal.

        It never goes on in the name of someone who has left. Others who still want it get a new one.
        A `reason` says why, if it was not the asker's own `stop`.
        """
        number, first = proposal.number, leaving[0]
        gone = {task.id for task in leaving}
        staying = [
            task for task in self._store.tasks.proposers(number) if task.id not in gone and not task.settled
        ]
        self._proposals.audit("called off", proposal, first.user, first.origin.channel, reason or "")
        if any(task.user == proposal.asker for task in staying):
            for task in leaving:
                self._table.detach(number, task.id)
            return
        for task in staying:
            self._propose_afresh(task, proposal)
        if not reason:
            who = first.person.label if first.person else ""
            self._table.call_off(number, who)
            reason = Message("closure.called_off", who=who)
        self._proposals.withdraw(number, reason)

    def split_wrongly_shared(self) -> None:
        """Apply `may_join` to the stored proposals. In a store of format 5, any request could join one."""
        with self._store.transaction():
            for proposal in self._table.in_state(*UNENDED):
                opener = self._opener(proposal)
                for task in self._store.tasks.proposers(proposal.number):
                    if not opener or may_join(task, proposal, opener, is_undecided=True):
                        continue
                    if task.settled:
                        self._table.detach(proposal.number, task.id)
                    else:
                        self._propose_afresh(task, proposal)
                if opener and opener.settled and proposal.state in UNBEGUN:
                    self.call_off(proposal, [opener])

    def _find_equal(
        self, task: Task, room: str | None, terms: Terms, *, besides: int = 0
    ) -> StoredProposal | None:
        """A proposal with these terms that the task may join, other than the number `besides`."""
        live = [each for each in self._table.open_from(room) if each.is_approvable_at(self._clock.now())]
        for other in live + self._table.in_state("approved", "running"):
            if other.number == besides or other.agent != task.agent or other.terms != terms:
                continue
            if other.asker != task.user and not self._access.counts_own(other.rule):
                continue  # or this asker could approve their own request under another's name
            # A task that is run again after a crash was detached from its proposals, which have no opener.
            asker = Person(other.asker) if other.asker else None
            opener = self._opener(other) or replace(task, person=asker, room=other.asked_in)
            if may_join(task, other, opener, is_undecided=not self._table.approvals(other.number)):
                return other
        return None

    def _opener(self, proposal: StoredProposal) -> Task | None:
        """A task of the proposal's asker, in the room where it was asked. An unsettled one comes first."""
        tasks = sorted(self._store.tasks.proposers(proposal.number), key=lambda task: task.settled)
        return next(
            (task for task in tasks if (task.user, task.room) == (proposal.asker, proposal.asked_in)), None
        )

    def _propose_afresh(self, task: Task, old: StoredProposal) -> None:
        """Move the task to another proposal with the same terms. It gets no evidence: that was another's."""
        is_placed = old.is_open or task.room == old.room or old.agent not in self._access.config.agents
        room = old.room if is_placed else self._access.approval_room(old.agent) or task.room
        lifetime = old.expires_at - old.created_at
        proposed = Proposed(
            terms=old.terms, outline=old.outline, evidence="", state=None, expires_in=lifetime
        )
        equal = self._find_equal(task, room, old.terms, besides=old.number)
        proposal = self._join(task, equal) if equal else self._open(task, room, proposed)
        self._table.reattach(task.id, old.number, proposal.number)
        self._outlets.tell(lambda outlet: outlet.proposed(task, proposal, not equal))
        self._store.tasks.notify(task)

    def _check_limit(self, task: Task, room: str | None) -> None:
        """Raise `Failed` if the asker has too many open. A room's alerts and schedules count as one asker."""
        count = sum(
            other.agent == task.agent
            and other.asker == task.user
            and (bool(task.user) or other.asked_in == task.room)
            for other in self._table.open_from(room)
        )
        most = MOST_OPEN_FOR_ALERTS if task.origin is Origin.ALERT else MOST_OPEN
        if count >= most and task.user:
            raise Failed(Message("task.own_proposals_open", count=most))
        if count >= most:
            raise Failed(Message("task.proposals_open", count=most))

    def _join(self, task: Task, proposal: StoredProposal) -> StoredProposal:
        if all(other.user != task.user for other in self._store.tasks.proposers(proposal.number)):
            self._proposals.audit("joined", proposal, task.user, task.origin.channel)
        return proposal

    def _open(self, task: Task, room: str | None, proposed: Proposed) -> StoredProposal:
        proposed = replace(
            proposed, evidence=cleaned(proposed.evidence, as_reason), reason=as_reason(proposed.reason)
        )
        proposal = self._table.add(proposed, agent=task.agent, room=room, opener=task)
        self._store.sentinel.renew()
        self._proposals.audit("proposed", proposal, task.user, task.origin.channel)
        return proposal
