"""An agent's unanswered requests to its model's server, which may serve fewer at once than it is sent.

Few servers say how many they serve at once. So all requests are sent, and when one is answered, the others
are taken to have been waiting for it.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.queries import ExcuseWait, SendQuery

SHORTEST_WAIT = 1  # seconds that are worth a message to the daemon


@dataclass(eq=False)
class QueuedRequest:
    """One request to the model, through all its tries."""

    send: SendQuery
    is_at_server: bool = True
    is_answered: bool = False
    most_beside: int = 0
    """The most requests that were queued together with it."""
    times_passed: int = 0
    excused_at: float = field(default_factory=time.monotonic)
    turn: asyncio.Future[bool] | None = None


class ServerQueue:
    """The unanswered requests, oldest first."""

    def __init__(self) -> None:
        self._requests: list[QueuedRequest] = []
        self._excusing: set[asyncio.Task[None]] = set()

    @contextmanager
    def join(self, send: SendQuery) -> Iterator[QueuedRequest]:
        """Queue a request until the block ends."""
        self._requests.append(request := QueuedRequest(send))
        for each in self._requests:
            each.most_beside = max(each.most_beside, len(self._requests) - 1)
        try:
            yield request
        finally:
            self._requests.remove(request)
            if request.is_answered:
                self._note_answer()
            self._release_if_idle()

    async def wait_for_turn(self, request: QueuedRequest) -> bool:
        """After a refusal as busy, wait until another request is answered. False if there is no other."""
        request.is_at_server, request.turn = False, asyncio.get_running_loop().create_future()
        self._release_if_idle()
        return await request.turn

    def _note_answer(self) -> None:
        for request in self._requests:
            request.times_passed += 1
            # A request that is passed again and again is not waiting. It hangs, and its timeout must end it.
            is_waiting = request.times_passed <= 2 * request.most_beside
            if is_waiting and time.monotonic() - request.excused_at >= SHORTEST_WAIT:
                request.excused_at = time.monotonic()
                self._excusing.add(task := asyncio.create_task(_excuse(request)))
                task.add_done_callback(self._excusing.discard)
        for request, turn in self._refused()[:1]:
            request.is_at_server = True
            turn.set_result(True)

    def _release_if_idle(self) -> None:
        if not any(request.is_at_server for request in self._requests):
            for _, turn in self._refused():
                turn.set_result(False)

    def _refused(self) -> list[tuple[QueuedRequest, asyncio.Future[bool]]]:
        return [(each, each.turn) for each in self._requests if each.turn and not each.turn.done()]


async def _excuse(request: QueuedRequest) -> None:
    with suppress(Failed):  # its task has just ended
        await request.send(ExcuseWait())
