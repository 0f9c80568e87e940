"""The messages that a runner and a worker send each other.

A worker starts with `Load`, and answers `Loaded`, `Unloadable` or `NeedsFiles`. Then comes `Begin`, answered
by `Ready` or `Unready`; then any number of jobs; and last `Quit`.

A job starts with `Handle`, `Act` or `RunCheckup`. The worker sends `Started`, then any number of `HostCall`s,
each of which gets a `HostReply`, and last `Finished`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeAlias

from talkbridge.boundary import ActionJob, Attempt, Emitted, TaskJob, Traits
from talkbridge.common.settings import Key
from talkbridge.language import Message, Text
from talkbridge.processes.policy import Policy
from talkbridge.sdk.agent import Finding
from talkbridge.worker.wire import Decoder, tagged

TaggedOutput: TypeAlias = Annotated[Emitted, tagged(Emitted)]

TEMPORARY = "tmp"
"""The folder in an agent's own that is its `TMPDIR`."""

# From the runner.


@dataclass(frozen=True, slots=True)
class Secret:
    """What the bridge has read from a file that the agent's options name."""

    value: str = field(default="", repr=False)
    problem: str = ""
    is_hidden: bool = False
    """Whether a confined worker is kept from opening the file itself."""
    own_path: str | None = None
    """Set instead of `value` for a file in the agent's own folder, which the worker reads itself."""


@dataclass(frozen=True, slots=True)
class Load:
    """Import this agent, and fill its options."""

    agent: str
    handler: str
    config_folder: str
    """Where the agent's code and its options' relative paths start."""
    own_folder: str
    home: str
    """The bridge's home folder, which `~` in an option means."""
    options: dict[str, Any] = field(repr=False)
    secrets: dict[str, Secret]
    """By the file's name, as the options have it."""
    log_level: str
    policy: Policy | None
    """None if the agent is not confined."""
    as_asker: Sequence[str] = ()
    has_documents: bool = False


@dataclass(frozen=True, slots=True)
class Begin:
    """Enter the lifespan. It is sent only once every agent of the config has loaded."""


@dataclass(frozen=True, slots=True)
class Handle:
    """Start a job that calls the agent's handler or its `resume`."""

    job: int
    task: TaskJob


@dataclass(frozen=True, slots=True)
class Act:
    """Start a job that calls one method of an action."""

    job: int
    action: ActionJob

    @property
    def who(self) -> Message:
        """What a failure calls the code."""
        return Message(f"code.action_{self.action.method}")


@dataclass(frozen=True, slots=True)
class RunCheckup:
    """Start a job that runs the agent's `checkup`, for `doctor`."""

    job: int


@dataclass(frozen=True, slots=True)
class Stop:
    """Stop this job. It still ends with `Finished`."""

    job: int


@dataclass(frozen=True, slots=True)
class HostReply:
    """The reply to the `HostCall` of this number. A `failure` is raised in the agent's code."""

    number: int
    failure: Text | None = None
    answer: Any = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class MemoryUpdate:
    """The memory as it is saved now."""

    memory: dict[str, Any]
    changes: int
    """How many of this worker's changes it includes."""


@dataclass(frozen=True, slots=True)
class Ping:
    """Asks whether the worker's event loop still runs. `Pong` is the answer."""


@dataclass(frozen=True, slots=True)
class Quit:
    """Leave the lifespan, and exit."""


# From the worker.


@dataclass(frozen=True, slots=True)
class Loaded:
    """The agent has been imported. `files` are its own source files."""

    traits: Traits
    files: list[str]


@dataclass(frozen=True, slots=True)
class Unloadable:
    """The agent could not be imported, or its options were refused."""

    problems: list[tuple[Key, str]]
    """Each key is relative to the agent's section of the config."""
    files: list[str]


@dataclass(frozen=True, slots=True)
class NeedsFiles:
    """These of the `secrets` are plain files that the agent opens itself.

    A worker's confinement cannot be loosened, so the runner starts another that may read them.
    """

    names: list[str]


@dataclass(frozen=True, slots=True)
class Ready:
    """The lifespan has been entered, so the worker takes jobs."""

    faults: list[str]


@dataclass(frozen=True, slots=True)
class Unready:
    """The lifespan failed."""

    reason: str
    detail: str


@dataclass(frozen=True, slots=True)
class Started:
    """A job has begun. It is sent before any of the agent's code runs, so a job without it can be resent."""

    job: int
    timeout: float | None = None
    """An action's own timeout in seconds, which only the worker knows."""


@dataclass(frozen=True, slots=True)
class Spawned:
    """The agent's code has started a process."""

    job: int | None
    pid: int


@dataclass(frozen=True, slots=True)
class EmitOutputs:
    """Asks the core to give effect to these outputs, in their order."""

    outputs: Sequence[TaggedOutput]


@dataclass(frozen=True, slots=True)
class AnswerQuery:
    """Asks the core to answer a `Query`. Its fields are decoded once its class has been found."""

    kind: str
    fields: Any = field(repr=False)


HostRequest: TypeAlias = EmitOutputs | AnswerQuery | Finding


@dataclass(frozen=True, slots=True)
class HostCall:
    """A request from a job to the core. The job waits for the `HostReply` of the same number."""

    job: int
    number: int
    request: Annotated[HostRequest, tagged(HostRequest)]


@dataclass(frozen=True, slots=True)
class MemoryChange:
    """The memory as this worker last knew it to be saved, and as it is to be."""

    before: dict[str, Any]
    after: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Finished:
    """A job has ended."""

    job: int
    attempt: Attempt
    outputs: Sequence[TaggedOutput] = ()
    """What the handler returned. It travels with the result, which saves a round trip."""
    change: MemoryChange | None = None


@dataclass(frozen=True, slots=True)
class Pong:
    """The answer to a `Ping`, with what the agent's `faults` says just now."""

    faults: list[str]


@dataclass(frozen=True, slots=True)
class Logged:
    """A line for the daemon's log."""

    level: int
    event: str
    fields: dict[str, Any]


JobOrder: TypeAlias = Handle | Act | RunCheckup
ToWorker: TypeAlias = Load | Begin | JobOrder | Stop | HostReply | MemoryUpdate | Ping | Quit
ToRunner: TypeAlias = (
    Loaded
    | Unloadable
    | NeedsFiles
    | Ready
    | Unready
    | Started
    | Spawned
    | HostCall
    | Finished
    | Pong
    | Logged
)

TO_WORKER: Decoder[ToWorker] = Decoder(ToWorker)
TO_RUNNER: Decoder[ToRunner] = Decoder(ToRunner)
