"""A tool call as an action: how it is shown, and how it runs once it is approved."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pydantic_ai
from pydantic import JsonValue, create_model
from pydantic_ai import (
    DeferredToolResults,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.capabilities import UseThreadExecutor

from talkbridge.action import Action, ActionContext, Result
from talkbridge.agents.pydantic_ai.threads import ToolThreads
from talkbridge.outputs import Failed


class ToolCall(Action):
    """A model's call to a tool. Subclass it to set one tool's `summary`, class, `check` or `verify`."""

    arguments: dict[str, JsonValue]

    tool: ClassVar[str] = ""
    """The tool's name. Its calls then need approval, whether or not the tool asks for it."""
    target_argument: ClassVar[str] = ""
    """The argument that names what is acted on. Without it, the target is the tool's name."""

    summary = "use the arguments {arguments}"
    approval_class = "consequential"

    def check(self, context: ActionContext) -> bool:
        return True


class Tools:
    def __init__(
        self, agent: pydantic_ai.Agent[Any, Any], actions: Sequence[type[ToolCall]], deps: Any
    ) -> None:
        self.agent = agent
        self._deps = deps
        self.actions = {"": self._runnable(ToolCall)}
        """By tool name. Under "" is the class for every other tool."""
        for action in actions:
            if not (isinstance(action, type) and issubclass(action, ToolCall) and action.tool):
                raise TypeError(f"actions= takes subclasses of ToolCall that set `tool`, not {action!r}")
            if action.tool in self.actions:
                raise TypeError(f"two actions have the tool {action.tool!r}")
            if hasattr(action, "run") or action.model_fields.keys() != ToolCall.model_fields.keys():
                raise TypeError(f"{action.__name__} takes no `run` and no fields: the tool has those")
            if action.target_argument and action.summary == ToolCall.summary:
                raise TypeError(f"{action.__name__} needs a `summary`, or nothing would say what it does")
            self.actions[action.tool] = self._runnable(action)

    def deps(self, options: Any) -> Any:
        return options if self._deps is None else self._deps

    def action_for(self, tool: str, arguments: Mapping[str, Any]) -> ToolCall:
        kind = self.actions.get(tool, self.actions[""])
        if kind.target_argument and kind.target_argument not in arguments:
            raise Failed(f"{kind.__name__}.target_argument is not among the arguments of its tool's call.")
        target = str(arguments[kind.target_argument]) if kind.target_argument else ""
        return kind(target=target or tool, arguments=dict(arguments))

    def _runnable(self, kind: type[ToolCall]) -> type[ToolCall]:
        """A class of the same name whose `run` calls this agent's tool."""

        async def run(action: ToolCall, context: ActionContext) -> Result:
            return await self._call(
                ToolCallPart(action.tool or action.target, dict(action.arguments)), context
            )

        def has_no_class_yet(action: ToolCall) -> bool:
            if action.target in self.actions:  # its class may be stricter than the one that was approved
                raise Failed("the agent's code has changed since this was proposed. Ask again.")
            return True

        runnable = create_model(kind.__name__, __base__=kind)
        runnable.run = run
        if kind is ToolCall:
            runnable.check = has_no_class_yet  # type: ignore[method-assign, assignment]
        return runnable

    async def _call(self, call: ToolCallPart, context: ActionContext) -> Result:
        """Resume a run that holds this call alone, and stop before it would ask the model anything."""
        async with self.agent.iter(
            message_history=[ModelRequest([UserPromptPart("")]), ModelResponse([call])],
            deferred_tool_results=DeferredToolResults(approvals={call.tool_call_id: True}),
            deps=self.deps(context.options),
            capabilities=[UseThreadExecutor(ToolThreads())],
        ) as run:
            async for node in run:
                if pydantic_ai.Agent.is_model_request_node(node):
                    ok = any(
                        isinstance(part, ToolReturnPart) and part.outcome == "success"
                        for part in node.request.parts
                    )
                    data = ModelMessagesTypeAdapter.dump_python([node.request], mode="json")
                    return Result("" if ok else "the tool reported a problem.", data=data, ok=ok)
        raise Failed("the tool gave no result.")
