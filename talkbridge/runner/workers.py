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
from talkbridge.language import Message, english
from talkbridge.processes.confinement import support
from talkbridge.runner.handles import StartWorker, WorkerProcess, WorkerThread
from talkbridge.runner.jobs import JobSpec, JobTracker, Unavailable
from talkbridge.runner.memory import SavedMemory
from talkbridge.runner.supervisor import Supervisor
from talkbridge.runner.untrusted import checked_attempt, checked_output
from talkbridge.runner.worker import Worker
from talkbridge.runner.worker_setup import WorkerSetup
from talkbridge.sdk.agent import Finding
from talkbridge.sdk.outputs import Failed
from talkbridge.worker import protocol
from talkbridge.worker.protocol import Finished, HostCall, HostReply, Load
from talkbridge.worker.queries import decode_query

log = structlog.get_logger()

WAIT_FOR_RESTART = 5  # seconds, when the agent has a fault
CHECKUP_TIMEOUT = 120  # seconds


class Workers:
    """The `Runner` for a config's agents. They run while it is entered as an async context manager.

    Each agent gets a process. One that is `given` by name, or each with `in_process`, gets a thread.
    """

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
        self._workers: set[Worker] = set()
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
                for worker in self._workers:
                    worker.quit(reason)
                await self._all_ended()
        finally:
            for worker in self._workers:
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
        """The pid of each agent's newest worker, if that is a process and is alive."""
        return {agent: pid for agent, one in self._supervisors.items() if (pid := one.worker.pid)}

    def faults(self) -> dict[str, list[str]]:
        """What is wrong with each agent just now. Agents with no fault are left out."""
        found = {
            agent: [*filter(None, [one.fault]), *(one.worker.faults if one.worker.takes_jobs else ())]
            for agent, one in self._supervisors.items()
        }
        return {agent: faults for agent, faults in found.items() if faults}

    def exposed(self, config: Config | None = None) -> dict[str, str]:
        """Those of the `unconfined` agents that can even read the state."""
        config = config or self._config
        return {
            agent: reason
            for agent, reason in self.unconfined(config).items()
            if not (config.agents[agent].confine and support().landlock)
        }

    def unconfined(self, config: Config | None = None) -> dict[str, str]:
        """Each agent whose worker is a process that is not confined in full, with a sentence on why."""
        reasons = {
            agent: support().verdict if settings.confine else "not confined: it has `confine: false`"
            for agent, settings in (config or self._config).agents.items()
            if not self._on_a_thread(agent)
        }
        return {agent: reason for agent, reason in reasons.items() if reason}

    async def handle(
        self, agent: str, job: TaskJob, host: Host, *, timeout: float, stop: anyio.Event
    ) -> Attempt:
        order, serve = protocol.Handle(next(self._numbers), job), partial(_serve, host)
        spec = JobSpec(order=order, who=Message("code.agent"), stop=stop, timeout=timeout, serve=serve)
        finished = await self._run(agent, spec)
        if agent in self._saved:
            self._saved[agent].save()
        try:
            for output in finished.outputs:
                await host.emit(checked_output(output))
        except Failed as failed:
            return Attempt(ending="failed", text=failed.text)
        return finished.attempt

    async def act(self, agent: str, job: ActionJob, *, stop: anyio.Event, overdue: anyio.Event) -> Attempt:
        order = protocol.Act(next(self._numbers), job)
        on_timeout = overdue if job.method == "run" else None
        finished = await self._run(agent, JobSpec(order=order, who=order.who, stop=stop, overdue=on_timeout))
        return finished.attempt

    async def checkup(self, agent: str) -> AsyncIterator[Finding]:
        """What `Agent.checkup` finds. An agent that cannot start is a finding too."""
        findings: list[Finding] = []

        async def note(call: HostCall) -> HostReply:
            findings.extend([call.request] if isinstance(call.request, Finding) else [])
            return HostReply(call.number)

        if not self._on_a_thread(agent):
            reason = self.unconfined().get(agent)
            yield Finding("note", reason) if reason else Finding("ok", "confined")
        await self._changed.until(lambda: self._ready(agent) or self._supervisors[agent].fault)
        if not self._ready(agent):
            yield Finding("FAIL", str(self._supervisors[agent].fault))
            return
        order = protocol.RunCheckup(next(self._numbers))
        spec = JobSpec(
            order=order, who="its checkup", stop=anyio.Event(), timeout=CHECKUP_TIMEOUT, serve=note
        )
        attempt = (await self._run(agent, spec)).attempt
        for finding in findings:
            yield finding
        if attempt.ending != "returned":
            yield Finding("FAIL", english(attempt.text))

    async def _run(self, agent: str, spec: JobSpec) -> Finished:
        finished = await JobTracker(spec, self._clock).run(partial(self._worker_for, agent))
        if finished.attempt.text == Message("job.raised", who=spec.who):
            log.error("agent code raised", agent=agent, exception=finished.attempt.detail)
        return replace(finished, attempt=checked_attempt(finished.attempt))

    def _ready(self, agent: str) -> Worker | None:
        supervisor = self._supervisors.get(agent)
        is_ready = supervisor and supervisor.worker.takes_jobs and not supervisor.is_renewing
        return supervisor.worker if supervisor and is_ready else None

    async def _worker_for(self, agent: str) -> Worker:
        """A worker that takes the agent's jobs. Raises `Unavailable`.

        It waits as long as a start takes, but only `WAIT_FOR_RESTART` seconds for an agent that has a fault.
        """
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
        start_worker: StartWorker = (
            partial(WorkerThread, given, self._context) if on_a_thread else WorkerProcess
        )
        setup = WorkerSetup(config, agent, confined=config.agents[agent].confine and not on_a_thread)
        memory = self._saved.setdefault(agent, SavedMemory(agent, self._memories))

        def start(load: Load) -> Worker:
            worker = Worker(load, start_worker, memory, self._clock)
            self._workers.add(worker)
            worker.running.add_done_callback(lambda _: self._workers.remove(worker))
            return worker

        return Supervisor(agent, config, setup, start, self._clock, self._changed.notify)

    async def _all_ended(self) -> None:
        if self._workers:
            await asyncio.wait([worker.running for worker in self._workers])


async def _load_all(supervisors: Mapping[str, Supervisor]) -> None:
    """Wait for each worker to load its agent. Raises one `ConfigError` with all their problems."""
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


async def _serve(host: Host, call: HostCall) -> HostReply:
    """Have the host do what a task's code asked for."""
    match call.request:
        case protocol.EmitOutputs(outputs):
            for output in outputs:
                await host.emit(checked_output(output))
        case protocol.AnswerQuery() as sent:
            return HostReply(call.number, answer=await host.answer(decode_query(sent)))
    return HostReply(call.number)
