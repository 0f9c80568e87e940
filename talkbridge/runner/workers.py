"""The workers of all agents, behind the boundary that the core knows."""

import asyncio
import itertools
import math
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import anyio
import structlog

from talkbridge.boundary import ActionJob, Attempt, Host, Memories, TaskJob, Traits
from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.config import Config, ConfigError
from talkbridge.language import Message, catalogue
from talkbridge.processes.confinement import support
from talkbridge.runner.bodies import InProcess, OwnProcess, Starter
from talkbridge.runner.english import in_english  # english
from talkbridge.runner.jobs import Assignment, Job, Unavailable
from talkbridge.runner.memory import SavedMemory
from talkbridge.runner.provisions import Provisions
from talkbridge.runner.supervisor import Supervisor
from talkbridge.runner.untrusted import checked_attempt, checked_output
from talkbridge.runner.worker import Worker
from talkbridge.sdk.agent import Finding
from talkbridge.sdk.outputs import Failed
from talkbridge.worker import messages
from talkbridge.worker.messages import Answer, Finished, Load, Need

log = structlog.get_logger()

WAIT_FOR_RESTART = 5  # seconds, when the agent has a fault
CHECKUP_TIMEOUT = 120


@in_english  # english
class Workers:
    """Each agent gets a process. One that is `given` by name, or each with `in_process`, gets a thread."""

    def __init__(
        self,
        config: Config,
        clock: Clock,
        memories: Memories,
        given: Mapping[str, object] | None = None,
        *,
        in_process: bool = False,
    ) -> None:
        self.files: set[Path] = set()
        """The agents' own source files. After a reload that failed, also those that it was reading."""
        self._config = config
        self._clock = clock
        self._memories = memories
        self._given = {} if given is None else given
        self._in_process = in_process
        self._context = copy_context()  # so that a test's overrides reach an agent on a thread
        self._supervisors: dict[str, Supervisor] = {}
        self._saved: dict[str, SavedMemory] = {}
        self._living: set[Worker] = set()
        self._earlier_restarts: Counter[str] = Counter()
        self._numbers = itertools.count(1)
        self._changed = Notifier()
        self._reloading = asyncio.Lock()
        self._closed = False

    async def __aenter__(self) -> Self:
        self._closed = False
        try:
            await self.reload(self._config)
        except BaseException as error:
            await self.__aexit__(type(error))
            raise
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        reason, self._closed = "the bridge is stopping", True
        for supervisor in self._supervisors.values():
            supervisor.end(reason)
        self._changed.notify()
        try:
            if kind is None or issubclass(kind, Exception):
                for worker in self._living:
                    worker.quit(reason)
                await self._all_ended()
        finally:
            for worker in self._living:
                worker.kill(reason)
            with anyio.move_on_after(2, shield=True):
                await self._all_ended()

    async def reload(self, config: Config) -> None:
        """Move every agent to a fresh worker. Raises `ConfigError`, and then changes nothing."""
        async with self._reloading:
            if self._closed:
                return
            fresh = {agent: self._supervise(agent, config) for agent in config.agents}
            try:
                await _load_all(fresh)
            except BaseException:
                for supervisor in fresh.values():
                    supervisor.worker.kill("the agents could not all be loaded")
                self.files |= _files(fresh)
                raise
            if self._closed:
                return
            for agent, supervisor in self._supervisors.items():
                supervisor.end("the agent was reloaded")
                self._earlier_restarts[agent] += supervisor.restarts
            self._config, self._supervisors, self.files = config, fresh, _files(fresh)
            for supervisor in fresh.values():
                supervisor.begin()
            self._changed.notify()

    @property
    def traits(self) -> Mapping[str, Traits]:
        return {agent: supervisor.traits for agent, supervisor in self._supervisors.items()}

    @property
    def restarts(self) -> dict[str, int]:
        """How often each agent's worker has been replaced, other than by a reload."""
        supervisors = self._supervisors.items()
        return {agent: self._earlier_restarts[agent] + one.restarts for agent, one in supervisors}

    @property
    def pids(self) -> dict[str, int]:
        """Of each agent's newest worker, if that is a process and is alive."""
        return {agent: pid for agent, one in self._supervisors.items() if (pid := one.worker.pid)}

    def faults(self) -> dict[str, list[str]]:
        """Only the agents that have any."""
        found = {
            agent: [*filter(None, [one.fault]), *(one.worker.faults if one.worker.takes_jobs else ())]
            for agent, one in self._supervisors.items()
        }
        return {agent: faults for agent, faults in found.items() if faults}

    def unconfined(self) -> dict[str, str]:
        """Each agent whose worker is a process that is not confined in full, with a sentence on why."""
        reasons = {
            agent: support().verdict if settings.confine else "not confined: it has `confine: false`"
            for agent, settings in self._config.agents.items()
            if not self._on_a_thread(agent)
        }
        return {agent: reason for agent, reason in reasons.items() if reason}

    async def handle(
        self, agent: str, job: TaskJob, host: Host, *, timeout: float, stop: anyio.Event
    ) -> Attempt:
        order, provide = messages.Handle(next(self._numbers), job), partial(_provide, job, host)
        assignment = Assignment(
            order=order, who=Message("code.agent"), stop=stop, timeout=timeout, provide=provide
        )
        finished = await self._run(agent, assignment)
        if agent in self._saved:
            self._saved[agent].save()
        try:
            for output in finished.outputs:
                await host.emit(checked_output(output))
        except Failed as failed:
            return Attempt(ending="failed", text=failed.text)
        return finished.attempt

    async def act(self, agent: str, job: ActionJob, *, stop: anyio.Event, overdue: anyio.Event) -> Attempt:
        order = messages.Act(next(self._numbers), job)
        patient = overdue if job.method == "run" else None
        finished = await self._run(agent, Assignment(order=order, who=order.who, stop=stop, overdue=patient))
        return finished.attempt

    async def checkup(self, agent: str) -> AsyncIterator[Finding]:
        """What `Agent.checkup` finds. An agent that cannot start is a finding too."""
        findings: list[Finding] = []

        async def note(need: Need) -> Answer:
            findings.extend([need.wanted] if isinstance(need.wanted, Finding) else [])
            return Answer(need.need)

        if not self._on_a_thread(agent):
            reason = self.unconfined().get(agent)
            yield Finding("note", reason) if reason else Finding("ok", "confined")
        await self._changed.until(lambda: self._ready(agent) or self._supervisors[agent].fault)
        if not self._ready(agent):
            yield Finding("FAIL", str(self._supervisors[agent].fault))
            return
        order = messages.Examine(next(self._numbers))
        assignment = Assignment(
            order=order, who="its checkup", stop=anyio.Event(), timeout=CHECKUP_TIMEOUT, provide=note
        )
        attempt = (await self._run(agent, assignment)).attempt
        for finding in findings:
            yield finding
        if attempt.ending != "returned":
            yield Finding("FAIL", catalogue().render(attempt.text))

    async def _run(self, agent: str, assignment: Assignment) -> Finished:
        finished = await Job(assignment, self._clock).run(partial(self._worker_for, agent))
        if finished.attempt.ending == "failed" and finished.attempt.detail:
            log.error("agent code raised", agent=agent, exception=finished.attempt.detail)
        return replace(finished, attempt=checked_attempt(finished.attempt))

    def _ready(self, agent: str) -> Worker | None:
        supervisor = self._supervisors.get(agent)
        is_ready = supervisor and supervisor.worker.takes_jobs and not supervisor.is_renewing
        return supervisor.worker if supervisor and is_ready else None

    async def _worker_for(self, agent: str) -> Worker:
        """A worker that is starting is waited for. One that has failed to is waited for only briefly."""
        if agent in self._supervisors:
            self._supervisors[agent].renew_if_outdated()
        give_up = self._clock.monotonic() + WAIT_FOR_RESTART
        while not (worker := self._ready(agent)):
            if self._closed:
                raise Unavailable(Message("job.bridge_stopping"))
            if agent not in self._supervisors:
                raise Unavailable(Message("job.agent_gone"))
            left = give_up - self._clock.monotonic() if self._supervisors[agent].fault else math.inf
            if left <= 0:
                raise Unavailable(Message("job.agent_down"))
            with self._clock.move_on_after(left):
                await self._changed.wait()
        return worker

    def _on_a_thread(self, agent: str) -> bool:
        return self._in_process or self._given.get(agent) is not None

    def _supervise(self, agent: str, config: Config) -> Supervisor:
        given, on_a_thread = self._given.get(agent), self._on_a_thread(agent)
        body: Starter = partial(InProcess, given, self._context) if on_a_thread else OwnProcess
        provisions = Provisions(config, agent, confined=config.agents[agent].confine and not on_a_thread)
        memory = self._saved.setdefault(agent, SavedMemory(agent, self._memories))

        def start(load: Load) -> Worker:
            worker = Worker(load, body, memory, self._clock)
            self._living.add(worker)
            worker.life.add_done_callback(lambda _: self._living.remove(worker))
            return worker

        return Supervisor(agent, config, provisions, start, self._clock, self._changed.notify)

    async def _all_ended(self) -> None:
        if self._living:
            await asyncio.wait([worker.life for worker in self._living])


async def _load_all(supervisors: Mapping[str, Supervisor]) -> None:
    """The workers have all been started, so they load side by side while we wait for each."""
    problems = []
    for supervisor in supervisors.values():
        try:
            await supervisor.load()
        except ConfigError as error:
            problems.append(str(error))
    if problems:
        raise ConfigError("\n".join(problems))


def _files(supervisors: Mapping[str, Supervisor]) -> set[Path]:
    return {Path(file) for supervisor in supervisors.values() for file in supervisor.files}


async def _provide(job: TaskJob, host: Host, need: Need) -> Answer:
    match need.wanted:
        case messages.Emit(output):
            await host.emit(checked_output(output))
        case messages.Download(attachment) if 0 <= attachment < len(job.attachments):
            return Answer(need.need, content=await host.download(attachment))
        case messages.ReadRoom(limit):
            return Answer(need.need, said=await host.conversation(limit))
    return Answer(need.need)
