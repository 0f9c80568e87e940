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
from talkbridge.runner.patience import within
from talkbridge.runner.worker import GRACE, Died, Worker
from talkbridge.sdk.outputs import Failed
from talkbridge.worker.messages import Answer, Finished, Need, Order, Started, Stop

log = structlog.get_logger()

MOST_WORKERS = 3  # that a job is offered to, while each dies before it starts

_ENDED = Message("job.task_ended")


class Unavailable(Failed):
    """No worker takes the job."""


@dataclass(frozen=True, kw_only=True)
class Assignment:
    order: Order
    who: Text
    """What a failure calls the code."""
    stop: anyio.Event
    timeout: float = math.inf
    """An action's is known only once it has started."""
    overdue: anyio.Event | None = None
    """If there is one, the timeout only sets it."""
    provide: Callable[[Need], Coroutine[Any, Any, Answer]] | None = None


class Job:
    def __init__(self, assignment: Assignment, clock: Clock) -> None:
        self._worker: Worker | None = None
        self._assignment = assignment
        self._clock = clock
        self._context = contextvars.copy_context()
        self._timeout = assignment.timeout
        self._since = clock.monotonic()
        self._started = False
        self._end: Finished | Died | None = None
        self._over = asyncio.Event()
        self._changed = Notifier()
        self._finding = anyio.CancelScope()
        self._providing: set[asyncio.Task[Answer]] = set()
        self._error: BaseException | None = None
        self._stopping: asyncio.Task[None] | None = None

    @property
    def is_entitled(self) -> bool:
        return self._started and not self._stopping

    def hear(self, news: Started | Need | Finished | Died) -> None:
        match news:
            case Started():
                self._started = True
                if news.timeout:
                    self._timeout = news.timeout
                    self._changed.notify()
            case Need():
                self._provide(news)
            case _:
                self._end = self._end or news
                self._over.set()
                self._changed.notify()

    async def run(self, find_worker: Callable[[], Awaitable[Worker]]) -> Finished:
        watching = asyncio.create_task(self._watch_for_stop())
        try:
            for _ in range(MOST_WORKERS):
                worker = await self._find(find_worker)
                if not worker:
                    return self._ended(self._interruption())
                end = await self._follow(worker)
                if isinstance(end, Finished):
                    return end
                if self._started or not end.heard_all:
                    text = Message("job.interrupted", who=self._assignment.who)
                    return self._ended(Attempt(ending="cut short", text=text, detail=end.how))
            raise Unavailable(Message("job.keeps_dying"))
        except Unavailable as reason:
            return self._ended(Attempt(ending="failed", text=reason.text))
        finally:
            watching.cancel()

    async def _find(self, find_worker: Callable[[], Awaitable[Worker]]) -> Worker | None:
        self._finding = anyio.CancelScope()
        if not self._assignment.stop.is_set():
            with self._finding, self._clock.move_on_after(self._time_left()):
                return await find_worker()
        return None

    async def _follow(self, worker: Worker) -> Finished | Died:
        self._worker, self._end = worker, None
        self._over.clear()
        if self._assignment.timeout == math.inf:  # an action's time starts when it is sent
            self._since = self._clock.monotonic()
        worker.open(self._assignment.order, self)
        try:
            await self._wait()
        finally:  # also when the caller is cancelled
            for providing in self._providing:
                providing.cancel()
            if self._end:
                worker.close(self._assignment.order.job)
            else:
                worker.send(Stop(self._assignment.order.job))
                self._stopping = asyncio.create_task(self._end_within_grace(worker))
        if self._error:
            raise self._error
        if not self._stopping:
            return self._as_it_ended(worker)
        interruption = self._interruption()
        await asyncio.wait([self._stopping, *self._providing])
        # An action that ended before it heard of the stop has a real result, which is worth more.
        if (
            self._assignment.overdue
            and isinstance(self._end, Finished)
            and self._end.attempt.ending != "stopped"
        ):
            return self._end
        return self._ended(interruption)

    async def _wait(self) -> None:
        """Until the job ends, or has to be told to."""
        while not (self._end or self._error or self._assignment.stop.is_set()):
            with self._clock.move_on_after(self._time_left()) as timer:
                await self._changed.wait()
            if timer.cancelled_caught and not self._end:
                if not self._assignment.overdue:
                    return
                self._assignment.overdue.set()
                self._timeout = math.inf

    def _as_it_ended(self, worker: Worker) -> Finished | Died:
        assert self._end
        if isinstance(self._end, Finished) and self._end.attempt.ending == "stopped":  # it was told to quit
            return Died(worker.reason, heard_all=False)
        return self._end

    async def _end_within_grace(self, worker: Worker) -> None:
        ended = await within(GRACE, self._over, self._clock)
        worker.cut_short(self._assignment.order.job, still_running=not ended)

    async def _watch_for_stop(self) -> None:
        await self._assignment.stop.wait()
        self._finding.cancel()
        self._changed.notify()

    def _time_left(self) -> float:
        return self._since + self._timeout - self._clock.monotonic()

    def _interruption(self) -> Attempt:
        if self._assignment.stop.is_set():
            return Attempt(ending="stopped", text=Message("job.stopped", who=self._assignment.who))
        log.warning("agent code timed out", seconds=self._timeout)
        text = Message("job.timed_out", who=self._assignment.who, seconds=self._timeout)
        return Attempt(ending="cut short", text=text)

    def _ended(self, attempt: Attempt) -> Finished:
        return Finished(self._assignment.order.job, attempt)

    def _provide(self, need: Need) -> None:
        """Each in a task of its own, so that a slow download holds up neither another nor the timeout."""
        assert self._worker
        if self._stopping or self._end or not self._assignment.provide:
            return self._worker.send(Answer(need.need, failure=_ENDED))
        providing = asyncio.create_task(self._assignment.provide(need), context=self._context.copy())
        self._providing.add(providing)
        providing.add_done_callback(partial(self._answer, self._worker, need))
        return None

    def _answer(self, worker: Worker, need: Need, providing: asyncio.Task[Answer]) -> None:
        self._providing.remove(providing)
        try:
            worker.send(providing.result())
        except asyncio.CancelledError:
            worker.send(Answer(need.need, failure=_ENDED))
        except Failed as failed:
            worker.send(Answer(need.need, failure=failed.text))
        except Exception as error:  # the core's own, such as a full disk, which its caller has to see
            self._error = error
            self._changed.notify()
            worker.send(Answer(need.need, failure=_ENDED))
