"""Runs each accepted request once, in its chat's order, and ends it exactly once."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from operator import methodcaller

import anyio
import structlog

from talkbridge.access import Access, GroupsUnreadable
from talkbridge.boundary import Runner
from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.common.retry import Backoff
from talkbridge.common.text import storable
from talkbridge.common.timers import Timers
from talkbridge.core.handling import STOPPED, TaskHandler
from talkbridge.core.outlets import Outlets
from talkbridge.core.privacy import audience_at_start
from talkbridge.core.proposing import Proposing
from talkbridge.core.rooms import RoomService
from talkbridge.core.start_queue import BACKGROUND_AFTER, StartQueue
from talkbridge.core.work import resume_of, will_resume
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.origin import Origin
from talkbridge.store.proposals import UNBEGUN, StoredProposal
from talkbridge.store.tasks import Conclusion, NewTask, Task

log = structlog.get_logger()

MOST_ATTEMPTS = 3  # a repeatable handler may itself be the cause of a crash

_REQUEST_DELETED = Message("closure.request_deleted")
_PLACE_KEPT_FOR = 5  # seconds that a task counts against its agent's concurrency while its room is read


class Overloaded(Exception):
    """A request was not accepted, because its user has sent too many. The text is for an HTTP `detail`."""


class Tasks:
    """Accepts, schedules, stops and ends tasks. `TaskHandler` runs each one."""

    def __init__(
        self,
        store: Store,
        access: Access,
        runner: Runner,
        clock: Clock,
        outlets: Outlets,
        rooms: RoomService,
        proposing: Proposing,
        handler: TaskHandler,
    ) -> None:
        self._store = store
        self._access = access
        self._runner = runner
        self._clock = clock
        self._outlets = outlets
        self._rooms = rooms
        self._proposing = proposing
        self._handler = handler
        self._unchecked: dict[str, list[Task]] = {}  # by room, until that has been checked
        self._queues: defaultdict[str, StartQueue] = defaultdict(StartQueue)
        self._running: Counter[str] = Counter()
        self._stops: dict[int, anyio.Event] = {}
        self._just_asked: set[int] = set()  # those that have not had to wait
        self._timers = Timers(clock)
        self._draining = False
        self._changed = Notifier()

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
                    self.end(task, STOPPED)
            return self._give_up_proposals_of(tasks) or not all(task.ended_at for task in tasks)

    def note_deleted(self, room: str, message_id: int) -> None:
        """Call off the proposals of a request that was deleted. A task that runs does so when it ends."""
        with self._store.transaction():
            tasks = [task for task in self._store.tasks.asked_by(room, message_id) if not task.settled]
            self._give_up_proposals_of(tasks, _REQUEST_DELETED)

    def call_off_erased(self, task: Task) -> None:
        """Stop a task whose request has been erased, or call off its proposals if it has ended."""
        if task.ended_at:
            self._give_up_proposals_of([task], _REQUEST_DELETED)
        elif stop := self._stops.get(task.id):
            stop.set()

    def interrupt(self, task: Task, reason: Message) -> Task | None:
        """End a task that may have begun. If it is safe to repeat, it is returned as waiting instead."""
        traits = self._runner.traits.get(task.agent)
        if not (traits and traits.repeatable) or task.resumes or task.attempts >= MOST_ATTEMPTS:
            self.end(task, Conclusion(state="failed", answer=reason))
            return None
        with self._store.transaction():
            self._store.proposals.detach_all(task.id)  # the next run proposes them afresh
            return self._store.tasks.put_back(task)

    def end(self, task: Task, conclusion: Conclusion) -> None:
        """Store how the task ended, in one commit with whatever the outlets make of that."""
        with self._store.transaction():
            task = self._store.tasks.end(task, conclusion)
            self._outlets.tell(lambda outlet: outlet.task_ended(task))
            self._settle(self._store.erasure.note_ended(task))
            if task.state == "stopped":
                self._give_up_proposals_of([task])
            elif task.erased == "request":
                self._give_up_proposals_of([task], _REQUEST_DELETED)
        seconds = round((task.ended_at or 0) - task.created_at, 3)
        log.info(f"task {task.state}", task=task.id, agent=task.agent, seconds=seconds)

    def enqueue(self, task: Task) -> Task:
        """Queue a stored task to be started, once its room has been checked."""
        if task.room and (task.room in self._unchecked or not self._rooms.is_checked(task.room)):
            self._unchecked.setdefault(task.room, []).append(task)
        else:
            self._queues[task.agent].push(task)
        self._changed.notify()
        return task

    async def run(self) -> None:
        """Start tasks as their turns come. After `drain`, return once the running ones have ended."""
        awaited: set[str] = set()
        self._just_asked.clear()  # they have waited for the start
        async with anyio.create_task_group() as work, anyio.create_task_group() as waits:
            waits.start_soon(self._timers.run)
            while not self._draining:
                for room in self._unchecked.keys() - awaited:
                    awaited.add(room)
                    waits.start_soon(self._release_when_checked, room, awaited)
                for agent, queue in self._queues.items():
                    while queue and self._running[agent] < self._concurrency(agent):
                        self._running[agent] += 1
                        task = queue.pop()
                        work.start_soon(self._work, task, task.id not in self._just_asked)
                    for task in queue.take_newly_waiting():
                        self._outlets.tell(methodcaller("task_waiting", task))
                # A room's check reads it to the end, so a request that the check found has not waited.
                self._just_asked &= {task.id for tasks in self._unchecked.values() for task in tasks}
                await self._changed.wait()
            waits.cancel_scope.cancel()

    def drain(self) -> None:
        """Start no more tasks. Those that wait stay in the store, for the next start."""
        self._draining = True
        self._changed.notify()

    def _concurrency(self, agent: str) -> int:
        settings = self._access.config.agents.get(agent)
        return settings.concurrency if settings else 1

    async def _release_when_checked(self, room: str, awaited: set[str]) -> None:
        await self._rooms.until_checked(room)
        awaited.remove(room)
        for task in self._unchecked.pop(room):
            self._queues[task.agent].push(task)
        self._changed.notify()

    async def _work(self, queued: Task, has_waited: bool) -> None:
        with structlog.contextvars.bound_contextvars(agent=queued.agent, task=queued.id):
            if has_waited and queued.room and queued.origin is Origin.MESSAGE:
                await self._refresh(queued.room, queued.agent)
            if await self._load_asker(queued) and (task := self._start(queued)):
                self._release_if_slow(queued)
                self.end(task, await self._handler.conclusion_of(task, self._stops[task.id]))
                self._timers.cancel(task.id)
                del self._stops[task.id]
        self._running[queued.agent] -= 1
        self._release(queued)

    async def _refresh(self, room: str, agent: str) -> None:
        """Wait until the room has been read again, since Talk does not announce a request's deletion."""
        is_read = False

        async def read() -> None:
            nonlocal is_read
            await self._rooms.refresh(room)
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

    async def _load_asker(self, task: Task) -> bool:
        """Wait until the asker's groups are known. False if the bridge is stopping first."""
        waits = Backoff(longest=5)
        while task.user and not self._draining:
            try:
                await self._access.load_asker(task.user, task.agent, task.room)
                break
            except GroupsUnreadable:
                self._running[task.agent] -= 1  # others may have its place meanwhile
                self._changed.notify()
                await self._clock.sleep(waits.after())
                self._running[task.agent] += 1
        return not self._draining

    def _start(self, queued: Task) -> Task | None:
        # It may have been stopped, or come from a transaction that was undone, so the store is read again.
        with self._store.transaction():
            self._store.erasure.erase_expired()
            task = self._store.tasks.start(queued.id)
            if task:
                task = self._store.tasks.narrow(task, audience_at_start(task, self._access.config))
                self._stops[task.id] = anyio.Event()
                self._outlets.tell(lambda outlet: outlet.task_started(task))
        return task

    def _release_if_slow(self, task: Task) -> None:
        """Let the chat's next task start beside this one if it is slow, unless its agent is serial."""
        traits = self._runner.traits.get(task.agent)
        if traits and not traits.serial:
            self._timers.start(task.id, "slow", BACKGROUND_AFTER, lambda: self._release(task))

    def _release(self, task: Task) -> None:
        """Let the next task in this one's chat start."""
        self._queues[task.agent].release(task)
        self._changed.notify()

    def _give_up_proposals_of(self, tasks: list[Task], reason: Message | None = None) -> bool:
        """Call off one chat's proposals that have not begun, and return whether there were any."""
        unwanted: defaultdict[StoredProposal, list[Task]] = defaultdict(list)
        for task in tasks:
            unbegun = [each for each in self._store.proposals.of_task(task.id) if each.state in UNBEGUN]
            if unbegun and task.ended_at:
                self._store.tasks.settle(task)  # first, so that no resume follows
            for proposal in unbegun:
                unwanted[proposal].append(task)
        for proposal, leaving in unwanted.items():
            self._proposing.call_off(proposal, leaving, reason)
        return bool(unwanted)

    def proposal_moved(self, proposal: StoredProposal) -> None:
        """Wake whoever waits on the tasks of a proposal that has changed state, and settle those that can."""
        for task in self._store.tasks.proposers(proposal.number):
            self._store.tasks.notify(task)
            self._settle(task)

    def _settle(self, task: Task) -> None:
        """Mark a task as settled if it and all its proposals have ended, and queue its resume."""
        proposals = self._store.proposals.of_task(task.id)
        if task.settled or not task.ended_at or not all(proposal.ended_at for proposal in proposals):
            return
        self._store.tasks.settle(task)
        if proposals and will_resume(task, self._runner):
            self.enqueue(self._store.tasks.add(resume_of(task)))
