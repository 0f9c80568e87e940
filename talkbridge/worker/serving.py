"""A worker's life: load the agent, enter its lifespan, do each job that arrives, and end."""

import asyncio
import logging
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

from talkbridge.boundary import Attempt
from talkbridge.common.text import one_line, shorten
from talkbridge.language import Message
from talkbridge.sdk.action import accepts, seconds
from talkbridge.sdk.agent import Finding
from talkbridge.sdk.outputs import Failed, Notice, Unknown
from talkbridge.worker import protocol
from talkbridge.worker.actions import act
from talkbridge.worker.job import JobThreads, RunningJob, describe, report
from talkbridge.worker.loading import LoadedAgent
from talkbridge.worker.memory import AgentMemory
from talkbridge.worker.outputs import convert
from talkbridge.worker.pipe import RunnerPipe
from talkbridge.worker.protocol import TO_WORKER, Finished, JobOrder, Started
from talkbridge.worker.tasks import HandlerCall
from talkbridge.worker.terms import class_of
from talkbridge.worker.wire import open_lines

log = logging.getLogger(__name__)

_LONGEST_FAULT = 500


def serve(loaded: LoadedAgent, inbox: BinaryIO, pipe: RunnerPipe, abandoned: Callable[[], None]) -> None:
    """Do the runner's jobs until `Quit`. If the runner goes away without one, call `abandoned` first."""
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        loop.set_default_executor(JobThreads())
        serving = loop.create_task(_JobServer(loaded, pipe).serve(inbox, abandoned))
        while not serving.done():
            # asyncio stops its loop when any task calls `sys.exit`. Whoever awaits that task hears of it.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_until_complete(serving)


class _JobServer:
    """Acts on each of the runner's messages, and runs each job in an asyncio task of its own."""

    def __init__(self, loaded: LoadedAgent, pipe: RunnerPipe) -> None:
        self._loaded = loaded
        self._pipe = pipe
        self._memory = AgentMemory()
        self._jobs: dict[int, tuple[RunningJob, asyncio.Task[None]]] = {}
        self._lifespan_task: asyncio.Task[None] | None = None
        self._ready = False
        self._quitting = asyncio.Event()

    async def serve(self, inbox: BinaryIO, abandoned: Callable[[], None]) -> None:
        lines, transport = await open_lines(inbox, sys.maxsize)
        while not self._quitting.is_set():
            if (received := await lines.readline()).endswith(b"\n"):
                self._receive(TO_WORKER.decode(received))
            else:
                abandoned()
                self._quitting.set()
        transport.close()
        for job, _ in self._jobs.values():
            job.stop()
        if self._lifespan_task:
            if not self._ready:
                self._lifespan_task.cancel()
            await asyncio.wait([self._lifespan_task])

    def _receive(self, message: protocol.ToWorker) -> None:
        match message:
            case protocol.Handle() | protocol.Act() | protocol.RunCheckup():
                self._start(message)
            case protocol.HostReply():
                self._pipe.receive_reply(message)
            case protocol.MemoryUpdate():
                self._memory.update(message)
            case protocol.Stop() if message.job in self._jobs:
                self._jobs[message.job][0].stop()
            case protocol.Ping():
                self._pipe.send(protocol.Pong(self._faults()))
            case protocol.Begin():
                self._lifespan_task = asyncio.create_task(self._hold_lifespan())
            case protocol.Quit():
                self._quitting.set()

    async def _hold_lifespan(self) -> None:
        """Stay in the agent's lifespan until the worker quits.

        One task both enters and leaves it, as a task group inside it requires.
        """
        try:
            async with AsyncExitStack() as stack:
                await stack.enter_async_context(self._lifespan())
                self._ready = True
                self._pipe.send(protocol.Ready(self._faults()))
                await self._quitting.wait()
        except BaseException as error:
            if not self._quitting.is_set():
                self._pipe.send(protocol.Unready(f"its lifespan {_reason(error)}", describe(error)))
            elif self._ready:
                log.error("the agent's lifespan raised as it ended", exc_info=error)
        else:
            if not self._quitting.is_set():
                self._pipe.send(protocol.Unready("its lifespan ended early", ""))

    def _lifespan(self) -> AbstractAsyncContextManager[Any]:
        lifespan = self._loaded.agent.lifespan or nullcontext()
        if isinstance(lifespan, AbstractAsyncContextManager):
            return lifespan
        return lifespan(self._loaded.options) if accepts(lifespan, 1) else lifespan()

    def _faults(self) -> list[str]:
        faults = self._loaded.agent.faults
        try:
            return [shorten(report(fault), _LONGEST_FAULT) for fault in faults()] if faults else []
        except (Exception, SystemExit) as error:
            return [f"its `faults` {_reason(error)}"]

    def _start(self, order: JobOrder) -> None:
        job = RunningJob(order.job, self._pipe)
        task = asyncio.create_task(self._work(job, order))
        self._jobs[job.number] = job, task
        task.add_done_callback(lambda _: self._jobs.pop(job.number))

    async def _work(self, job: RunningJob, order: JobOrder) -> None:
        match order:
            case protocol.Handle():
                finished = await self._handle(job, order)
            case protocol.Act():
                finished = await self._act(job, order)
            case protocol.RunCheckup():
                self._pipe.send(Started(job.number))
                finished = Finished(
                    job.number, await job.attempt(partial(self._run_checkup, job), "its checkup")
                )
        try:
            self._pipe.send(finished)
        except Failed as too_large:
            attempt = Attempt(ending="cut short", text=too_large.text)
            self._pipe.send(replace(finished, attempt=attempt, outputs=()))

    async def _handle(self, job: RunningJob, order: protocol.Handle) -> Finished:
        job.labels["task"] = order.task.task
        handling = HandlerCall(job, order.task, self._loaded, self._memory.values)
        self._pipe.send(Started(job.number))
        attempt = await job.attempt(handling.run, Message("code.agent"))
        change, loss = self._memory.settle(job)
        if loss and attempt.ending == "returned":
            if loss.is_own:
                attempt = Attempt(ending="failed", text=loss.text)
            else:
                handling.returned.append(convert(Notice(loss.text, ok=False), self._loaded.agent))
        return Finished(job.number, attempt, handling.returned, change)

    async def _act(self, job: RunningJob, order: protocol.Act) -> Finished:
        job.labels["number"] = order.action.number
        kind = class_of(order.action.terms, self._loaded.agent)
        self._pipe.send(Started(job.number, seconds(kind.timeout) if kind else None))
        work = partial(act, job, order.action, self._loaded)
        return Finished(job.number, await job.attempt(work, order.who))

    async def _run_checkup(self, job: RunningJob) -> Attempt:
        if checkup := self._loaded.agent.checkup:
            async for finding in checkup():
                await job.call_host(Finding(finding.verdict, report(finding.text)))
        return Attempt(ending="returned")


def _reason(error: BaseException) -> str:
    """How the code failed, for `status`. Only a `Failed` is quoted, since any other could hold a secret."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, Failed | Unknown):
        return f"failed: {shorten(one_line(report(error)), _LONGEST_FAULT)}"
    return f"raised {type(error).__name__}"
