"""Runs approved actions: check, commit "running", run, verify. An action never runs twice."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import anyio
import structlog

from talkbridge.action import Action, ActionContext, Result, accepts, seconds
from talkbridge.clock import Clock
from talkbridge.core.boundary import Attempt, attempt, call, report
from talkbridge.core.decisions import FRESH_FOR
from talkbridge.core.proposals import Proposals
from talkbridge.core.roster import Roster
from talkbridge.core.terms import load_action
from talkbridge.signals import Signal
from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal
from talkbridge.text import sentence

SLOW_AFTER = 5

_TOO_LATE = "it could not start within ten minutes of its approval."


class _Target:
    """Keeps one agent's actions on one target apart."""

    def __init__(self) -> None:
        self.turn = anyio.Lock()
        self.thread = anyio.CapacityLimiter(1)  # a thread that timed out holds this until it really ends


@dataclass(frozen=True)
class _Loaded:
    action: Action
    context: ActionContext
    clock: Clock

    async def call(self, name: str, threads: anyio.CapacityLimiter | None = None) -> Attempt:
        method = getattr(self.action, name)
        bound = partial(method, self.context) if accepts(method, 1) else method
        work = call(bound, threads or anyio.CapacityLimiter(1))
        who = "the action" if name == "run" else f"the action's {name}"
        return await attempt(work, who, self.clock, seconds(self.action.timeout))

    async def verify(self) -> Attempt | None:
        return await self.call("verify") if hasattr(self.action, "verify") else None


class Executor:
    def __init__(self, store: Store, roster: Roster, clock: Clock, proposals: Proposals) -> None:
        self._store = store
        self._roster = roster
        self._clock = clock
        self._proposals = proposals
        self._targets: dict[tuple[str, str], _Target] = {}
        self._taken: set[int] = set()
        self._stopping = False
        self._changed = Signal()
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
        key = (proposal.agent, proposal.target)
        target = self._targets.setdefault(key, _Target())
        with structlog.contextvars.bound_contextvars(agent=proposal.agent, number=proposal.number):
            async with anyio.create_task_group() as group:
                group.start_soon(self._confirm_if_slow, proposal)
                if await self._wait_for_turn(proposal, target, backlog):
                    try:
                        await self._check_and_run(proposal, target)
                    finally:
                        target.turn.release()
                group.cancel_scope.cancel()
        self._taken.remove(proposal.number)
        if not target.turn.locked() and not target.thread.borrowed_tokens:
            self._targets.pop(key, None)

    async def _wait_for_turn(self, proposal: StoredProposal, target: _Target, backlog: bool) -> bool:
        held = False
        with self._clock.move_on_after(self._time_left(proposal)):
            if backlog and proposal.room and self.catch_up:
                await self.catch_up(proposal.room)  # it may have been denied while we were down
            await target.turn.acquire()
            held = True
            async with target.thread:
                return True
        if held:
            target.turn.release()
        self._proposals.finish(proposal.number, "approved", "stale", _TOO_LATE)
        return False

    async def _check_and_run(self, proposal: StoredProposal, target: _Target) -> None:
        if self._stopping:  # it stays approved, for the next start
            return
        loaded = self._load(proposal)
        if not loaded:
            reason: str | None = "the agent's code has changed since this was proposed. Ask again."
        else:
            # Rights and age are asked about again, because `check` may take a while.
            reason = (
                self._lapsed(proposal) or _objection(await loaded.call("check")) or self._lapsed(proposal)
            )
        if reason:
            self._proposals.finish(proposal.number, "approved", "stale", reason)
        elif loaded and self._proposals.start(proposal.number):
            await self._run(proposal, loaded, target)

    async def _run(self, proposal: StoredProposal, loaded: _Loaded, target: _Target) -> None:
        finish = partial(self._proposals.finish, proposal.number, "running")
        ran = await loaded.call("run", target.thread)
        if ran.timed_out:
            return await self._give_up(proposal, loaded, "it timed out")
        if ran.failure:
            return finish("failed", ran.failure)
        result = ran.value if isinstance(ran.value, Result) else Result(ran.value or "")
        finish, said = partial(finish, data=result.data), report(result.text)
        if not result.ok:
            return finish("failed", said or "the action gave no reason.")
        verified = await loaded.verify()
        if verified and verified.failure:
            finish("failed", f"it ran, but could not be verified: {verified.failure} {said}".strip())
        elif verified and not verified.value:
            finish("failed", f"it ran, but did not pass its check: {proposal.verification}. {said}".strip())
        else:
            finish("done", said, verified=verified is not None)
        return None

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
