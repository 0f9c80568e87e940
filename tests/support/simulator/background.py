"""What the simulator and the proxy share: a loopback server on its own thread, and a way to wait for it."""

import asyncio
import contextlib
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

T = TypeVar("T")


class Monitor:
    """A lock whose holders wake everyone in `wait_until` when they change something."""

    def __init__(self) -> None:
        self.lock = threading.Condition()
        self._version = 0

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        with self.lock:
            try:
                yield
            finally:
                self._version += 1
                self.lock.notify_all()

    def wait_until(self, predicate: Callable[[], T], timeout: float, what: str = "the condition") -> T:
        """Return the predicate's first true value; raise AssertionError after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while True:
            version = self._version
            # Asked without the lock, so that a predicate may itself call the server.
            if result := predicate():
                return result
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                raise AssertionError(f"waited {timeout:g} s for {what}")
            with self.lock:
                if self._version == version:
                    self.lock.wait(remaining)


class ServerThread:
    """Runs `serve(listener, stopping)` on an event loop of its own, listening on a free loopback port."""

    def __init__(self, name: str, serve: Callable[[socket.socket, asyncio.Event], Awaitable[None]]) -> None:
        # Naming the protocol is what makes asyncio set TCP_NODELAY on each connection.
        self._listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._listener.bind(("127.0.0.1", 0))
        # Clients queue from here on, so nobody has to wait for the thread to start.
        self._listener.listen(2048)
        self.origin = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.loop = asyncio.new_event_loop()
        self._serve = serve
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        if self._thread.is_alive():
            self.loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()

    def _run(self) -> None:
        async def main() -> None:
            await self._serve(self._listener, self._stopping)

        with self._listener, asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(main())
