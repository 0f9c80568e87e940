"""Starts a program, confined if asked, and sees that nothing of it outlives the caller."""

import os
import secrets
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, TYPE_CHECKING, Any, Self

import anyio

from talkbridge.processes import tree
from talkbridge.processes.tree import MARK, ProcessTree

if TYPE_CHECKING:
    from talkbridge.processes.confinement import Confinement

# The guard kills the tree if its caller dies, which it learns when its input closes. A shell waits in one
# megabyte, where Python would take eight.
_GUARD = 'read -r root mark started && { read -r nothing; exec "$@" "$root" "${mark#=}" "$started"; }'
_KILL_TREE = (sys.executable, "-IS", tree.__file__)

default_cwd: ContextVar[Path | None] = ContextVar("default_cwd", default=None)
"""Set by a worker on a thread, which cannot change its process's current folder."""


class Process:
    """A running program. Leaving its `with` block kills it, with all that it has started.

    It gets a session of its own, so a terminal's Ctrl-C does not reach it. What a confined process starts is
    confined too. With `own_mark`, even an orphan that has left the session ends with this program, and not
    only with the worker. Raises OSError if the program cannot be started.
    """

    def __init__(
        self,
        words: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stdin: int = DEVNULL,
        stdout: int | None = None,
        stderr: int | None = None,
        pass_fds: Sequence[int] = (),
        confinement: "Confinement | None" = None,
        own_mark: bool = False,
    ) -> None:
        mark, started = secrets.token_hex(8) if own_mark else "", tree.now()
        marked = mark or os.environ.get(MARK)
        start: Callable[[], Popen[Any]] = partial(
            Popen,
            words,
            cwd=cwd or default_cwd.get(),
            env={**(os.environ if env is None else env), **({MARK: marked} if marked else {})},
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=pass_fds,
            bufsize=0,
            start_new_session=True,
        )
        guard = ["/bin/sh", "-c", _GUARD, "guard", *_KILL_TREE]
        self._guard = Popen(guard, stdin=PIPE, bufsize=0, cwd="/", env=env, start_new_session=True)
        assert self._guard.stdin
        try:
            self._popen: Popen[bytes] = confinement.call(start) if confinement else start()
        except BaseException:
            self._guard.communicate()
            raise
        self._guard.stdin.write(f"{self._popen.pid} ={mark} {started}\n".encode())
        self.stdin, self.stdout, self.stderr = self._popen.stdin, self._popen.stdout, self._popen.stderr
        self.tree: ProcessTree | None = ProcessTree(self._popen.pid, mark, started)
        """None once it is closed, since its number may then be given to another process."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.tree = None
        self._guard.kill()
        self._guard.communicate()
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            pipe.close()

    def wait(self) -> int:
        """Block until the program itself has ended. The status is negative if a signal ended it."""
        return self._popen.wait()

    async def exit_status(self, timeout: float) -> int | None:
        """What `wait` gives, or None if the program is still running after this many seconds."""
        with anyio.move_on_after(timeout):
            own_thread = anyio.CapacityLimiter(1)
            return await anyio.to_thread.run_sync(self.wait, abandon_on_cancel=True, limiter=own_thread)
        return None

    async def terminate(self, grace: float) -> None:
        """Ask a running program to end, and give it time to, even if the caller is cancelled."""
        if self.tree and self._popen.returncode is None:
            self.tree.terminate()
            with anyio.CancelScope(shield=True):
                await self.exit_status(grace)

    def kill(self) -> None:
        """Kill the program and all that it has started."""
        if alive := self.tree:
            alive.kill()


async def read_chunks(pipe: IO[bytes]) -> AsyncIterator[bytes]:
    """What a program writes to one of its pipes, until that is closed."""
    while True:
        await anyio.wait_readable(pipe)
        if not (chunk := os.read(pipe.fileno(), 65_536)):
            return
        yield chunk
