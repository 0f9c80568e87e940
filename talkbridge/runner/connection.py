"""The two pipes to a worker, for as long as it lives."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack

from talkbridge.processes.tree import ProcessTree
from talkbridge.runner.handles import StartWorker, WorkerHandle, WorkerProcess
from talkbridge.worker.protocol import TO_RUNNER, Load, ToRunner, ToWorker
from talkbridge.worker.wire import LONGEST_LINE, encode, open_lines

_FINAL_READ = 1  # seconds to read what a worker wrote before it ended


class WorkerConnection:
    """Starts one worker, and carries messages to and from it until it ends."""

    def __init__(self) -> None:
        self.killed_for: str | None = None
        self.received_all = False
        """Whether the worker has ended, and every message that it wrote has been received."""
        self._handle: WorkerHandle | None = None
        self._writer: asyncio.WriteTransport | None = None

    @property
    def tree(self) -> ProcessTree | None:
        return self._handle.tree if self._handle else None

    def missed_files(self) -> list[str]:
        return self._handle.missed_files() if self._handle else []

    def send(self, message: ToWorker) -> None:
        """Queue a message. This never waits, whatever state the worker is in."""
        if self._writer and not self._writer.is_closing():
            self._writer.write(encode(message))

    def kill(self, reason: str) -> None:
        """Kill the worker, or keep it from starting. The first reason is the one that `run` returns."""
        if not self.killed_for:
            self.killed_for = reason
            if self._handle:
                self._handle.kill()

    async def run(self, load: Load, start: StartWorker, receive: Callable[[ToRunner], None]) -> str:
        """Start the worker, and say how it ended. Raises OSError if it cannot be started."""
        if self.killed_for:
            return self.killed_for
        with ExitStack() as stack:
            their_reading, writing = os.pipe()
            reading, their_writing = os.pipe()
            outbox = stack.enter_context(os.fdopen(writing, "wb"))
            inbox = stack.enter_context(os.fdopen(reading, "rb"))
            self._handle = start(load, their_reading, their_writing)
            ended = _in_own_thread(self._handle.wait)
            stack.callback(self._handle.kill)
            self._writer, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, outbox)
            stack.callback(self._close_pipe)
            lines, transport = await open_lines(inbox, LONGEST_LINE)
            stack.callback(transport.close)
            if isinstance(self._handle, WorkerProcess):
                self.send(load)
            listening = asyncio.create_task(self._listen(lines, receive))
            stack.callback(listening.cancel)
            how = await asyncio.wrap_future(ended)
            self._close_pipe()
            await asyncio.wait([listening], timeout=_FINAL_READ)
            return self.killed_for or f"its worker {how}"

    def _close_pipe(self) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.abort()

    async def _listen(self, lines: asyncio.StreamReader, receive: Callable[[ToRunner], None]) -> None:
        try:
            while (line := await lines.readline()).endswith(b"\n"):
                receive(TO_RUNNER.decode(line))
        except Exception:  # a bad message must end only the worker that sent it
            self.kill("its worker sent a message that is malformed or too large")
        else:
            self.received_all = True


def _in_own_thread(wait: Callable[[], str]) -> Future[str]:
    """Call `wait` on a new thread. The loop's executor has few, and needs them to look up host names."""
    ended: Future[str] = Future()
    ended.set_running_or_notify_cancel()
    threading.Thread(target=lambda: ended.set_result(wait()), name="wait for a worker", daemon=True).start()
    return ended
