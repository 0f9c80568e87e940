"""Runs each accepted request once, in its chat's order, and ends it exactly once."""

import math
import traceback
from collections import Counter, defaultdict
from dataclasses import replace

import anyio
import structlog

from talkbridge.access import GroupsUnreadable
from talkbridge.common.clock import DAY, backoff
from talkbridge.common.notifier import Notifier
from talkbridge.common.text import storable
from talkbridge.core.jobs import job_for
from talkbridge.core.order import BACKGROUND_AFTER, Order
from talkbridge.core.outputs import Outputs
from talkbridge.core.ports import Ports
from talkbridge.core.privacy import audience_at_start
from talkbridge.core.proposals import Proposals
from talkbridge.core.voice import transcribed
from talkbridge.core.work import resume_of, will_resume
from talkbridge.sdk.outputs import Failed
from talkbridge.store import StoreError
from talkbridge.store.origin import Origin
from talkbridge.store.proposals import UNBEGUN, StoredProposal
from talkbridge.store.tasks import Conclusion, NewTask, Task

log = structlog.get_logger()

MOST_ATTEMPTS = 3  # a repeatable handler may be the very thing that brings the machine down
OLDEST_REQUEST = DAY

TOO_OLD = "this waited for more than a day, so it was not run."

_PLACE_KEPT_FOR = 5  # seconds that a task counts against its agent's concurrency while its room is read
_STOPPED = Conclusion(state="stopped", answer="this was stopped before it finished.")


def is_too_old(task: Task, cutoff: float) -> bool:
    """Only a message grows stale: a caller is still waiting, and a resume is owed."""
    return task.origin is Origin.MESSAGE and not task.resumes and task.created_at < cutoff


class Overloaded(Exception):
    """The user has too many waiting tasks. The message is for them."""


