"""What a built-in tool is. It is written against `Request` and the outputs, as any agent's code would be."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict

from talkbridge.sdk.action import Action
from talkbridge.sdk.agent import AgentSettings
from talkbridge.sdk.outputs import Output
from talkbridge.sdk.request import Request

if TYPE_CHECKING:
    from pydantic_ai import ToolReturn

    from talkbridge.agents.passages import ShownPassages


class Arguments(BaseModel):
    """The base of a tool's arguments. A field's `description` is for the model."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


@dataclass(frozen=True, slots=True)
class ToolContext:
    """What one call of a tool has to work with."""

    request: Request
    emit: Callable[[Output], None]
    """Gives the bridge an output, as a handler's `yield` does."""
    passages: "ShownPassages | None" = None


@dataclass(frozen=True)
class BuiltinTool:
    """One tool of the bridge's own."""

    name: str
    description: str
    arguments: type[Arguments]
    run: Callable[[ToolContext, Any], Awaitable["str | ToolReturn | Action"]]
    """Returns what the model is told, or an action to propose. The model is told of a `Failed` too."""
    _: KW_ONLY
    listed_as: str | None
    """The entry of `builtin:` that turns it on. With None it needs none."""
    granted: Callable[[AgentSettings], bool] = lambda settings: True
    """Whether an agent with these settings has it at all."""
    personal: bool = False
    """Whether it reads the asker's own data."""
    offered: Callable[[Request], bool] = lambda request: True
    """Whether this request may use it. A change within a chat costs the server its prompt cache."""
    reads_room: bool = False
    """Whether it shows what others said. Outside a direct chat, the model must then have room context."""
    actions: Sequence[type[Action]] = ()
    """The classes of the actions that `run` may return."""
    repeatable: bool = False
    """Whether a task that has called it may be run again after a crash."""
    kept: bool = False
    """Whether its results stay in the chat's history. Not if they quote what someone may yet delete."""

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The arguments as a JSON schema, with nothing that a model can do without."""
        whole = self.arguments.model_json_schema()
        properties = {name: _brief(field) for name, field in whole["properties"].items()}
        required = {"required": whole["required"]} if "required" in whole else {}
        return {"type": "object", "properties": properties, **required}


def _brief(field: dict[str, Any]) -> dict[str, Any]:
    """A field's schema, with `X | None` as X."""
    merged = field.get("anyOf", [{}])[0] | field
    return {key: merged[key] for key in ("type", "items", "enum", "description") if key in merged}
