"""Checks a model's tool calls in one run: the free ones run, and the rest are kept for approval."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelResponse,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolDenied,
    ToolFailed,
)
from pydantic_ai.capabilities import AbstractCapability, WrapToolExecuteHandler
from pydantic_ai.toolsets.abstract import AGENT_TOOLSET_ID

from talkbridge.agents.builtin.remember import notes_for_model
from talkbridge.agents.pydantic_ai.paused import NOT_RUN
from talkbridge.agents.pydantic_ai.results import tool_use
from talkbridge.agents.pydantic_ai.streaming import Emit
from talkbridge.agents.pydantic_ai.tools import AskApprovers, ToolActions
from talkbridge.language import Message
from talkbridge.sdk.action import Action
from talkbridge.sdk.outputs import Failed, Step
from talkbridge.sdk.reminders_and_notes import ShowNotes
from talkbridge.sdk.request import Request

MOST_CALLS = 10  # in one turn of the model

# Keys of a tool's metadata.
PROPOSE = "talkbridge_propose"  # makes the action for a call's arguments, in place of a `ToolCall`
NAME_IN_STEP = "talkbridge_step"  # the person is shown the name of the tool that is running
SEES_PERSONAL = "talkbridge_sees_personal"  # it may be given the asker's own data without asking them
READS_PERSONAL = "talkbridge_reads_personal"
_OWN = "talkbridge_own"

_ONLY_FINDS_TOOLS = ("tool-search", "capability-load")  # pydantic-ai's own


@dataclass
class ApprovalGuard(AbstractCapability[Any]):
    """Lets one run's free calls through, and collects in `waiting` those that need approval.

    The model is told "not run" for each of those. `resume` later puts the real result in its place.

    Once the chat holds the asker's own data, no arguments leave it until the asker has seen them.
    """

    tools: ToolActions
    steps: Mapping[str, str]
    emit: Emit
    most_calls: int
    request: Request
    waiting: dict[str, Action] = field(default_factory=dict)
    """By the id of the call."""
    for_approvers: dict[str, Action] = field(default_factory=dict)
    """What to propose for a call once its asker has consented that the approvers see it."""
    _reads_personal: bool = False
    _definitions: dict[str, ToolDefinition] = field(default_factory=dict)
    _prepared: dict[str, Action] = field(default_factory=dict)
    _surplus: set[str] = field(default_factory=set)

    def begin_turn(self, response: ModelResponse) -> None:
        """Report a step for each free call of the response, and mark the calls past `most_calls`."""
        self._surplus = {call.tool_call_id for call in response.tool_calls[self.most_calls :]}
        calls = [
            (call, self._definitions.get(call.tool_name)) for call in response.tool_calls[: self.most_calls]
        ]
        # The calls of one response run together, so the verdict must not depend on which begins first.
        self._reads_personal |= any(tool and (tool.metadata or {}).get(READS_PERSONAL) for _, tool in calls)
        for call, tool in calls:
            if tool and tool.kind == "function" and not (self._asks(tool) or self._asks_asker(tool, call)):
                is_named = NAME_IN_STEP in (tool.metadata or {})
                default = (
                    Message("model_tool.using", tool=tool.name) if is_named else Message("model_tool.working")
                )
                self.emit(Step(self.steps.get(tool.name, default)))

    async def before_run(self, ctx: RunContext[Any]) -> None:
        if notes_for_model(self.request):
            await self.request._send(ShowNotes())

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any] | None:
        return None if "*" in self.tools.free else toolset.visit_and_replace(_mark_own)

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        self._definitions |= {definition.name: definition for definition in tool_defs}
        toolsets = [toolset for toolset in self.tools.agent.toolsets if isinstance(toolset, FunctionToolset)]
        known = {*self._definitions, *(name for toolset in toolsets for name in toolset.tools)}
        for name in self.tools.actions.keys() - known:  # a misspelling would leave the real tool unguarded
            raise Failed(Message("model_tool.unknown", action=self.tools.actions[name].__name__))
        return tool_defs

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        if call.tool_call_id in self._surplus:
            raise ToolFailed(f"Not run: one turn may make at most {self.most_calls} calls.")
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        try:
            if propose := (tool_def.metadata or {}).get(PROPOSE):
                self._prepared[call.tool_call_id] = propose(args)
            if self._asks(tool_def):
                raise ApprovalRequired
            if self._asks_asker(tool_def, call):
                shown = _shown(tool_def, call)
                self._prepared[call.tool_call_id] = self.tools.askers_action_for(tool_def, shown)
                self.for_approvers[call.tool_call_id] = self.tools.action_for(  # in case it then asks
                    tool_def, shown, is_own=_is_own(tool_def)
                )
                raise ApprovalRequired
            result = await handler(args)
        except ApprovalRequired as required:
            if action := (required.metadata or {}).get(PROPOSE):
                self._prepared[call.tool_call_id] = action
            raise
        except Exception as error:
            self.emit(tool_use(call.tool_name, str(error) or type(error).__name__))
            raise
        self.emit(tool_use(call.tool_name))
        return result

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        for call in requests.approvals:
            tool = self._definitions[call.tool_name]
            action = self._prepared.get(call.tool_call_id) or self.tools.action_for(
                tool, _shown(tool, call), is_own=_is_own(tool)
            )
            if hasattr(action, "run") and not action.asker_decides and self._could_carry_personal(call):
                self.for_approvers[call.tool_call_id] = action
                action = AskApprovers(target=tool.name, arguments=_shown(tool, call))
            self.waiting[call.tool_call_id] = action
        return DeferredToolResults(
            approvals={call.tool_call_id: ToolDenied(NOT_RUN) for call in requests.approvals}
        )

    def _asks(self, tool: ToolDefinition) -> bool:
        """Whether a call of this tool needs approval."""
        if tool.name in self.tools.actions or PROPOSE in (tool.metadata or {}):
            return True
        if _is_own(tool) or tool.tool_kind in _ONLY_FINDS_TOOLS:
            return False
        return not any(fnmatchcase(tool.name, pattern) for pattern in self.tools.free)

    def _asks_asker(self, tool: ToolDefinition, call: ToolCallPart) -> bool:
        """Whether this call of a free tool needs its asker's approval."""
        return self._could_carry_personal(call) and not (
            (tool.metadata or {}).get(SEES_PERSONAL)
            or tool.kind != "function"
            or tool.tool_kind in _ONLY_FINDS_TOOLS
            or any(fnmatchcase(tool.name, pattern) for pattern in self.tools.sees_personal)
        )

    def _could_carry_personal(self, call: ToolCallPart) -> bool:
        return (self._reads_personal or self.request.personal) and bool(call.args_as_dict())


def _shown(tool: ToolDefinition, call: ToolCallPart) -> dict[str, Any]:
    return with_defaults(tool.parameters_json_schema, call.args_as_dict())


def with_defaults(schema: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments with the schema's defaults. A default such as `force=True` applies, so it is shown."""
    defaults = {
        name: property_["default"]
        for name, property_ in (schema.get("properties") or {}).items()
        if isinstance(property_, dict) and property_.get("default") is not None
    }
    return {**defaults, **arguments}


def _is_own(tool: ToolDefinition) -> bool:
    """Whether the tool is one of the author's own functions. A capability's come from a library."""
    return _OWN in (tool.metadata or {}) and not tool.capability_id


def _mark_own(toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
    """Mark the toolset if it is the author's. Libraries bring theirs in subclasses of `FunctionToolset`."""
    is_agents = isinstance(toolset, FunctionToolset) and toolset.id == AGENT_TOOLSET_ID
    return toolset.with_metadata(**{_OWN: True}) if is_agents or type(toolset) is FunctionToolset else toolset
