"""The config's keys. A required key's description is the fix that its error shows."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ByteSize, ConfigDict, Field, PrivateAttr, SecretStr, model_validator

from talkbridge.action import ApprovalClass
from talkbridge.config import values
from talkbridge.config.errors import ConfigError, Source
from talkbridge.config.values import EVERYONE, Duration, Listed, MayBeEmpty, Name, Names, People, Text
from talkbridge.outputs import Sensitivity
from talkbridge.settings import Key

Style = Literal["snag", "chat"]
WebhookKind = Literal["command", "capture", "alertmanager", "uptime-kuma", "json"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class NextcloudConfig(Section):
    url: values.ServerUrl = Field(description="the server's address, as in https://cloud.example.com")
    user: Text = Field(description="the bot account's login name")
    app_password: SecretStr | None = None
    app_password_file: Path | None = None
    allow_http: bool = False
    ca_file: Path | None = None
    max_long_polls: int = Field(default=2, ge=0, le=100)
    max_attachment_size: ByteSize = ByteSize(25_000_000)
    wake_secret: SecretStr | None = None
    wake_secret_file: Path | None = None


class TranscribeConfig(Section):
    base_url: values.WebAddress = Field(description="the endpoint, as in http://127.0.0.1:8000/v1")
    model: Text = Field(description="the model's name on that server")
    api_key: SecretStr | None = None
    api_key_file: Path | None = None


class AgentConfig(Section):
    handler: Text = Field(description="module:name, as in my_agents:ops")
    users: People = Field(description="who may ask, as in [alice, group:staff], or everyone")
    approvers: People | None = None
    approval_room: Text | None = None
    refusal: Text | None = None
    transcribe: TranscribeConfig | None = None
    timeout: Duration = 600
    concurrency: int = Field(default=8, ge=1, le=1000)
    options: Annotated[dict[str, Any], MayBeEmpty] = Field(default={}, repr=False)
    name: str | None = None
    spoken_name: str | None = None
    aliases: Names = ()
    sensitivity: Sensitivity = "personal"
    ask_timeout: Annotated[Duration, Field(ge=1, le=300)] = 20
    face_id: Annotated[tuple[ApprovalClass, ...], Listed] = ("destructive",)


class RoomConfig(Section):
    token: values.RoomToken | None = None
    match: Literal["direct", "group"] | None = None
    agent: Text = Field(description="the name of one of the agents")
    style: Style = "snag"
    respond: Literal["always", "mention"] = "always"
    users: People | None = None
    approvers: People | None = None

    @model_validator(mode="after")
    def _fill_defaults_of_a_match(self) -> Self:
        if self.match and "style" not in self.model_fields_set:
            self.style = "chat"
        if self.match == "group" and "respond" not in self.model_fields_set:
            self.respond = "mention"
        return self


class ScheduleConfig(Section):
    room: Text = Field(description="the name of one of the rooms")
    cron: values.Cron = Field(description='when to run, as in "0 7 * * *"')
    timezone: values.TimeZone = Field(description="a time zone, as in Europe/London or UTC")
    text: Text = Field(description="what to ask the room's agent")


class ApiConfig(Section):
    listen: values.ListenAddress = values.Address("127.0.0.1", 8750)
    public_url: values.WebAddress | None = None
    ntfy_url: values.WebAddress | None = Field(default=None, repr=False)
    ntfy_token: SecretStr | None = None
    ntfy_token_file: Path | None = None


class WebhookConfig(Section):
    kind: WebhookKind = Field(description="command, capture, alertmanager, uptime-kuma or json")
    agent: Text | None = Field(default=None, description="the name of one of the agents")
    user: Text | None = Field(default=None, description="the user id that the webhook acts as")
    room: Text | None = Field(default=None, description="the name of a room that has a token")
    secret: SecretStr | None = None
    secret_file: Path | None = None


class Config(Section):
    nextcloud: Annotated[NextcloudConfig | None, MayBeEmpty] = None
    state_dir: Path = Path("state")
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    agents: Annotated[dict[Name, AgentConfig], MayBeEmpty] = Field(
        min_length=1, description="at least one agent, with its handler and users"
    )
    rooms: Annotated[dict[Name, RoomConfig], MayBeEmpty] = {}
    schedules: Annotated[dict[Name, ScheduleConfig], MayBeEmpty] = {}
    api: Annotated[ApiConfig | None, MayBeEmpty] = None
    webhooks: Annotated[dict[Name, WebhookConfig], MayBeEmpty] = {}

    _source: Source = PrivateAttr(default_factory=lambda: Source(Path("talkbridge.yaml"), b""))

    @property
    def path(self) -> Path:
        return self._source.path

    def error(self, key: Key, problem: str) -> ConfigError:
        """An error that points at the key's line in the file."""
        return ConfigError(self._source.describe(key, problem))

    @cached_property
    def room_names(self) -> dict[str, str]:
        """Names by token. The store knows rooms by token, so that a room can be renamed."""
        return {room.token: name for name, room in self.rooms.items() if room.token}

    def room(self, token: str) -> RoomConfig | None:
        return self.rooms.get(self.room_names.get(token, ""))

    def may_approve(self, user: str, agent: str, token: str | None = None) -> bool:
        if agent not in self.agents or user not in (self.agents[agent].approvers or ()):
            return False
        if token is None:
            return True
        room = self.room(token)
        return bool(room and room.agent == agent and (room.approvers is None or user in room.approvers))

    def may_ask(self, user: str, agent: str, token: str | None = None) -> bool:
        """An approver is also a user."""
        if agent not in self.agents:
            return False
        if not (_lists(self.agents[agent].users, user) or self.may_approve(user, agent)):
            return False
        if token is None:
            return True
        room = self.room(token)
        if not room or room.agent != agent:
            return False
        return room.users is None or _lists(room.users, user) or self.may_approve(user, agent, token)

    def is_listed(self, actor: str, token: str) -> bool:
        """Whether this member may ask the room's agent. A slash marks a guest, a bot or a group."""
        room = self.room(token)
        return bool(room and "/" not in actor and self.may_ask(actor, room.agent, token))


def _lists(users: tuple[str, ...], user: str) -> bool:
    return user in users or EVERYONE in users
