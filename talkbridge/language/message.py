"""A message: something that the bridge has to say, before any words are chosen for it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

Argument: TypeAlias = "Text | float | Sequence[Text]"


@dataclass(frozen=True, slots=True, init=False)
class Message:
    """The key of an entry in the catalogue, and the values for that entry's placeholders."""

    reason: str
    arguments: Mapping[str, Argument]

    def __init__(self, reason: str, /, **arguments: Argument) -> None:
        object.__setattr__(self, "reason", reason)
        object.__setattr__(self, "arguments", {name: _frozen(value) for name, value in arguments.items()})

    def __hash__(self) -> int:
        return hash((self.reason, frozenset(self.arguments.items())))

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        """Lets pydantic read a field of this type from what `to_json` made."""
        return {"type": "function-plain", "function": {"type": "no-info", "function": _validated}}


Text: TypeAlias = str | Message
"""A `str` is somebody's own words, such as an agent's answer. It is shown as it is in every language."""


def to_json(value: Argument) -> Any:
    """The value as JSON data, for the store and for a worker's pipe."""
    if isinstance(value, Message):
        return {"reason": value.reason, "arguments": {k: to_json(v) for k, v in value.arguments.items()}}
    return value if isinstance(value, str | int | float) else [to_json(item) for item in value]


def from_json(data: Any) -> Any:
    """The value that `to_json` made this data from."""
    if isinstance(data, dict):
        return Message(data["reason"], **{k: from_json(v) for k, v in data["arguments"].items()})
    return [from_json(item) for item in data] if isinstance(data, list) else data


def _validated(data: Any) -> Message:
    if isinstance(data, dict):
        with suppress(LookupError, TypeError, AttributeError):
            return cast(Message, from_json(data))
    raise ValueError("not a message")


def _frozen(value: Argument) -> Argument:
    # A list and a tuple of the same items must make equal messages.
    return value if isinstance(value, str | int | float | Message) else tuple(value)
