"""What an agent gives back."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeAlias, cast, get_args

from talkbridge.language import Message, Text, english
from talkbridge.sdk.action import Action

Sensitivity = Literal["personal", "private"]


class _ShownError(Exception):
    """An exception whose text is shown to a person. `str(error)` is that text in English."""

    @cached_property  # not a `property`, so that a subclass may still set an attribute of this name
    def text(self) -> Text:
        """The bridge's own `Message` if it was raised with one, and otherwise the author's words."""
        return cast(Message, self.args[0]) if self._has_message() else str(self)

    def __str__(self) -> str:
        return english(self.args[0]) if self._has_message() else super().__str__()

    def _has_message(self) -> bool:
        return len(self.args) == 1 and isinstance(self.args[0], Message)


class Failed(_ShownError):
    """A failure whose text the person sees. Any other exception shows no detail."""


class Unknown(_ShownError):
    """Raised by an action's `run` that cannot tell whether it took effect. The person sees its text."""


@dataclass(frozen=True, slots=True)
class Reply:
    """The answer, when a plain string is not enough."""

    text: Text
    _: KW_ONLY
    sensitivity: Sensitivity = "personal"
    detail_url: str | None = None

    def __post_init__(self) -> None:
        if self.sensitivity not in get_args(Sensitivity):  # a misspelt "private" would be a leak
            raise ValueError(f"sensitivity is {self.sensitivity!r}: use 'personal' or 'private'")


@dataclass(frozen=True, slots=True)
class Notice:
    """News that stands on its own: in Snag style, a `Done:` line."""

    text: Text
    ok: bool = True


@dataclass(frozen=True, slots=True)
class Card:
    """Detail for the screen. Snag does not speak it."""

    text: Text


@dataclass(frozen=True, slots=True)
class Confirmation:
    """A short acknowledgement. Snag does not take it for the answer."""

    text: Text


@dataclass(frozen=True, slots=True)
class Proposal:
    """Ask a person to approve an action. `state` is any JSON value, handed back to `resume`."""

    action: Action
    evidence: Text = ""
    state: Any = None
    _: KW_ONLY
    alert: str | None = None
    """The `id` of the alert that this would fix. It is withdrawn when that alert resolves."""
    reason: str = ""
    """The asker's own words on why they want it. Unlike `evidence`, an approval room sees them."""


@dataclass(frozen=True, slots=True)
class Step:
    """What the agent is doing now, in a few plain words: "checking the containers"."""

    text: Text


@dataclass(frozen=True, slots=True)
class Todo:
    """One entry of a `Plan`."""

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
    caption: Text = ""


@dataclass(frozen=True, slots=True)
class Ask:
    """A question, as the reply. For an hour, the chat's next request has it as `request.asked`."""

    text: Text
    _: KW_ONLY
    choices: Sequence[str] = ()
    state: Any = None
    """Any JSON value."""

    def __post_init__(self) -> None:
        if isinstance(self.choices, str):
            raise TypeError('choices takes a list, as in ["web1", "web2"]')


@dataclass(frozen=True, slots=True)
class Reminder:
    """Words that the bridge says to the asker later: once `at` a time, or at each time of a `cron` line."""

    text: str
    _: KW_ONLY
    at: datetime | None = None
    """A time without a zone is in the asker's, as a cron line is."""
    cron: str = ""
    ask: bool = False
    """Whether the text is then handed to the agent, as that person's request."""

    def __post_init__(self) -> None:
        if bool(self.at) == bool(self.cron):
            raise TypeError("a reminder takes either `at` or `cron`")
        if self.at and not isinstance(self.at, datetime):
            raise TypeError("`at` takes a datetime, as in request.now + timedelta(hours=1)")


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


@dataclass(frozen=True, slots=True)
class CalledTool:
    """One call of a tool, with its arguments as JSON and what the model was told of it."""

    tool: str
    arguments: str
    result: str
    id: str = ""
    """What the model called this call."""


@dataclass(frozen=True, slots=True)
class ToolRound:
    """The calls that a model made in one turn, for the chat's `history`. Nobody in the room sees them."""

    calls: Sequence[CalledTool]
    text: str = ""
    """What the model said with them."""


Output: TypeAlias = (
    Text
    | Reply
    | Notice
    | Card
    | Confirmation
    | Proposal
    | Step
    | Plan
    | File
    | Ask
    | Reminder
    | Silence
    | Usage
    | ToolUse
    | ToolRound
)
