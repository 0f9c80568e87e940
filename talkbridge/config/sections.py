"""The config's keys. Editors show each description, and so does the error for a key that is missing."""

from collections import ChainMap
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ByteSize, Field, PrivateAttr, SecretStr, model_validator

from talkbridge.common.fields import (
    Duration,
    Filled,
    InSeconds,
    Listed,
    MayBeEmpty,
    Name,
    Names,
    Section,
    Text,
    WebAddress,
)
from talkbridge.common.people import People
from talkbridge.common.settings import Key
from talkbridge.common.styles import ALWAYS_ENGLISH, DEFAULT_STYLE, DEFAULT_STYLE_WITH_MATCH, STYLES
from talkbridge.config import values
from talkbridge.config.errors import ConfigError, ConfigSource
from talkbridge.config.secret_files import SecretFiles, find_secret_files
from talkbridge.language.catalogue import ENGLISH, FILES
from talkbridge.sdk.action import ApprovalClass
from talkbridge.sdk.nextcloud import Scope
from talkbridge.sdk.outputs import Sensitivity

WebhookKind = Literal["command", "capture", "alertmanager", "uptime-kuma", "json"]


class NextcloudConfig(Section):
    """The server, and the bot's account on it."""

    url: values.ServerUrl = Field(description="the server's address, as in https://cloud.example.com")
    public_url: values.ServerUrl | None = Field(
        default=None, description="the address at which people open the server, if that is not `url`"
    )
    user: Text = Field(description="the bot account's login name")
    app_password: SecretStr | None = Field(
        default=None, description="the bot's app password; safer in `app_password_file`"
    )
    app_password_file: Path | None = Field(default=None, description="a file with the bot's app password")
    allow_http: bool = Field(default=False, description="whether plain http may go to another machine")
    ca_file: Path | None = Field(default=None, description="a private CA's certificate, as a PEM file")
    max_long_polls: int = Field(
        default=2, ge=0, le=100, description="the most PHP workers that waiting polls may hold"
    )
    max_attachment_size: ByteSize = Field(
        default=ByteSize(25_000_000), description="the largest file to download, as in 25MB"
    )
    wake_secret: SecretStr | None = Field(
        default=None, description="the secret of Talk's wake-up calls; needs `api`"
    )
    wake_secret_file: Path | None = Field(default=None, description="a file with `wake_secret`")


class TranscribeConfig(Section):
    """A server that turns voice messages into text."""

    base_url: WebAddress = Field(description="the endpoint, as in http://127.0.0.1:8000/v1")
    model: Text = Field(description="the model's name on that server")
    api_key: SecretStr | None = Field(default=None, description="the server's key; safer in `api_key_file`")
    api_key_file: Path | None = Field(default=None, description="a file with the server's key")


class AgentConfig(Section):
    """One agent: its code, who may use it, and its limits."""

    handler: Text = Field(description="the code to run, as in my_agents:ops or talkbridge.agents:openai")
    users: People = Field(description="who may ask, as in [alice, group:staff], or everyone")
    approvers: People | None = Field(default=None, description="who may approve, as in [alice, group:it]")
    approve_own: bool = Field(default=True, description="whether the asker's own approval counts")
    approval_room: Text | None = Field(
        default=None, description="the room for proposals made where no approver is"
    )
    escalate_after: Duration | Literal["never"] = Field(
        default=900.0, description="how long until an undecided proposal goes to the approval room, or never"
    )
    refusal: Annotated[Text | None, Filled] = Field(
        default=None, description="what a stranger is told once a day, in a direct chat or after a mention"
    )
    transcribe: TranscribeConfig | None = Field(
        default=None, description="a server that turns voice messages into text"
    )
    timeout: Duration = Field(default=600, description="how long one task may take, as in 90s or 10m")
    concurrency: int = Field(default=8, ge=1, le=1000, description="how many of its tasks run at once")
    daily_tokens: Annotated[int | None, Filled] = Field(
        default=None, ge=1, description="how many tokens each person may use in a day, as in 200000"
    )
    confine: bool = Field(
        default=True, description="whether it is kept from the bridge's files and secrets; sudo needs false"
    )
    writable: Annotated[tuple[Path, ...], Listed] = Field(
        default=(), description="files and folders beside the config that it may change"
    )
    as_asker: Annotated[tuple[Scope, ...], Listed] = Field(
        default=(), description="what it may use for someone who has said `connect`, as in [files, calendar]"
    )
    documents: Annotated[dict[str, People], BeforeValidator(values.by_folder)] = Field(
        default={}, description="who may get answers from each of the bot's folders, as in Handbook: everyone"
    )
    options: Annotated[dict[str, Any], MayBeEmpty] = Field(
        default={}, repr=False, description="the handler's own settings"
    )
    name: str | None = Field(default=None, description="the name that the Snag app shows")
    spoken_name: str | None = Field(default=None, description="the name that the Snag app says")
    aliases: Names = Field(default=(), description="other names that the Snag app listens for")
    sensitivity: Sensitivity = Field(default="personal", description="how private its answers are")
    ask_timeout: Annotated[float, Field(ge=1, le=300), InSeconds] = Field(
        default=20, description="how long the Snag app waits for an answer, up to 5m"
    )
    face_id: Annotated[tuple[ApprovalClass, ...], Listed] = Field(
        default=("destructive",),
        description="the approval classes that need Face ID once a phone is registered",
    )

    @property
    def runbook_names(self) -> list[str]:
        """The names under `options.commands`, which is where the ready-made agents have their runbooks."""
        commands = self.options.get("commands")
        return list(map(str, commands)) if isinstance(commands, dict) else []


