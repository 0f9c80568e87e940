"""Offers the built-in tools to the model, beside the commands and the MCP servers' tools."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ModelRetry, ToolFailed

from talkbridge.agents.builtin import TOOLS
from talkbridge.agents.builtin.tool import BuiltinTool, ToolContext
from talkbridge.agents.pydantic_ai.toolbox import OfferedTool
from talkbridge.sdk.action import Action
from talkbridge.sdk.agent import AgentSettings
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import Request


class BuiltinTools:
    """The `ToolSource` for the built-in tools that an agent lists, and those that need no listing."""

    name = "builtin"

    def __init__(self, listed: Collection[str], settings: AgentSettings, *, has_room_context: bool) -> None:
        self.tools = [tool for tool in TOOLS if tool.listed_as in (None, *listed) and tool.granted(settings)]
        # The daemon runs an action that has no `run`, so the agent does not list it.
        self.actions: Sequence[type[Action]] = list(
            dict.fromkeys(kind for tool in self.tools for kind in tool.actions if hasattr(kind, "run"))
        )
        self._offers = [
            OfferedTool(
                source=self.name,
                name=tool.name,
                description=tool.description,
                schema=tool.schema,
                level="free",
                call=partial(_call, tool),
                sees_personal=True,
                reads_personal=tool.personal,
                offered=partial(_is_offered, tool, has_room_context),
            )
            for tool in self.tools
        ]

    async def refresh(self) -> None:
        """Do nothing, since these tools change only with the config."""

    def offers(self) -> Sequence[OfferedTool]:
        return self._offers


def _is_offered(tool: BuiltinTool, has_room_context: bool, request: Request) -> bool:
    return tool.offered(request) and (has_room_context or request.direct or not tool.reads_room)


async def _call(tool: BuiltinTool, context: ToolContext, given: dict[str, Any]) -> Any:
    try:
        # Models fill the arguments that they do not need with null.
        arguments = tool.arguments.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise ModelRetry(f"Not run. {'; '.join(problems)}") from None  # so that repeats are counted
    try:
        return await tool.run(context, arguments)
    except Failed as failed:
        raise ToolFailed(str(failed)) from None
