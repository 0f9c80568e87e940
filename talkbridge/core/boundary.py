"""The edge between the core and an agent's code: sync or async, hanging, raising or exiting."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import aclosing, closing, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import anyio.from_thread
import anyio.lowlevel
import anyio.to_thread
import structlog
from anyio import CapacityLimiter

from talkbridge.clock import Clock
from talkbridge.outputs import Failed
from talkbridge.store import StoreError
from talkbridge.text import shorten, storable

log = structlog.get_logger()

LONGEST_REPORT = 20_000

_inside_agent = ContextVar("inside_agent", default=False)


@dataclass(frozen=True, slots=True)
class Attempt:
    value: Any = None
    failure: str | None = None
    """Why there is no value, in words that the person may see."""


async def attempt(work: Awaitable[Any], who: str, clock: Clock, timeout: float) -> Attempt:
    """Await an agent's code. Whatever it does ends as a value or as a failure."""
    with clock.move_on_after(timeout):
        inside = _inside_agent.set(True)
        try:
            return Attempt(await work)
        except Failed as failed:
            return Attempt(failure=report(failed) or f"{who} gave no reason.")
        except (StoreError, GeneratorExit):
            raise
        except BaseException:  # sys.exit and a stray CancelledError included
            await anyio.lowlevel.checkpoint_if_cancelled()
            log.exception("agent code raised")
            return Attempt(failure=f"{who} hit an error. The details are in the bridge's log.")
        finally:
            _inside_agent.reset(inside)
    log.warning("agent code timed out", seconds=timeout)
    return Attempt(failure=f"{who} did not finish within {timeout:g} seconds.")


def contain_exits() -> None:
    """asyncio stops its whole loop when any task calls `sys.exit`, as a tool under `gather` might."""

    async def contained(work: Awaitable[Any]) -> Any:
        try:
            return await work
        except SystemExit as error:
            raise RuntimeError("the agent called sys.exit") from error

    def create_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
        return asyncio.Task(contained(work) if _inside_agent.get() else work, loop=loop, **options)

    asyncio.get_running_loop().set_task_factory(create_task)


def report(value: object) -> str:
    """An agent's words, made fit to store and show."""
    return shorten(storable(str(value)).strip(), LONGEST_REPORT)


async def call(function: Callable[[], Any], threads: CapacityLimiter) -> Any:
    """Call a sync function in a thread, and an async one here.

    A thread cannot be stopped. On a timeout it is left behind, and keeps its place in `threads`.
    """
    if _is_async(function):
        result = function()
    else:
        result = await anyio.to_thread.run_sync(function, abandon_on_cancel=True, limiter=threads)
    return await result if inspect.isawaitable(result) else result


async def stream(
    handler: Callable[[], Any], emit: Callable[[object], None], threads: CapacityLimiter
) -> None:
    """Call a handler, and pass on each output as it is returned or yielded."""

    def drain_in_thread() -> Any:
        # One thread runs the whole generator, which may hold something tied to it, such as a connection.
        result = handler()
        if not isinstance(result, Iterator):
            return result
        with closing(result) if isinstance(result, Generator) else nullcontext():
            while True:
                try:
                    output = next(result)
                except StopIteration as stop:
                    return stop.value
                anyio.from_thread.run_sync(emit, output)

    result = await call(handler if _is_async(handler) else drain_in_thread, threads)
    if isinstance(result, AsyncIterator):
        async with aclosing(result):  # type: ignore[type-var]
            async for output in result:
                emit(output)
                await anyio.lowlevel.checkpoint()
    else:
        for output in result if isinstance(result, list | tuple) else [result]:
            emit(output)


def _is_async(function: Callable[[], Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
