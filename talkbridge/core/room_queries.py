"""Answers a task's queries about its own room."""

from collections.abc import Sequence
from dataclasses import replace

from talkbridge.core.history import may_recall
from talkbridge.core.rooms import RoomService
from talkbridge.language import Message
from talkbridge.sdk.attachment import Download
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import ReadRoom, RoomMessage
from talkbridge.store.tasks import Task, TaskTable

MOST_MESSAGES = 200  # of a conversation


class RoomQueries:
    """Checks a query against its task and the limits, and passes it to the channel that owns the rooms."""

    def __init__(self, tasks: TaskTable, rooms: RoomService) -> None:
        self._tasks = tasks
        self._rooms = rooms

    async def download(self, task: Task, query: Download) -> bytes:
        self._tasks.note_file_read(task)
        if query.message is not None:
            return await self._rooms.download_shared(task, query.message)
        source = task if query.task is None else self._tasks.get(query.task)
        is_readable = source and (source is task or may_recall(task, source))
        if not (source and is_readable and query.attachment in range(len(source.files))):
            raise Failed(Message("task.no_such_attachment"))
        return await self._rooms.download(source, source.files[query.attachment])

    async def conversation(self, task: Task, query: ReadRoom) -> Sequence[RoomMessage]:
        query = replace(query, limit=min(query.limit, MOST_MESSAGES))
        return await self._rooms.conversation(task, query) if query.limit > 0 else ()
