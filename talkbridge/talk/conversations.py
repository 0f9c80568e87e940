"""Reads what was said and shared in a task's room before its request."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import structlog

from talkbridge.core.rooms import FoundFile
from talkbridge.language import Message
from talkbridge.sdk.attachment import Attached
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import ReadRoom, RoomMessage
from talkbridge.store.tasks import Task, TaskTable
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.downloads import Downloads
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session

log = structlog.get_logger()

_MOST_PAGES = 5  # of history, for the latest messages
_MOST_PAGES_SEARCHED = 25


class Conversations:
    """A task's conversation: the messages of its room or thread, from its asker's `new` to its request."""

    def __init__(self, tasks: TaskTable, session: Session) -> None:
        self._tasks = tasks
        self._session = session
        self._client = OcsClient(session)
        self._downloads = Downloads(session)

    async def read(self, task: Task, query: ReadRoom) -> Sequence[RoomMessage]:
        """The latest messages that match, oldest first. Raises `Failed`."""
        if not (room := _readable_room(task)):
            return ()
        found: list[Row] = []
        start = self._tasks.start_of_chat(task)
        pages_left = _MOST_PAGES_SEARCHED if query.words or query.since or query.until else _MOST_PAGES
        with _read_errors():
            async for page in self._client.back_to(room, max(task.thread or 0, start), task.message_id or 0):
                found += [row for row in page.rows if _belongs(row, task, start) and _matches(row, query)]
                is_past = query.since and page.rows and page.rows[-1].timestamp < query.since
                if is_past or len(found) >= query.limit or not (pages_left := pages_left - 1):
                    break
        return [self._message(row) for row in reversed(found[: query.limit])]

    async def find_file(self, task: Task, message_id: int) -> FoundFile:
        """The file that one of the conversation's messages shares. Raises `Failed`."""
        if room := _readable_room(task):
            with _read_errors():
                row = (await self._client.find(room, [message_id])).get(message_id)
            if row and row.file and _belongs(row, task, self._tasks.start_of_chat(task)):
                return await self._downloads.find(room, message_id, row.attachments()[0], row.file)
        raise Failed(Message("room_history.file_gone"))

    def _message(self, row: Row) -> RoomMessage:
        return RoomMessage(
            id=row.id,
            user=row.actor_id if row.actor_type == "users" else None,
            name=row.actor_display_name,
            text=row.text(),
            at=row.timestamp,
            files=[Attached(file.name, file.media_type, file.size, file.voice) for file in row.attachments()],
            reply_to=row.parent.id if row.parent else None,
            by_bot=row.actor == self._session.user_id,
        )


def _readable_room(task: Task) -> str | None:
    return None if task.origin.is_fetched else task.room  # that caller need not be a member


@contextmanager
def _read_errors() -> Iterator[None]:
    try:
        yield
    except TalkError as error:
        log.warning("cannot read a conversation", error=str(error))
        raise Failed(Message("room_history.unreadable")) from None


def _belongs(row: Row, task: Task, start: int) -> bool:
    """Whether the row is part of the task's conversation, which begins after the row `start`."""
    # A thread's first message is in the main view too.
    in_view = row.thread == task.thread or (task.thread is None and row.thread == row.id)
    is_between = start < row.id < (task.message_id or math.inf)
    return in_view and is_between and row.is_said and not row.is_rewritten


def _matches(row: Row, query: ReadRoom) -> bool:
    if not (query.since or 0) <= row.timestamp < (math.inf if query.until is None else query.until):
        return False
    if not query.words:
        return True
    text = f"{row.text()} {row.file.name if row.file else ''}".casefold()
    return all(word in text for word in query.words.casefold().split())
