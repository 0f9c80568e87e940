"""A proposal's life. Each change of state is one commit, with its audit entry and what the outlets add.

pending ⇄ held → approved → running → done | failed | unknown; or denied | expired | withdrawn | stale
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import structlog

from talkbridge.access import Access
from talkbridge.boundary import Proposed, Terms
from talkbridge.common.clock import DAY
from talkbridge.common.safe_display import visible
from talkbridge.common.text import one_line, sentence, shorten, storable
from talkbridge.config.values import folded
from talkbridge.core.deciders import Deciders
from talkbridge.core.decisions import Decision, Refusal, Refused, judge
from talkbridge.core.ports import Ports
from talkbridge.core.privacy import may_join
from talkbridge.sdk.outputs import Failed
from talkbridge.store import Store
from talkbridge.store.origin import Person
from talkbridge.store.proposals import (
    OPEN,
    UNBEGUN,
    UNENDED,
    Approval,
    Closure,
    Decided,
    ProposalState,
    StoredProposal,
)
from talkbridge.store.tasks import Task

log = structlog.get_logger()

MOST_OPEN = 50  # of one asker with one agent in one room, so that they do not bury one another
MOST_AUDITED_REFUSALS = 100  # a day, for one user
LONGEST_REASON = 2000  # of the evidence for a proposal, or of the words after a deny

_TOO_FEW = Closure("withdrawn", "too few people are left who may approve it. Tell your admin.")


def standing_approvers(proposal: StoredProposal, store: Store, access: Access) -> list[str]:
    """Those who have approved it, and still may."""
    users = {folded(each.user): each.user for each in store.proposals.approvals(proposal.number)}
    return [user for user in users.values() if access.may_approve(user, proposal.agent, proposal.room)]


class Proposals:
    def __init__(self, ports: Ports) -> None:
        self._ports = ports
        self._store = ports.store
        self._table = ports.store.proposals
        self._access = ports.access
        self._clock = ports.clock
        self._outlets = ports.outlets
        self._deciders = Deciders(ports.access, ports.rooms, ports.store.keys)
        self.followers: list[Callable[[StoredProposal], None]] = []
        """The core's own parts, called at each change of state."""
        self.running: set[int] = set()
        """Those whose `run` has not returned, even if it was given up on."""

    async def propose(self, task: Task, proposed: Proposed) -> None:
        """Open a proposal, or join an equal one. Raises `Failed` if it cannot be made."""
        room = await self._deciders.room_for(task, proposed.terms.quorum)
        with self._store.transaction():
            equal = self._find_equal(task, room, proposed.terms)
            if not equal:
                self._check_limit(task, room)
            proposal = equal or self._open(task, room, proposed)
            is_news = proposal not in self._table.of_task(task.id)
            if equal:
                self._audit_joining(task, equal)
            self._table.attach(proposal.number, task.id, proposed)
            if is_news:
                self._outlets.tell(lambda outlet: outlet.proposed(task, proposal, not equal))
        self._store.tasks.notify(task)

    def call_off(self, proposal: StoredProposal, leaving: Sequence[Task]) -> None:
        """These tasks of one asker no longer want it. It never goes on in the name of one who left."""
        number, asker = proposal.number, leaving[0]
        gone = {task.id for task in leaving}
        staying = [
            task for task in self._store.tasks.proposers(number) if task.id not in gone and not task.settled
        ]
        self._audit("called off", proposal, asker.user, asker.origin.channel)
        if any(task.user == proposal.asker for task in staying):
            for task in leaving:
                self._table.detach(number, task.id)
            return
        for task in staying:
            self._propose_afresh(task, proposal)
        who = asker.person.label if asker.person else ""
        self._table.call_off(number, who)
        self.withdraw(number, f"{who} called it off.")

    def part_askers(self) -> None:
        """Hold the stored proposals to `may_join`. A store of format 5 has some that any request joined."""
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

    async def learn_approvers(self, number: int, *others: str) -> None:
        """Read afresh the groups of those who have approved, and of others. Raises `GroupsUnreadable`."""
        if proposal := self._table.get(number):
            for user in {*others, *(approval.user for approval in self._table.approvals(number))}:
                await self._access.load_approver(user, proposal.agent, proposal.room, fresh=True)

    def approvers(self, proposal: StoredProposal) -> list[str]:
        return standing_approvers(proposal, self._store, self._access)

    def refusal(self, decision: Decision) -> Refusal | None:
        """Why `decide` would refuse now. Changes nothing."""
        return judge(
            decision,
            self._table.get(decision.number),
            self._access,
            now=self._clock.now(),
            claimed=self._table.is_claimed(decision.user),
            is_running=decision.number in self.running,
            approved_by=[approval.user for approval in self._table.approvals(decision.number)],
        )

    def decide(self, decision: Decision) -> StoredProposal:
        """The one way to decide. Call `learn_approvers` first. Raises `Refused`, after auditing it."""
        with self._store.transaction():
            refusal = self.refusal(decision)
            if not refusal and (decided := self._apply(decision)):
                self._outlets.tell(lambda outlet: outlet.decided(decision, decided))
                return decided
            refused = Refused(refusal or Refusal.DECIDED, decision)
            self._audit_refusal(decision, str(refused))
            self._outlets.tell(lambda outlet: outlet.refused(decision, refused))
            if refused.leaves_doubt:
                self.withdraw(decision.number, "a deny for it was in doubt.")
        raise refused

    def take_back(self, number: int, user: str) -> None:
        """An approver has taken back their approval. It is too late once the action has begun."""
        proposal = self._table.get(number)
        if proposal and proposal.is_open:
            self._table.remove_approval(number, user)
            self._audit("taken back", proposal, user, None)
        else:
            who = next((each.who for each in self._table.approvals(number) if each.user == user), user)
            self.end(number, ["approved"], Closure("stale", f"{who} took back their approval."))

    def start(self, number: int) -> bool:
        """Commit "running". It is true for one caller only, and only that caller may run the action."""
        with self._store.transaction():
            self._store.sentinel.renew()
            return self._moved(self._table.start(number, ["approved"])) is not None

    def end(self, number: int, start: Collection[ProposalState], closure: Closure) -> StoredProposal | None:
        with self._store.transaction():
            return self._moved(self._table.end(number, start, closure))

    def end_late(self, number: int, closure: Closure) -> None:
        """The real result of an action whose outcome was given as unknown."""
        with self._store.transaction():
            if proposal := self._table.end(number, ["unknown"], closure):
                self._audit(
                    proposal.state, proposal, proposal.decided_by, proposal.decided_via, _why(proposal)
                )
                self._outlets.tell(lambda outlet: outlet.ended_late(proposal))

    def withdraw(self, number: int, reason: str) -> None:
        """End a proposal that is no longer wanted or trusted, unless its action has begun."""
        if not self.end(number, OPEN, Closure("withdrawn", reason)):
            self.end(number, ["approved"], Closure("stale", reason))

    def expire(self) -> None:
        for proposal in self._table.overdue():
            who = "too few" if self._table.approvals(proposal.number) else "nobody"
            self.end(proposal.number, OPEN, Closure("expired", f"{who} approved it in time."))

    def withdraw_unserved(self) -> None:
        """End those whose agent or room is no longer served, since no decision on them would be taken."""
        for proposal in self._table.in_state(*OPEN):
            if reason := self._deciders.why_unserved(proposal):
                self.withdraw(proposal.number, reason)

    async def withdraw_unapprovable(self) -> None:
        """End those that too few people could approve. It asks each of their rooms for its members."""
        alike = defaultdict(list)
        for proposal in self._table.in_state(*OPEN):
            if not self._deciders.why_unserved(proposal):
                alike[proposal.agent, proposal.room, proposal.quorum].append(proposal.number)
        for (agent, room, quorum), numbers in alike.items():
            if await self._deciders.are_too_few(agent, room, quorum):
                for number in numbers:
                    self.end(number, OPEN, _TOO_FEW)

    def _find_equal(
        self, task: Task, room: str | None, terms: Terms, *, besides: int = 0
    ) -> StoredProposal | None:
        """A proposal with these terms that the task may join."""
        live = [proposal for proposal in self._table.open_in(room) if proposal.expires_at > self._clock.now()]
        for other in live + self._table.in_state("approved", "running"):
            if other.number == besides or other.agent != task.agent or other.terms != terms:
                continue
            # A task that is run again after a crash has let go of its proposals, so it stands for itself.
            opener = self._opener(other) or replace(
                task, person=Person(other.asker) if other.asker else None, room=other.asked_in
            )
            if may_join(task, other, opener, is_undecided=not self._table.approvals(other.number)):
                return other
        return None

    def _opener(self, proposal: StoredProposal) -> Task | None:
        """The task in whose name it stands. One that still waits for it comes first."""
        tasks = sorted(self._store.tasks.proposers(proposal.number), key=lambda task: task.settled)
        return next(
            (task for task in tasks if (task.user, task.room) == (proposal.asker, proposal.asked_in)), None
        )

    def _propose_afresh(self, task: Task, old: StoredProposal) -> None:
        """Move the task to another proposal with the same terms. The evidence was someone else's."""
        is_placed = old.is_open or task.room == old.room or old.agent not in self._access.config.agents
        room = old.room if is_placed else self._access.approval_room(old.agent) or task.room
        proposed = Proposed(
            terms=old.terms,
            outline=old.outline,
            evidence="",
            state=None,
            expires_in=old.expires_at - old.created_at,
        )
        equal = self._find_equal(task, room, old.terms, besides=old.number)
        proposal = equal or self._open(task, room, proposed)
        if equal:
            self._audit_joining(task, equal)
        self._table.reattach(task.id, old.number, proposal.number)
        self._outlets.tell(lambda outlet: outlet.proposed(task, proposal, not equal))
        self._store.tasks.notify(task)

    def _check_limit(self, task: Task, room: str | None) -> None:
        """Alerts and schedules have no asker, so those of one room count as one."""
        theirs = [
            other
            for other in self._table.open_in(room)
            if other.agent == task.agent
            and other.asker == task.user
            and (task.user or other.asked_in == task.room)
        ]
        if len(theirs) >= MOST_OPEN:
            whose = "of your proposals" if task.user else "proposals"
            raise Failed(f"{MOST_OPEN} {whose} are open already. Ask again when some have ended.")

    def _audit_joining(self, task: Task, proposal: StoredProposal) -> None:
        if all(other.user != task.user for other in self._store.tasks.proposers(proposal.number)):
            self._audit("joined", proposal, task.user, task.origin.channel)

    def _open(self, task: Task, room: str | None, proposed: Proposed) -> StoredProposal:
        proposed = replace(proposed, evidence=_reason(proposed.evidence))
        proposal = self._table.add(proposed, agent=task.agent, room=room, opener=task)
        self._store.sentinel.renew()
        self._audit("proposed", proposal, task.user, task.origin.channel)
        return proposal

    def _apply(self, decision: Decision) -> StoredProposal | None:
        number, user = decision.number, decision.user
        decided = Decided(decided_by=user, decided_at=decision.at, decided_via=decision.channel)
        if decision.verb == "approve":
            return self._approve(decision, decided)
        if decision.verb == "hold":  # not a final word, so the proposal does not record who said it
            return self._moved(self._table.hold(number), decision)
        if decision.verb == "stop" and (running := self._table.ask_to_stop(number, decision.who)):
            self._audit("stopped", running, user, decision.channel)
            return running
        words = _reason(decision.reason)
        reason = f"{decision.who} denied it: {sentence(words)}" if words else f"{decision.who} denied it."
        return self._moved(self._table.end(number, UNBEGUN, Closure("denied", reason), decided))

    def _approve(self, decision: Decision, decided: Decided) -> StoredProposal | None:
        proposal = self._table.get(decision.number)
        assert proposal
        self._table.add_approval(proposal.number, Approval(decision.user, decision.who, decision.row_id))
        if len(approvers := self.approvers(proposal)) >= proposal.quorum:
            for approval in self._table.approvals(proposal.number):  # so that the record names who counted
                if approval.user not in approvers:
                    self._table.remove_approval(proposal.number, approval.user)
            return self._moved(self._table.approve(proposal.number, decided, decision.message_id))
        self._audit(
            "counted", proposal, decision.user, decision.channel, f"it needs {proposal.quorum} approvers"
        )
        return proposal

    def _moved(self, proposal: StoredProposal | None, by: Decision | None = None) -> StoredProposal | None:
        """Spread the news, if the table made the change."""
        if proposal:
            user, channel = (by.user, by.channel) if by else (proposal.decided_by, proposal.decided_via)
            self._audit(proposal.state, proposal, user, channel, _why(proposal))
            self._outlets.tell(lambda outlet: outlet.proposal_moved(proposal))
            for follower in self.followers:
                follower(proposal)
        return proposal

    def _audit(
        self, event: str, proposal: StoredProposal, user: str | None, channel: str | None, detail: str = ""
    ) -> None:
        self._store.audit.record(event, proposal, user=user, channel=channel, detail=detail)
        log.info(f"proposal {event}", number=proposal.number, agent=proposal.agent, user=user)

    def _audit_refusal(self, decision: Decision, reason: str) -> None:
        if (
            self._store.audit.count_refusals(decision.user, since=self._clock.now() - DAY)
            >= MOST_AUDITED_REFUSALS
        ):
            return
        self._store.audit.record(
            "refused",
            self._table.get(decision.number) or decision.number,
            user=decision.user,
            channel=decision.channel,
            room=decision.room,
            detail=f"{decision.verb}: {reason}",
        )
        log.info("decision refused", number=decision.number, user=decision.user, channel=decision.channel)


def _why(proposal: StoredProposal) -> str:
    """Its ending for the audit trail, which outlives the task and so keeps only the bridge's own words."""
    return "" if proposal.agents_words or proposal.state == "denied" else proposal.result or ""


def _reason(text: str) -> str:
    return shorten(visible(one_line(storable(text))[: LONGEST_REASON + 1]), LONGEST_REASON)