AUTO = "auto"
_LANGUAGES = ChainMap[str, Any]({AUTO: None}, FILES)


class RoomConfig(Section):
    """One Talk room, or all the rooms of one kind, and the agent that answers there."""

    token: values.RoomToken | None = Field(default=None, description="the room's link, or the token in it")
    match: Literal["direct", "group"] | None = Field(
        default=None, description="in place of `token`: every direct chat, or every other room"
    )
    agent: Text = Field(description="the name of one of the agents")
    style: Annotated[str, values.KeyOf(STYLES)] = Field(
        default=DEFAULT_STYLE,
        description="chat for people, the default with `match`, or snag for the Snag app",
    )
    language: Annotated[str, values.KeyOf(_LANGUAGES)] = Field(
        default=AUTO,
        description="a language's code for the bridge's own words here, or auto for each person's own",
    )
    respond: Literal["always", "mention"] = Field(
        default="always", description="which messages to take; mention is the default with `match: group`"
    )
    users: People | None = Field(default=None, description="who may ask here, out of the agent's users")
    approvers: People | None = Field(
        default=None, description="who may approve here, out of the agent's approvers"
    )

    @property
    def chosen_language(self) -> str | None:
        """The language that the admin has set for everyone here, if the style leaves a choice."""
        return None if self.language == AUTO or self.style in ALWAYS_ENGLISH else self.language

    @model_validator(mode="after")
    def _fill_defaults_of_a_match(self) -> Self:
        if self.match and "style" not in self.model_fields_set:
            self.style = DEFAULT_STYLE_WITH_MATCH
        if self.match == "group" and "respond" not in self.model_fields_set:
            self.respond = "mention"
        return self

    @model_validator(mode="after")
    def _check_language(self) -> Self:
        if self.style in ALWAYS_ENGLISH:
            if self.language not in (AUTO, ENGLISH):
                raise ValueError(f"a room in {self.style} style is always in English: remove `language`")
            self.language = ENGLISH
        return self


class ScheduleConfig(Section):
    """A request that is made at set times."""

    room: Text = Field(description="the name of a room that has a token")
    cron: values.Cron = Field(description='when to run, as in "0 7 * * *"')
    timezone: values.TimeZone = Field(description="a time zone, as in Europe/London or UTC")
    text: Text = Field(description="what to ask the room's agent")


class ApiConfig(Section):
    """The port for the API, webhooks, health and metrics."""

    listen: values.ListenAddress = Field(
        default=values.Address("127.0.0.1", 8750), description="the host and port for plain HTTP"
    )
    public_url: WebAddress | None = Field(
        default=None, description="the address that a reverse proxy serves it at"
    )
    ntfy_url: WebAddress | None = Field(
        default=None, repr=False, description="an ntfy topic, told of proposals and slow tasks"
    )
    ntfy_token: SecretStr | None = Field(default=None, description="the topic's token, if it needs one")
    ntfy_token_file: Path | None = Field(default=None, description="a file with the topic's token")


class WebhookConfig(Section):
    """One sender's calls to /webhooks/NAME."""

    kind: WebhookKind = Field(description="the sender: command, capture, alertmanager, uptime-kuma or json")
    agent: Text | None = Field(default=None, description="the name of one of the agents")
    user: Text | None = Field(default=None, description="the user id that the webhook acts as")
    room: Text | None = Field(default=None, description="the name of a room that has a token")
    secret: SecretStr | None = Field(default=None, description="the sender's secret; safer in `secret_file`")
    secret_file: Path | None = Field(default=None, description="a file with the sender's secret")


class Config(Section):
    """The settings of one talkbridge."""

    nextcloud: Annotated[NextcloudConfig | None, MayBeEmpty] = Field(
        default=None, description="the server, and the bot's account on it"
    )
    state_dir: Annotated[Path, Filled] = Field(
        default=Path("state"), description="the folder for the database, on a local disk"
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="how much is logged"
    )
    agents: Annotated[dict[Name, AgentConfig], MayBeEmpty] = Field(
        min_length=1, description="at least one agent, with its handler and users"
    )
    rooms: Annotated[dict[Name, RoomConfig], MayBeEmpty] = Field(
        default={}, description="the Talk rooms to serve, each under a name of your choice"
    )
    schedules: Annotated[dict[Name, ScheduleConfig], MayBeEmpty] = Field(
        default={}, description="requests to make at set times"
    )
    api: Annotated[ApiConfig | None, MayBeEmpty] = Field(
        default=None, description="the port for the API, webhooks, health and metrics"
    )
    webhooks: Annotated[dict[Name, WebhookConfig], MayBeEmpty] = Field(
        default={}, description="calls to take at /webhooks/NAME; needs `api`"
    )

    _source: ConfigSource = PrivateAttr(default_factory=lambda: ConfigSource(Path("talkbridge.yaml"), b""))
    _secret_files: SecretFiles | None = PrivateAttr(default=None)

    @property
    def path(self) -> Path:
        return self._source.path

    @property
    def folder(self) -> Path:
        """Where relative paths start, and where the agents' code is looked for first."""
        return self.path.absolute().parent

    @property
    def secret_files(self) -> SecretFiles:
        """Every secret file that the config names, even in a copy that keeps only some of the agents."""
        options: list[object] = [agent.options for agent in self.agents.values()]
        return self._secret_files or find_secret_files(self, options, self.folder)

    def error(self, key: Key, problem: str) -> ConfigError:
        """An error that points at the key's line in the file."""
        return ConfigError(self._source.describe(key, problem))
