"""How a `Text` is kept in a column.

Somebody's own words are stored as they are, and a message as its JSON in a BLOB. So no words can pass for
a message, and reading an ordinary answer parses nothing.
"""

import json
from typing import Any

from talkbridge.language import Message, Text
from talkbridge.language.message import from_json, to_json


def to_column(text: Text | None) -> str | bytes | None:
    return json.dumps(to_json(text)).encode() if isinstance(text, Message) else text


def from_column(value: str | bytes | None) -> Any:
    """The `Text`, or None, that `to_column` was given."""
    return from_json(json.loads(value)) if isinstance(value, bytes) else value
