"""What an agent is given: a request, and later the outcomes of its proposals."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from talkbridge.common.styles import SPOKEN
from talkbridge.language import Text
from talkbridge.sdk.action import Action
from talkbridge.sdk.attachment import Attached, Attachment, attachments_of
from talkbridge.sdk.documents import TeamDocuments
from talkbridge.sdk.outputs import ToolRound
from talkbridge.sdk.queries import Query, SendQuery, from_thread, without_daemon

if TYPE_CHECKING:
    from talkbridge.sdk.nextcloud import Nextcloud

Ending = Literal["done", "failed", "unknown", "denied", "expired", "withdrawn", "stale"]
TurnKind = Literal["message", "proposal", "stop", "failure"]


@dataclass(frozen=True, slots=True)
class Said:
    """One message of the room, by anyone."""

    user: str | None
    """The user id. A guest, a bot or someone from another server has none."""
    name: str
    """The display name. Anyone can choose any, so it proves nothing."""
    text: str
    at: datetime
    """In the time zone of `Request.now`."""
    _: KW_ONLY
    attachments: Sequence[Attachment] = ()
    id: int = 0
    reply_to: int | None = None
    """The id of the message that it replies to."""
    by_bot: bool = False
    """Whether this bridge's own account said it."""


@dataclass(frozen=True, slots=True)
class Turn:
    """One thing that happened earlier in the same chat. Two are equal if their roles and texts are."""

    role: Literal["user", "agent"]
    text: str
    """What was said or, for any `kind` but "message", a note in brackets on what happened."""
    _: KW_ONLY
    kind: TurnKind = field(default="message", compare=False)
    at: datetime | None = field(default=None, compare=False)
    """The `now` of its request."""
    message_id: int | None = field(default=None, compare=False)
    """The `Said.id` of its request, if that was a message in a room."""
    quote: str | None = field(default=None, compare=False)
    attachments: Sequence[Attachment] = field(default=(), compare=False)
    rounds: Sequence[ToolRound] = field(default=(), compare=False)
    """The tool calls that came before an agent's turn."""


@dataclass(frozen=True, slots=True)
class Asked:
    """The question that this request follows."""

    text: str
    state: Any = None
    choice: str | None = None
    """The choice that the request names, by its name or its number."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RoomMessage:
    """A `Said`, as plain data."""

    id: int
    user: str | None
    name: str
    text: str
    at: float
    files: Sequence[Attached] = ()
    reply_to: int | None = None
    by_bot: bool = False


@dataclass(frozen=True, slots=True)
class ReadRoom(Query[Sequence[RoomMessage]]):
    """Asks for the latest of the room's earlier messages that match, oldest first."""

    limit: int
    since: float | None = None
    until: float | None = None
    words: str = ""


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
    room_title: str = ""
    """What Talk calls the room. Whoever makes a room can choose any title."""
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
    history_cut: bool = False
    """Whether earlier turns have given way."""
    memory: dict[str, Any] = field(default_factory=dict)
    """JSON values shared by all of the agent's tasks, saved when each task ends."""
    notes: dict[str, Any] = field(default_factory=dict)
    """JSON values that the agent keeps about this asker, saved when the task ends."""
    folder: Path = field(default_factory=Path.cwd)
    """The agent's own folder, which lasts. No other agent can read it."""
    asked: Asked | None = None
    out_of_tokens: Text | None = None
    """For an agent with `checks_tokens`: the reason to give, if the asker has used their `daily_tokens`."""
    stopping: threading.Event = field(default_factory=threading.Event, repr=False, compare=False)
    """Set when the task has timed out or been stopped."""
    _has_documents: bool = field(default=False, repr=False, compare=False)
    _send: SendQuery = field(default=without_daemon, repr=False, compare=False)
    _personal: threading.Event = field(default_factory=threading.Event, repr=False, compare=False)

    @property
    def personal(self) -> bool:
        """Whether the chat holds the asker's own data: this task has asked for some, or is shown some."""
        return self._personal.is_set()

    @property
    def spoken(self) -> bool:
        """Whether the answer may be read aloud: in a room of Snag's, or outside any room."""
        return self.style is None or self.style in SPOKEN

    @property
    def nextcloud(self) -> "Nextcloud":
        """The asker's own files, calendars and tasks, as far as the agent's `as_asker` allows."""
        from talkbridge.sdk.nextcloud import Nextcloud  # an agent that never asks starts faster

        return Nextcloud(self._send, self.now.tzinfo)

    @property
    def documents(self) -> TeamDocuments:
        """The team's documents, as far as the agent's `documents:` lets the asker read them."""
        return TeamDocuments(self._send, self._has_documents)

    def conversation(
        self,
        limit: int = 50,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        words: str = "",
    ) -> Sequence[Said]:
        """For a sync handler: the latest messages before this one in its room or thread, oldest first.

        Each is from `since` to just before `until`, and has all the `words` in its text or its file's name.
        """
        return from_thread(
            "conversation", lambda: self.aconversation(limit, since=since, until=until, words=words)
        )

    async def aconversation(
        self,
        limit: int = 50,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        words: str = "",
    ) -> Sequence[Said]:
        """The same, for an async handler. Raises `Failed` if the room cannot be read."""
        if self._send is without_daemon:
            return ()
        query = ReadRoom(int(limit), self._timestamp(since), self._timestamp(until), words)
        return [self._said(message) for message in await self._send(query)]

    def _timestamp(self, at: datetime | None) -> float | None:
        """The time in seconds since the epoch. One with no zone is read in the asker's."""
        return at.replace(tzinfo=at.tzinfo or self.now.tzinfo).timestamp() if at else None

    def _said(self, message: RoomMessage) -> Said:
        return Said(
            message.user,
            message.name,
            message.text,
            datetime.fromtimestamp(message.at, self.now.tzinfo),
            attachments=attachments_of(message.files, self._send, message=message.id),
            id=message.id,
            reply_to=message.reply_to,
            by_bot=message.by_bot,
        )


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
    order: int | None = None
    """1 if its action was the first of these to begin, 2 for the second, and None if it never began."""
