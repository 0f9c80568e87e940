"""A tool call as an action: how it is shown, and how it runs once it is approved."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pydantic_ai
from pydantic import Field, create_model
from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    DeferredToolResults,
    ModelRequest,
    ModelResponse,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    UserPromptPart,
)
from pydantic_ai.capabilities import AbstractCapability, WrapToolExecuteHandler

from talkbridge.agents.pydantic_ai.paused import CONSENTED, TOOL_ASKS, as_result
from talkbridge.agents.pydantic_ai.threads import start_run
from talkbridge.language import Message, Text
from talkbridge.sdk.action import Action, ActionContext, ApprovalClass, Result
from talkbridge.sdk.outputs import Failed, Unknown
from talkbridge.sdk.tool_action import ToolAction

# Errors that leave it open whether a call took effect. By name, so that their libraries are not imported.
_NO_ANSWER = {
    *("TimeoutError", "TimeoutExpired", "ConnectionResetError", "ConnectionAbortedError", "BrokenPipeError"),
    *("ReadTimeout", "ReadError", "WriteTimeout", "WriteError", "RemoteProtocolError"),  # httpx
    *("RequestTimeoutError", "ConnectionClosedError"),  # MCP
}


class ToolCall(ToolAction):
    """A model's call to a tool. Subclass it to set one tool's `summary`, class, `check` or `verify`."""

    fingerprint: str = Field(default="", exclude_if=lambda text: not text)
    """Of the tool's schema, unless the tool is one of the author's own functions."""

    tool: ClassVar[str] = ""
    """The tool's name. Its calls then need approval, whether or not the tool asks for it."""
    target_argument: ClassVar[str] = ""
    """The argument that names what is acted on. Without it, the target is the tool's name."""

    summary: ClassVar[Text] = Message("ready_made.use_arguments", text="{arguments}")
    approval_class: ClassVar[ApprovalClass] = "consequential"

    def check(self, context: ActionContext) -> bool:
        return True


class DestructiveToolCall(ToolCall):
    """A call to a tool that has no class of its own, and is marked as destructive."""

    approval_class = "destructive"


class AskersToolCall(ToolCall):
    """A call of a free tool in a chat that holds the asker's own data, which its arguments could carry."""

    summary = Message("ready_made.send_arguments", text="{arguments}")
    approval_class = "routine"
    asker_decides = True


class AskApprovers(ToolAction):
    """The asker's consent that a call from such a chat be proposed. It does nothing: `resume` proposes."""

    summary = Message("ready_made.show_approvers", text="{arguments}")
    asker_decides = True

    @classmethod
    def about(cls, call: Action) -> "AskApprovers":
        """The consent for the call of a tool that has no class of its own."""
        assert isinstance(call, ToolCall)
        return cls(target=call.target, arguments=call.arguments)

    def check(self) -> bool:
        return True

    def run(self) -> Result:
        return Result(Message("model_tool.consented"), data=CONSENTED)


