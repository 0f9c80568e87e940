"""The format on a worker's pipes: one line of JSON for a message, with the name of each object's class."""

import asyncio
import base64
import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from datetime import date
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, Any, BinaryIO, Generic, TypeVar, Union, get_args

from pydantic import ConfigDict, Discriminator, GetPydanticSchema, Tag, TypeAdapter

from talkbridge.boundary import LARGEST_FILE
from talkbridge.language.message import Message, to_json

T = TypeVar("T")

LONGEST_LINE = LARGEST_FILE * 4 // 3 + 2_000_000  # bytes from a worker: a file in base64, with its caption

DECODING = ConfigDict(val_json_bytes="base64", hide_input_in_errors=True)

_CLASS = "is"


def encode(message: object) -> bytes:
    """A message as one line."""
    # Pydantic's own JSON would refuse a lone surrogate, and turn NaN into null.
    return _ENCODER.encode(message).encode() + b"\n"


def _plain(value: Any) -> object:
    if isinstance(value, Message):
        return to_json(value)
    if is_dataclass(value):
        fields = {name: getattr(value, name) for name in value.__dataclass_fields__}
        return {_CLASS: type(value).__name__, **fields}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, date | PurePath):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} cannot be sent between the bridge and an agent")


_ENCODER = json.JSONEncoder(default=_plain, separators=(",", ":"))


def tagged(union: Any) -> GetPydanticSchema:
    """An annotation that tells a union's members apart by class name, since several have the same fields."""

    def class_name(value: object) -> object:
        return value.get(_CLASS) if isinstance(value, dict) else None

    members = tuple(Annotated[member, Tag(member.__name__)] for member in get_args(union))
    by_name = Annotated[Union[members], Discriminator(class_name)]  # type: ignore[valid-type]  # noqa: UP007
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(by_name))


class Decoder(Generic[T]):
    """Reads and validates lines that each hold a member of one union."""

    def __init__(self, union: Any) -> None:
        self._union = union

    def decode(self, line: bytes) -> T:
        """The message on this line. Raises ValueError or RecursionError if it is not one."""
        return self._adapter.validate_python(json.loads(line))

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        by_name: Any = Annotated[self._union, tagged(self._union)]
        return TypeAdapter(by_name, config=DECODING)


async def open_lines(pipe: BinaryIO, longest: int) -> tuple[asyncio.StreamReader, asyncio.ReadTransport]:
    """An async reader of the pipe, for lines of at most `longest` bytes, and its transport."""
    lines = asyncio.StreamReader(limit=longest)
    loop = asyncio.get_running_loop()
    transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), pipe)
    return lines, transport
