"""A proposal's life. Each change of state is one commit, with its audit entry and what the outlets add.

pending ⇄ held → approved → running → done | failed | unknown; or denied | expired | withdrawn | stale
"""

from collections.abc import Callable, Collection

import structlog

from talkbridge.access import Access
from talkbridge.common.clock import DAY, Clock
from talkbridge.config.values import folded
from talkbridge.core.cleaning import as_reason
from talkbridge.core.decisions import Decision, Refusal, Refused, judge
from talkbridge.core.outlets import Outlets
from talkbridge.language import Message, Text
from talkbridge.store import Store
from talkbridge.store.proposals import (
    OPEN,
    UNBEGUN,
    Approval,
    Closure,
    Decided,
    ProposalState,
    StoredProposal,
)

log = structlog.get_logger()

MOST_AUDITED_REFUSALS = 100  # a day, for one user


def standing_approvers(proposal: StoredProposal, store: Store, access: Access) -> list[str]:
    """The users who have approved the proposal, and still may."""
    users = {folded(each.user): each.user for each in store.proposals.approvals(proposal.number)}
    return [user for user in users.values() if access.may_approve(user, proposal.rule)]


class Proposals:
    """Applies decisions to proposals, and makes every other change to their state."""

    def __init__(self, store: Store, access: Access, clock: Clock, outlets: Outlets) -> None:
        self._store = store
        self._table = store.proposals
        self._access = access
        self._clock = clock
        self._outlets = outlets
        self.on_change: list[Callable[[StoredProposal], None]] = []
        """The other parts of the core add a callback here, to be called at each change of state."""
        self.running: set[int] = set()
        """The numbers of those whose `run` has not returned, even if its outcome was given as unknown."""

    async def load_approvers(self, number: int, *others: str) -> None:
        """Read afresh the groups of those who have approved, and of others. Raises `GroupsUnreadable`."""
        if proposal := self._table.get(number):
            for user in {*others, *(approval.user for approval in self._table.approvals(number))}:
                for rule in proposal.rules_to_deny:
                    await self._access.load_approver(user, rule, fresh=True)

    def approvers(self, proposal: StoredProposal) -> list[str]:
        return standing_approvers(proposal, self._store, self._access)

    def is_one_short(self, number: int) -> bool:
        """Whether one more approval would complete the proposal's quorum."""
        proposal = self._table.get(number)
        return proposal is not None and len(self.approvers(proposal)) + 1 >= proposal.quorum

    def depends_on(self, later: int, earlier: int) -> bool:
        """Whether, if one decision covers both, the later one may run only after the earlier has."""
        return earlier < later and not self._store.alerts.are_unrelated(earlier, later)

    def refusal(self, decision: Decision) -> Refusal | None:
        """Why `decide` would refuse now. Changes nothing."""
        return judge(
            decision,
            self._table.get(decision.number),
            self._access,
            now=self._clock.now(),
            has_had_phone=self._table.has_had_phone(decision.user),
            is_running=decision.number in self.running,
            approved_by=[approval.user for approval in self._table.approvals(decision.number)],
        )

    def decide(self, decision: Decision) -> StoredProposal:
        """Apply any channel's decision, or audit it and raise `Refused`. Call `load_approvers` first."""
        with self._store.transaction():
            refusal = self.refusal(decision)
            if not refusal and (decided := self._apply(decision)):
                self._outlets.tell(lambda outlet: outlet.decided(decision, decided))
                return decided
            refused = Refused(refusal or Refusal.DECIDED, decision)
            self._audit_refusal(decision, str(refused))
            self._outlets.tell(lambda outlet: outlet.refused(decision, refused))
            if refused.leaves_doubt:
                self.withdraw(decision.number, Message("closure.deny_in_doubt"))
        raise refused

    def take_back(self, number: int, user: str) -> None:
        """Remove the user's approval. Once the action has begun, this does nothing."""
        proposal = self._table.get(number)
        if proposal and proposal.is_open:
            self._table.remove_approval(number, user)
            self.audit("taken back", proposal, user, None)
        else:
            who = next((each.who for each in self._table.approvals(number) if each.user == user), user)
            self.end(number, ["approved"], Closure("stale", Message("closure.taken_back", who=who)))

    def presume_moved(self, number: int, room: str) -> bool:
        """Record a move that the store has forgotten, if this room could have taken the proposal over."""
        proposal = self._table.get(number)
        if (
            not proposal
            or proposal.room in (None, room)
            or self._access.escalation_room(proposal.rule) != room
        ):
            return False
        # One that this store saw decided or run is another proposal with the same number.
        if proposal.state not in UNBEGUN and (proposal.decided_by or proposal.state == "running"):
            return False
        if moved := self._table.escalate(proposal, room):
            self.audit("moved", moved, None, None, "presumed: the approval room shows it")
        return True

    def start(self, number: int) -> bool:
        """Commit "running". It is true for one caller only, and only that caller may run the action."""
        with self._store.transaction():
            self._store.sentinel.renew()
            return self._moved(self._table.start(number, ["approved"])) is not None

    def end(
        self, number: int, from_states: Collection[ProposalState], closure: Closure
    ) -> StoredProposal | None:
        """End the proposal if its state is in `from_states`. Otherwise return None."""
        with self._store.transaction():
            return self._moved(self._table.end(number, from_states, closure))

    def end_late(self, number: int, closure: Closure) -> None:
        """Record the real result of an action whose outcome was given as unknown."""
        with self._store.transaction():
            if proposal := self._table.end(number, ["unknown"], closure):
                self.audit(
                    proposal.state,
                    proposal,
                    proposal.decided_by,
                    proposal.decided_via,
                    _audited_reason(proposal),
                )
                self._outlets.tell(lambda outlet: outlet.ended_late(proposal))

    def withdraw(self, number: int, reason: Text) -> None:
        """End a proposal that is no longer wanted or trusted, unless its action has begun."""
        if not self.end(number, OPEN, Closure("withdrawn", reason)):
            self.end(number, ["approved"], Closure("stale", reason))

    def expire(self) -> None:
        for proposal in self._table.overdue():
            some = self._table.approvals(proposal.number)
            reason = Message("closure.too_few_approved") if some else Message("closure.nobody_approved")
            self.end(proposal.number, OPEN, Closure("expired", reason))

    def _apply(self, decision: Decision) -> StoredProposal | None:
        number, user = decision.number, decision.user
        decided = Decided(decided_by=user, decided_at=decision.at, decided_via=decision.channel)
        if decision.verb == "approve":
            return self._approve(decision, decided)
        if decision.verb == "hold":  # not a final word, so the proposal does not record who said it
            return self._moved(self._table.hold(number), decision)
        if decision.verb == "stop" and (running := self._table.ask_to_stop(number, decision.who)):
            self.audit("stopped", running, user, decision.channel)
            return running
        proposal = self._table.get(number)
        # Words from the room that it has left would be shown in the approval room.
        if proposal and decision.room in (None, proposal.room) and (words := as_reason(decision.reason)):
            reason = Message("closure.denied_because", who=decision.who, reason=words)
        else:
            reason = Message("closure.denied", who=decision.who)
        return self._moved(self._table.end(number, UNBEGUN, Closure("denied", reason), decided))

    def _approve(self, decision: Decision, decided: Decided) -> StoredProposal | None:
        """Count an approval, and make the proposal approved if that completes its quorum."""
        proposal = self._table.get(decision.number)
        assert proposal
        self._table.add_approval(proposal.number, Approval(decision.user, decision.who, decision.row_id))
        if len(approvers := self.approvers(proposal)) >= proposal.quorum:
            for approval in self._table.approvals(proposal.number):  # so that the record names who counted
                if approval.user not in approvers:
                    self._table.remove_approval(proposal.number, approval.user)
            return self._moved(self._table.approve(proposal.number, decided, decision.message_id))
        self.audit(
            "counted", proposal, decision.user, decision.channel, f"it needs {proposal.quorum} approvers"
        )
        return proposal

    def _moved(self, proposal: StoredProposal | None, by: Decision | None = None) -> StoredProposal | None:
        """Audit a change of state, and tell the outlets and `on_change`. None means that nothing changed."""
        if proposal:
            user, channel = (by.user, by.channel) if by else (proposal.decided_by, proposal.decided_via)
            self.audit(proposal.state, proposal, user, channel, _audited_reason(proposal))
            self._outlets.tell(lambda outlet: outlet.proposal_moved(proposal))
            for callback in self.on_change:
                callback(proposal)
        return proposal

    def audit(
        self, event: str, proposal: StoredProposal, user: str | None, channel: str | None, detail: Text = ""
    ) -> None:
        """Add an entry to the audit trail, and a line to the log."""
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


def _audited_reason(proposal: StoredProposal) -> Text:
    """Why it ended, if those are the bridge's own words: nothing in the audit trail is ever erased."""
    is_someones = proposal.agents_words or proposal.asker_decides or proposal.state == "denied"
    return "" if is_someones else proposal.result or ""
