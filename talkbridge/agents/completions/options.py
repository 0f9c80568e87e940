"""The options of `talkbridge.agents:openai`."""

import json
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from talkbridge.agents.builtin import NAMES
from talkbridge.agents.commands import Commands
from talkbridge.agents.keys import ApiKey
from talkbridge.agents.mcp.options import ServerOptions
from talkbridge.common.fields import MayBeEmpty, Name, Names, WebAddress
from talkbridge.common.settings import suggest

_OURS = ("model", "messages", "tools", "stream")
_ALWAYS_TEXT = ("stop", "user")


def _typed(value: Any) -> Any:
    """The value with its numbers and booleans restored.

    The config hands every scalar over as text, and a server refuses "0.2" for a number.
    """
    if isinstance(value, dict):
        return {name: item if name in _ALWAYS_TEXT else _typed(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if not isinstance(value, str):
        return value
    if value.lower() in ("true", "false", "null"):
        return json.loads(value.lower())
    if re.fullmatch(r"[-+]?[0-9]+", value):
        return int(value)
    return (
        float(value) if re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", value) else value
    )


def _settings(given: dict[str, Any]) -> Any:
    for name in given.keys() & _OURS:
        raise ValueError(f"cannot hold `{name}`, which the agent sets itself")
    return _typed(given)


def _builtin(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if name not in NAMES:
            raise ValueError(f"there is no built-in tool `{name}`; {suggest(name, NAMES)}")
    return names


class ModelAgentOptions(BaseModel):
    """The endpoint, the model, and the tools that it is offered."""

    base_url: WebAddress = Field(description="the endpoint, as in http://127.0.0.1:11434/v1")
    model: str = Field(min_length=1, description="the model's name on that server")
    api_key: ApiKey | None = None
    system: str = ""
    description: str = ""
    """What `help` says."""
    settings: Annotated[dict[str, Any], MayBeEmpty, AfterValidator(_settings)] = {}
    room_context: int | None = Field(default=None, ge=0, le=200)
    context_window: int | None = Field(default=None, ge=512)
    """In tokens, for a server that does not tell."""
    vision: bool = False
    mcp: Annotated[dict[Name, ServerOptions], MayBeEmpty] = {}
    commands: Commands = {}
    builtin: Annotated[Names, AfterValidator(_builtin)] = ()
