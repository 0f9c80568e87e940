"""An agent: a handler, and what the bridge has to know about it."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from pydantic import BaseModel

from talkbridge.language import Text
from talkbridge.sdk.action import Action, accepts, check_complete
from talkbridge.sdk.request import Outcome, Request


@dataclass(frozen=True, slots=True)
class Finding:
    """One line of `talkbridge doctor`."""

    verdict: Literal["ok", "note", "FAIL"]
    text: str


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
    description: Text = ""
    """What `help` says. With none, the agent gets that message itself."""
    examples: Sequence[str] = ()
    serial: bool = False
    """Whether a chat's requests always wait for the one before, however long that takes."""
    checks_tokens: bool = False
    """Whether the handler is called even when `request.out_of_tokens`, for work that needs no model."""
    lifespan: AbstractAsyncContextManager[Any] | Callable[..., AbstractAsyncContextManager[Any]] | None = None
    """Entered when the worker starts, and left when it ends. A function may take the options."""
    faults: Callable[[], Sequence[str]] | None = None
    """What is wrong just now, for `talkbridge status`. It is called often, so it must not block."""
    checkup: Callable[[], AsyncIterator[Finding]] | None = None
    """Run by `talkbridge doctor`, inside the lifespan."""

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
        if isinstance(self.examples, str):
            raise TypeError('examples takes a list, as in ["restart nginx"]')


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentSettings:
    """What the config grants an agent, beside its options."""

    as_asker: Sequence[str] = ()
    has_documents: bool = False


@dataclass(frozen=True, slots=True)
class AgentFactory:
    """An agent whose actions depend on its options. `build` is called once in each worker."""

    options: type[BaseModel]
    build: Callable[..., Agent]
    """It is given the options, and an `AgentSettings` too if it has a parameter `settings`."""
