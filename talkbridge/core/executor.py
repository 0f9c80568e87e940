"""Runs approved actions: check, mark the room, commit "running", run, verify. No action runs twice.

Those that were approved together run one after another, and none runs after a setback that it depends on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import anyio
import structlog

from talkbridge.access import GroupsUnreadable
from talkbridge.boundary import ActionJob, Attempt, Method, Runner
from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.common.retry import retry
from talkbridge.common.text import storable
from talkbridge.core.cleaning import cleaned
from talkbridge.core.decisions import APPROVAL_VALID_FOR
from talkbridge.core.descriptions import verification_text
from talkbridge.core.proposals import Proposals
from talkbridge.core.rooms import RoomService
from talkbridge.language import Message, Text
from talkbridge.store.proposals import SETBACKS, Closure, ProposalTable, StoredProposal

_FORMER_ROOM_WITHIN = 30  # seconds

_TOO_LATE = Closure("stale", Message("closure.too_late"))


class Executor:
    """Takes each approved proposal through its action to an ending."""

    def __init__(
        self, table: ProposalTable, runner: Runner, clock: Clock, rooms: RoomService, proposals: Proposals
    ) -> None:
        self._table = table
        self._runner = runner
        self._clock = clock
        self._rooms = rooms
        self._proposals = proposals
        self._taken: set[int] = set()
        self._busy: set[tuple[str, str]] = set()  # an agent's actions on one target run one at a time
        self._freed = Notifier()
        self._waits: set[anyio.CancelScope] = set()
        self._draining = False
        self._changed = Notifier()
        proposals.on_change.append(lambda _: self._changed.notify())

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            while not self._draining:
                for proposal in self._table.in_state("approved", "running"):
                    if proposal.number not in self._taken:
                        self._taken.add(proposal.number)
                        group.start_soon(self._take, proposal)
                with self._clock.move_on_after(1):  # a room that is checked late may show one as begun
                    await self._changed.wait()

    def drain(self) -> None:
        """Start no more actions. Those that have not begun stay approved, for the next start."""
        self._draining = True
        self._changed.notify()
        for wait in self._waits:
            wait.cancel()

    async def _take(self, proposal: StoredProposal) -> None:
        target = (proposal.agent, proposal.target)
        with structlog.contextvars.bound_contextvars(agent=proposal.agent, number=proposal.number):
            await self._wait_for_turn(proposal, target)
            proposal = self._table.get(proposal.number) or proposal
            if self._draining:
                return
            if proposal.state == "running":  # since before this start
                await self._end_as_unknown(proposal, Message("execution.interrupted"))
            elif setback := self._setback_before(proposal):
                reason = Message("closure.earlier_setback", number=setback.number)
                self._proposals.end(proposal.number, ["approved"], Closure("stale", reason))
            elif self._time_left(proposal) <= 0 or target in self._busy:
                self._proposals.end(proposal.number, ["approved"], _TOO_LATE)
            elif proposal.state == "approved":
                self._busy.add(target)
                await self._check_and_run(proposal)
                self._busy.remove(target)
                self._freed.notify()
        self._taken.remove(proposal.number)

    async def _wait_for_turn(self, proposal: StoredProposal, target: tuple[str, str]) -> None:
        """Wait until its room is checked, those ahead of it have ended, and its target is free.

        The last of these waits ends when its approval is too old.
        """
        with self._until_draining():
            if proposal.room:  # it may have been denied, or even run, while we were away
                await self._rooms.until_checked(proposal.room)
            while ahead := [each for each in self._ahead_of(proposal) if each.is_under_way]:
                await self._table.changed(ahead[-1].number).wait()
            with self._clock.move_on_after(self._time_left(proposal)):
                await self._freed.until(lambda: target not in self._busy)

    async def _check_and_run(self, proposal: StoredProposal) -> None:
        # Rights and age are asked about again, because `check` may take a while.
        closure = await self._lapsed(proposal) or _closure_from_check(await self._act("check", proposal))
        if not closure and not await self._has_caught_up(proposal):
            return  # it stays approved, for the next start
        closure = closure or await self._lapsed(proposal) or await self._mark(proposal)
        if closure:
            self._proposals.end(proposal.number, ["approved"], closure)
        elif self._proposals.start(proposal.number):
            self._proposals.running.add(proposal.number)
            await self._run(proposal)
            self._proposals.running.remove(proposal.number)

    async def _has_caught_up(self, proposal: StoredProposal) -> bool:
        """Read its rooms, since a deny may have followed the approval. False if the bridge stops first."""
        if not proposal.room:
            return True
        with self._until_draining() as wait, self._clock.move_on_after(self._time_left(proposal)):
            if proposal.moved_from:  # that room may be gone, which must not keep the action from running
                with self._clock.move_on_after(_FORMER_ROOM_WITHIN):
                    await self._rooms.catch_up(proposal.moved_from)
            await self._rooms.catch_up(proposal.room)
        return not wait.cancel_called

    @contextmanager
    def _until_draining(self) -> Iterator[anyio.CancelScope]:
        """A cancel scope that `drain` cancels."""
        with anyio.CancelScope() as wait:
            if self._draining:
                wait.cancel()
            self._waits.add(wait)
            try:
                yield wait
            finally:
                self._waits.remove(wait)

    async def _lapsed(self, proposal: StoredProposal) -> Closure | None:
        """The ending that is due if the approval is too old or an approver has lost the right, or None."""
        if self._time_left(proposal) <= 0:
            return _TOO_LATE
        load = partial(self._proposals.load_approvers, proposal.number)
        with self._clock.move_on_after(self._time_left(proposal)) as loading:
            await retry(load, self._clock, on=GroupsUnreadable)
        if loading.cancelled_caught:
            return _TOO_LATE
        approvers = self._proposals.approvers(proposal)
        if len(approvers) >= proposal.quorum:
            return None
        lapsed = [each.who for each in self._table.approvals(proposal.number) if each.user not in approvers]
        return Closure("stale", Message("closure.no_longer_approver", who=lapsed))

    async def _mark(self, proposal: StoredProposal) -> Closure | None:
        """Mark the proposal in its room as begun, or return why its action must not run."""
        current = self._table.get(proposal.number)
        if not proposal.room or not current or current.state != "approved":
            return None  # `start` will refuse one that has been denied meanwhile
        with self._clock.move_on_after(self._time_left(proposal)):
            return await self._rooms.mark(proposal)
        return _TOO_LATE

    async def _run(self, proposal: StoredProposal) -> None:
        """Call `run` and record the ending. This waits for `run`, even if it was given up on long before."""
        number, stop, overdue = proposal.number, anyio.Event(), anyio.Event()

        async def obey_a_stop() -> None:
            await self._table.changed(number).until(lambda: (self._table.get(number) or proposal).stopped_by)
            stop.set()

        async def give_up_when_overdue() -> None:
            await overdue.wait()
            await self._end_as_unknown(proposal, Message("execution.timed_out"))

        async with anyio.create_task_group() as group:
            group.start_soon(obey_a_stop)
            group.start_soon(give_up_when_overdue)
            ran = await self._act("run", proposal, stop=stop, overdue=overdue)
            group.cancel_scope.cancel()
        current = self._table.get(number) or proposal
        if ran.ending == "stopped":
            await self._end_as_unknown(proposal, Message("execution.stopped", who=current.stopped_by or ""))
        elif ran.ending == "cut short":
            await self._end_as_unknown(
                proposal, Message("execution.cut_short", reason=ran.text), ran.detail, quotes_agent=True
            )
        elif current.state == "running":
            self._proposals.end(number, ["running"], await self._closure_from_run(proposal, ran))
        else:
            self._proposals.end_late(number, await self._closure_from_run(proposal, ran))

    async def _closure_from_run(self, proposal: StoredProposal, ran: Attempt) -> Closure:
        """The ending of an action whose `run` has returned or failed. It calls `verify`."""
        if ran.ending == "failed":
            return Closure(
                "failed",
                ran.text or Message("execution.no_reason"),
                data=ran.data,
                error=ran.detail or None,
                agents_words=True,
            )
        verified = await self._act("verify", proposal)
        if verified.ending != "returned":
            flaw = Message("execution.ran_unverified", reason=verified.text)
        elif verified.verdict is False:
            flaw = Message("execution.ran_failed_check", verification=verification_text(proposal))
        else:
            return Closure(
                "done", ran.text, verified=bool(verified.verdict), data=ran.data, agents_words=True
            )
        text = Message("joined.spaces", parts=[flaw, ran.text])
        return Closure("failed", text, data=ran.data, error=verified.detail or None, agents_words=True)

    async def _end_as_unknown(
        self, proposal: StoredProposal, why: Message, detail: str = "", *, quotes_agent: bool = False
    ) -> None:
        """End the proposal as unknown, with whatever `verify` can tell. The action is never run again."""
        verified = await self._act("verify", proposal)
        has_agents_words = quotes_agent or verified.ending != "returned"
        closure = Closure(
            "unknown",
            Message("joined.spaces", parts=[why, _finding(proposal, verified)]),
            error=detail or None,
            agents_words=has_agents_words,
        )
        self._proposals.end(proposal.number, ["running"], closure)

    async def _act(
        self,
        method: Method,
        proposal: StoredProposal,
        *,
        stop: anyio.Event | None = None,
        overdue: anyio.Event | None = None,
    ) -> Attempt:
        if proposal.agent not in self._runner.traits:
            return Attempt(ending="failed", text=Message("job.agent_gone"))
        approvers = self._proposals.approvers(proposal)
        job = ActionJob(method=method, number=proposal.number, terms=proposal.terms, approvers=approvers)
        attempt = await self._runner.act(
            proposal.agent, job, stop=stop or anyio.Event(), overdue=overdue or anyio.Event()
        )
        return replace(attempt, text=cleaned(attempt.text, storable), detail=storable(attempt.detail))

    def _ahead_of(self, proposal: StoredProposal) -> list[StoredProposal]:
        """Those that were approved together with it, and run before it."""
        return [each for each in self._table.approved_together(proposal) if each.number < proposal.number]

    def _setback_before(self, proposal: StoredProposal) -> StoredProposal | None:
        """The first of those ahead of it that had to succeed, and has not."""
        setbacks = [each for each in self._ahead_of(proposal) if each.state in SETBACKS]
        return next(
            (each for each in setbacks if self._proposals.depends_on(proposal.number, each.number)), None
        )

    def _time_left(self, proposal: StoredProposal) -> float:
        """Seconds until the approval is too old. A clock that was set back must not keep it young.

        The time that those ahead of it took is not counted, since the approver knew that they come first.
        """
        ahead = [each.ended_at or 0 for each in self._ahead_of(proposal) if each.state in ("done", "failed")]
        return APPROVAL_VALID_FOR - abs(self._clock.now() - max([proposal.decided_at or 0, *ahead]))


def _finding(proposal: StoredProposal, verified: Attempt) -> Text:
    """What `verify` found out about an action whose outcome is unknown. Empty if it has no `verify`."""
    if verified.ending != "returned":
        return Message("execution.unverified", reason=verified.text)
    if verified.verdict is None:
        return ""
    if verified.verdict:
        return Message("execution.check_passed", verification=verification_text(proposal))
    return Message("execution.check_failed", verification=verification_text(proposal))


def _closure_from_check(checked: Attempt) -> Closure | None:
    """The ending that the action's `check` calls for, or None if the action may run."""
    if checked.ending != "returned":
        return Closure("stale", checked.text, error=checked.detail or None, agents_words=True)
    return None if checked.verdict else Closure("stale", Message("closure.check_failed"))
