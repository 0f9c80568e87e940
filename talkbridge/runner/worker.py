"""One worker as the runner sees it: its open jobs, its health, and how it comes to an end."""

import asyncio
import logging
from contextvars import Context
from dataclasses import dataclass
from typing import Protocol

import structlog

from talkbridge.common.clock import Clock
from talkbridge.processes.tree import look_up
from talkbridge.runner.connection import WorkerConnection
from talkbridge.runner.handles import StartWorker
from talkbridge.runner.job_processes import JobProcesses
from talkbridge.runner.memory import SavedMemory
from talkbridge.runner.waiting import wait_for
from talkbridge.worker import protocol
from talkbridge.worker.protocol import Finished, HostCall, Load, Loaded, NeedsFiles, Started, Unloadable

log = structlog.get_logger()

GRACE = 2  # seconds that code gets to end, once it has been asked to
SILENT_FOR = 10  # seconds without an answer to a ping
QUIT_WITHIN = 5  # seconds

_SILENT = "its worker stopped answering"
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL)


@dataclass(frozen=True)
class WorkerDied:
    """The end of a job whose worker died. `received_all` if no message of the worker's can be missing."""

    how: str
    received_all: bool


class OpenJob(Protocol):
    """What a worker needs of a job that it has been sent. `JobTracker` is one."""

    @property
    def is_running(self) -> bool:
        """Whether the job's code has started, and has not been told to stop."""

    def receive(self, message: Started | HostCall | Finished | WorkerDied) -> None: ...


