"""The worker's end of the pipe to the runner."""

import asyncio
import io
import itertools
import threading
from contextlib import suppress
from typing import BinaryIO

from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.worker.protocol import HostCall, HostReply, HostRequest, ToRunner
from talkbridge.worker.wire import LONGEST_LINE, encode


class RunnerPipe:
    """Sends messages to the runner, and matches each `HostReply` with the call that waits for it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._writing = threading.RLock()
        self._numbers = itertools.count()
        self._replies: dict[int, asyncio.Future[HostReply]] = {}

    def send(self, message: ToRunner) -> None:
        """Write a message, from any thread. Raises `Failed` if it is too large.

        It returns once the message is in the pipe, so that the runner gets it even if this process dies.
        """
        encoded = encode(message)
        if len(encoded) > LONGEST_LINE:
            raise Failed(Message("output.too_large"))
        with self._writing, suppress(OSError, ValueError):  # the runner has gone, and this worker is ending
            self._file.write(encoded)
            self._file.flush()

    async def call_host(self, job: int, request: HostRequest) -> HostReply:
        """Send a `HostCall`, and return its reply. Raises `Failed` if the core did."""
        number = next(self._numbers)
        self._replies[number] = asyncio.get_running_loop().create_future()
        try:
            self.send(HostCall(job, number, request))
            reply = await self._replies[number]
        finally:
            del self._replies[number]
        if reply.failure is not None:
            raise Failed(reply.failure)
        return reply

    def receive_reply(self, reply: HostReply) -> None:
        """Wake the call that waits for this reply, unless it has been cancelled."""
        waiting = self._replies.get(reply.number)
        if waiting and not waiting.done():
            waiting.set_result(reply)

    def forked(self) -> None:
        """Disconnect a forked child, which must send nothing.

        The lock is replaced too, because a thread that the child does not have may be holding it.
        """
        self._writing = threading.RLock()
        self._file = io.BytesIO()
        self._file.close()

    def close(self) -> None:
        with self._writing, suppress(OSError):
            self._file.close()
