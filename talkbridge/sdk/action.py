"""An action: something an agent wants to do, which runs only after a person approves it."""

import difflib
import inspect
import json
import string
import threading
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from talkbridge.common.people import Approvers
from talkbridge.common.text import words
from talkbridge.language import Message, Text

ApprovalClass = Literal["routine", "consequential", "destructive"]

_SETTINGS = (
    "summary",
    "summary_shows_target",
    "verification",
    "approval_class",
    "confirm_phrase",
    "quorum",
    "approvers",
    "approve_own",
    "asker_decides",
    "expires_in",
    "timeout",
)
_METHODS = ("check", "run", "verify")


@dataclass(frozen=True, slots=True)
class ActionContext:
    """What an action's method is given, if it takes a parameter besides `self`."""

    options: Any
    approver: str
    """Who gave the last approval that it needed."""
    number: int
    approvers: Sequence[str] = ()
    stopping: threading.Event = field(default_factory=threading.Event, repr=False, compare=False)
    """Set when the method has timed out or been stopped."""


@dataclass(frozen=True, slots=True)
class Result:
    """What `run` returns when a string is not enough."""

    text: Text = ""
    """What to tell the person."""
    _: KW_ONLY
    data: Any = None
    """Any JSON value, handed to `resume` as `Outcome.data`. It is never posted, audited or logged."""
    ok: bool = True
    """False is a failure, like `raise Failed(text)`."""

    def __post_init__(self) -> None:
        json.dumps(self.data)  # raised here, the traceback points at the agent's own line


class Action(BaseModel):
    """Subclass it, set `summary`, and add the fields that the action needs.

    Each method may be sync or async, and may take an `ActionContext`:

    - `check() -> bool`, required: is this still the right thing to do? Asked after approval.
    - `run() -> str | Result`, required: do it, and return what to tell the person. Called at most once.
    - `verify() -> bool`, optional: did it work?
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    target: str = Field(min_length=1)

    summary: ClassVar[Text]
    """What will be done. It may name fields, as in "scale to {replicas} replicas"."""
    summary_shows_target: ClassVar[bool] = False
    """Whether the summary says it all, so that chat style need not add "for" and the target."""
    verification: ClassVar[Text] = ""
    """What `verify` looks for, as in "health check green"."""
    approval_class: ClassVar[ApprovalClass] = "routine"
    confirm_phrase: ClassVar[str] = "confirm"
    quorum: ClassVar[int] = 1
    """How many different approvers it needs."""
    approvers: ClassVar[Sequence[str] | None] = None
    """Who may decide it, out of the agent's approvers, as in ["alice", "group:admins"]."""
    approve_own: ClassVar[bool] = True
    """Whether the asker's own approval counts. It never does if the agent has `approve_own: false`."""
    asker_decides: ClassVar[bool] = False
    """Whether only the asker sees and decides it. It then needs no approvers."""
    expires_in: ClassVar[float | timedelta] = timedelta(hours=24)
    """How long the proposal stays open. A number is seconds."""
    timeout: ClassVar[float | timedelta] = timedelta(minutes=10)
    """How long each method may take. If `run` takes longer, the outcome is unknown."""

    if TYPE_CHECKING:
        check: ClassVar[Callable[..., Any]]
        run: ClassVar[Callable[..., Any]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for base in cls.__mro__:  # a plain mixin can declare fields too
            for name, annotation in inspect.get_annotations(base).items():
                if "ClassVar" in str(annotation):
                    continue
                if name in _METHODS:
                    raise TypeError(f"{cls.__name__}.{name} is the name of a method: rename the field")
                if name in _SETTINGS:
                    raise TypeError(
                        f"{cls.__name__}.{name} is a setting, not a field: write `{name} = ...` with no type"
                    )
        for name in {*dir(cls), *inspect.get_annotations(cls)} - {"approval_class"}:
            # A near miss would leave a dangerous action routine.
            if difflib.get_close_matches(name.lower(), ["approval_class"], cutoff=0.85):
                raise TypeError(f"{cls.__name__}.{name} looks like a misspelling of approval_class")
        _check_settings(cls)


def _check_settings(cls: type[Action]) -> None:
    if cls.approval_class not in get_args(ApprovalClass):
        raise TypeError(
            f"{cls.__name__}.approval_class is {cls.approval_class!r}: "
            "use 'routine', 'consequential' or 'destructive'"
        )
    if not words(cls.confirm_phrase):
        raise TypeError(f"{cls.__name__}.confirm_phrase needs at least one word")
    if type(cls.quorum) is not int or cls.quorum < 1:
        raise TypeError(f"{cls.__name__}.quorum must be a whole number of approvers, from 1")
    for name in ("approve_own", "asker_decides"):
        if type(getattr(cls, name)) is not bool:
            raise TypeError(f"{cls.__name__}.{name} must be True or False")
    if cls.asker_decides and (cls.quorum > 1 or cls.approvers is not None or not cls.approve_own):
        raise TypeError(f"{cls.__name__} has asker_decides: remove its quorum, approvers and approve_own")
    try:
        approvers_of(cls)
    except ValueError:
        raise TypeError(
            f"{cls.__name__}.approvers must list user ids or groups, as in ['alice', 'group:admins']"
        ) from None
    for name in ("expires_in", "timeout"):
        value = getattr(cls, name)
        if not isinstance(value, int | float | timedelta) or not seconds(value) > 0:
            raise TypeError(f"{cls.__name__}.{name} must be a positive number of seconds, or a timedelta")


def approvers_of(cls: type[Action]) -> tuple[str, ...] | None:
    """The class's `approvers`, read as the config's are. They are sorted, so that order changes no terms."""
    if cls.approvers is None:
        return None
    return tuple(sorted(set(TypeAdapter(Approvers).validate_python(cls.approvers))))


def check_complete(cls: type[Action]) -> None:
    """Raise TypeError for a class that cannot be proposed.

    A base class may be incomplete, so this is checked when an `Agent` lists the class.
    """
    if not (isinstance(cls, type) and issubclass(cls, Action)):
        raise TypeError(f"actions= takes subclasses of Action, not {cls!r}")
    for name in ("summary", "check", "run"):
        if not getattr(cls, name, None):
            raise TypeError(f"{cls.__name__} needs `{name}`")
    for text in map(template_of, (cls.summary, cls.verification)):
        for _, named, spec, conversion in string.Formatter().parse(text):
            if named is not None and (named not in cls.model_fields or spec or conversion):
                raise TypeError(
                    f"{cls.__name__}: {text!r} may name only its fields, plainly, as in {{target}}"
                )
    for name in _METHODS:
        method = getattr(cls, name, None)
        if method and not (accepts(method, 1) or accepts(method, 2)):
            raise TypeError(f"{cls.__name__}.{name} must take (self) or (self, context)")
        if inspect.isgeneratorfunction(method) or inspect.isasyncgenfunction(method):
            raise TypeError(f"{cls.__name__}.{name} must return its result, not yield it")


def template_of(setting: Text) -> str:
    """The part of a `summary` or `verification` that may name fields.

    An author's is all template. A ready-made action's is a `Message`, with the template as its `text`.
    """
    return str(setting.arguments.get("text", "")) if isinstance(setting, Message) else setting


def accepts(function: Callable[..., Any], count: int) -> bool:
    """Whether the function can be called with this many positional arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except (TypeError, ValueError):
        return False
    return True


def seconds(duration: float | timedelta) -> float:
    """A duration in seconds. A plain number is taken to be seconds already."""
    return duration.total_seconds() if isinstance(duration, timedelta) else duration
