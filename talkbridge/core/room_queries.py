"""Answers a task's queries about its own room."""

from collections.abc import Sequence

from talkbridge.core.rooms import RoomService
from talkbridge.language import Message
from talkbridge.sdk.attachment import Download
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import ReadRoom, Said
from talkbridge.store.tasks import Task

MOST_MESSAGES = 200  # of a conversation


class RoomQueries:
    """Checks a query against its task and the limits, and passes it to the channel that owns the rooms."""

    def __init__(self, rooms: RoomService) -> None:
        self._rooms = rooms

    async def download(self, task: Task, query: Download) -> bytes:
        if query.attachment not in range(len(task.files)):
            raise Failed(Message("task.no_such_attachment"))
        return await self._rooms.download(task, task.files[query.attachment])

    async def conversation(self, task: Task, query: ReadRoom) -> Sequence[Said]:
        limit = min(query.limit, MOST_MESSAGES)
        return await self._rooms.conversation(task, limit) if limit > 0 else ()