class Worker:
    """One worker, from its start to its end. A retired worker finishes its open jobs, and takes no more."""

    def __init__(self, load: Load, start: StartWorker, memory: SavedMemory, clock: Clock) -> None:
        self._agent = load.agent
        self._memory = memory
        self.loaded: Loaded | Unloadable | NeedsFiles | None = None
        self.was_ready = False
        self.has_served = False
        self.faults: list[str] = []
        self.reason = ""
        """Why it is retired."""
        self.at_fault = False
        self.retired = asyncio.Event()
        """Set when it takes no more jobs."""
        self.has_loaded = asyncio.Event()
        self.has_begun = asyncio.Event()
        """Set once it is ready or, like `has_loaded`, once that can no longer happen."""
        self._clock = clock
        self._connection = WorkerConnection()
        self._processes = JobProcesses(self._connection)
        self._jobs: dict[int, OpenJob] = {}
        self._has_stuck_job = False
        self._answered = asyncio.Event()
        self._quitting = asyncio.Event()
        self.send = self._connection.send
        self.missed_files = self._connection.missed_files
        self.running = asyncio.create_task(self._run(load, start), context=Context())
        """Done once the worker and its children have ended."""

    @property
    def pid(self) -> int | None:
        return tree.root if (tree := self._connection.tree) else None

    @property
    def takes_jobs(self) -> bool:
        return self.was_ready and not self.retired.is_set()

    @property
    def is_idle(self) -> bool:
        return not self._jobs

    def open(self, order: protocol.JobOrder, job: OpenJob) -> None:
        """Send a job. Its messages go to `job` until it is closed or cut short."""
        if isinstance(order, protocol.Handle):
            self._memory.share(self.send)
        self._processes.open(order.job)
        self.send(order)
        self._jobs[order.job] = job

    def close(self, job: int) -> None:
        """Forget a job that has ended by itself."""
        del self._jobs[job]
        self._processes.close(job)
        self._end_if_done()

    def cut_short(self, job: int, *, still_running: bool) -> None:
        """Close a job that was told to stop, and end what it has left behind."""
        del self._jobs[job]
        left_processes = self._processes.cut_short(job)
        if still_running:
            self._has_stuck_job = True
            self._processes.forbid(job)
            self.retire("a job did not end when it was told to")
        elif left_processes:  # the agent may count on one that has just been killed
            self.retire("a job that was cut short left processes behind")
        self._end_if_done()

    def retire(self, reason: str, *, at_fault: bool = False) -> None:
        """Take no more jobs, and end once the open ones have. `at_fault` counts it as a failure."""
        if not self.retired.is_set():
            self.reason, self.at_fault = reason, at_fault
            for event in (self.retired, self.has_loaded, self.has_begun):
                event.set()
        self._end_if_done()

    def quit(self, reason: str) -> None:
        """Have the worker stop its jobs, leave its lifespan and exit."""
        self.retire(reason)
        self._quitting.set()

    def kill(self, reason: str) -> None:
        """End the worker at once, as a failure."""
        self._connection.kill(reason)
        self.retire(reason, at_fault=True)

    def _end_if_done(self) -> None:
        if not self.retired.is_set() or self._jobs:
            return
        if self._has_stuck_job or not self.loaded:
            self._connection.kill(self.reason)
        else:
            self._quitting.set()

    async def _run(self, load: Load, start: StartWorker) -> None:
        monitors = [asyncio.create_task(self._watch()), asyncio.create_task(self._quit_when_told())]
        how = "its worker was lost"
        try:
            how = await self._connection.run(load, start, self._receive)
        except OSError as error:
            how = f"its worker could not be started: {error.strerror}"
        finally:
            for monitor in monitors:
                monitor.cancel()
            self.retire(how, at_fault=True)
            self._processes.kill_orphans()
            self._memory.forget(self.send)
            for job in self._jobs.values():
                job.receive(WorkerDied(how, self._connection.received_all))

    def _receive(self, message: protocol.ToRunner) -> None:
        match message:
            case Started() | HostCall() | Finished():
                if isinstance(message, Finished):
                    self.has_served = True
                    if message.change:  # also from a job that is closed: it may hold other tasks' writes
                        self._memory.apply(message.change, self.send)
                if message.job in self._jobs:
                    self._jobs[message.job].receive(message)
            case protocol.Spawned():
                self._processes.add(message.job, message.pid)
            case protocol.Pong():
                self.faults = message.faults
                self._answered.set()
            case protocol.Logged():
                level = max(known for known in _LEVELS if known <= max(message.level, logging.DEBUG))
                log.bind(**{**message.fields, "agent": self._agent}).log(level, message.event)
            case Loaded() | Unloadable() | NeedsFiles():
                self.loaded = message
                self.has_loaded.set()
            case protocol.Ready():
                self.was_ready, self.faults = True, message.faults
                self._processes.note_background()
                self.has_begun.set()
            case protocol.Unready():
                log.error("an agent's lifespan failed", agent=self._agent, exception=message.detail)
                self.retire(message.reason, at_fault=True)

    async def _watch(self) -> None:
        """Ping the worker each second, and kill it when it stays silent.

        A slow regex or a blocked loop silences a worker too. A job may do that within its timeout, so a
        worker with a running job is only retired.
        """
        while not await wait_for(SILENT_FOR, self.has_begun, self._clock):
            if self._is_suspended():
                return self.kill(_SILENT)
        while True:
            await self._clock.sleep(1)
            self._answered.clear()
            self.send(protocol.Ping())
            silent = 0
            while not await wait_for(1, self._answered, self._clock):
                silent += 1
                if silent < (GRACE if self._has_stuck_job else SILENT_FOR):
                    continue
                if any(job.is_running for job in self._jobs.values()) and not self._is_suspended():
                    self.retire("its worker is too busy to answer")
                else:
                    return self.kill(_SILENT)

    def _is_suspended(self) -> bool:
        process = look_up(self.pid) if self.pid else None
        return bool(process and process.suspended)

    async def _quit_when_told(self) -> None:
        await self._quitting.wait()
        self.send(protocol.Quit())
        await wait_for(QUIT_WITHIN, asyncio.Event(), self._clock)  # its end cancels this
        self.kill(self.reason)
