"""Threads for sync tools. With its own, pydantic-ai would wait for a hung tool through any timeout."""

from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, Future
from contextlib import asynccontextmanager
from threading import Thread
from typing import Any

from pydantic_ai import Agent, AgentRun


@asynccontextmanager
async def start_run(agent: Agent[Any, Any], *args: Any, **kwargs: Any) -> AsyncIterator[AgentRun[Any, Any]]:
    """`agent.iter`, with these threads."""
    with agent.using_thread_executor(_ToolThreads()):
        async with agent.iter(*args, **kwargs) as run:
            yield run


class _ToolThreads(Executor):
    """A daemon thread for each call: a `ThreadPoolExecutor` would keep the process from exiting."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def work() -> None:
            try:
                future.set_result(fn(*args, **kwargs))
            except (SystemExit, StopIteration) as error:  # these would stop the event loop, or be lost
                future.set_exception(RuntimeError(f"the tool raised {error!r}"))
            except BaseException as error:
                future.set_exception(error)

        Thread(target=work, name="tool", daemon=True).start()
        return future
