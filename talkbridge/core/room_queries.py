"""Answers a task's queries about its own room."""

from collections.abc import Sequence
from dataclasses import replace

from talkbridge.core.history import may_recall
from talkbridge.core.rooms import FoundFile, RoomService
from talkbridge.language import Message
from talkbridge.sdk.attachment import Download
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import ReadRoom, RoomMessage
from talkbridge.store.sources import Source, SourceTable
from talkbridge.store.tasks import Task, TaskTable

MOST_MESSAGES = 200  # of a conversation


class RoomQueries:
    """Checks a query against its task and the limits, and passes it to the channel that owns the rooms."""

    def __init__(self, tasks: TaskTable, sources: SourceTable, rooms: RoomService) -> None:
        self._tasks = tasks
        self._sources = sources
        self._rooms = rooms

    async def find_file(self, task: Task, query: Download) -> tuple[Source, FoundFile]:
        """The file at this address, if the task may read it. Every read of a file begins here."""
        self._tasks.note_file_read(task)
        if query.message is not None:
            file = await self._rooms.find_shared(task, query.message)
            return Source(task.room or "", query.message, is_file=True), file
        owner = task if query.task is None else self._tasks.get(query.task)
        is_readable = owner and (owner is task or may_recall(task, owner))
        if not (owner and is_readable and query.attachment in range(len(owner.files))):
            raise Failed(Message("task.no_such_attachment"))
        attachment = owner.files[query.attachment]
        message_id = owner.quoted_id if attachment.quoted else owner.message_id
        file = await self._rooms.find_attached(owner, attachment)
        return Source(owner.room or "", message_id or 0, is_file=True), file

    async def conversation(self, task: Task, query: ReadRoom) -> Sequence[RoomMessage]:
        query = replace(query, limit=min(query.limit, MOST_MESSAGES))
        messages = await self._rooms.conversation(task, query) if query.limit > 0 else ()
        for message in messages:
            text = " ".join([message.text, *(file.name for file in message.files)])
            self._sources.note_read(task.id, Source(task.room or "", message.id), text)
        return messages
