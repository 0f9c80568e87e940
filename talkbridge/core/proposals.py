"""A proposal's life. Each change of state is one commit, with its audit entry and its posts.

pending ⇄ held → approved → running → done | failed | unknown; or denied | expired | withdrawn | stale
"""

import json
from collections.abc import Callable, Collection
from functools import partial

import structlog

from talkbridge.action import seconds
from talkbridge.clock import Clock
from talkbridge.core.decisions import Decision, Refusal, Refused, judge
from talkbridge.core.roster import Roster
from talkbridge.core.terms import terms_of
from talkbridge.outputs import Failed, Proposal
from talkbridge.request import Ending
from talkbridge.store import Store
from talkbridge.store.proposals import OPEN, ProposalState, StoredProposal, Terms
from talkbridge.store.tasks import Task
from talkbridge.text import one_line, sentence, shorten, storable

log = structlog.get_logger()

MOST_OPEN = 50  # in one room: Snag reads 100 rows, and reposts must not bury one another
LONGEST_EVIDENCE = 2000
RESULT_WINDOW = 15  # Snag waits 20 s for the answer to a decision

# Snag says "Approved." before it reads the result, so bad news has to lead.
_LEADS = {"done": "", "failed": "Failed: ", "unknown": "Outcome unknown: "}


def result_text(proposal: StoredProposal) -> str:
    """What the approver is told once the proposal has ended."""
    text = _LEADS.get(proposal.state, "Not run: ") + (proposal.result or "")
    if proposal.verified:
        return f"{sentence(text)} Verified: {proposal.verification}.".lstrip()
    return text or "It's done."


def is_awaited(proposal: StoredProposal, now: float) -> bool:
    """Whether Snag is still waiting for the answer to its decision."""
    return now - (proposal.decided_at or 0) <= RESULT_WINDOW