class Tasks:
    def __init__(self, ports: Ports, proposals: Proposals) -> None:
        self._ports = ports
        self._store = ports.store
        self._access = ports.access
        self._clock = ports.clock
        self._proposals = proposals
        self._unchecked: dict[str, list[Task]] = {}  # by room, until that has been checked
        self._orders: defaultdict[str, Order] = defaultdict(Order)
        self._running: Counter[str] = Counter()
        self._stops: dict[int, anyio.Event] = {}
        self._just_asked: set[int] = set()  # those that have not had to wait
        self._draining = False
        self._changed = Notifier()
        proposals.followers.append(self._follow)

    def submit(self, new: NewTask, *, most_waiting: float = math.inf) -> Task:
        """Accept a request, or return the task that has its key already. Raises `Overloaded`."""
        if new.key and (known := self._store.tasks.by_key(new.key)):
            return known
        if new.user and self._store.tasks.count_waiting_for(new.user) >= most_waiting:
            raise Overloaded(f"{most_waiting:,} of your requests are waiting already.")
        new = replace(
            new,
            text=storable(new.text),
            quote=new.quote and storable(new.quote),
            audience=audience_at_start(new, self._access.config),
        )
        task = self._store.tasks.add(new)
        self._just_asked.add(task.id)
        return self.enqueue(task)

    def stop(self, chat: str, number: int | None = None) -> bool:
        """Call off the chat's work, whether it runs, waits its turn or waits for approval.

        With a `number`, only the requests for that proposal. Returns whether there was any.
        An action that has begun is left for an approver to stop.
        """
        with self._store.transaction():
            tasks = self._store.tasks.unsettled_in_chat(chat)
            if number is not None:
                tasks = [task for task in self._store.tasks.proposers(number) if task in tasks]
            for task in tasks:
                if task.state == "running":
                    self._stops[task.id].set()
                elif task.state == "waiting":
                    self.end(task, _STOPPED)
            return self._give_up_proposals_of(tasks) or not all(task.ended_at for task in tasks)

    def interrupt(self, task: Task, reason: str) -> Task | None:
        """End a task that may have begun. If it is safe to repeat, it is returned as waiting instead."""
        traits = self._ports.runner.traits.get(task.agent)
        if not (traits and traits.repeatable) or task.resumes or task.attempts >= MOST_ATTEMPTS:
            self.end(task, Conclusion(state="failed", answer=reason))
            return None
        with self._store.transaction():
            self._store.proposals.detach_all(task.id)  # the next run proposes them afresh
            return self._store.tasks.put_back(task)

    def end(self, task: Task, conclusion: Conclusion) -> None:
        """The answer, and whatever the outlets make of it, are one commit."""
        with self._store.transaction():
            task = self._store.tasks.end(task, conclusion)
            self._ports.outlets.tell(lambda outlet: outlet.task_ended(task))
            self._store.erasure.note_ended(task)
            self._settle(self._store.tasks.get(task.id) or task)
            if task.state == "stopped":
                self._give_up_proposals_of([task])
        seconds = round((task.ended_at or 0) - task.created_at, 3)
        log.info(f"task {task.state}", task=task.id, agent=task.agent, seconds=seconds)

    def enqueue(self, task: Task) -> Task:
        if task.room and (task.room in self._unchecked or not self._ports.rooms.is_checked(task.room)):
            self._unchecked.setdefault(task.room, []).append(task)
        else:
            self._orders[task.agent].push(task)
        self._changed.notify()
        return task

    async def run(self) -> None:
        awaited: set[str] = set()
        async with anyio.create_task_group() as work, anyio.create_task_group() as waits:
            while not self._draining:
                for room in self._unchecked.keys() - awaited:
                    awaited.add(room)
                    waits.start_soon(self._release_when_checked, room, awaited)
                for agent, order in self._orders.items():
                    while order and self._running[agent] < self._concurrency(agent):
                        self._running[agent] += 1
                        task = order.pop()
                        work.start_soon(self._work, task, task.id not in self._just_asked)
                self._just_asked.clear()
                await self._changed.wait()
            waits.cancel_scope.cancel()

    def drain(self) -> None:
        self._draining = True
        self._changed.notify()

    def _concurrency(self, agent: str) -> int:
        settings = self._access.config.agents.get(agent)
        return settings.concurrency if settings else 1

    async def _release_when_checked(self, room: str, awaited: set[str]) -> None:
        await self._ports.rooms.until_checked(room)
        awaited.remove(room)
        for task in self._unchecked.pop(room):
            self._orders[task.agent].push(task)
        self._changed.notify()

    async def _work(self, queued: Task, has_waited: bool) -> None:
        with structlog.contextvars.bound_contextvars(agent=queued.agent, task=queued.id):
            if has_waited and queued.room and queued.origin is Origin.MESSAGE:
                await self._refresh(queued.room, queued.agent)
            if await self._learn_asker(queued) and (task := self._start(queued)):
                async with anyio.create_task_group() as group:
                    group.start_soon(self._release_if_slow, queued)
                    self.end(task, await self._conclusion_of(task))
                    group.cancel_scope.cancel()
                del self._stops[task.id]
        self._running[queued.agent] -= 1
        self._orders[queued.agent].release(queued)
        self._changed.notify()

    async def _refresh(self, room: str, agent: str) -> None:
        """Wait until the room has been read, or the bridge is stopping: nothing announces a deletion."""
        is_read = False

        async def read() -> None:
            nonlocal is_read
            await self._ports.rooms.refresh(room)
            is_read = True
            self._changed.notify()

        async with anyio.create_task_group() as group:
            group.start_soon(read)
            with self._clock.move_on_after(_PLACE_KEPT_FOR):
                await self._changed.until(lambda: is_read or self._draining)
            if not is_read:
                self._running[agent] -= 1  # a phone must be able to ask while Talk is down
                self._changed.notify()
                await self._changed.until(
                    lambda: (is_read and self._running[agent] < self._concurrency(agent)) or self._draining
                )
                self._running[agent] += 1
            group.cancel_scope.cancel()

    async def _learn_asker(self, task: Task) -> bool:
        """Wait until the asker's groups are known. False if the bridge is stopping first."""
        failures = 0
        while task.user and not self._draining:
            try:
                await self._access.load_asker(task.user, task.agent, task.room)
                break
            except GroupsUnreadable:
                failures += 1
                self._running[task.agent] -= 1  # others may have its place meanwhile
                self._changed.notify()
                await self._clock.sleep(backoff(failures, longest=5))
                self._running[task.agent] += 1
        return not self._draining

    def _start(self, queued: Task) -> Task | None:
        # It may have been stopped, or come from a transaction that was undone: the store has the last word.
        with self._store.transaction():
            self._store.erasure.erase_expired()
            task = self._store.tasks.start(queued.id)
            if task:
                task = self._store.tasks.narrow(task, audience_at_start(task, self._access.config))
                self._stops[task.id] = anyio.Event()
                self._ports.outlets.tell(lambda outlet: outlet.task_started(task))
        return task

    async def _release_if_slow(self, task: Task) -> None:
        traits = self._ports.runner.traits.get(task.agent)
        if traits and not traits.serial:
            await self._clock.sleep(BACKGROUND_AFTER)
            self._orders[task.agent].release(task)
            self._changed.notify()

    async def _conclusion_of(self, task: Task) -> Conclusion:
        try:
            return await self._handle(task)
        except Failed as failed:
            return Conclusion(state="failed", answer=str(failed))
        except StoreError:
            raise
        except Exception as error:  # an output that nobody foresaw must not end the other tasks
            log.error("cannot handle a task", error=type(error).__name__)
            answer = "the bridge could not handle what the agent gave."
            return Conclusion(state="failed", answer=answer, error=storable(traceback.format_exc()))

    async def _handle(self, task: Task) -> Conclusion:
        self._check_may_run(task)
        timeout = self._access.config.agents[task.agent].timeout
        task = await transcribed(task, self._ports)
        if task.erased:
            raise Failed("a message that this drew on has been deleted or changed. Ask again.")
        outputs, stop = Outputs(task, self._ports, self._proposals), self._stops[task.id]
        if stop.is_set():
            return _STOPPED
        job = job_for(task, self._ports)
        attempt = await self._ports.runner.handle(task.agent, job, outputs, timeout=timeout, stop=stop)
        if attempt.ending == "stopped" or stop.is_set():
            return _STOPPED
        if attempt.ending != "returned":
            return Conclusion(
                state="failed", answer=storable(attempt.text), error=storable(attempt.detail) or None
            )
        return outputs.conclusion

    def _check_may_run(self, task: Task) -> None:
        if task.agent not in self._access.config.agents:
            raise Failed("that agent is no longer served here.")
        if task.user and not self._access.may_ask(task.user, task.agent, task.room):
            raise Failed(f"{task.user} may no longer ask this agent.")
        if is_too_old(task, self._store.age_clock.cutoff(OLDEST_REQUEST)):
            raise Failed(TOO_OLD)

    def _give_up_proposals_of(self, tasks: list[Task]) -> bool:
        """Call off one chat's proposals that have not begun, and return whether there were any."""
        unwanted: defaultdict[StoredProposal, list[Task]] = defaultdict(list)
        for task in tasks:
            unbegun = [each for each in self._store.proposals.of_task(task.id) if each.state in UNBEGUN]
            if unbegun and task.ended_at:
                self._store.tasks.settle(task)  # first, so that no resume follows
            for proposal in unbegun:
                unwanted[proposal].append(task)
        for proposal, leaving in unwanted.items():
            self._proposals.call_off(proposal, leaving)
        return bool(unwanted)

    def _follow(self, proposal: StoredProposal) -> None:
        for task in self._store.tasks.proposers(proposal.number):
            self._store.tasks.notify(task)
            self._settle(task)

    def _settle(self, task: Task) -> None:
        """Once a task and all its proposals have ended, its resume is queued, in the same commit."""
        proposals = self._store.proposals.of_task(task.id)
        if task.settled or not task.ended_at or not all(proposal.ended_at for proposal in proposals):
            return
        self._store.tasks.settle(task)
        if proposals and will_resume(task, self._ports.runner):
            self.enqueue(self._store.tasks.add(resume_of(task)))
