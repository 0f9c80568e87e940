"""`remember`: keeps a note about the asker. A model has their notes only where it is alone with them."""

import json

from pydantic import Field

from talkbridge.agents.builtin.tool import Arguments, BuiltinTool, ToolContext
from talkbridge.common.text import one_line, storable
from talkbridge.sdk.reminders_and_notes import KeepNote, TryNote
from talkbridge.sdk.request import Request


class _NewNote(Arguments):
    topic: str = Field(pattern=r"\S", description="a word or two; replaces the note on that topic")
    text: str = Field(description="empty to forget it")


def _is_alone(request: Request) -> bool:
    return request.user is not None and (request.direct or request.channel == "api")


def notes_for_model(request: Request) -> str | None:
    """The asker's notes as a part of the instructions, if this request may have them."""
    if request.notes and _is_alone(request) and "notes" in getattr(request.options, "builtin", ()):
        return f"Your notes about this user, by topic: {json.dumps(request.notes, ensure_ascii=False)}"
    return None


async def _remember(context: ToolContext, arguments: _NewNote) -> str | KeepNote:
    topic, text = (one_line(storable(each)) for each in (arguments.topic.lower(), arguments.text))
    action = KeepNote(target=topic, text=text)
    told = await context.request._send(TryNote(action.model_dump_json()))
    return f"The user has been told: {told}" if told else action


REMEMBER = BuiltinTool(
    "remember",
    "Keep a lasting fact about the user, when they ask you to. You get your notes with each request.",
    _NewNote,
    _remember,
    listed_as="notes",
    offered=_is_alone,
    actions=[KeepNote],
    repeatable=True,
)
