"""What an agent's author sees: the request that comes in, and the outputs that go back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias, get_args

import anyio.from_thread
from pydantic import BaseModel

from talkbridge.action import Action, accepts, check_complete

Sensitivity = Literal["personal", "private"]
Ending = Literal["done", "failed", "unknown", "denied", "expired", "withdrawn", "stale"]


class Failed(Exception):
    """A failure whose text the person sees. Any other exception shows no detail."""


@dataclass(frozen=True, slots=True)
class Turn:
    """One earlier message of the same chat."""

    role: Literal["user", "agent"]
    text: str


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file or voice message. Nothing is downloaded until the agent reads it."""

    name: str
    media_type: str
    size: int
    voice: bool
    _download: Callable[[], Awaitable[bytes]] = field(repr=False, compare=False)

    def read(self) -> bytes:
        """The content, for a sync handler. Raises `Failed` if it is too large or cannot be had."""
        try:
            return anyio.from_thread.run(self.aread)
        except anyio.NoEventLoopError:
            raise RuntimeError("read() is for a sync handler's own thread: use `await aread()`") from None

    async def aread(self) -> bytes:
        """The content, for an async handler. Raises `Failed` if it is too large or cannot be had."""
        return await self._download()


@dataclass(frozen=True, slots=True)
class Request:
    text: str
    _: KW_ONLY
    user: str | None = None
    """The user id. A schedule's request has none."""
    agent: str = ""
    channel: str = "talk"
    """One of "talk", "api", "webhook" and "schedule"."""
    room: str | None = None
    """The room's name in the config."""
    options: Any = None
    """An instance of the agent's `options` model."""
    context: Mapping[str, Any] = field(default_factory=dict)
    """What the channel knows: `driving`, `locale`, `source`, a webhook's `payload`."""
    attachments: Sequence[Attachment] = ()
    quote: str | None = None
    """The text of the message that this one replies to."""
    history: Sequence[Turn] = ()
    """The latest turns of this chat, oldest first."""
    memory: dict[str, Any] = field(default_factory=dict)
    """JSON values shared by all of the agent's tasks, saved when each task ends."""


@dataclass(frozen=True, slots=True)
class Reply:
    """The answer, when a plain string is not enough."""

    text: str
    _: KW_ONLY
    sensitivity: Sensitivity = "personal"
    detail_url: str | None = None

    def __post_init__(self) -> None:
        if self.sensitivity not in get_args(Sensitivity):  # a misspelt "private" would be a leak
            raise ValueError(f"sensitivity is {self.sensitivity!r}: use 'personal' or 'private'")


@dataclass(frozen=True, slots=True)
class Notice:
    """News that stands on its own: a `Done:` line."""

    text: str
    ok: bool = True


@dataclass(frozen=True, slots=True)
class Card:
    """Detail for the screen. Snag does not speak it."""

    text: str


@dataclass(frozen=True, slots=True)
class Confirmation:
    """A short acknowledgement. Snag does not take it for the answer."""

    text: str


@dataclass(frozen=True, slots=True)
class Proposal:
    """Ask a person to approve an action. `state` is any JSON value, handed back to `resume`."""

    action: Action
    evidence: str = ""
    state: Any = None


@dataclass(frozen=True, slots=True)
class Step:
    """What the agent is doing now, in a few plain words: "checking the containers"."""

    text: str


@dataclass(frozen=True, slots=True)
class Todo:
    text: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


@dataclass(frozen=True, slots=True)
class Plan:
    """The agent's to-do list. Each plan replaces the one before."""

    todos: Sequence[Todo | str]


Output: TypeAlias = str | Reply | Notice | Card | Confirmation | Proposal | Step | Plan


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a proposal ended."""

    number: int
    action: Action | None
    """None if the action's class has changed since it was proposed."""
    status: Ending
    text: str
    """What `run` returned if the status is "done", and otherwise the reason."""
    decided_by: str | None
    state: Any
    data: Any = None
    """The `data` of the `Result` that `run` returned."""


@dataclass(frozen=True, slots=True)
class Agent:
    """A handler, with what a plain callable cannot say about itself."""

    handler: Callable[[Request], Any]
    _: KW_ONLY
    actions: Sequence[type[Action]] = ()
    """The only classes that this agent may propose, and that are ever loaded from the store."""
    options: type[BaseModel] | None = None
    """Filled from the agent's `options` in the config."""
    repeatable: bool = False
    """Whether the handler is safe to run again after a crash."""
    resume: Callable[[Request, Sequence[Outcome]], Any] | None = None
    """Called once, as a new task, when all of a task's proposals have ended."""

    def __post_init__(self) -> None:
        if not accepts(self.handler, 1):
            raise TypeError("a handler must be a callable that takes one argument, the request")
        if self.resume and not accepts(self.resume, 2):
            raise TypeError("resume must be a callable that takes the request and the outcomes")
        if self.options and not (isinstance(self.options, type) and issubclass(self.options, BaseModel)):
            raise TypeError("options must be a pydantic model class")
        for action in self.actions:
            check_complete(action)
        if len({action.__name__ for action in self.actions}) < len(self.actions):
            raise TypeError("two actions share a class name, and stored proposals are matched by that name")
