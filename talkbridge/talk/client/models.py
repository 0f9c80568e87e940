"""Talk's messages, rooms and members, as far as the bridge reads them."""

import re
from enum import IntEnum
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from talkbridge.store.tasks import StoredAttachment, room_chat

EVERY_MESSAGE = 1  # a notification level
_MAY_POST = 128
_OWNER_OR_MODERATOR = (1, 2)

# PHP writes an empty object as [].
_EmptyAsDict = BeforeValidator(lambda value: value or {})
_EmptyAsNone = BeforeValidator(lambda value: value or None)

_SIGN_IN_TOKEN = re.compile(r"(/login/v2/flow/)[A-Za-z0-9]+")
_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
_ONLY_MENTIONS = re.compile(r"(?:[\s,:]|\{mention-[\w-]+\})*")


class ApiModel(BaseModel):
    """An object in one of Nextcloud's answers. Its fields are in camel case there."""

    model_config = ConfigDict(
        alias_generator=to_camel, frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True
    )


class SharedFile(ApiModel):
    """A file that a message shares."""

    name: str = ""
    mimetype: str = ""
    size: int = 0
    path: str = ""
    """In the bot's own files. Once the share has gone, the next file of that name gets this path."""
    etag: str = ""


class Row(ApiModel):
    """An entry in a room's history: a message, a reaction, or a system message such as an edit.

    Everything but the id has a default, because a purged parent is only an id and `deleted`.
    """

    id: int
    actor_type: str = ""
    actor_id: str = ""
    actor_display_name: str = ""
    timestamp: int = 0
    raw: str = Field(default="", alias="message")
    parameters: Annotated[dict[str, dict[str, Any]], _EmptyAsDict] = Field(
        default={}, alias="messageParameters"
    )
    message_type: str = ""
    system_message: str = ""
    reference_id: str = ""
    expiration_timestamp: int = 0
    deleted: bool = False
    last_edit_actor_type: str | None = None
    last_edit_actor_id: str | None = None
    last_edit_timestamp: int | None = None
    is_thread: bool = False
    thread_id: int | None = None
    parent: Annotated["Row | None", _EmptyAsNone] = None

    @property
    def actor(self) -> str:
        """A user's id, or `type/id` for anyone else. No user id has a slash, so none can be mistaken."""
        return _actor(self.actor_type, self.actor_id)

    @property
    def editor(self) -> str | None:
        """Who last edited it. A moderator's edit keeps the author's id, and this is the only sign."""
        if not (self.last_edit_actor_type or self.last_edit_actor_id or self.last_edit_timestamp):
            return None
        return _actor(self.last_edit_actor_type or "", self.last_edit_actor_id or "")

    @property
    def is_rewritten(self) -> bool:
        """Whether these are a moderator's words under the author's name."""
        return self.editor not in (None, self.actor)

    @property
    def is_said(self) -> bool:
        """Whether someone wrote or recorded it, and it still stands."""
        spoken = ("comment", "voice-message", "record-audio", "record-video")
        return self.message_type in spoken and not self.system_message and not self.deleted

    @property
    def thread(self) -> int | None:
        """The id of its thread's first message, if it is in a thread."""
        return self.thread_id if self.is_thread else None

    @property
    def quoted(self) -> "Row | None":
        """The message that its sender chose to reply to.

        In a thread, Talk gives the first message as the parent of one that replies to nothing.
        """
        return self.parent if self.parent and self.parent.id != self.thread else None

    @property
    def reaction(self) -> str | None:
        """The emoji, if this row is a reaction to `parent` that still stands."""
        return self.raw if self.system_message == "reaction" and self.parent else None

    @property
    def has_object(self) -> bool:
        """Whether it carries a file, a poll or a location, whose caption could be anything."""
        return self.message_type != "comment" or any(
            not key.startswith("mention-") for key in self.parameters
        )

    @property
    def file(self) -> SharedFile | None:
        """The file that it shares, as that stood when the message was read."""
        item = next((item for item in self.parameters.values() if item.get("type") == "file"), None)
        return SharedFile.model_validate(item) if item else None

    def attachments(self, *, quoted: bool = False) -> list[StoredAttachment]:
        file, voice = self.file, self.message_type in ("voice-message", "record-audio")
        return [StoredAttachment(file.name, file.mimetype, file.size, voice, quoted)] if file else []

    def chat(self, room: str, agent: str) -> str:
        """The key of its sender's chat with the agent."""
        return room_chat(agent, self.actor, room, self.thread)

    def mentions(self, user: str) -> bool:
        return any(self._is_mention(key, user) for key in self.parameters)

    def is_for(self, bot: str, respond: str) -> bool:
        """Whether it addresses the bot, in a room with this `respond` setting."""
        return respond == "always" or self.mentions(bot) or bool(self.quoted and self.quoted.actor == bot)

    def text(self, addressed_to: str = "") -> str:
        """The text with its placeholders resolved, less the mentions that address this user.

        A sign-in link is left out, so that none is ever stored or shown to an agent.
        """
        own = [re.escape(f"{{{key}}}") for key in self.parameters if self._is_mention(key, addressed_to)]
        raw = _without_address(re.split("|".join(own), self.raw)) if own else self.raw
        return _PLACEHOLDER.sub(self._resolve, _SIGN_IN_TOKEN.sub(r"\1…", raw))

    def _is_mention(self, key: str, user: str) -> bool:
        item = self.parameters.get(key, {})
        local_user = item.get("type") == "user" and not item.get("server")
        return key.startswith("mention-") and local_user and item.get("id") == user

    def _resolve(self, placeholder: re.Match[str]) -> str:
        key = placeholder[1]
        if key not in self.parameters or key == "actor":  # typed by a person
            return placeholder[0]
        item = self.parameters[key]
        name = "all" if item.get("type") == "call" else str(item.get("name") or item.get("id", ""))
        return f"@{name}" if key.startswith("mention-") else name


