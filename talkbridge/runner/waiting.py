"""A timeout for waiting on a worker, which only counts time that the worker really had."""

import asyncio

import anyio

from talkbridge.common.clock import Clock

_LEAST_TICK = 0.1


async def wait_for(seconds: int, event: asyncio.Event, clock: Clock) -> bool:
    """Wait at most this many seconds for the event, and return whether it came.

    It counts one second at a time, each a tenth of a real second at least. So a clock that jumps, or a daemon
    that is suspended, does not use up time that the worker never had.
    """
    for _ in range(seconds):
        with anyio.move_on_after(_LEAST_TICK):
            await event.wait()
        if event.is_set():
            break
        with clock.move_on_after(1 - _LEAST_TICK):
            await event.wait()
    return event.is_set()
