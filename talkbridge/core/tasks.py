"""Runs each accepted request once, and ends it with exactly one answer."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import anyio
import structlog

from talkbridge.bells import Bell
from talkbridge.clock import DAY, Clock
from talkbridge.core.boundary import attempt, stream
from talkbridge.core.outputs import Outputs
from talkbridge.core.proposals import Proposals
from talkbridge.core.queue import FairQueue
from talkbridge.core.requests import Requests
from talkbridge.core.roster import Roster
from talkbridge.outputs import Failed
from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import NewTask, Task
from talkbridge.text import storable

log = structlog.get_logger()

MOST_WAITING = 1000  # for one user
MOST_ATTEMPTS = 3  # a repeatable handler may be the very thing that kills the process
OLDEST_REQUEST = DAY
SLOW_AFTER = 10

_SPARE_THREADS = 32  # how many of one agent's threads may hang before its sync tasks stop starting


class Overloaded(Exception):
    """The user has too many waiting tasks. The message is for them."""


class Tasks:
    def __init__(self, store: Store, roster: Roster, clock: Clock, proposals: Proposals) -> None:
        self._store = store
        self._roster = roster
        self._clock = clock
        self._proposals = proposals
        self._queues: defaultdict[str, FairQueue] = defaultdict(FairQueue)
        self._running: Counter[str] = Counter()
        self._threads: dict[str, anyio.CapacityLimiter] = {}
        self._stopping = False
        self._changed = Bell()
        self.requests = Requests(store, roster)
        self.listeners: list[Callable[[Task], None]] = []
        """Called inside the transaction that ends a task."""
        proposals.listeners.append(self._follow)
        self._recover()

    def submit(self, new: NewTask) -> Task:
        """Accept a request, or return the task that has its key already. Raises `Overloaded`."""
        if new.key and (known := self._store.tasks.by_key(new.key)):
            return known
        if new.user and self._store.tasks.count_waiting_for(new.user) >= MOST_WAITING:
            raise Overloaded(f"{MOST_WAITING:,} of your requests are waiting already.")
        return self._add(replace(new, text=storable(new.text), quote=new.quote and storable(new.quote)))

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            while not self._stopping:
                for agent, queue in self._queues.items():
                    while queue and self._running[agent] < self._concurrency(agent):
                        self._running[agent] += 1
                        group.start_soon(self._work, agent, queue.pop())
                await self._changed.wait()

    def stop(self) -> None:
        self._stopping = True
        self._changed.notify()

    def _concurrency(self, agent: str) -> int:
        settings = self._roster.config.agents.get(agent)
        return settings.concurrency if settings else 1

    def _add(self, new: NewTask) -> Task:
        task = self._store.tasks.add(new)
        self._enqueue(task)
        return task

    def _enqueue(self, task: Task) -> None:
        self._queues[task.agent].push(task.room or task.user, task.id)
        self._changed.notify()

    def _recover(self) -> None:
        waiting = self._store.tasks.in_state("waiting")
        for task in self._store.tasks.in_state("running"):
            loaded = self._roster.agents.get(task.agent)
            if loaded and loaded.agent.repeatable and not task.resumes and task.attempts < MOST_ATTEMPTS:
                with self._store.transaction():
                    self._store.proposals.detach_all(task.id)  # the next run proposes them afresh
                    self._enqueue(self._store.tasks.update(task, state="waiting"))
            else:
                self._fail(task, "the bridge was interrupted while working on this. It may be partly done.")
        for task in waiting:
            self._enqueue(task)

    async def _work(self, agent: str, task_id: int) -> None:
        # The id may come from a transaction that was undone, so the store has the last word.
        if task := self._store.tasks.start(task_id):
            with structlog.contextvars.bound_contextvars(agent=task.agent, task=task.id):
                if reason := self._reason_not_to_run(task):
                    self._fail(task, reason)
                else:
                    await self._handle(task)
        self._running[agent] -= 1
        self._changed.notify()

    def _reason_not_to_run(self, task: Task) -> str | None:
        if task.agent not in self._roster.agents:
            return "that agent is no longer served here."
        if task.user and not self._roster.config.may_ask(task.user, task.agent, task.room):
            return f"{task.user} may no longer ask this agent."
        if task.delivery == "reply" and self._clock.now() - task.created_at > OLDEST_REQUEST:
            return "this waited for more than a day, so it was not run."
        return None

    async def _handle(self, task: Task) -> None:
        settings = self._roster.config.agents[task.agent]
        private = settings.sensitivity == "private"
        outputs = Outputs(task, self._store, self._clock, self._proposals, private=private)
        async with anyio.create_task_group() as group:
            group.start_soon(self._say_if_slow, task, outputs)
            ran = await attempt(self._call(task, outputs), "the agent", self._clock, settings.timeout)
            outputs.closed = True
            group.cancel_scope.cancel()
        with self._store.transaction():
            forgotten = self.requests.save_memory(task.agent)
            if failure := ran.failure or forgotten:
                self._fail(task, failure, private=outputs.private)
            else:
                answer = outputs.answer or _in_place_of_an_answer(task, outputs)
                self._end(task, answer, ok=True, private=outputs.private, detail_url=outputs.detail_url)

    async def _call(self, task: Task, outputs: Outputs) -> None:
        agent, request = self._roster.agents[task.agent].agent, self.requests.build(task)
        if not task.resumes:
            handler = partial(agent.handler, request)
        elif agent.resume:
            handler = partial(agent.resume, request, self.requests.outcomes(task))
        else:
            raise Failed("the agent's code has changed, so this work cannot continue.")
        threads = self._threads.setdefault(task.agent, anyio.CapacityLimiter(1))
        threads.total_tokens = self._concurrency(task.agent) + _SPARE_THREADS
        await stream(handler, outputs.emit, threads)

    async def _say_if_slow(self, task: Task, outputs: Outputs) -> None:
        if task.room and task.delivery == "reply" and task.attempts == 1:
            await self._clock.sleep(SLOW_AFTER)
            text = (
                f"Working on it: {outputs.step}" if outputs.step and not outputs.private else "Working on it."
            )
            self._store.posts.add(task.room, "card", text, reply_to=task.message_id)

    def _fail(self, task: Task, reason: str, *, private: bool = False) -> None:
        self._end(task, reason, ok=False, private=private)

    def _end(
        self, task: Task, answer: str, *, ok: bool, private: bool, detail_url: str | None = None
    ) -> None:
        """The answer and the post that carries it are one commit."""
        now = self._clock.now()
        with self._store.transaction():
            task = self._store.tasks.update(
                task,
                state="completed" if ok else "failed",
                answer=answer,
                private=private,
                detail_url=detail_url,
                ended_at=now,
            )
            self._deliver(task)
            self._settle(task)
            for listener in self.listeners:
                listener(task)
        log.info(
            f"task {task.state}", task=task.id, agent=task.agent, seconds=round(now - task.created_at, 3)
        )

    def _deliver(self, task: Task) -> None:
        if not task.room or not task.answer or task.delivery == "fetched":
            return
        ok, text = task.state == "completed", "\n".join(filter(None, [task.answer, task.detail_url]))
        post = partial(
            self._store.posts.add, task.room, private_to=(task.user or "") if task.private else None
        )
        if task.delivery == "reply":
            post("reply", text if ok else f"Failed: {text}", reply_to=task.message_id)
        else:
            post("notice", text, ok=ok)

    def _follow(self, proposal: StoredProposal) -> None:
        for task in self._store.tasks.proposers(proposal.number):
            self._store.tasks.notify(task)
            self._settle(task)

    def _settle(self, task: Task) -> None:
        """Once a task and all its proposals have ended, its resume is queued, in the same commit."""
        proposals = self._store.proposals.of_task(task.id)
        if task.settled or not task.ended_at or not all(proposal.ended_at for proposal in proposals):
            return
        self._store.tasks.update(task, settled=True)
        loaded = self._roster.agents.get(task.agent)
        if proposals and loaded and loaded.agent.resume:
            delivery = (
                "notice" if task.delivery == "reply" else task.delivery
            )  # the request has had its reply
            self._add(replace(task, key=None, delivery=delivery, root=task.root or task.id, resumes=task.id))


def _in_place_of_an_answer(task: Task, outputs: Outputs) -> str:
    """Whoever waits for an answer gets one. A schedule or a resume with nothing to say stays silent."""
    if task.delivery == "notice" or task.resumes:
        return ""
    if outputs.proposed:
        numbers = ", ".join(map(str, dict.fromkeys(outputs.proposed)))
        return f"That needs approval: proposal {numbers}."
    return "Finished." if outputs.posted else "The agent finished without an answer."
