"""All that passes between the core and an agent's code. It is data only, so it can cross to a process."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

import anyio

from talkbridge.common.text import storable
from talkbridge.language import Text
from talkbridge.sdk.action import ApprovalClass
from talkbridge.sdk.attachment import Attached
from talkbridge.sdk.outputs import (
    Ask,
    CalledTool,
    Card,
    Confirmation,
    Notice,
    Plan,
    Reply,
    Silence,
    Step,
    ToolRound,
    ToolUse,
    Usage,
)
from talkbridge.sdk.queries import Query
from talkbridge.sdk.request import Asked, Ending, TurnKind

A = TypeVar("A")

LARGEST_FILE = 25_000_000  # bytes, of a file that an agent sends
LONGEST_REPORT = 20_000  # characters, of an action's result or of a failure

Method = Literal["check", "run", "verify"]


@dataclass(frozen=True, slots=True)
class ActionRule:
    """Who must approve one of an agent's actions, for `doctor`. `name` is what the admin calls the action."""

    name: str
    quorum: int = 1
    approvers: tuple[str, ...] | None = None
    approve_own: bool = True


@dataclass(frozen=True, slots=True, kw_only=True)
class Traits:
    """What the daemon knows of an agent without importing its code."""

    description: Text = ""
    examples: Sequence[str] = ()
    serial: bool = False
    repeatable: bool = False
    resumes: bool = False
    approval_classes: Sequence[ApprovalClass] = ()
    """The approval classes of those of its actions that approvers decide."""
    confirm_phrases: Sequence[str] = ()
    rules: Sequence[ActionRule] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    """What a person is shown of an action, and so all that their approval covers.

    Two are compared with `==`. The bridge's own part of a text is a `Message`, so no catalogue affects that.
    """

    action: str
    fields: str
    summary: Text
    """What will be done, with every field but the target."""
    target: str
    verification: Text | None
    """What `verify` looks for. None if the action has no `verify` and names nothing."""
    approval_class: ApprovalClass
    confirm_phrase: str
    quorum: int = 1
    approvers: tuple[str, ...] | None = None
    """The users and groups who may decide it, out of the agent's approvers. None is all of them."""
    approve_own: bool = True
    asker_decides: bool = False
    """Whether only its asker sees and decides it, whoever the approvers are."""
    prepared: str = field(default="", compare=False)
    """For an action that the daemon runs, what it worked out. That may differ each time, as a new id does."""
    abridged: bool = False
    """Whether the summary shows only the start of long values. Approvers then get `fields` as a file."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Proposed:
    """A `Proposal`, with its action turned into terms."""

    terms: Terms
    outline: Text
    """The same terms for the screen: what will be done, and then a line for each other field."""
    evidence: Text
    state: Any
    expires_in: float
    alert: str | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Shared:
    """A `File`, with its content read."""

    name: str
    content: bytes = field(repr=False)
    caption: Text


# A plain string becomes a `Reply`, and each of a plan's entries a `Todo`.
Emitted: TypeAlias = (
    Reply
    | Notice
    | Card
    | Confirmation
    | Proposed
    | Step
    | Plan
    | Shared
    | Ask
    | Silence
    | Usage
    | ToolUse
    | ToolRound
)


class PastTurn(NamedTuple):
    """A `Turn`, with its task's id. Each job carries dozens, and tuples cross much faster than objects."""

    role: Literal["user", "agent"]
    text: str
    kind: TurnKind = "message"
    at: float = 0
    message_id: int | None = None
    task: int = 0
    rounds: str = ""
    """As they are stored, so that the daemon need not parse them. See `rounds_from_json`."""
    quote: str | None = None
    attachments: Sequence[Attached] = ()


def round_to_json(round_: ToolRound) -> str:
    calls = [(call.tool, call.arguments, call.result, call.id) for call in round_.calls]
    return storable(json.dumps([round_.text, calls], ensure_ascii=False, separators=(",", ":")))


def rounds_from_json(rounds: str) -> Sequence[ToolRound]:
    """The rounds in what `round_to_json` made of each, joined by commas."""
    parsed = json.loads(f"[{rounds}]") if rounds else ()
    return tuple(ToolRound([CalledTool(*call) for call in calls], text) for text, calls in parsed)


@dataclass(frozen=True, slots=True, kw_only=True)
class Ended:
    """An `Outcome`, with terms in place of its action."""

    number: int
    terms: Terms
    status: Ending
    text: str
    decided_by: str | None
    state: Any
    data: Any
    order: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskJob:
    """A call of an agent's handler or, with `outcomes`, of its `resume`."""

    task: int
    text: str
    user: str | None
    user_name: str
    channel: str
    room: str | None
    style: str | None
    room_title: str = ""
    direct: bool = False
    now: float = 0
    zone: str = "UTC"
    zone_assumed: bool = True
    language: str = "en"
    context: Mapping[str, Any]
    attachments: Sequence[Attached]
    quote: str | None
    history: Sequence[PastTurn]
    history_cut: bool = False
    personal: bool = False
    has_documents: bool = False
    has_token_limit: bool = False
    notes: str = ""
    """As JSON, if the asker has any."""
    asked: Asked | None
    out_of_tokens: Text | None = None
    outcomes: Sequence[Ended] | None


@dataclass(frozen=True, slots=True, kw_only=True)
class ActionJob:
    """A call of one of an action's methods. It fails unless today's code reads the terms as they were."""

    method: Method
    number: int
    terms: Terms
    approvers: Sequence[str]
    """In the order of their approvals."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt:
    """How a job ended."""

    ending: Literal["returned", "failed", "cut short", "stopped"]
    """"cut short" is a timeout, a worker's death or `Unknown`: nobody knows how far the code got."""
    text: Text = ""
    """Why it did not return, or what `run` said, in words that the person may see."""
    detail: str = ""
    """For the admin alone, when the text cannot give the cause: a traceback, or how the worker died."""
    verdict: bool | None = None
    """What `check` or `verify` returned. None if the action has no `verify`."""
    data: Any = None
    """The `data` of the `Result` that `run` returned."""


class Host(Protocol):
    """What the core does for one task while its handler runs. A `Failed` is raised in the agent's code."""

    async def emit(self, output: Emitted) -> None:
        """Returns once the output has had its effect."""

    async def answer(self, query: Query[A]) -> A:
        """The answer to one of the task's queries."""


class Memories(Protocol):
    """Where each agent's `memory` is kept."""

    def load(self, agent: str) -> dict[str, Any]:
        """The agent's saved memory, which is empty at first."""

    def save(self, agent: str, memory: dict[str, Any]) -> None:
        """Replace the agent's saved memory."""


class Runner(Protocol):
    """Runs agents' code. Whatever that code does, each call returns an `Attempt`."""

    @property
    def traits(self) -> Mapping[str, Traits]:
        """The traits of each agent in the config, by its name."""

    async def handle(
        self, agent: str, job: TaskJob, host: Host, *, timeout: float, stop: anyio.Event
    ) -> Attempt:
        """Call the handler or `resume`, for at most `timeout` seconds or until `stop` is set.

        Changes to `memory` are saved before this returns, and `host` is not called afterwards.
        """

    async def act(self, agent: str, job: ActionJob, *, stop: anyio.Event, overdue: anyio.Event) -> Attempt:
        """Call one method of an action, until it ends or `stop` is set.

        The action's own `timeout` cuts `check` and `verify` short. For `run` it only sets `overdue`.
        """
