"""The worker's end of the pipe to the runner."""

import asyncio
import io
import itertools
import threading
from contextlib import suppress
from typing import BinaryIO

from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.worker.messages import Answer, Need, ToRunner, Wanted
from talkbridge.worker.wire import LONGEST_LINE, encode


class Line:
    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self._writing = threading.RLock()
        self._needs = itertools.count()
        self._answers: dict[int, asyncio.Future[Answer]] = {}

    def send(self, message: ToRunner) -> None:
        """Any thread may call it. It returns once the message would outlive this process."""
        line = encode(message)
        if len(line) > LONGEST_LINE:
            raise Failed(Message("output.too_large"))
        with self._writing, suppress(OSError, ValueError):  # the runner has gone, and this worker is ending
            self._pipe.write(line)
            self._pipe.flush()

    async def need(self, job: int, wanted: Wanted) -> Answer:
        """Raises `Failed` if the core did."""
        need = next(self._needs)
        self._answers[need] = asyncio.get_running_loop().create_future()
        try:
            self.send(Need(job, need, wanted))
            answer = await self._answers[need]
        finally:
            del self._answers[need]
        if answer.failure is not None:
            raise Failed(answer.failure)
        return answer

    def answered(self, answer: Answer) -> None:
        waiting = self._answers.get(answer.need)
        if waiting and not waiting.done():
            waiting.set_result(answer)

    def forked(self) -> None:
        """A forked child says nothing. The lock may be held by a thread that it does not have."""
        self._writing = threading.RLock()
        self._pipe = io.BytesIO()
        self._pipe.close()

    def close(self) -> None:
        with self._writing, suppress(OSError):
            self._pipe.close()
