"""The tools for the asker's own files."""

from collections.abc import Sequence

from pydantic import Field

from talkbridge.agents.builtin.own_data import listing, own_tool
from talkbridge.agents.builtin.send_file import check_is_text
from talkbridge.agents.builtin.times import in_words
from talkbridge.agents.builtin.tool import Arguments, ToolContext
from talkbridge.agents.quoting import quoted
from talkbridge.language import Message
from talkbridge.sdk.nextcloud import FileEntry, Nextcloud
from talkbridge.sdk.nextcloud_actions import SaveFile
from talkbridge.sdk.outputs import Failed

LONGEST_PART = 12_000  # characters

_LONGEST_LINE = 2000
_MOST_WORDS = 4  # that are looked for one by one
_MOST_FOUND = 15


class _FileWords(Arguments):
    words: str = Field(min_length=1)


class _FolderPath(Arguments):
    path: str = ""


class _FilePart(Arguments):
    path: str = Field(min_length=1, description="or a name or link")
    part: int = Field(default=1, ge=0)


class _FileToSave(Arguments):
    path: str = Field(min_length=1)
    text: str


async def _search(context: ToolContext, arguments: _FileWords) -> str:
    cloud = context.request.nextcloud
    if found := await cloud.asearch(arguments.words):
        return listing("Files found", _lines(found))
    return listing("Files with only some of those words", _lines(await _near(cloud, arguments.words)))


async def _near(cloud: Nextcloud, words: str) -> list[FileEntry]:
    """The files with any of the words, since people say "my budget sheet" for Budget.xlsx."""
    each = [word for word in words.split() if len(word) > 2][:_MOST_WORDS] if " " in words else []
    found = {entry.path: entry for word in each for entry in await cloud.asearch(word)}
    return list(found.values())[:_MOST_FOUND]


async def _list(context: ToolContext, arguments: _FolderPath) -> str:
    return listing("In that folder", _lines(await context.request.nextcloud.alist(arguments.path)))


async def _read(context: ToolContext, arguments: _FilePart) -> str:
    cloud, path, number = context.request.nextcloud, arguments.path, arguments.part or 1
    try:
        text = await cloud.atext(path)
    except Failed as failed:
        if not (isinstance(failed.text, Message) and failed.text.reason == "own_file.missing"):
            raise
        name = path.rpartition("/")[2].rsplit(".", 1)[0]
        found = name and (await cloud.asearch(name) or await _near(cloud, name))
        if not (files := [entry for entry in found or () if not entry.is_folder]):
            raise
        if len(files) > 1:
            return listing("No file has that path. Files with a similar name", _lines(files))
        path, text = files[0].path, await cloud.atext(files[0].path)
    parts = _parts(text)
    if number > len(parts):
        raise Failed(f"The file's last part is {len(parts)}.")
    place = f", part {number} of {len(parts)}" if len(parts) > 1 else ""
    instead = "" if path == arguments.path else "No file has that path, and only this one is similar. "
    return instead + quoted(f"The file {path!r}{place}", parts[number - 1])


def _parts(text: str) -> list[str]:
    """The text in parts that end at a line, and that stay within `LONGEST_PART` when they are quoted."""
    parts: list[list[str]] = [[]]
    size = 0
    for line in text.splitlines():
        for start in range(0, len(line) or 1, _LONGEST_LINE):
            piece = line[start : start + _LONGEST_LINE]
            if (size := size + len(f"> {piece}\n")) > LONGEST_PART:
                parts.append([])
                size = len(f"> {piece}\n")
            parts[-1].append(piece)
    return ["\n".join(part) for part in parts]


async def _save(context: ToolContext, arguments: _FileToSave) -> SaveFile:
    check_is_text(arguments.path)
    return SaveFile(target=arguments.path, content=arguments.text)


def _lines(entries: Sequence[FileEntry]) -> list[str]:
    return [
        f"{entry.path}/"
        if entry.is_folder
        else f"{entry.path} | changed {in_words(entry.modified.date())} | {entry.link}"
        for entry in entries
    ]


FILE_TOOLS = (
    own_tool("files", "search_files", "Find the user's files by name.", _FileWords, _search),
    own_tool("files", "list_folder", "List one of the user's folders.", _FolderPath, _list),
    own_tool("files", "read_file", "Read the user's document or spreadsheet.", _FilePart, _read, kept=False),
    own_tool("files", "save_file", "Save text in the user's files.", _FileToSave, _save, proposes=SaveFile),
)
