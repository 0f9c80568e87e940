"""The model agent's built-in tools. `TOOLS` lists them all."""

from talkbridge.agents.builtin.own_calendar import CALENDAR_TOOLS
from talkbridge.agents.builtin.own_files import FILE_TOOLS
from talkbridge.agents.builtin.read_room import READ_ROOM
from talkbridge.agents.builtin.remember import REMEMBER
from talkbridge.agents.builtin.remind import REMIND
from talkbridge.agents.builtin.search_documents import SEARCH_DOCUMENTS
from talkbridge.agents.builtin.send_file import SEND_FILE
from talkbridge.agents.builtin.tool import BuiltinTool

TOOLS: tuple[BuiltinTool, ...] = (
    READ_ROOM,
    SEND_FILE,
    SEARCH_DOCUMENTS,
    REMIND,
    REMEMBER,
    *FILE_TOOLS,
    *CALENDAR_TOOLS,
)

NAMES = tuple(dict.fromkeys(tool.listed_as for tool in TOOLS if tool.listed_as))
"""What `builtin:` takes."""
