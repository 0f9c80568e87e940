"""`send_file`: shares a text that the model wrote."""

import codecs

from pydantic import Field

from talkbridge.agents.builtin.tool import Arguments, BuiltinTool, ToolContext
from talkbridge.common.file_names import binary_suffix
from talkbridge.common.text import storable
from talkbridge.sdk.outputs import Failed, File


class _TextFile(Arguments):
    name: str = Field(min_length=1, description="such as list.csv")
    text: str = Field(min_length=1)


def check_is_text(name: str) -> None:
    """Raise `Failed` if a file of this name cannot hold the plain text that a model writes."""
    if suffix := binary_suffix(name):
        raise Failed(f"Not run: a {suffix} file is not plain text. Write a .csv, .md or .txt file.")


async def _send(context: ToolContext, arguments: _TextFile) -> str:
    name, content = arguments.name.strip(), storable(arguments.text).encode()
    check_is_text(name)
    if name.lower().endswith(".csv") and not content.isascii():
        content = codecs.BOM_UTF8 + content.removeprefix(codecs.BOM_UTF8)  # or Excel misreads it
    context.emit(File(name, content))
    return "The user gets the file with your answer. Do not repeat its text."


SEND_FILE = BuiltinTool(
    "send_file",
    "Send the user a text file that you write.",
    _TextFile,
    _send,
    listed_as="send_file",
    kept=True,
    offered=lambda request: request.room is not None,
    repeatable=True,
)
