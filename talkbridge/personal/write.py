"""A write: one conditional request, fixed when it is proposed, with the words that show it."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer

from talkbridge.common.safe_display import show, show_block
from talkbridge.common.text import storable
from talkbridge.language import Message
from talkbridge.language.message import to_json
from talkbridge.sdk.nextcloud import Scope
from talkbridge.sdk.outputs import Failed

LONGEST_TITLE = 250
LONGEST_DESCRIPTION = 2000

_Stored = Annotated[
    Message,
    BeforeValidator(lambda value: to_json(value) if isinstance(value, Message) else value),
    PlainSerializer(to_json),
]


class Write(BaseModel):
    """All that is needed to show, run and verify a write, also after a restart."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    scope: Scope
    address: str
    body: str | None
    """What is stored at the address. None cancels the event that is there."""
    etag: str | None = None
    """The version that it replaces. With None, nothing may be there."""
    new_list: str | None = None
    """The name of a task list that has to be made first."""
    target: str
    """The file's path, or the title of the event or task, as it is shown."""
    heading: _Stored
    details: Sequence[_Stored] = ()
    done: _Stored

    @property
    def folder(self) -> str:
        """The address of the folder, calendar or task list that it writes in."""
        return self.address.rpartition("/")[0] + "/"

    @property
    def summary(self) -> Message:
        """The whole write on one line."""
        parts = [self.heading, *self.details]
        if self.scope == "files":
            parts.append(Message("own_detail.content", text=show(self.body)))
        return Message("own_write.summary", parts=parts)

    @property
    def outline(self) -> Message:
        """The whole write as Markdown: the heading, and a line for each detail."""
        lines = [Message("own_write.item", detail=detail) for detail in self.details]
        block = [show_block(self.body or "")] if self.scope == "files" else []
        return Message(
            "joined.lines", parts=[Message("own_write.heading", heading=self.heading), *lines, *block]
        )

    @property
    def verification(self) -> Message:
        return Message("own_write.is_gone") if self.body is None else Message("own_write.is_stored")


def field_text(text: str, limit: int, *, lines: bool = False) -> str:
    """An agent's text as iCalendar can hold it. Raises `Failed` if it is over the limit."""
    if len(text) > limit:
        raise Failed(Message("own_write.too_long", limit=limit))
    kept = (
        "".join(c if c >= " " and c != "\x7f" else " " for c in line) for line in storable(text).splitlines()
    )
    return ("\n" if lines else " ").join(kept).strip()


def title_text(text: str) -> str:
    if not (title := field_text(text, LONGEST_TITLE)):
        raise Failed(Message("own_write.no_title"))
    return title
