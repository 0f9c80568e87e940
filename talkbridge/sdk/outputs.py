"""What an agent gives back."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from talkbridge.sdk.action import Action

Sensitivity = Literal["personal", "private"]


class Failed(Exception):
    """A failure whose text the person sees. Any other exception shows no detail."""


class Unknown(Exception):
    """Raised by an action's `run` that cannot tell whether it took effect. The person sees its text."""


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
    """News that stands on its own: in Snag style, a `Done:` line."""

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
    _: KW_ONLY
    alert: str | None = None
    """The `id` of the alert that this would fix. It is withdrawn when that alert resolves."""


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


@dataclass(frozen=True, slots=True)
class File:
    """A file to share into the room."""

    name: str
    data: bytes | Path
    _: KW_ONLY
    caption: str = ""


@dataclass(frozen=True, slots=True)
class Ask:
    """A question, as the reply. For an hour, the chat's next request has it as `request.asked`."""

    text: str
    _: KW_ONLY
    choices: Sequence[str] = ()
    state: Any = None
    """Any JSON value."""

    def __post_init__(self) -> None:
        if isinstance(self.choices, str):
            raise TypeError('choices takes a list, as in ["web1", "web2"]')


@dataclass(frozen=True, slots=True)
class Silence:
    """No reply at all, on purpose."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """Tokens that a model took, for `talkbridge usage`."""

    model: str
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True, slots=True)
class ToolUse:
    """A tool that ran, for `talkbridge tasks`. Nobody in the room sees it."""

    tool: str
    error: str | None = None


Output: TypeAlias = (
    str
    | Reply
    | Notice
    | Card
    | Confirmation
    | Proposal
    | Step
    | Plan
    | File
    | Ask
    | Silence
    | Usage
    | ToolUse
)
