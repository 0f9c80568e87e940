"""Has requests served by fresh, confined processes, at the price of a fork."""

import asyncio
import json
import os
import socket
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import DEVNULL

from talkbridge.processes.forking import LENGTH, STARTED
from talkbridge.processes.launcher import Process

IDLE_FOR = 60  # seconds, after which the server is ended

_REUSED_FOR = 2  # seconds of a fork's work. Its limits are for its whole life, so most must be left.

_START = (
    "import json, runpy, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "runpy.run_module(sys.argv[2], run_name='__main__')"
)
# With an arena for each thread, the C library would reserve most of a fork's memory limit.
_ENVIRONMENT = {"MALLOC_ARENA_MAX": "1", "PYTHONUTF8": "1"}
_NEEDED_TO_START = ("LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")


@dataclass(slots=True)
class _Fork:
    """A fork, which lives until `life` is closed."""

    connection: socket.socket
    life: ExitStack
    group: str | None
    worked: float = 0

    async def call(self, request: Sequence[bytes], longest: int) -> bytes:
        loop = asyncio.get_running_loop()
        started, answer = loop.time(), bytearray()
        with suppress(ConnectionError):
            for piece in (LENGTH.pack(sum(map(len, request))), *request):
                await loop.sock_sendall(self.connection, piece)
            while chunk := await loop.sock_recv(self.connection, 1 << 18):
                answer += chunk
                if (received := len(answer) - LENGTH.size) > longest:
                    break
                if received >= 0 and (received,) == LENGTH.unpack_from(answer):
                    self.worked += loop.time() - started
                    return bytes(memoryview(answer)[LENGTH.size :])
        return b""


class ForkServer:
    """A process that runs `module`, which calls `forking.serve`. It starts at the first request."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._running: tuple[Process, socket.socket] | None = None
        self._calls = 0
        self._kept: list[_Fork] = []
        self._idle: asyncio.TimerHandle | None = None

    async def call(self, *request: bytes, longest: int, group: str | None = None) -> bytes:
        """A fork's answer to these bytes. It is empty if the fork died, or gave more than `longest` bytes.

        Requests of the same `group` may be served by one fork, and so could see each other. With none, the
        fork is new, and is killed when this returns or is cancelled. Raises OSError if none can be started.
        """
        self._calls += 1
        if self._idle:
            self._idle.cancel()
        try:
            while self._kept:
                if (fork := self._kept.pop()).group != group:
                    fork.life.close()
                elif answer := await self._call(fork, request, longest):
                    return answer
                else:  # its earlier requests may be to blame
                    break
            return await self._call(await self._fork(group), request, longest)
        finally:
            self._call_ended()

    def end_kept_forks(self) -> None:
        """End the forks that wait for another request of their group."""
        while self._kept:
            self._kept.pop().life.close()

    def close(self) -> None:
        """End the server and its forks. A later request starts another."""
        self.end_kept_forks()
        if self._idle:
            self._idle.cancel()
        if self._running:
            (process, control), self._running = self._running, None
            with process, control:
                process.kill()
                process.wait()

    async def _call(self, fork: _Fork, request: Sequence[bytes], longest: int) -> bytes:
        with fork.life:
            answer = await fork.call(request, longest)
            if answer and fork.group is not None and fork.worked < _REUSED_FOR:
                self._kept.append(replace(fork, life=fork.life.pop_all()))
        return answer

    async def _fork(self, group: str | None) -> _Fork:
        ours, theirs = socket.socketpair()
        with ExitStack() as life:
            life.enter_context(ours).setblocking(False)
            with theirs:
                watched, in_use = os.pipe()
                life.callback(os.close, in_use)
                try:
                    self._send([theirs.fileno(), watched])
                except ConnectionError:  # the server has died
                    self.close()
                    self._send([theirs.fileno(), watched])
                finally:
                    os.close(watched)
            if await asyncio.get_running_loop().sock_recv(ours, len(STARTED)) != STARTED:
                raise ConnectionError(f"{self._module} has ended")
            return _Fork(ours, life.pop_all(), group)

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
