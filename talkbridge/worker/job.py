"""Runs one call of an agent's code, sync or async, whether it returns, hangs or raises."""

import asyncio
import inspect
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from types import TracebackType
from typing import Any, cast

import anyio
import anyio.lowlevel
import anyio.to_thread

from talkbridge.boundary import LONGEST_REPORT, Attempt
from talkbridge.common.text import shorten, storable
from talkbridge.language import Message, Text
from talkbridge.processes.refusals import explain_error
from talkbridge.sdk.outputs import Failed, Unknown
from talkbridge.worker.pipe import RunnerPipe
from talkbridge.worker.protocol import HostReply, HostRequest

_PLUMBING = ("talkbridge.worker.", "anyio.", "asyncio.", "concurrent.", "contextlib.")


class RunningJob:
    """The worker's record of one call of the agent's code. The runner's is `JobTracker`."""

    def __init__(self, number: int, pipe: RunnerPipe) -> None:
        self.number = number
        self.labels: dict[str, object] = {}
        """What its lines in the log are marked with."""
        self.stopping = threading.Event()
        self.ended = False
        self.threads: set[Future[Any]] = set()
        """Its unfinished calls of `asyncio.to_thread`, which a cancellation does not end."""
        self._pipe = pipe
        self._scope = anyio.CancelScope()

    def stop(self) -> None:
        """Cancel async code, and set `stopping` for sync code."""
        self.stopping.set()
        self._scope.cancel()

    async def call_host(self, request: HostRequest) -> HostReply:
        """Ask the core to do something for this job, and wait. Raises `Failed` once the job is over."""
        if self.ended or self.stopping.is_set():
            raise Failed(Message("job.task_ended"))
        return await self._pipe.call_host(self.number, request)

    async def attempt(self, work: Callable[[], Awaitable[Attempt]], who: Text) -> Attempt:
        """Run the work, and return how it ended. `who` is what a failure calls the code.

        This returns only when the code has really ended, with all its threads, even after a stop.
        """
        current_job.set(self)
        attempt = Attempt(ending="stopped")
        with self._scope:
            try:
                attempt = attempt if self.stopping.is_set() else await work()
            except (Failed, Unknown) as error:
                text = report_text(error.text) or Message("job.no_reason", who=who)
                attempt = Attempt(
                    ending="failed" if isinstance(error, Failed) else "cut short",
                    text=text,
                    detail=report("\n".join(getattr(error, "__notes__", ()))),
                )
            except GeneratorExit:
                raise
            except BaseException as error:  # sys.exit and a stray CancelledError included
                await anyio.lowlevel.checkpoint_if_cancelled()
                text = Message("job.raised", who=who)
                attempt = Attempt(ending="failed", text=text, detail=describe(error))
        self.ended = True
        if not self.stopping.is_set():
            return attempt
        await asyncio.gather(*map(asyncio.wrap_future, self.threads.copy()), return_exceptions=True)
        return Attempt(ending="stopped")  # it may have raised or returned only because it was told to stop


current_job: ContextVar[RunningJob | None] = ContextVar("current_job", default=None)


class JobThreads(ThreadPoolExecutor):
    """The event loop's executor. It records each thread with the job that started it."""

    def __init__(self) -> None:
        super().__init__(max_workers=1000)  # by default six slow calls would hold up every name lookup

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = super().submit(function, *args, **kwargs)
        if job := current_job.get():
            job.threads.add(future)
            future.add_done_callback(job.threads.discard)
        return future


async def call(function: Callable[[], Any]) -> Any:
    """Call a sync function in a thread, and an async one here. A thread is waited for, even after a stop."""
    if is_async(function):
        result = function()
    else:
        own_place = anyio.CapacityLimiter(1)  # the core limits how many jobs there are
        result = await anyio.to_thread.run_sync(function, limiter=own_place)
    return await result if inspect.isawaitable(result) else result


def is_async(function: Callable[[], Any]) -> bool:
    """Whether calling the function is safe on the event loop, since it runs none of its body yet."""
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def report(value: object) -> str:
    """A value from the agent as text that can be stored, of at most `LONGEST_REPORT` characters."""
    return shorten(storable(str(value)).strip(), LONGEST_REPORT)


def report_text(text: object) -> Text:
    """Like `report`, but a `Message` stays one, with each of its arguments made fit."""
    return cast(Message, _fit_argument(text)) if isinstance(text, Message) else report(text)


def _fit_argument(value: object) -> Any:
    if isinstance(value, Message):
        return Message(value.reason, **{name: _fit_argument(each) for name, each in value.arguments.items()})
    if isinstance(value, tuple):
        return [_fit_argument(item) for item in value]
    return value if isinstance(value, int | float) else shorten(storable(str(value)), LONGEST_REPORT)


def describe(error: BaseException) -> str:
    """The traceback, from the agent's first frame. It has no locals, which may be secrets."""
    text = storable("".join(traceback.format_exception(type(error), error, _from_the_agent(error))))
    text += storable(explain_error(error))
    half = LONGEST_REPORT // 2  # the first frames are the agent's, and the last line is the error
    return text.rstrip() if len(text) <= LONGEST_REPORT else f"{text[: half - 3]}\n…\n{text[-half:].rstrip()}"


def _from_the_agent(error: BaseException) -> TracebackType | None:
    frames = error.__traceback__
    while frames and f"{frames.tb_frame.f_globals.get('__name__')}.".startswith(_PLUMBING):
        frames = frames.tb_next
    return frames or error.__traceback__
