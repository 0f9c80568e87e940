"""A query: something that an agent's code asks of the daemon, and waits for."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import anyio.from_thread

from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed

A = TypeVar("A")


class Query(Generic[A]):
    """The base of a frozen dataclass whose answer is an `A`. Its fields and its answer are plain data.

    A query never names its asker or its room. The daemon takes those from the task that sent it.
    """

    __slots__ = ()
    is_personal: ClassVar[bool] = False
    """Whether it makes the request `personal`. Its answerer must record that with the task too."""
    kinds: ClassVar[dict[str, type["Query[Any]"]]] = {}
    """Each kind of query that has been imported, by its class's name."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        Query.kinds[cls.__name__] = cls


@dataclass(frozen=True)
class ExcuseWait(Query[None]):
    """Asks that the time since the task's last output or query not count against its timeout."""


class SendQuery(Protocol):
    """Sends a query to the daemon, and returns its answer. Raises `Failed` with the daemon's reason."""

    async def __call__(self, query: Query[A], /) -> A: ...


async def without_daemon(query: Query[A], /) -> A:
    """The `SendQuery` of a `Request` that someone has built by hand."""
    raise Failed(Message("job.query_unanswered"))


def from_thread(name: str, function: Callable[[], Coroutine[Any, Any, A]]) -> A:
    """Run a coroutine on the worker's event loop, from a sync handler's thread."""
    try:
        return anyio.from_thread.run(function)
    except anyio.NoEventLoopError:
        raise RuntimeError(f"{name}() is for a sync handler's own thread: use `await a{name}()`") from None