class LastMessage(ApiModel):
    """A room's newest message, as the room list gives it. It has no id if the list does not show it."""

    id: int | None = None
    timestamp: int = 0
    actor_id: str = ""


_FORMER_DIRECT = 5  # not a `RoomType`, since nobody talks there


class RoomType(IntEnum):
    """Talk's numbers for the kinds of room that people talk in."""

    DIRECT = 1
    GROUP = 2
    PUBLIC = 3


class Room(ApiModel):
    """A room, as the bot account sees it."""

    token: str
    type: int = 0
    name: str = ""
    display_name: str = ""
    last_activity: int = 0
    last_message: Annotated[LastMessage, _EmptyAsDict] = LastMessage()
    last_read_message: int = 0
    listable: int = 0
    notification_level: int = 0
    object_type: str = ""
    participant_type: int = 0
    permissions: int = 0
    read_only: int = 0
    lobby_state: int = 0
    remote_server: str | None = None  # the host of a federated room

    @property
    def has_people(self) -> bool:
        """Whether people talk here. The other rooms are Talk's own, such as its release notes."""
        return self.type in list(RoomType) and self.object_type != "sample"

    @property
    def is_former_direct_chat(self) -> bool:
        """Whether it was a direct chat until the other account was deleted. Talk locks it for good."""
        return self.type == _FORMER_DIRECT

    @property
    def partner(self) -> str | None:
        """Whose direct chat it is. Talk makes them a member again with each message."""
        return self.name if self.type == RoomType.DIRECT else None

    @property
    def match(self) -> str:
        """The `match` in a config that would cover it."""
        return "direct" if self.type == RoomType.DIRECT else "group"

    @property
    def may_post(self) -> bool:
        return bool(self.permissions & _MAY_POST)

    @property
    def is_ours_to_moderate(self) -> bool:
        return self.participant_type in _OWNER_OR_MODERATOR

    @property
    def is_open_to_others(self) -> bool:
        """Whether someone can join uninvited, and so read all that was said."""
        return self.type == RoomType.PUBLIC or bool(self.listable)


class Member(ApiModel):
    """A participant of a room, who may be a user, a guest or a group."""

    actor_type: str
    actor_id: str

    @property
    def actor(self) -> str:
        return _actor(self.actor_type, self.actor_id)


def _actor(kind: str, name: str) -> str:
    return name if kind == "users" else f"{kind}/{name}"


def _without_address(parts: list[str]) -> str:
    """Joins the text around a user's mentions, less the punctuation that set them off.

    Mentions that open the message in front of the user's, as in `@ben @bot disk`, are part of the address.
    """
    text, *rest = parts
    for after in rest:
        if _ONLY_MENTIONS.fullmatch(text):
            text = after.lstrip(",: \t\r\n")
        elif not after.strip(".!? \t\r\n"):
            text = text.rstrip(", \t\r\n") + after.rstrip()
        elif text.endswith("\n"):
            text += after.lstrip(",: ")
        else:
            text = text.removesuffix(" ") + after
    return text
