"""Runs approved actions: check, commit "running", run, verify. An action never runs twice."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio
import structlog

from talkbridge.action import Action, ActionContext, Result, accepts, seconds
from talkbridge.bells import Bell
from talkbridge.clock import Clock
from talkbridge.core.boundary import Attempt, attempt, call, report
from talkbridge.core.decisions import FRESH_FOR
from talkbridge.core.proposals import Proposals
from talkbridge.core.roster import Roster
from talkbridge.core.terms import load_action
from talkbridge.outputs import Failed
from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal
from talkbridge.text import sentence

SLOW_AFTER = 5

_TOO_LATE = "it could not start within ten minutes of its approval."


@dataclass(frozen=True)
class _Loaded:
    """An action's methods, each called across the boundary."""

    action: Action
    context: ActionContext
    clock: Clock

    @property
    def timeout(self) -> float:
        return seconds(self.action.timeout)

    async def check(self) -> Attempt:
        return await self._ask("check")

    async def run(self) -> Attempt:
        """Never cancelled: work that it began in a thread or a process would go on unseen."""
        return await attempt(self._call("run", _as_result), "the action", self.clock, math.inf)

    async def verify(self) -> Attempt | None:
        return await self._ask("verify") if hasattr(self.action, "verify") else None

    async def _ask(self, name: str) -> Attempt:
        verdict = self._call(name, partial(_as_verdict, name))
        return await attempt(verdict, f"the action's {name}", self.clock, self.timeout)

    async def _call(self, name: str, convert: Callable[[Any], object]) -> object:
        method = getattr(self.action, name)
        bound = partial(method, self.context) if accepts(method, 1) else method
        return convert(await call(bound, anyio.CapacityLimiter(1)))


def _as_verdict(method: str, value: object) -> bool:
    if value is None:
        raise Failed(f"the action's {method} returned None, and must return True or False.")
    return bool(value)


def _as_result(value: object) -> Result:
    result = value if isinstance(value, Result) else Result("" if value is None else str(value))
    return Result(report(result.text), data=result.data, ok=bool(result.ok))


