"""Sees one call of an agent's code to its end: a result, a timeout, a stop, or the worker's death."""

import asyncio
import contextvars
import math
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio
import structlog

from talkbridge.boundary import Attempt
from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.language import Message, Text
from talkbridge.runner.waiting import wait_for
from talkbridge.runner.worker import GRACE, Worker, WorkerDied
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.queries import ExcuseWait
from talkbridge.worker.protocol import AnswerQuery, Finished, HostCall, HostReply, JobOrder, Started, Stop

log = structlog.get_logger()

MOST_WORKERS = 3  # that a job is offered to, while each dies before it starts

_ENDED = Message("job.task_ended")


class Unavailable(Failed):
    """No worker takes the job."""


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    """What to run in a worker, and what ends it early. `timeout` is in seconds."""

    order: JobOrder
    who: Text
    """What a failure calls the code."""
    stop: anyio.Event
    timeout: float = math.inf
    """An action's timeout is known only once it has started."""
    overdue: anyio.Event | None = None
    """If this is given, the timeout only sets it, and the code runs on."""
    serve: Callable[[HostCall], Coroutine[Any, Any, HostReply]] | None = None


class JobTracker:
    """Sends one job to a worker, serves its host calls, and stops it on a timeout or a stop."""

    def __init__(self, spec: JobSpec, clock: Clock) -> None:
        self._worker: Worker | None = None
        self._spec = spec
        self._clock = clock
        self._context = contextvars.copy_context()
        self._timeout = spec.timeout
        self._since = clock.monotonic()
        self._heard_at = self._since
        self._started = False
        self._end: Finished | WorkerDied | None = None
        self._over = asyncio.Event()
        self._changed = Notifier()
        self._finding = anyio.CancelScope()
        self._serving: set[asyncio.Task[HostReply]] = set()
        self._error: BaseException | None = None
        self._stopping: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        """Whether the job's code has started, and has not been told to stop."""
        return self._started and not self._stopping

    def receive(self, message: Started | HostCall | Finished | WorkerDied) -> None:
        """Take in a message about this job, or the death of its worker."""
        match message:
            case Started():
                self._started = True
                if message.timeout:
                    self._timeout = message.timeout
                    self._changed.notify()
            case HostCall(request=AnswerQuery(kind=ExcuseWait.__name__)):
                self._excuse_wait(message)
            case HostCall():
                self._heard_at = self._clock.monotonic()
                self._serve(message)
            case _:
                self._end = self._end or message
                self._over.set()
                self._changed.notify()

    async def run(self, find_worker: Callable[[], Awaitable[Worker]]) -> Finished:
        """Run the job, and return how it ended. It is sent again only if it certainly never started."""
        watching = asyncio.create_task(self._watch_for_stop())
        try:
            for _ in range(MOST_WORKERS):
                worker = await self._find(find_worker)
                if not worker:
                    return self._ended(self._interruption())
                end = await self._follow(worker)
                if isinstance(end, Finished):
                    return end
                if self._started or not end.received_all:
                    text = Message("job.interrupted", who=self._spec.who)
                    return self._ended(Attempt(ending="cut short", text=text, detail=end.how))
            raise Unavailable(Message("job.keeps_dying"))
        except Unavailable as reason:
            return self._ended(Attempt(ending="failed", text=reason.text))
        finally:
            watching.cancel()

    async def _find(self, find_worker: Callable[[], Awaitable[Worker]]) -> Worker | None:
        """A worker that takes jobs. None if the job is stopped or times out first."""
        self._finding = anyio.CancelScope()
        if not self._spec.stop.is_set():
            with self._finding, self._clock.move_on_after(self._time_left()):
                return await find_worker()
        return None

    async def _follow(self, worker: Worker) -> Finished | WorkerDied:
        """Send the job to this worker, and return when it has ended there or has been given up."""
        self._worker, self._end = worker, None
        self._over.clear()
        if self._spec.timeout == math.inf:  # an action's time starts when it is sent
            self._since = self._clock.monotonic()
        worker.open(self._spec.order, self)
        try:
            await self._wait()
        finally:  # also when the caller is cancelled
            for serving in self._serving:
                serving.cancel()
            if self._end:
                worker.close(self._spec.order.job)
            else:
                worker.send(Stop(self._spec.order.job))
                self._stopping = asyncio.create_task(self._end_within_grace(worker))
        if self._error:
            raise self._error
        if not self._stopping:
            return self._as_it_ended(worker)
        interruption = self._interruption()
        await asyncio.wait([self._stopping, *self._serving])
        # An action that ended before it heard of the stop has a real result, which is worth more.
        if self._spec.overdue and isinstance(self._end, Finished) and self._end.attempt.ending != "stopped":
            return self._end
        return self._ended(interruption)

    async def _wait(self) -> None:
        """Wait until the job ends, or has to be stopped."""
        while not (self._end or self._error or self._spec.stop.is_set()):
            since = self._since
            with self._clock.move_on_after(self._time_left()) as timer:
                await self._changed.wait()
            if timer.cancelled_caught and not self._end and self._since == since:
                if not self._spec.overdue:
                    return
                self._spec.overdue.set()
                self._timeout = math.inf

    def _as_it_ended(self, worker: Worker) -> Finished | WorkerDied:
        assert self._end
        if isinstance(self._end, Finished) and self._end.attempt.ending == "stopped":  # it was told to quit
            return WorkerDied(worker.reason, received_all=False)
        return self._end

    async def _end_within_grace(self, worker: Worker) -> None:
        ended = await wait_for(GRACE, self._over, self._clock)
        worker.cut_short(self._spec.order.job, still_running=not ended)

    async def _watch_for_stop(self) -> None:
        await self._spec.stop.wait()
        self._finding.cancel()
        self._changed.notify()

    def _time_left(self) -> float:
        return self._since + self._timeout - self._clock.monotonic()

    def _interruption(self) -> Attempt:
        """The attempt of a job that was stopped or has timed out."""
        if self._spec.stop.is_set():
            return Attempt(ending="stopped", text=Message("job.stopped", who=self._spec.who))
        log.warning("agent code timed out", seconds=self._timeout)
        text = Message("job.timed_out", who=self._spec.who, seconds=self._timeout)
        return Attempt(ending="cut short", text=text)

    def _ended(self, attempt: Attempt) -> Finished:
        return Finished(self._spec.order.job, attempt)

    def _excuse_wait(self, call: HostCall) -> None:
        """Move the timeout back by the time since the job was last heard from."""
        assert self._worker
        now = self._clock.monotonic()
        self._since += now - self._heard_at
        self._heard_at = now
        self._worker.send(HostReply(call.number))

    def _serve(self, call: HostCall) -> None:
        """Serve a host call in a task of its own, so that a slow download holds up nothing else."""
        assert self._worker
        if self._stopping or self._end or not self._spec.serve:
            return self._worker.send(HostReply(call.number, failure=_ENDED))
        serving = asyncio.create_task(self._spec.serve(call), context=self._context.copy())
        self._serving.add(serving)
        serving.add_done_callback(partial(self._reply, self._worker, call))
        return None

    def _reply(self, worker: Worker, call: HostCall, serving: asyncio.Task[HostReply]) -> None:
        self._serving.remove(serving)
        try:
            worker.send(serving.result())
        except asyncio.CancelledError:
            worker.send(HostReply(call.number, failure=_ENDED))
        except Failed as failed:
            worker.send(HostReply(call.number, failure=failed.text))
        except Exception as error:  # the core's own, such as a full disk, which its caller has to see
            self._error = error
            self._changed.notify()
            worker.send(HostReply(call.number, failure=_ENDED))
