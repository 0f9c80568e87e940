"""The order in which an agent's waiting tasks start."""

from collections import OrderedDict, deque
from collections.abc import Hashable

from talkbridge.store.tasks import Task

BACKGROUND_AFTER = 5  # seconds, after which a chat's later requests pass a running one


class StartQueue:
    """One agent's waiting tasks. A chat's start one by one, and rooms take turns, so that none starves."""

    def __init__(self) -> None:
        self._lanes: OrderedDict[Hashable, deque[Task]] = OrderedDict()  # by room, or by user outside rooms
        self._chats: dict[str, deque[Task]] = {}  # the first of each is in a lane, or running
        self._newly_admitted: dict[int, Task] = {}

    def __bool__(self) -> bool:
        """Whether any task may start."""
        return bool(self._lanes)

    def push(self, task: Task) -> None:
        if task.chat:
            waiting = self._chats.setdefault(task.chat, deque())
            waiting.append(task)
            if len(waiting) > 1:
                return
        self._admit(task)

    def pop(self) -> Task:
        lane, tasks = self._lanes.popitem(last=False)
        task = tasks.popleft()
        self._newly_admitted.pop(task.id, None)
        if tasks:
            self._lanes[lane] = tasks
        return task

    def take_newly_waiting(self) -> list[Task]:
        """The tasks that have become first in their chat since the last call, and have not started."""
        tasks, self._newly_admitted = self._newly_admitted, {}
        return list(tasks.values())

    def release(self, task: Task) -> None:
        """Let the next in its chat start: this one has ended, or is now a background job."""
        waiting = self._chats.get(task.chat or "")
        if not waiting or waiting[0] is not task:
            return
        waiting.popleft()
        if waiting:
            self._admit(waiting[0])
        else:
            del self._chats[task.chat or ""]

    def _admit(self, task: Task) -> None:
        self._newly_admitted[task.id] = task
        self._lanes.setdefault(task.room or task.user, deque()).append(task)
