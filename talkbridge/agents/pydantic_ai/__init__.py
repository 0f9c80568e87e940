"""Wraps a pydantic-ai agent, so that its tool calls wait for a person. Needs the `pydantic-ai` extra.

A tool that needs approval runs only inside its proposal's action, never inside the model's run. So the
core's guarantees hold for it, and the run that continues afterwards is only handed the result.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pydantic_ai
from pydantic import BaseModel

from talkbridge.agent import Agent
from talkbridge.agents.pydantic_ai.runs import Runs
from talkbridge.agents.pydantic_ai.tools import ToolCall, Tools

__all__ = ["ToolCall", "wrap"]


def wrap(
    agent: pydantic_ai.Agent[Any, Any],
    *,
    actions: Sequence[type[ToolCall]] = (),
    steps: Mapping[str, str] | None = None,
    options: type[BaseModel] | None = None,
    deps: Any = None,
) -> Agent:
    """A talkbridge agent that answers with this one.

    `actions` give tools their own wording, class and checks. `steps` say, by tool name, what the person
    is shown while a tool that needs no approval runs. Tools get `deps` as `ctx.deps`, or else the options.
    """
    tools = Tools(agent, actions, deps)
    runs = Runs(tools, steps or {})
    return Agent(runs.start, actions=list(tools.actions.values()), options=options, resume=runs.resume)
