"""Chooses the files that a model is shown, of a chat's requests and of its room, and opens them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic_ai import BinaryContent

from talkbridge.agents.attachments import LONGEST_TEXTS, MOST_FILES, open_file
from talkbridge.sdk.attachment import Attachment
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import Said, Turn

MOST_OPENED = 8  # of a whole prompt
LONGEST_IN_ALL = 2 * LONGEST_TEXTS
NEAR = 5  # messages before a request, within which someone's file is taken to be meant

_LEFT_OUT = "it is left out to save room. If you need it, ask for it to be sent again."


@dataclass(slots=True)
class PromptFile:
    """A file in a prompt, with its text or image, or else the reason why it has neither."""

    attachment: Attachment
    is_askers: bool
    """Whether it came with the request, and not with a message before that."""
    limit: int
    content: str | BinaryContent | None = None
    reason: str = _LEFT_OUT


async def open_files(
    requests: Sequence[Turn], room: Sequence[Sequence[Said]], *, vision: bool
) -> list[list[PromptFile]]:
    """The files of each request, and of the room's messages just before it.

    The newest are opened first. So what is shown of the older ones changes only when a new file comes.
    """
    files = [_of_room(messages) + _of_request(turn) for turn, messages in zip(requests, room, strict=True)]
    wanted = [file for each in reversed(files) for file in reversed(each) if file.limit][:MOST_OPENED]
    if wanted:
        await asyncio.gather(*(_open(file, vision) for file in wanted))
    files = [_without_repeats(each) for each in files]
    space = LONGEST_IN_ALL
    for file in (file for each in reversed(files) for file in reversed(each)):
        size = min(len(file.content), file.limit) if isinstance(file.content, str) else 0
        if size > space:
            file.content = None
        else:
            space -= size
    return files


def _without_repeats(files: Sequence[PromptFile]) -> list[PromptFile]:
    """One request's files. If it replies to one that was just shared, that is the room's file as well."""
    own = [file.content for file in files if file.is_askers and file.content]
    return [file for file in files if file.is_askers or file.content not in own]


def _of_request(turn: Turn) -> list[PromptFile]:
    # A voice message's text is its name, unless it has been transcribed.
    files = [file for file in turn.attachments if not file.voice or file.name in (turn.text, turn.quote)]
    return _sharing_the_limit(files, is_askers=True)


def _of_room(messages: Sequence[Said]) -> list[PromptFile]:
    files = [file for said in messages[-NEAR:] if not said.by_bot for file in said.attachments]
    return _sharing_the_limit(files, is_askers=False)


def _sharing_the_limit(files: Sequence[Attachment], *, is_askers: bool) -> list[PromptFile]:
    return [
        PromptFile(file, is_askers, LONGEST_TEXTS // min(len(files), MOST_FILES))
        if index < MOST_FILES
        else PromptFile(file, is_askers, 0, reason="there are too many files.")
        for index, file in enumerate(files)
    ]


async def _open(file: PromptFile, vision: bool) -> None:
    try:
        file.content = await open_file(file.attachment, file.limit, vision=vision)
    except Failed as failed:
        file.reason = str(failed)
