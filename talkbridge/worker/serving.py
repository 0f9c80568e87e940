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
from talkbridge.worker import messages
from talkbridge.worker.actions import act
from talkbridge.worker.job import Job, JobThreads, describe, report
from talkbridge.worker.line import Line
from talkbridge.worker.loading import LoadedAgent
from talkbridge.worker.memory import Memory
from talkbridge.worker.messages import TO_WORKER, Finished, Order, Started
from talkbridge.worker.outputs import convert
from talkbridge.worker.tasks import Handling
from talkbridge.worker.terms import class_of
from talkbridge.worker.wire import open_lines

log = logging.getLogger(__name__)

_LONGEST_FAULT = 500


def serve(loaded: LoadedAgent, inbox: BinaryIO, line: Line, abandoned: Callable[[], None]) -> None:
    """Returns after `Quit`. If the runner goes away without one, it calls `abandoned` first."""
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        loop.set_default_executor(JobThreads())
        serving = loop.create_task(_Worker(loaded, line).serve(inbox, abandoned))
        while not serving.done():
            # asyncio stops its loop when any task calls `sys.exit`. Whoever awaits that task hears of it.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_until_complete(serving)


class _Worker:
    def __init__(self, loaded: LoadedAgent, line: Line) -> None:
        self._loaded = loaded
        self._line = line
        self._memory = Memory()
        self._jobs: dict[int, tuple[Job, asyncio.Task[None]]] = {}
        self._living: asyncio.Task[None] | None = None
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
        if self._living:
            if not self._ready:
                self._living.cancel()
            await asyncio.wait([self._living])

    def _receive(self, message: messages.ToWorker) -> None:
        match message:
            case messages.Handle() | messages.Act() | messages.Examine():
                self._start(message)
            case messages.Answer():
                self._line.answered(message)
            case messages.Remember():
                self._memory.remember(message)
            case messages.Stop() if message.job in self._jobs:
                self._jobs[message.job][0].stop()
            case messages.Ping():
                self._line.send(messages.Pong(self._faults()))
            case messages.Begin():
                self._living = asyncio.create_task(self._live())
            case messages.Quit():
                self._quitting.set()

    async def _live(self) -> None:
        """One task enters and leaves the lifespan, as a task group inside it requires."""
        try:
            async with AsyncExitStack() as stack:
                await stack.enter_async_context(self._lifespan())
                self._ready = True
                self._line.send(messages.Ready(self._faults()))
                await self._quitting.wait()
        except BaseException as error:
            if not self._quitting.is_set():
                self._line.send(messages.Unready(f"its lifespan {_reason(error)}", describe(error)))
            elif self._ready:
                log.error("the agent's lifespan raised as it ended", exc_info=error)
        else:
            if not self._quitting.is_set():
                self._line.send(messages.Unready("its lifespan ended early", ""))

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

    def _start(self, order: Order) -> None:
        job = Job(order.job, self._line)
        task = asyncio.create_task(self._work(job, order))
        self._jobs[job.number] = job, task
        task.add_done_callback(lambda _: self._jobs.pop(job.number))

    async def _work(self, job: Job, order: Order) -> None:
        match order:
            case messages.Handle():
                finished = await self._handle(job, order)
            case messages.Act():
                finished = await self._act(job, order)
            case messages.Examine():
                self._line.send(Started(job.number))
                finished = Finished(job.number, await job.attempt(partial(self._examine, job), "its checkup"))
        try:
            self._line.send(finished)
        except Failed as too_large:
            attempt = Attempt(ending="cut short", text=too_large.text)
            self._line.send(replace(finished, attempt=attempt, outputs=()))

    async def _handle(self, job: Job, order: messages.Handle) -> Finished:
        job.labels["task"] = order.task.task
        handling = Handling(job, order.task, self._loaded, self._memory.values)
        self._line.send(Started(job.number))
        attempt = await job.attempt(handling.run, Message("code.agent"))
        change, loss = self._memory.settle(job)
        if loss and attempt.ending == "returned":
            if loss.is_own:
                attempt = Attempt(ending="failed", text=loss.text)
            else:
                handling.returned.append(convert(Notice(loss.text, ok=False), self._loaded.agent))
        return Finished(job.number, attempt, handling.returned, change)

    async def _act(self, job: Job, order: messages.Act) -> Finished:
        job.labels["number"] = order.action.number
        kind = class_of(order.action.terms, self._loaded.agent)
        self._line.send(Started(job.number, seconds(kind.timeout) if kind else None))
        work = partial(act, job, order.action, self._loaded)
        return Finished(job.number, await job.attempt(work, order.who))

    async def _examine(self, job: Job) -> Attempt:
        if checkup := self._loaded.agent.checkup:
            async for finding in checkup():
                await job.need(Finding(finding.verdict, report(finding.text)))
        return Attempt(ending="returned")


def _reason(error: BaseException) -> str:
    """Only the text of a `Failed` is meant to be shown. Any other could hold a secret."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, Failed | Unknown):
        return f"failed: {shorten(one_line(report(error)), _LONGEST_FAULT)}"
    return f"raised {type(error).__name__}"
