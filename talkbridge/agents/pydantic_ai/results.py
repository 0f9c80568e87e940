"""What becomes of a tool's result: a bounded text for the model, and its files for the room."""

import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Any

from pydantic_ai import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel

from talkbridge.agents.attachments import fit_image
from talkbridge.agents.pydantic_ai.streaming import Emit
from talkbridge.boundary import LARGEST_FILE
from talkbridge.common.text import shorten
from talkbridge.sdk.outputs import Failed, File, ToolUse
from talkbridge.sdk.request import Request

LONGEST_RESULT = 20_000  # characters
LONGEST_ERROR = 1000
MOST_FILES = 5  # of one call
LARGEST_SHOWN = 5_000_000  # bytes, of a file that the model gets too

FROM_THE_ROOM = "from-the-room"
"""The `identifier` of a file that a tool took from the room, and that is not shared there again."""

_INPUT_KINDS = {"image": "image", "audio": "audio_file", "video": "video"}


def tool_use(tool: str, error: str | None = None) -> ToolUse:
    """The record of one tool's use, with its error shortened."""
    return ToolUse(tool, error and shorten(error, LONGEST_ERROR))


def changed(part: ModelRequestPart, **changes: Any) -> ModelRequestPart:
    """`dataclasses.replace`, which mypy cannot check for a union of parts."""
    return replace(part, **changes)


def cut(text: str, limit: int, *, lead: str = "") -> str:
    """The text without its middle, since errors come last. `lead` begins the end's first line."""
    if len(text) <= limit:
        return text
    note = f"\n(Cut: the middle of these {len(text):,} characters is left out.)\n{lead}"
    kept = limit - len(note)
    return text[: kept - kept // 3] + note + text[-(kept // 3) :]


def bounded(part: ModelRequestPart, limit: int = LONGEST_RESULT) -> ModelRequestPart:
    """The part, with a tool's result cut to `limit` characters and to the files that can be shared."""
    if not isinstance(part, ToolReturnPart):
        return part
    text, files = part.model_response_str(wrap_if_error=False), part.files
    sizes = accumulate(len(file.data) if isinstance(file, BinaryContent) else 0 for file in files)
    kept = [file for file, size in zip(files[:MOST_FILES], sizes, strict=False) if size <= LARGEST_FILE]
    if len(text) <= limit and len(kept) == len(files):
        return part
    if len(kept) < len(files):
        text += f"\n(Files left out, as too many or too large: {len(files) - len(kept)}.)"
    return changed(part, content=[cut(text, limit), *kept] if kept else cut(text, limit))


@dataclass(frozen=True, slots=True)
class ToolFiles:
    """Shares the files that tools return, and leaves the model one statement about each."""

    emit: Emit
    request: Request
    model: Model | str | None

    async def share(self, part: ModelRequestPart) -> ModelRequestPart:
        """Send the part's files to the room. The model keeps those that it can read."""
        if not isinstance(part, ToolReturnPart | UserPromptPart):
            return part
        items: list[Any] = part.content if isinstance(part.content, list) else [part.content]
        kept = []
        for item in items:
            if not isinstance(item, BinaryContent) or item.identifier == FROM_THE_ROOM:
                kept.append(item)
                continue
            self.emit(File(_name(item), item.data))
            fate = "goes to the user with your answer" if self.request.room else "cannot reach the user here"
            shown = await self._for_the_model(item)
            note = f"(The file {_name(item)} {fate}.{'' if shown else ' You are not shown its content.'})"
            kept += [note, shown] if shown else [note]
        return part if kept == items else changed(part, content=kept)

    async def _for_the_model(self, file: BinaryContent) -> BinaryContent | None:
        if not self._can_read(file):
            return None
        if not file.is_image:
            return file if len(file.data) <= LARGEST_SHOWN else None
        try:
            return await fit_image(self.request, _name(file), file)
        except Failed:
            return None

    def _can_read(self, file: BinaryContent) -> bool:
        """Whether the model takes this file. Of any other, pydantic-ai would say that it "was not sent"."""
        if not isinstance(self.model, Model) or isinstance(self.model, FallbackModel):
            return True
        kind = _INPUT_KINDS.get(file.media_type.partition("/")[0], "document")
        return bool(self.model.profile.get(f"supports_{kind}_input", True))


def with_few_files(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """The messages with only the newest files, up to `LARGEST_SHOWN` in all, so that they can be stored."""
    room = LARGEST_SHOWN

    def fitted(item: Any) -> Any:
        nonlocal room
        if not isinstance(item, BinaryContent):
            return item
        room -= len(item.data)
        return item if room >= 0 else "(You are no longer shown this file.)"

    def lighter(part: ModelRequestPart) -> ModelRequestPart:
        if isinstance(part, ToolReturnPart | UserPromptPart) and isinstance(part.content, list):
            return changed(part, content=[*map(fitted, part.content[::-1])][::-1])
        return part

    return [
        replace(message, parts=[*map(lighter, message.parts[::-1])][::-1])
        if isinstance(message, ModelRequest)
        else message
        for message in messages[::-1]
    ][::-1]


def _name(file: BinaryContent) -> str:
    name = PurePosixPath(file.identifier)
    return name.name + ("" if name.suffix else mimetypes.guess_extension(file.media_type) or "")
