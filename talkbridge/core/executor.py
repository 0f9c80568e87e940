"""Runs approved actions: check, mark the room, commit "running", run, verify. No action runs twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import anyio
import structlog

from talkbridge.access import GroupsUnreadable
from talkbridge.boundary import ActionJob, Attempt, Method
from talkbridge.common.clock import backoff
from talkbridge.common.notifier import Notifier
from talkbridge.common.text import followed_by, sentence, storable
from talkbridge.core.decisions import FRESH_FOR
from talkbridge.core.ports import Ports
from talkbridge.core.proposals import Proposals
from talkbridge.store.proposals import Closure, StoredProposal

_TOO_LATE = Closure("stale", "it could not start within ten minutes of its approval.")


class Executor:
    def __init__(self, ports: Ports, proposals: Proposals) -> None:
        self._ports = ports
        self._table = ports.store.proposals
        self._clock = ports.clock
        self._proposals = proposals
        self._taken: set[int] = set()
        self._busy: set[tuple[str, str]] = set()  # an agent's actions on one target run one at a time
        self._freed = Notifier()
        self._waits: set[anyio.CancelScope] = set()
        self._draining = False
        self._changed = Notifier()
        proposals.followers.append(lambda _: self._changed.notify())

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
        """What has not begun stays approved, for the next start."""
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
            if proposal.state == "running":  # and not by us
                await self._give_up(proposal, "it was interrupted when the bridge stopped")
            elif self._time_left(proposal) <= 0 or target in self._busy:
                self._proposals.end(proposal.number, ["approved"], _TOO_LATE)
            elif proposal.state == "approved":
                self._busy.add(target)
                await self._check_and_run(proposal)
                self._busy.remove(target)
                self._freed.notify()
        self._taken.remove(proposal.number)

    async def _wait_for_turn(self, proposal: StoredProposal, target: tuple[str, str]) -> None:
        with self._until_draining():
            if proposal.room:  # it may have been denied, or even run, while we were away
                await self._ports.rooms.until_checked(proposal.room)
            with self._clock.move_on_after(self._time_left(proposal)):
                await self._freed.until(lambda: target not in self._busy)

    async def _check_and_run(self, proposal: StoredProposal) -> None:
        # Rights and age are asked about again, because `check` may take a while.
        objection = await self._lapsed(proposal) or _objection(await self._act("check", proposal))
        if not objection and not await self._has_caught_up(proposal):
            return  # it stays approved, for the next start
        objection = objection or await self._lapsed(proposal) or await self._mark(proposal)
        if objection:
            self._proposals.end(proposal.number, ["approved"], objection)
        elif self._proposals.start(proposal.number):
            self._proposals.running.add(proposal.number)
            await self._run(proposal)
            self._proposals.running.remove(proposal.number)

    async def _has_caught_up(self, proposal: StoredProposal) -> bool:
        """A deny may have come since the approval. False if the bridge is stopping, and reads no more."""
        if not proposal.room:
            return True
        with self._until_draining() as wait, self._clock.move_on_after(self._time_left(proposal)):
            await self._ports.rooms.catch_up(proposal.room)
        return not wait.cancel_called

    @contextmanager
    def _until_draining(self) -> Iterator[anyio.CancelScope]:
        with anyio.CancelScope() as wait:
            if self._draining:
                wait.cancel()
            self._waits.add(wait)
            try:
                yield wait
            finally:
                self._waits.remove(wait)

    async def _lapsed(self, proposal: StoredProposal) -> Closure | None:
        failures = 0
        while self._time_left(proposal) > 0:
            try:
                await self._proposals.learn_approvers(proposal.number)
            except GroupsUnreadable:
                failures += 1
                await self._clock.sleep(backoff(failures))
                continue
            approvers = self._proposals.approvers(proposal)
            if len(approvers) >= proposal.quorum:
                return None
            lapsed = [
                each.who for each in self._table.approvals(proposal.number) if each.user not in approvers
            ]
            return Closure("stale", f"{', '.join(lapsed)} is no longer an approver.")
        return _TOO_LATE

    async def _mark(self, proposal: StoredProposal) -> Closure | None:
        current = self._table.get(proposal.number)
        if not proposal.room or not current or current.state != "approved":
            return None  # `start` will refuse one that has been denied meanwhile
        with self._clock.move_on_after(self._time_left(proposal)):
            return await self._ports.rooms.mark(proposal)
        return _TOO_LATE

    async def _run(self, proposal: StoredProposal) -> None:
        """Returns only when `run` has really ended, even if its outcome was given up on long before."""
        number, stop, overdue = proposal.number, anyio.Event(), anyio.Event()

        async def obey_a_stop() -> None:
            await self._table.changed(number).until(lambda: (self._table.get(number) or proposal).stopped_by)
            stop.set()

        async def give_up_when_overdue() -> None:
            await overdue.wait()
            await self._give_up(proposal, "it timed out")

        async with anyio.create_task_group() as group:
            group.start_soon(obey_a_stop)
            group.start_soon(give_up_when_overdue)
            ran = await self._act("run", proposal, stop=stop, overdue=overdue)
            group.cancel_scope.cancel()
        current = self._table.get(number) or proposal
        if ran.ending == "stopped":
            await self._give_up(proposal, f"it was stopped part way by {current.stopped_by}")
        elif ran.ending == "cut short":
            await self._give_up(
                proposal, f"it was cut short ({ran.text.removesuffix('.')})", ran.detail, quotes_agent=True
            )
        elif current.state == "running":
            self._proposals.end(number, ["running"], await self._closure(proposal, ran))
        else:
            self._proposals.end_late(number, await self._closure(proposal, ran))

    async def _closure(self, proposal: StoredProposal, ran: Attempt) -> Closure:
        if ran.ending == "failed":
            return Closure(
                "failed",
                ran.text or "the action gave no reason.",
                data=ran.data,
                error=ran.detail or None,
                agents_words=True,
            )
        verified = await self._act("verify", proposal)
        if verified.ending != "returned":
            flaw = f"could not be verified: {verified.text}"
        elif verified.verdict is False:
            flaw = f"did not pass its check: {proposal.verification}."
        else:
            return Closure(
                "done", ran.text, verified=bool(verified.verdict), data=ran.data, agents_words=True
            )
        text = followed_by(f"it ran, but {flaw}", ran.text)
        return Closure("failed", text, data=ran.data, error=verified.detail or None, agents_words=True)

    async def _give_up(
        self, proposal: StoredProposal, why: str, detail: str = "", *, quotes_agent: bool = False
    ) -> None:
        """Nobody knows how far it got, so it is never run again. `verify` may still tell us something."""
        verified = await self._act("verify", proposal)
        if verified.ending != "returned":
            found = f" It could not be verified: {sentence(verified.text)}"
        elif verified.verdict is None:
            found = ""
        else:
            found = f" Its check {'passed' if verified.verdict else 'did not pass'}: {proposal.verification}."
        has_agents_words = quotes_agent or verified.ending != "returned"
        closure = Closure(
            "unknown",
            f"{why}, and won't be run again.{found}",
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
        if proposal.agent not in self._ports.runner.traits:
            return Attempt(ending="failed", text="that agent is no longer served here.")
        approvers = self._proposals.approvers(proposal)
        job = ActionJob(method=method, number=proposal.number, terms=proposal.terms, approvers=approvers)
        attempt = await self._ports.runner.act(
            proposal.agent, job, stop=stop or anyio.Event(), overdue=overdue or anyio.Event()
        )
        return replace(attempt, text=storable(attempt.text), detail=storable(attempt.detail))

    def _time_left(self, proposal: StoredProposal) -> float:
        # A clock that was set back must not keep an approval young.
        return FRESH_FOR - abs(self._clock.now() - (proposal.decided_at or 0))


def _objection(checked: Attempt) -> Closure | None:
    if checked.ending != "returned":
        return Closure("stale", checked.text, error=checked.detail or None, agents_words=True)
    return None if checked.verdict else Closure("stale", "a fresh check says that it is no longer right.")
