"""The order in which an agent's waiting tasks start."""

from collections import OrderedDict, deque
from collections.abc import Hashable

from talkbridge.store.tasks import Task

BACKGROUND_AFTER = 5  # seconds, after which a chat's later requests pass a running one


class Order:
    """A chat's tasks start one by one. Rooms take turns, so a flooded one starves no other."""

    def __init__(self) -> None:
        self._lanes: OrderedDict[Hashable, deque[Task]] = OrderedDict()
        self._chats: dict[str, deque[Task]] = {}  # the first of each is in a lane, or running

    def __bool__(self) -> bool:
        """Whether any task may start."""
        return bool(self._lanes)

    def push(self, task: Task) -> None:
        if task.chat:
            line = self._chats.setdefault(task.chat, deque())
            line.append(task)
            if len(line) > 1:
                return
        self._admit(task)

    def pop(self) -> Task:
        lane, tasks = self._lanes.popitem(last=False)
        task = tasks.popleft()
        if tasks:
            self._lanes[lane] = tasks
        return task

    def release(self, task: Task) -> None:
        """Let the next in its chat start: this one has ended, or is now a background job."""
        line = self._chats.get(task.chat or "")
        if not line or line[0] is not task:
            return
        line.popleft()
        if line:
            self._admit(line[0])
        else:
            del self._chats[task.chat or ""]

    def _admit(self, task: Task) -> None:
        self._lanes.setdefault(task.room or task.user, deque()).append(task)
