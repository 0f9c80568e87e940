"""Wraps a pydantic-ai agent, so that its tool calls wait for a person.

A tool that needs approval runs only inside its proposal's action, never inside the model's run. So the
core's guarantees hold for it, and the run that continues afterwards is only handed the result.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pydantic_ai
from pydantic import BaseModel

from talkbridge.agents.builtin.tool import ToolContext
from talkbridge.agents.prompts import PromptBuilder
from talkbridge.agents.pydantic_ai.runs import ModelRuns
from talkbridge.agents.pydantic_ai.server import ModelServer, runs_privately
from talkbridge.agents.pydantic_ai.toolbox import Toolbox, ToolSource
from talkbridge.agents.pydantic_ai.tools import ToolActions, ToolCall
from talkbridge.agents.pydantic_ai.window import ContextWindow
from talkbridge.language import Message
from talkbridge.sdk.agent import Agent
from talkbridge.sdk.request import Request

__all__ = ["ToolCall", "wrap"]

pydantic_ai.BANNER_ENABLED = False  # it would land in the middle of a chat in the terminal


def wrap(
    agent: pydantic_ai.Agent[Any, Any],
    *,
    actions: Sequence[type[ToolCall]] = (),
    free: Sequence[str] = (),
    sees_personal: Sequence[str] = (),
    steps: Mapping[str, str] | None = None,
    options: type[BaseModel] | None = None,
    deps: Any = None,
    description: str = "",
    room_context: int | None = None,
    vision: bool = False,
    context_window: int | None = None,
    _sources: Sequence[ToolSource] = (),
    _server: ModelServer | None = None,
) -> Agent:
    """A talkbridge agent that answers with this one.

    `actions` give tools their own wording, class and checks. A tool that is not one of your own functions,
    such as an MCP server's, needs approval unless a name or pattern in `free` matches it. In a chat that
    holds the asker's own data, a free tool asks them unless `sees_personal` matches it. `steps` say, by
    tool name, what the person is shown while a tool that needs no approval runs. Tools get `deps` as
    `ctx.deps`, or else the options. The model is shown `room_context` messages of a group room (by default
    20 in chat style if it runs on a private network, and otherwise none), and attached images if it has
    `vision`. `context_window` is its window in tokens, for a server that does not tell.
    """
    toolsets = [Toolbox(_sources, ToolContext(Request(""), lambda _: None))] if _sources else []
    tools = ToolActions(agent, actions, free, deps, sees_personal, toolsets)
    if room_context is None and not runs_privately(agent.model):
        room_context = 0
    server = _server or ModelServer(ContextWindow(context_window))
    runs = ModelRuns(tools, _sources, steps or {}, PromptBuilder(room_context, vision), server)
    return Agent(
        runs.start,
        actions=tools.kinds,
        options=options,
        resume=runs.resume,
        description=description or Message("model.description"),
        serial=True,
    )
