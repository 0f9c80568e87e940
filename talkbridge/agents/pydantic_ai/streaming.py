"""Streams a run's outputs, so that the run goes on while the core stores them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

import anyio

from talkbridge.sdk.outputs import Output

Emit = Callable[[Output], None]


async def stream_outputs(work: Callable[[Emit], Awaitable[None]]) -> AsyncIterator[Output]:
    """Yield all that the work emits, and then raise what it raised. Closing this cancels the work.

    The task is asyncio's own, because an anyio task group must not be open across a `yield`.
    """
    outputs: asyncio.Queue[Output | None] = asyncio.Queue()
    scope = anyio.CancelScope()

    async def run() -> None:
        with scope:
            await work(outputs.put_nowait)

    task = asyncio.create_task(run())
    task.add_done_callback(lambda _: outputs.put_nowait(None))
    try:
        while (output := await outputs.get()) is not None:
            yield output
    finally:
        scope.cancel()
        with anyio.CancelScope(shield=True):
            await task
