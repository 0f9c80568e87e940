"""Pydantic field types for the config and for the ready-made agents' options.

They are here because a worker must not import `talkbridge.config`.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import SplitResult, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    model_serializer,
)

from talkbridge.common.clock import DAY, HOUR, MINUTE
from talkbridge.common.settings import BLANK, as_list

# The schema for editors has these patterns too.
NAME = r"[a-z0-9]+([_-][a-z0-9]+)*"  # so that an environment variable can address it
DURATION = r"(\d+(?:\.\d+)?) ?([smhdSMHD]?|[mM]in|MIN)"

_UNITS = {"": 1, "s": 1, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY}


class Section(BaseModel):
    """A group of settings. It refuses unknown keys, and its errors never quote a value."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class SecretFile(BaseModel):
    """An option that names a file with a secret, which the bridge has read for the agent."""

    path: Path
    value: SecretStr

    @model_serializer
    def _as_written(self) -> str:
        return str(self.path)


def as_seconds(value: Any) -> Any:
    """Turn a duration such as `90`, `30s` or `10m` into seconds."""
    if not isinstance(value, str):
        return value
    match = re.fullmatch(DURATION, value.strip())
    if not match:
        raise ValueError("write a number of seconds, or a time such as 30s, 10m, 2h or 1d")
    return float(match[1]) * _UNITS[match[2].lower()]


def as_mapping(value: Any) -> Any:
    """Read a blank value as an empty mapping, as when all the lines under a heading are commented out."""
    return {} if value in BLANK else value


def as_filled(value: Any) -> Any:
    """Refuse a blank value."""
    if value in BLANK:
        raise ValueError("is empty: give it a value, or remove the line")
    return value


def as_name(text: str) -> str:
    """Check the name of an agent, room, schedule or webhook."""
    if not re.fullmatch(NAME, text):
        raise ValueError("a name takes small letters, digits, - and _")
    return text


def split_web_address(text: str) -> SplitResult | None:
    """The parts of an http or https address with a host and a usable port, or None for any other text."""
    with suppress(ValueError):  # its message would quote a part of the address, which may be a secret
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and " " not in url.netloc:
            return url
    return None


def _web_address(text: str) -> str:
    if split_web_address(text) and text.split() == [text]:
        return text
    raise ValueError("write a full address, as in https://example.com/path, with any port below 65536")


MayBeEmpty = BeforeValidator(as_mapping)
Filled = BeforeValidator(as_filled)
Listed = BeforeValidator(as_list)
InSeconds = BeforeValidator(as_seconds)

Text = Annotated[str, Field(min_length=1)]
Name = Annotated[str, AfterValidator(as_name)]
Names = Annotated[tuple[Text, ...], Listed]
Duration = Annotated[float, Field(gt=0), InSeconds]
WebAddress = Annotated[str, AfterValidator(_web_address)]
