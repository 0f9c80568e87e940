"""Has each request served by a fresh, confined process, at the price of a fork."""

import asyncio
import json
import os
import socket
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL

from talkbridge.processes.forking import STARTED
from talkbridge.processes.launcher import Process

IDLE_FOR = 60  # seconds, after which the server is ended

_START = (
    "import json, runpy, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "runpy.run_module(sys.argv[2], run_name='__main__')"
)
# With an arena for each thread, the C library would reserve most of a fork's memory limit.
_ENVIRONMENT = {"MALLOC_ARENA_MAX": "1", "PYTHONUTF8": "1"}
_NEEDED_TO_START = ("LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")


class ForkServer:
    """A process that runs `module`, which calls `forking.serve`. It starts at the first request."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._running: tuple[Process, socket.socket] | None = None
        self._calls = 0
        self._idle: asyncio.TimerHandle | None = None

    async def call(self, *request: bytes, longest: int) -> bytes:
        """A fork's answer to these bytes. It is empty if the fork died, or gave more than `longest` bytes.

        The fork is killed when this returns or is cancelled. Raises OSError if none can be started.
        """
        loop = asyncio.get_running_loop()
        with ExitStack() as stack:
            self._calls += 1
            stack.callback(self._call_ended)
            connection, answer = self._fork(stack), bytearray()
            if await loop.sock_recv(connection, len(STARTED)) != STARTED:
                raise ConnectionError(f"{self._module} has ended")
            with suppress(ConnectionError):
                for piece in request:
                    await loop.sock_sendall(connection, piece)
                connection.shutdown(socket.SHUT_WR)
                while len(answer) <= longest:
                    if not (chunk := await loop.sock_recv(connection, 1 << 18)):
                        return bytes(answer)
                    answer += chunk
        return b""

    def close(self) -> None:
        """End the server and its forks. A later request starts another."""
        if self._idle:
            self._idle.cancel()
        if self._running:
            (process, control), self._running = self._running, None
            with process, control:
                process.kill()
                process.wait()

    def _fork(self, stack: ExitStack) -> socket.socket:
        """The connection to a new fork, which lives until the stack is closed."""
        if self._idle:
            self._idle.cancel()
        ours, theirs = socket.socketpair()
        stack.enter_context(ours).setblocking(False)
        with theirs:
            watched, in_use = os.pipe()
            stack.callback(os.close, in_use)
            try:
                self._send([theirs.fileno(), watched])
            except ConnectionError:  # the server has died
                self.close()
                self._send([theirs.fileno(), watched])
            finally:
                os.close(watched)
        return ours

    def _send(self, descriptors: list[int]) -> None:
        self._running = self._running or self._start()
        socket.send_fds(self._running[1], [b"."], descriptors)

    def _start(self) -> tuple[Process, socket.socket]:
        path = json.dumps([str(Path(entry).absolute()) for entry in sys.path])
        inherited = {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ}
        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as unless_started:
            unless_started.enter_context(ours).setblocking(False)
            process = Process(
                [sys.executable, "-P", "-c", _START, path, self._module],
                cwd=Path("/"),
                env=_ENVIRONMENT | inherited,
                stdin=theirs.fileno(),
                stdout=DEVNULL,
            )
            unless_started.pop_all()
        return process, ours

    def _call_ended(self) -> None:
        self._calls -= 1
        if not self._calls:
            self._idle = asyncio.get_running_loop().call_later(IDLE_FOR, self.close)
