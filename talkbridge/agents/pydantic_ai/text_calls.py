"""Recognises a tool call that a model has written as text, so that its server did not make a call of it."""

import re
from collections.abc import Collection

_MARKER = re.compile(
    r"(?:<\|?(?:tool[_▁]?calls?|function_calls?|python_tag)(?:[_▁](?:start|begin))?\|?>|\[TOOL_CALLS\])"
    r"(?:\s*[\[{<]|\s*[\w.-]+\s*[(\[{<]|\s*\Z)|<function=[\w.-]+>",
    re.IGNORECASE,
)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_NAME = re.compile(r'"(?:name|tool|function)"\s*:\s*"([^"]*)"')
_ARGUMENTS = re.compile(r'"(?:arguments|parameters|args)"\s*:')
_BARE_CALL = re.compile(r'(?:```\w*)?[\s\[]*\{\s*"name"\s*:\s*"[^"]*"\s*,\s*"arguments"\s*:')


def is_written_call(text: str, tools: Collection[str]) -> bool:
    """Whether the answer holds a call. `tools` are the names that the model was offered."""
    if _MARKER.search(text) and _MARKER.search(_CODE.sub("", text)):
        return True
    if not tools or not _ARGUMENTS.search(text):
        return False
    return bool(_BARE_CALL.match(text)) or any(name in tools for name in _NAME.findall(text))
