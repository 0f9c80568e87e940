"""Runs one program, keeps a bounded part of what it prints, and leaves nothing of it running."""

import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO

import anyio

from talkbridge.agents.commands import sessions
from talkbridge.outputs import Failed

KEPT_BYTES = 250_000  # from the start of each stream, and as many from its end

_GRACE = 0.75  # twice this is under the 2 s that a worker gives stopped code
# A command has a session of its own, so that it can be ended without the worker. The guard ends it if the
# worker dies first, which it learns when its input closes with no second line.
_GUARD = 'read session && { read finished || exec "$@" "$session"; }'

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True, slots=True)
class Ran:
    code: int | None
    """None if it timed out, and negative if a signal ended it."""
    stdout: str
    stderr: str


class _Capture:
    def __init__(self) -> None:
        self._start = bytearray()
        self._end = bytearray()
        self._size = 0

    async def read(self, pipe: IO[bytes]) -> None:
        while True:
            await anyio.wait_readable(pipe)
            if not (chunk := os.read(pipe.fileno(), 65_536)):
                return
            room = KEPT_BYTES - len(self._start)
            self._start += chunk[:room]
            self._end += chunk[room:]
            del self._end[:-KEPT_BYTES]
            self._size += len(chunk)

    def text(self) -> str:
        dropped = self._size - len(self._start) - len(self._end)
        gap = f"\n[{dropped:,} bytes left out]\n".encode() if dropped else b""
        return _plain((self._start + gap + self._end).decode(errors="replace"))


def _plain(text: str) -> str:
    """Without colours, and with only the last state of a line that was drawn over."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in _ESCAPES.sub("", text).split("\n"))
    return _CONTROLS.sub("", "\n".join(lines)).rstrip().lstrip("\n")


async def execute(words: Sequence[str], *, cwd: Path | None, timeout: float) -> Ran:
    """Raises `Failed` if the program cannot start. Cancelling ends it."""
    stdout, stderr = _Capture(), _Capture()
    with _guarded(words, cwd) as process:
        assert process.stdout
        assert process.stderr
        # Not the caller's scope: a program that is asked to end may have to print before it can.
        reading = anyio.CancelScope(shield=True)

        async def read(out: IO[bytes], err: IO[bytes]) -> None:
            with reading:
                async with anyio.create_task_group() as readers:
                    readers.start_soon(stdout.read, out)
                    readers.start_soon(stderr.read, err)

        async with anyio.create_task_group() as group:
            group.start_soon(read, process.stdout, process.stderr)
            try:
                code = await _exit_code(process, timeout)
            finally:
                reading.deadline = anyio.current_time() + 2 * _GRACE  # a child may keep the pipes open
                if process.returncode is None:
                    sessions.signal_session(process.pid, signal.SIGTERM)
                    with anyio.CancelScope(shield=True):
                        await _exit_code(process, _GRACE)
    return Ran(code, stdout.text(), stderr.text())


async def _exit_code(process: Popen[bytes], timeout: float) -> int | None:
    with anyio.move_on_after(timeout):
        own_thread = anyio.CapacityLimiter(1)
        return await anyio.to_thread.run_sync(process.wait, abandon_on_cancel=True, limiter=own_thread)
    return None


@contextmanager
def _guarded(words: Sequence[str], cwd: Path | None) -> Iterator[Popen[bytes]]:
    watch = ["/bin/sh", "-c", _GUARD, "guard", sys.executable, "-I", "-S", sessions.__file__]
    with Popen(watch, stdin=PIPE, bufsize=0, start_new_session=True) as guard:
        assert guard.stdin
        try:
            process = Popen(words, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, cwd=cwd, start_new_session=True)
        except OSError as error:
            raise Failed(f"{error.filename or words[0]} could not be used: {error.strerror}.") from None
        guard.stdin.write(b"%d\n" % process.pid)
        try:
            yield process
        finally:
            sessions.signal_session(process.pid, signal.SIGKILL)
            guard.stdin.write(b"finished\n")
            for pipe in filter(None, (process.stdout, process.stderr)):
                pipe.close()
