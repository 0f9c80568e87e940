"""What a runner and a worker say to each other.

Load → Loaded | Unloadable | NeedsFiles; Begin → Ready | Unready; then any number of jobs; then Quit.
A job is Handle | Act | Examine → Started → any number of needs, each with its Answer → Finished.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeAlias

from talkbridge.boundary import ActionJob, Attempt, Emitted, TaskJob, Traits
from talkbridge.common.settings import Key
from talkbridge.language import Message, Text
from talkbridge.processes.policy import Policy
from talkbridge.sdk.agent import Finding
from talkbridge.sdk.request import Said
from talkbridge.worker.wire import Reader, tagged

Tagged: TypeAlias = Annotated[Emitted, tagged(Emitted)]

TEMPORARY = "tmp"
"""The folder in an agent's own that is its `TMPDIR`."""

# From the runner.


@dataclass(frozen=True, slots=True)
class Secret:
    """What the bridge has read from a file that the agent's options name."""

    value: str = field(default="", repr=False)
    problem: str = ""
    exists: bool = True


@dataclass(frozen=True, slots=True)
class Load:
    agent: str
    handler: str
    config_folder: str
    """Where the agent's code and its options' relative paths start."""
    own_folder: str
    home: str
    """The bridge's."""
    options: dict[str, Any] = field(repr=False)
    secrets: dict[str, Secret]
    """By the file's name, as the options have it."""
    log_level: str
    policy: Policy | None
    """None if the agent is not confined."""


@dataclass(frozen=True, slots=True)
class Begin:
    """Enter the lifespan. It is sent only once every agent of the config has loaded."""


@dataclass(frozen=True, slots=True)
class Handle:
    job: int
    task: TaskJob


@dataclass(frozen=True, slots=True)
class Act:
    job: int
    action: ActionJob

    @property
    def who(self) -> Message:
        """What a failure calls the code."""
        return Message(f"code.action_{self.action.method}")


@dataclass(frozen=True, slots=True)
class Examine:
    """Run the agent's `checkup`."""

    job: int


@dataclass(frozen=True, slots=True)
class Stop:
    job: int


@dataclass(frozen=True, slots=True)
class Answer:
    need: int
    failure: Text | None = None
    content: bytes = field(default=b"", repr=False)
    said: Sequence[Said] = ()


@dataclass(frozen=True, slots=True)
class Remember:
    """The memory as it is saved."""

    memory: dict[str, Any]
    changes: int
    """How many of this worker's changes it includes."""


@dataclass(frozen=True, slots=True)
class Ping:
    pass


@dataclass(frozen=True, slots=True)
class Quit:
    """Leave the lifespan, and exit."""


# From the worker.


@dataclass(frozen=True, slots=True)
class Loaded:
    traits: Traits
    files: list[str]


@dataclass(frozen=True, slots=True)
class Unloadable:
    problems: list[tuple[Key, str]]
    """Each key is relative to the agent's section of the config."""
    files: list[str]


@dataclass(frozen=True, slots=True)
class NeedsFiles:
    """These of the `secrets` are files that the agent opens itself, which takes a worker with other rules."""

    names: list[str]


@dataclass(frozen=True, slots=True)
class Ready:
    faults: list[str]


@dataclass(frozen=True, slots=True)
class Unready:
    """The lifespan failed."""

    reason: str
    detail: str


@dataclass(frozen=True, slots=True)
class Started:
    """Written before any of the agent's code runs, so a job without it can safely be sent again."""

    job: int
    timeout: float | None = None
    """An action's own, which only the worker knows."""


@dataclass(frozen=True, slots=True)
class Spawned:
    """The agent's code has started a process."""

    job: int | None
    pid: int


@dataclass(frozen=True, slots=True)
class Emit:
    output: Tagged


@dataclass(frozen=True, slots=True)
class Download:
    attachment: int


@dataclass(frozen=True, slots=True)
class ReadRoom:
    limit: int


Wanted: TypeAlias = Emit | Download | ReadRoom | Finding


@dataclass(frozen=True, slots=True)
class Need:
    """Something that a job waits for."""

    job: int
    need: int
    wanted: Annotated[Wanted, tagged(Wanted)]


@dataclass(frozen=True, slots=True)
class Change:
    """The memory as this worker last knew it to be saved, and as it is to be."""

    before: dict[str, Any]
    after: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Finished:
    job: int
    attempt: Attempt
    outputs: Sequence[Tagged] = ()
    """What the handler returned. It travels with the result, which saves a round trip."""
    change: Change | None = None


@dataclass(frozen=True, slots=True)
class Pong:
    faults: list[str]


@dataclass(frozen=True, slots=True)
class Logged:
    level: int
    event: str
    fields: dict[str, Any]


Order: TypeAlias = Handle | Act | Examine
ToWorker: TypeAlias = Load | Begin | Order | Stop | Answer | Remember | Ping | Quit
ToRunner: TypeAlias = (
    Loaded | Unloadable | NeedsFiles | Ready | Unready | Started | Spawned | Need | Finished | Pong | Logged
)

TO_WORKER: Reader[ToWorker] = Reader(ToWorker)
TO_RUNNER: Reader[ToRunner] = Reader(ToRunner)
