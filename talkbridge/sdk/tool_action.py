"""`ToolAction`: the base of the actions that stand for a model's call to a tool."""

from collections.abc import Mapping
from typing import Any

from pydantic import JsonValue

from talkbridge.sdk.action import Action


class ToolAction(Action):
    """An action whose outline shows its `arguments`. Its other fields only identify the tool."""

    arguments: dict[str, JsonValue]

    def schema_of_arguments(self) -> Mapping[str, Any]:
        """The tool's JSON Schema, which says what is required and what the defaults are, if it is known."""
        return {}
