"""Runs one program, keeps a bounded part of what it prints, and leaves nothing of it running."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import IO

import anyio

from talkbridge.agents.commands.terminal import as_shown
from talkbridge.language import Message
from talkbridge.processes.launcher import Process, read_chunks
from talkbridge.processes.refusals import advice_for
from talkbridge.sdk.outputs import Failed

KEPT_BYTES = 250_000  # from the start of each stream, and as many from its end

_GRACE = 0.75  # twice this is under the 2 s that a worker gives stopped code


@dataclass(frozen=True, slots=True)
class ProgramResult:
    """How a program ended, and what it printed."""

    code: int | None
    """None if it timed out, and negative if a signal ended it."""
    stdout: str
    stderr: str
    cwd: Path | None = None


class _BoundedOutput:
    """One stream of a program's output, of which only the start and the end are kept."""

    def __init__(self) -> None:
        self._start = bytearray()
        self._end = bytearray()
        self._size = 0

    async def read(self, pipe: IO[bytes]) -> None:
        async for chunk in read_chunks(pipe):
            room = KEPT_BYTES - len(self._start)
            self._start += chunk[:room]
            self._end += chunk[room:]
            del self._end[:-KEPT_BYTES]
            self._size += len(chunk)

    def text(self) -> str:
        dropped = self._size - len(self._start) - len(self._end)
        gap = f"\n[… {dropped} B …]\n".encode() if dropped else b""  # no words, so it suits any language
        return as_shown((self._start + gap + self._end).decode(errors="replace"))


async def execute(words: Sequence[str], *, cwd: Path | None, timeout: float) -> ProgramResult:
    """Run a program for at most `timeout` seconds. Raises `Failed` if it cannot start. Cancelling ends it."""
    stdout, stderr = _BoundedOutput(), _BoundedOutput()
    with _start(words, cwd) as process:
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
                code = await process.exit_status(timeout)
            finally:
                reading.deadline = anyio.current_time() + 2 * _GRACE  # a child may keep the pipes open
                await process.terminate(_GRACE)
    return ProgramResult(code, stdout.text(), stderr.text(), cwd)


def _start(words: Sequence[str], cwd: Path | None) -> Process:
    try:
        return Process(words, cwd=cwd, stdout=PIPE, stderr=PIPE)
    except OSError as error:
        file, cause = str(error.filename or words[0]), str(error.strerror)
        problem = Message("command_result.not_started", file=file, error=cause)
        raise Failed(Message("joined.spaces", parts=[problem, advice_for(f"{file}: {cause}", cwd)])) from None
