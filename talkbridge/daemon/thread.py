"""The real daemon on a background thread, for a test or a demo that is written as plain sync code."""

from collections.abc import Awaitable, Callable
from concurrent import futures
from contextlib import ExitStack
from typing import Any, Self, TypeVar

import anyio
from anyio.from_thread import start_blocking_portal

from talkbridge.daemon import Bridge

T = TypeVar("T")


class BridgeThread:
    """A context manager that starts a bridge and waits until it is ready. Leaving it kills the bridge."""

    def __init__(self, bridge: Bridge) -> None:
        self.bridge = bridge
        self._ended = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self._running, _ = self._portal.start_task(self.bridge.run)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def is_running(self) -> bool:
        return not self._running.done()

    def call(self, function: Callable[[Bridge], T]) -> T:
        """Run a function on the bridge's own thread, the only one that may touch it or its store."""
        if self._running.done():
            self._running.result()
        return self._portal.call(function, self.bridge)

    def run(self, function: Callable[[], Awaitable[T]]) -> T:
        """Await a function on the bridge's own thread. If the bridge ends first, raise what ended it."""
        running = self._portal.start_task_soon(function)
        either: list[futures.Future[Any]] = [running, self._running]
        futures.wait(either, return_when=futures.FIRST_COMPLETED)
        if running.cancel():
            self._running.result()
        return running.result()

    def wait_until(self, condition: Callable[[Bridge], T], timeout: float = 30) -> T:
        """Poll the condition on the bridge's thread, and return its first true value."""

        async def wait() -> T:
            with anyio.move_on_after(timeout):
                while not self._running.done():
                    if result := condition(self.bridge):
                        return result
                    await anyio.sleep(0.005)  # health is computed on demand, so no event marks a change
                self._running.result()
            raise AssertionError(f"waited {timeout:g} s for the bridge")

        return self._portal.call(wait)

    def reload(self) -> bool:
        """Reload, as SIGHUP does, and return whether that worked."""
        return self._portal.call(self.bridge.reload)

    def stop(self, *, wait: bool = True) -> None:
        """Stop in an orderly way, as SIGTERM does."""
        self.call(Bridge.stop)
        if wait:
            self.join()

    def join(self, timeout: float = 30) -> None:
        """Wait for the bridge to end, and raise what ended it."""
        self._running.exception(timeout)
        self.kill()

    def kill(self) -> None:
        """Leave the store as kill -9 would: nothing more is written or sent. Raises if it had crashed."""
        if not self._ended:
            self._ended = True
            was_running = self._running.cancel()
            self._stack.close()
            if not was_running:
                self._running.result()
