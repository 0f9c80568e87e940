"""What a post does in its room, and what it says. The store keeps these values as JSON.

A content holds no finished words. Its room's style chooses those when the post is sent.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, TypeAlias, get_args

from talkbridge.language import Text
from talkbridge.language.message import from_json, to_json

MOST_SUBJECTS = 20  # proposals in one post
WIDEST_SPAN = 40  # from a post's first proposal to its last, which is all that its reference has room for


@dataclass(frozen=True)
class TextContent:
    """A content that carries its own text. The text is erased once the post has ended."""

    kind: ClassVar[str]
    text: Text


class ReplyContent(TextContent):
    """The answer to a message."""

    kind = "reply"


class CardContent(TextContent):
    """Details that are to be read, and are not the answer."""

    kind = "card"


@dataclass(frozen=True)
class ConfirmationContent(TextContent):
    """A word that something has been done or begun, ahead of the answer."""

    kind = "confirmation"
    result_of: int = 0
    """The number of a proposal whose result it says, so that a style need not say that again."""


class ProgressContent(TextContent):
    """What a running task is doing."""

    kind = "progress"


class CaptionContent(TextContent):
    """The words that go with a file."""

    kind = "file"


class FileDelayContent(TextContent):
    """Tells an asker that their files have to wait."""

    kind = "delay"


class BurstContent(TextContent):
    """Several notices, which the style has already folded into the lines of one message."""

    kind = "burst"


@dataclass(frozen=True)
class NoticeContent(TextContent):
    """News that nobody is waiting for. It is bad news unless `ok`."""

    kind = "notice"
    ok: bool = True


@dataclass(frozen=True)
class AlertContent(TextContent):
    """What monitoring has reported: `text` to be read, and `spoken` to be heard."""

    kind = "alert"
    spoken: Text
    ok: bool


@dataclass(frozen=True)
class RelayContent(TextContent):
    """A person's words about the proposal `number`, passed between its approvers and its asker."""

    kind = "relay"
    number: int


@dataclass(frozen=True)
class DueContent(TextContent):
    """A person's reminder that has come due. `late` is added if it is sent long after the time `due`."""

    kind = "due"
    user: str
    id: str
    due: float
    late: Text


@dataclass(frozen=True)
class AboutProposal:
    """A content that is worded from its proposals, as those stand when the post is sent."""

    kind: ClassVar[str]
    number: int
    others: Sequence[int] = field(default=(), kw_only=True)
    """The further proposals that it is about, which have higher numbers, in order."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "others", tuple(self.others))  # JSON gives a list

    @property
    def numbers(self) -> tuple[int, ...]:
        return (self.number, *self.others)


class ProposalContent(AboutProposal):
    """The proposal itself. Each such post is one of its copies."""

    kind = "proposal"


class StatusContent(AboutProposal):
    """Brings a copy up to date while the proposal has not ended."""

    kind = "status"


class NudgeContent(AboutProposal):
    """Mentions the approvers of a proposal that has waited for long."""

    kind = "nudge"


class OutcomeContent(AboutProposal):
    """Closes the proposal in the room that showed it."""

    kind = "outcome"


@dataclass(frozen=True)
class ReferralContent(AboutProposal):
    """Tells an asker where their proposal is. `text` is the agent's answer, if that shares the message."""

    kind = "referral"
    text: Text = ""


@dataclass(frozen=True)
class ResultContent(AboutProposal):
    """How the action ended, for whoever asked for it or approved it."""

    kind = "result"
    is_late: bool = False
    """The room was told that the outcome is unknown, and the action has ended since."""
    is_named: bool = False
    """It has to say which action it is about."""
    is_cut: bool = False
    """It may be cut short, because a card that follows has all of it."""


Content: TypeAlias = TextContent | AboutProposal


@dataclass(frozen=True)
class Send:
    """A new message. It replies to the message `reply_to`, or else to the message of the post `parent`."""

    content: Content
    reply_to: int | None = None
    parent: int | None = None


@dataclass(frozen=True)
class Share:
    """A file, placed as `Send` is. Its bytes are stored beside the post."""

    content: CaptionContent
    reply_to: int | None = None
    parent: int | None = None


@dataclass(frozen=True)
class Edit:
    """New words for the message of an earlier post."""

    content: ProgressContent | StatusContent | OutcomeContent
    post: int


@dataclass(frozen=True)
class React:
    """Puts an emoji on a message, or removes it."""

    message_id: int
    emoji: str
    remove: bool = False


@dataclass(frozen=True)
class Delete:
    """Deletes one of the bridge's own messages."""

    message_id: int


Operation: TypeAlias = Send | Share | Edit | React | Delete

_OPERATIONS = {each.__name__.lower(): each for each in get_args(Operation)}
_CONTENTS = {each.kind: each for base in get_args(Content) for each in base.__subclasses__()}


def fit_one_post(numbers: Sequence[int]) -> bool:
    """Whether one post can be about all these proposals."""
    return len(numbers) <= MOST_SUBJECTS and max(numbers) - min(numbers) <= WIDEST_SPAN


def kind_of(operation: Operation) -> str:
    """One word for the operation and its content, by which posts are looked up and `status` counts them."""
    match operation:
        case React(remove=remove):
            return "unreaction" if remove else "reaction"
        case Delete():
            return "retraction"
        case Edit(ProgressContent()):
            return "edit"
    return operation.content.kind


def encode(operation: Operation) -> str:
    """The operation as JSON."""
    data = {"type": type(operation).__name__.lower(), **vars(operation)}
    if content := data.get("content"):
        values = {each.name: to_json(getattr(content, each.name)) for each in fields(content)}
        data["content"] = {"type": content.kind, **values}
    return json.dumps(data)


def decode(text: str) -> Operation:
    """The operation that `encode` made this JSON from."""
    data: dict[str, Any] = json.loads(text)
    if content := data.get("content"):
        content_class = _CONTENTS[content.pop("type")]
        data["content"] = content_class(**{name: from_json(value) for name, value in content.items()})
    operation: Operation = _OPERATIONS[data.pop("type")](**data)
    return operation
