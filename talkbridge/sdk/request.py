"""What an agent is given: a request, and later the outcomes of its proposals."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from talkbridge.common.styles import SPOKEN
from talkbridge.sdk.action import Action
from talkbridge.sdk.attachment import Attachment
from talkbridge.sdk.queries import Query, SendQuery, from_thread, without_daemon

Ending = Literal["done", "failed", "unknown", "denied", "expired", "withdrawn", "stale"]


@dataclass(frozen=True, slots=True)
class Turn:
    """One earlier message of the same chat."""

    role: Literal["user", "agent"]
    text: str


@dataclass(frozen=True, slots=True)
class Said:
    """One message of the room, by anyone."""

    user: str | None
    """The user id. A guest, a bot or someone from another server has none."""
    name: str
    """The display name. Anyone can choose any, so it proves nothing."""
    text: str
    at: datetime


@dataclass(frozen=True, slots=True)
class Asked:
    """The question that this request follows."""

    text: str
    state: Any = None
    choice: str | None = None
    """The choice that the request names, by its name or its number."""


@dataclass(frozen=True, slots=True)
class ReadRoom(Query[Sequence[Said]]):
    """Asks for at most this many of the room's earlier messages, oldest first."""

    limit: int


@dataclass(frozen=True, slots=True)
class Request:
    """One message for an agent to answer, with what the bridge knows about it."""

    text: str
    _: KW_ONLY
    user: str | None = None
    """The user id. A schedule's or an alert's request has none."""
    user_name: str = ""
    """The display name, for greetings only: anyone can choose any."""
    agent: str = ""
    style: str | None = None
    """The room's style, "snag" or "chat". None outside a room."""
    direct: bool = False
    """Whether the room is a one-to-one chat."""
    channel: str = "talk"
    """One of "talk", "api", "webhook" and "schedule"."""
    room: str | None = None
    """The room's name in the config."""
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    """When the task began, in the asker's time zone. A schedule's is in its own."""
    zone_assumed: bool = True
    """Whether that zone is only a default, because the asker's own is not known."""
    language: str = "en"
    """The asker's language, such as "de"."""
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
    folder: Path = field(default_factory=Path.cwd)
    """The agent's own folder, which lasts. No other agent can read it."""
    asked: Asked | None = None
    stopping: threading.Event = field(default_factory=threading.Event, repr=False, compare=False)
    """Set when the task has timed out or been stopped."""
    _send: SendQuery = field(default=without_daemon, repr=False, compare=False)

    @property
    def spoken(self) -> bool:
        """Whether the answer may be read aloud: in a room of Snag's, or outside any room."""
        return self.style is None or self.style in SPOKEN

    def conversation(self, limit: int = 50) -> Sequence[Said]:
        """For a sync handler: the messages before this one in its room or thread, oldest first."""
        return from_thread("conversation", lambda: self.aconversation(limit))

    async def aconversation(self, limit: int = 50) -> Sequence[Said]:
        """The same, for an async handler. Raises `Failed` if the room cannot be read."""
        return () if self._send is without_daemon else await self._send(ReadRoom(int(limit)))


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