def fingerprint_of(*parts: object) -> str:
    """A short hash of JSON values, by which a proposal notices that its tool has changed."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


class ToolActions:
    """The action classes for one wrapped agent's tool calls, and the running of an approved one."""

    def __init__(
        self,
        agent: pydantic_ai.Agent[Any, Any],
        actions: Sequence[type[ToolCall]],
        free: Sequence[str],
        deps: Any,
        sees_personal: Sequence[str],
        toolsets: Sequence[AbstractToolset[Any]],
    ) -> None:
        for name, patterns in (("free", free), ("sees_personal", sees_personal)):
            if isinstance(patterns, str):
                raise TypeError(f'{name}= takes a list, as in ["git_log", "git_diff*"]')
        self.sees_personal = sees_personal
        self._toolsets = toolsets
        self.agent = agent
        self.free = free
        self._deps = deps
        self._schemas: dict[str, Mapping[str, Any]] = {}  # of the tools that have been proposed
        self.actions: dict[str, type[ToolCall]] = {}
        """The classes that name a tool, by that name."""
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
        self._plain, self._destructive = self._runnable(ToolCall), self._runnable(DestructiveToolCall)
        self._askers = self._runnable(AskersToolCall)
        self.kinds: list[type[Action]] = [
            *(self._plain, self._destructive, *self.actions.values()),
            *(self._askers, AskApprovers),
        ]

    def deps(self, options: Any) -> Any:
        return options if self._deps is None else self._deps

    def action_for(self, tool: ToolDefinition, arguments: Mapping[str, Any], *, is_own: bool) -> ToolCall:
        """The action to propose for a call. `is_own` if the tool is one of the author's functions."""
        kind = self.actions.get(tool.name, self._destructive if _is_destructive(tool) else self._plain)
        if kind.target_argument and kind.target_argument not in arguments:
            raise Failed(Message("model_tool.no_target", action=kind.__name__))
        target = str(arguments[kind.target_argument]) if kind.target_argument else ""
        self._schemas[tool.name] = tool.parameters_json_schema
        fingerprint = "" if is_own else _fingerprint(tool)
        return kind(target=target or tool.name, arguments=dict(arguments), fingerprint=fingerprint)

    def askers_action_for(self, tool: ToolDefinition, arguments: Mapping[str, Any]) -> ToolCall:
        """The action to propose to the asker for a call of a free tool."""
        return self._askers(target=tool.name, arguments=dict(arguments), fingerprint=_fingerprint(tool))

    def _runnable(self, kind: type[ToolCall]) -> type[ToolCall]:
        """A class of the same name whose `run` calls this agent's tool."""

        async def run(action: ToolCall, context: ActionContext) -> Result:
            return await self._call(action, context)

        def has_no_class_yet(action: ToolCall) -> bool:
            if action.target in self.actions:  # its class may be stricter than the one that was approved
                raise Failed(Message("job.code_changed"))
            return True

        def schema_of_arguments(action: ToolCall) -> Mapping[str, Any]:
            return self._schemas.get(action.tool or action.target, {})

        runnable = create_model(kind.__name__, __base__=kind)
        runnable.run = run
        runnable.schema_of_arguments = schema_of_arguments  # type: ignore[method-assign, assignment]
        if not kind.tool:
            runnable.check = has_no_class_yet  # type: ignore[method-assign, assignment]
        return runnable

    async def _call(self, action: ToolCall, context: ActionContext) -> Result:
        """Resume a run that holds this call alone, and stop before it would ask the model anything."""
        call = ToolCallPart(action.tool or action.target, dict(action.arguments))
        monitor = _CallMonitor(action.fingerprint)
        result = None
        # The asker's consent is no approval, so a tool that asks for one then still gets none.
        approved = None if isinstance(action, AskersToolCall) else {call.tool_call_id: True}
        try:
            async with start_run(
                self.agent,
                message_history=[ModelRequest([UserPromptPart("")]), ModelResponse([call])],
                deferred_tool_results=DeferredToolResults(approvals={**approved}) if approved else None,
                toolsets=self._toolsets or None,
                deps=self.deps(context.options),
                capabilities=[monitor],
            ) as run:
                async for node in run:
                    if pydantic_ai.Agent.is_model_request_node(node):
                        result = as_result(node.request.parts)
                        break
        except Exception:
            # Once the tool has answered, trouble with closing its server changes nothing.
            if not (result or monitor.unanswered or monitor.asks):
                raise
        if monitor.asks and not approved:
            return Result(Message("model_tool.asks"), data=TOOL_ASKS)
        if monitor.unanswered:
            raise Unknown(Message("model_tool.unanswered"))
        if not result:
            raise Failed(Message("model_tool.no_result"))
        return result


@dataclass
class _CallMonitor(AbstractCapability[Any]):
    """Checks that an approved call's tool is unchanged, and notes whether the call got an answer."""

    fingerprint: str
    unanswered: bool = False
    """Whether the call timed out or lost its connection. pydantic-ai reports that as a plain failure."""
    asks: bool = False
    """Whether the tool asked for approval."""

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        tool_def: ToolDefinition,
        args: Any,
        handler: WrapToolExecuteHandler,
        **_: Any,
    ) -> Any:
        if self.fingerprint and self.fingerprint != _fingerprint(tool_def):
            raise Failed(Message("model_tool.changed"))
        self.unanswered = True  # so it stays if the call is torn down with its connection
        try:
            result = await handler(args)
        except Exception as error:
            self.unanswered, self.asks = _is_unanswered(error), isinstance(error, ApprovalRequired)
            raise
        self.unanswered = False
        return result


def _fingerprint(tool: ToolDefinition) -> str:
    return fingerprint_of(tool.parameters_json_schema, _is_destructive(tool))


def _is_destructive(tool: ToolDefinition) -> bool:
    return bool(tool.annotations and tool.annotations.destructive)


def _is_unanswered(error: BaseException | None) -> bool:
    """Whether the error, or any that led to it, leaves it open whether the call took effect."""
    if error is None:
        return False
    if isinstance(error, Unknown) or any(kind.__name__ in _NO_ANSWER for kind in type(error).__mro__):
        return True
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return any(map(_is_unanswered, [error.__cause__ or error.__context__, *members]))