class Executor:
    def __init__(self, store: Store, roster: Roster, clock: Clock, proposals: Proposals) -> None:
        self._store = store
        self._roster = roster
        self._clock = clock
        self._proposals = proposals
        self._busy: set[tuple[str, str]] = set()
        self._freed = Bell()
        self._taken: set[int] = set()
        self._stopping = False
        self._changed = Bell()
        self.catch_up: Callable[[str], Awaitable[None]] | None = None
        """Set by the channel that owns the rooms: returns once a room has been read up to now."""
        proposals.listeners.append(lambda _: self._changed.notify())

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            for proposal in self._store.proposals.in_state("running"):
                group.start_soon(self._recover, proposal)
            backlog = True
            while not self._stopping:
                for proposal in self._store.proposals.in_state("approved"):
                    if proposal.number not in self._taken:
                        self._taken.add(proposal.number)
                        group.start_soon(self._execute, proposal, backlog)
                backlog = False
                await self._changed.wait()

    def stop(self) -> None:
        self._stopping = True
        self._changed.notify()

    async def _execute(self, proposal: StoredProposal, backlog: bool) -> None:
        target = (proposal.agent, proposal.target)
        with structlog.contextvars.bound_contextvars(agent=proposal.agent, number=proposal.number):
            async with anyio.create_task_group() as group:
                group.start_soon(self._confirm_if_slow, proposal)
                with self._clock.move_on_after(self._time_left(proposal)) as waiting:
                    if backlog and proposal.room and self.catch_up:
                        await self.catch_up(proposal.room)  # it may have been denied while we were down
                    await self._freed.until(lambda: target not in self._busy)
                if waiting.cancelled_caught:
                    self._proposals.finish(proposal.number, "approved", "stale", _TOO_LATE)
                elif not self._stopping:  # otherwise it stays approved, for the next start
                    self._busy.add(target)
                    await self._check_and_run(proposal)
                    self._busy.remove(target)
                    self._freed.notify()
                group.cancel_scope.cancel()
        self._taken.remove(proposal.number)

    async def _check_and_run(self, proposal: StoredProposal) -> None:
        loaded = self._load(proposal)
        if not loaded:
            reason: str | None = "the agent's code has changed since this was proposed. Ask again."
        else:
            # Rights and age are asked about again, because `check` may take a while.
            reason = self._lapsed(proposal) or _objection(await loaded.check()) or self._lapsed(proposal)
        if reason:
            self._proposals.finish(proposal.number, "approved", "stale", reason)
        elif loaded and self._proposals.start(proposal.number):
            await self._run(proposal, loaded)

    async def _run(self, proposal: StoredProposal, loaded: _Loaded) -> None:
        """Returns only when `run` has really ended, even if its outcome was given up on long before."""
        async with anyio.create_task_group() as group:
            overdue = False

            async def give_up_when_overdue() -> None:
                nonlocal overdue
                await self._clock.sleep(loaded.timeout)
                overdue = True
                await self._give_up(proposal, loaded, "it timed out")

            group.start_soon(give_up_when_overdue)
            ran = await loaded.run()
            if not overdue:
                group.cancel_scope.cancel()
        if not overdue:
            await self._conclude(proposal, loaded, ran)

    async def _conclude(self, proposal: StoredProposal, loaded: _Loaded, ran: Attempt) -> None:
        result: Result = ran.value or Result(ran.failure or "", ok=False)
        finish = partial(self._proposals.finish, proposal.number, "running", data=result.data)
        verified = await loaded.verify() if result.ok else None
        if not result.ok:
            finish("failed", result.text or "the action gave no reason.")
        elif verified and not verified.value:
            flaw = f"did not pass its check: {proposal.verification}."
            flaw = f"could not be verified: {verified.failure}" if verified.failure else flaw
            finish("failed", f"it ran, but {flaw} {result.text}".strip())
        else:
            finish("done", result.text, verified=verified is not None)

    async def _recover(self, proposal: StoredProposal) -> None:
        with structlog.contextvars.bound_contextvars(agent=proposal.agent, number=proposal.number):
            await self._give_up(proposal, self._load(proposal), "the bridge stopped while it was running")

    async def _give_up(self, proposal: StoredProposal, loaded: _Loaded | None, why: str) -> None:
        """Nobody knows how far it got, so it is never run again. `verify` may still tell us something."""
        verified = await loaded.verify() if loaded else None
        if not verified:
            found = ""
        elif verified.failure:
            found = f" It could not be verified: {sentence(verified.failure)}"
        else:
            found = f" Its check {'passed' if verified.value else 'did not pass'}: {proposal.verification}."
        self._proposals.finish(
            proposal.number, "running", "unknown", f"{why}, and won't be run again.{found}"
        )

    async def _confirm_if_slow(self, proposal: StoredProposal) -> None:
        await self._clock.sleep(SLOW_AFTER)
        current = self._store.proposals.get(proposal.number)
        if current and not current.ended_at and proposal.room and proposal.decision_id:
            text = f"Approved, running: {proposal.title}."
            self._store.posts.add(proposal.room, "confirmation", text, reply_to=proposal.decision_id)

    def _load(self, proposal: StoredProposal) -> _Loaded | None:
        loaded = self._roster.agents.get(proposal.agent)
        action = load_action(proposal, loaded.agent) if loaded else None
        if not loaded or not action:
            return None
        context = ActionContext(loaded.options, proposal.decided_by or "", proposal.number)
        return _Loaded(action, context, self._clock)

    def _time_left(self, proposal: StoredProposal) -> float:
        return (proposal.decided_at or 0) + FRESH_FOR - self._clock.now()

    def _lapsed(self, proposal: StoredProposal) -> str | None:
        if not self._roster.config.may_approve(proposal.decided_by or "", proposal.agent, proposal.room):
            return f"{proposal.decided_by} is no longer an approver."
        return _TOO_LATE if self._time_left(proposal) <= 0 else None


def _objection(checked: Attempt) -> str | None:
    return checked.failure or (None if checked.value else "a fresh check says that it is no longer right.")
