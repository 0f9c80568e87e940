"""Finds the part of the daemon that answers a task's query."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.queries import Query
from talkbridge.store.tasks import Task

A = TypeVar("A")
Q = TypeVar("Q", bound=Query[Any])


class Queries:
    """The function that answers each kind of query. A kind that has none is refused."""

    def __init__(self) -> None:
        self._answerers: dict[type[Query[Any]], Callable[[Task, Any], Awaitable[object]]] = {}

    def register(self, kind: type[Q], answerer: Callable[[Task, Q], Awaitable[object]]) -> None:
        """Set a kind's answerer. It raises `Failed` to refuse, and may narrow the task's audience."""
        self._answerers[kind] = answerer

    async def answer(self, task: Task, query: Query[A]) -> A:
        if not (answerer := self._answerers.get(type(query))):
            raise Failed(Message("job.query_unanswered"))
        return cast(A, await answerer(task, query))