class Proposals:
    def __init__(self, store: Store, roster: Roster, clock: Clock) -> None:
        self._store = store
        self._roster = roster
        self._clock = clock
        self.listeners: list[Callable[[StoredProposal], None]] = []
        """Called inside the transaction, when a proposal opens and at each change of state."""

    def propose(self, task: Task, proposal: Proposal) -> StoredProposal:
        """Open a proposal, or reuse an equal one. Raises `Failed` if it cannot be made."""
        terms = terms_of(proposal.action, self._roster.agents[task.agent].agent)
        with self._store.transaction():
            stored = self._find_equal(task, terms) or self._open(task, terms, proposal)
            try:
                self._store.proposals.attach(stored.number, task.id, proposal.state)
            except (TypeError, ValueError):
                raise Failed("the agent's proposal has a `state` that is not JSON.") from None
        self._store.tasks.notify(task)
        return stored

    def refusal(self, decision: Decision) -> Refusal | None:
        """Why `decide` would refuse now. Changes nothing."""
        return judge(
            decision,
            self._store.proposals.get(decision.number),
            self._roster.config,
            now=self._clock.now(),
            claimed=self._store.proposals.is_claimed(decision.user),
        )

    def decide(self, decision: Decision) -> StoredProposal:
        """The one way to approve, hold or deny. Raises `Refused`, after auditing it."""
        with self._store.transaction():
            refusal = self.refusal(decision)
            if not refusal and (decided := self._apply(decision)):
                return decided
            refused = Refused(refusal or Refusal.DECIDED, decision)
            self._audit_refusal(decision, str(refused))
        raise refused

    def start(self, number: int) -> bool:
        """Commit "running". It is true for one caller only, and only that caller may run the action."""
        return self._move(number, ["approved"], "running") is not None

    def finish(
        self,
        number: int,
        start: ProposalState,
        ending: Ending,
        result: str,
        *,
        verified: bool = False,
        data: object = None,
    ) -> None:
        """End an approved proposal, and tell whoever is waiting for it."""
        with self._store.transaction():
            proposal = self._end(number, [start], ending, result, verified=verified, data=json.dumps(data))
            if not proposal:
                return
            tell = partial(self._store.posts.add, kind="result", proposal=number, ok=ending == "done")
            in_time = is_awaited(proposal, self._clock.now())
            if proposal.room and (proposal.decision_id or not in_time):  # otherwise the phone has heard it
                tell(proposal.room, reply_to=proposal.decision_id)
            for room in {task.room for task in self._store.tasks.proposers(number)}:
                if room and room != proposal.room:  # it was asked for there while it ran
                    tell(room)

    def withdraw(self, number: int, reason: str) -> None:
        """End a proposal that can no longer be trusted, unless its action has begun."""
        if not self._end(number, OPEN, "withdrawn", reason):
            self.finish(number, "approved", "stale", reason)

    def expire(self) -> None:
        for proposal in self._store.proposals.overdue():
            self._end(proposal.number, OPEN, "expired", "nobody approved it in time.")

    def _find_equal(self, task: Task, terms: Terms) -> StoredProposal | None:
        table, now = self._store.proposals, self._clock.now()
        live = [proposal for proposal in table.open_in(task.room) if proposal.expires_at > now]
        live += table.in_state("approved", "running")
        return next((other for other in live if other.agent == task.agent and other.has_terms(terms)), None)

    def _open(self, task: Task, terms: Terms, proposal: Proposal) -> StoredProposal:
        if sum(other.agent == task.agent for other in self._store.proposals.open_in(task.room)) >= MOST_OPEN:
            raise Failed(f"{MOST_OPEN} proposals are open already. Approve or deny some, then ask again.")
        stored = self._store.proposals.add(
            terms,
            agent=task.agent,
            room=task.room,
            evidence=shorten(one_line(storable(proposal.evidence)), LONGEST_EVIDENCE),
            expires_in=seconds(proposal.action.expires_in),
        )
        if task.room:
            self._store.posts.add(task.room, "proposal", proposal=stored.number)
        self._record("proposed", stored, task.user, task.channel, stored.evidence)
        return stored

    def _apply(self, decision: Decision) -> StoredProposal | None:
        number, user, channel = decision.number, decision.user, decision.channel
        if decision.verb == "hold":  # not a final word, so the proposal does not record who said it
            held = self._store.proposals.move(number, OPEN, "held")
            if held:
                self._record("held", held, user, channel, "")
            return held
        decided = {"decided_by": user, "decided_at": decision.at, "decided_via": channel}
        if decision.verb == "approve":
            return self._move(number, OPEN, "approved", **decided, decision_id=decision.message_id)
        denied = self._end(number, [*OPEN, "approved"], "denied", f"{user} denied it.", **decided)
        if denied and denied.room and denied.decision_id:  # it overtook a `go`, which is owed an answer
            self._store.posts.add(denied.room, "reply", result_text(denied), reply_to=denied.decision_id)
        return denied

    def _end(
        self, number: int, start: Collection[ProposalState], ending: Ending, result: str, **columns: object
    ) -> StoredProposal | None:
        with self._store.transaction():
            proposal = self._move(number, start, ending, result=result, ended_at=self._clock.now(), **columns)
            if proposal and proposal.room:
                self._store.posts.add(proposal.room, "outcome", proposal=number)
        return proposal

    def _move(
        self, number: int, start: Collection[ProposalState], end: ProposalState, **columns: object
    ) -> StoredProposal | None:
        with self._store.transaction():
            proposal = self._store.proposals.move(number, start, end, **columns)
            if proposal:
                self._record(end, proposal, proposal.decided_by, proposal.decided_via, proposal.result or "")
        return proposal

    def _record(
        self, event: str, proposal: StoredProposal, user: str | None, channel: str | None, detail: str
    ) -> None:
        self._store.audit.record(event, proposal, user=user, channel=channel, detail=detail)
        log.info(f"proposal {event}", number=proposal.number, agent=proposal.agent, user=user)
        for listener in self.listeners:
            listener(proposal)

    def _audit_refusal(self, decision: Decision, reason: str) -> None:
        self._store.audit.record(
            "refused",
            self._store.proposals.get(decision.number) or decision.number,
            user=decision.user,
            channel=decision.channel,
            room=decision.room,
            detail=f"{decision.verb}: {reason}",
        )
        log.info("decision refused", number=decision.number, user=decision.user, channel=decision.channel)
