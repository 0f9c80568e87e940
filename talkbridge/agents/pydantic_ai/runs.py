"""A model's run, paused at each call that needs approval and continued with what came of it."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pydantic_ai
import structlog
from pydantic import BaseModel
from pydantic_ai import (
    AgentRunError,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelAPIError,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    RetryPromptPart,
    RunContext,
    TextPart,
    ToolCallPart,
    ToolDefinition,
    ToolDenied,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.capabilities import AbstractCapability, ReinjectSystemPrompt, UseThreadExecutor
from pydantic_core import to_json

from talkbridge.agents.prompts import manner, prompt
from talkbridge.agents.pydantic_ai.threads import ToolThreads
from talkbridge.agents.pydantic_ai.tools import Tools
from talkbridge.outputs import Failed, Output, Proposal, Step
from talkbridge.request import Outcome, Request

log = structlog.get_logger()

MOST_SETBACKS = 3  # or a model whose proposals expire would go on proposing for ever

_NOT_RUN = "Not run: it could not be put to a person."
_REPEATED = "The same as an earlier call: see that one's result."
_LEADS = {
    "denied": "Not run, and do not ask again: ",
    "failed": "It failed: ",
    "unknown": "It may or may not have taken effect. Do not call it again. Outcome unknown: ",
}


class _Paused(BaseModel):
    """The `state` of a run's first proposal."""

    messages: list[Any]
    calls: list[str]
    """The id of each call that waits, in the order of the proposals."""
    setbacks: int
    """How many pauses have ended with nothing done."""


@dataclass
class _Gate(AbstractCapability[Any]):
    """Collects the calls that need approval, and answers them "not run" until `resume` knows better."""

    tools: Tools
    definitions: dict[str, ToolDefinition] = field(default_factory=dict)
    waiting: list[ToolCallPart] = field(default_factory=list)

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        self.definitions |= {definition.name: definition for definition in tool_defs}
        toolsets = [toolset for toolset in self.tools.agent.toolsets if isinstance(toolset, FunctionToolset)]
        known = {"", *self.definitions, *(name for toolset in toolsets for name in toolset.tools)}
        for name in self.tools.actions.keys() - known:  # a misspelling would leave the real tool unguarded
            raise Failed(f"{self.tools.actions[name].__name__}.tool is not one of the agent's tools.")
        return tool_defs

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        if call.tool_name in self.tools.actions:
            raise ApprovalRequired
        return args

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        self.waiting += requests.approvals
        return DeferredToolResults(
            approvals={call.tool_call_id: ToolDenied(_NOT_RUN) for call in requests.approvals}
        )

    def runs_freely(self, tool: str) -> bool:
        definition = self.definitions.get(tool)
        return bool(definition and definition.kind == "function" and tool not in self.tools.actions)

    def arguments(self, call: ToolCallPart) -> dict[str, Any]:
        """With the defaults, because a `force=True` that the model left out still applies."""
        properties = self.definitions[call.tool_name].parameters_json_schema.get("properties", {})
        defaults = {
            name: schema["default"]
            for name, schema in properties.items()
            if isinstance(schema, dict) and schema.get("default") is not None
        }
        return defaults | call.args_as_dict()


class Runs:
    def __init__(self, tools: Tools, steps: Mapping[str, str]) -> None:
        self._tools = tools
        self._steps = steps

    def start(self, request: Request) -> AsyncIterator[Output]:
        history: list[ModelMessage] = [
            ModelRequest([UserPromptPart(turn.text)])
            if turn.role == "user"
            else ModelResponse([TextPart(turn.text)])
            for turn in request.history
        ]
        return self._run(request, prompt(request), history, setbacks=0)

    def resume(self, request: Request, outcomes: Sequence[Outcome]) -> AsyncIterator[Output]:
        paused = _Paused.model_validate(outcomes[0].state)
        *messages, last = ModelMessagesTypeAdapter.validate_python(paused.messages)
        assert isinstance(last, ModelRequest)
        # There are fewer outcomes than calls if the task was cut short while proposing.
        by_call = dict(zip(paused.calls, outcomes, strict=False))
        parts: list[ModelRequestPart] = []
        told: set[int] = set()
        for part in last.parts:
            if not (isinstance(part, ToolReturnPart) and (outcome := by_call.get(part.tool_call_id))):
                parts.append(part)
            elif outcome.number in told:
                parts.append(ToolReturnPart(part.tool_name, _REPEATED, part.tool_call_id))
            else:
                told.add(outcome.number)
                parts += _tell(part, outcome)
        setbacks = paused.setbacks + all(outcome.status != "done" for outcome in outcomes)
        return self._run(request, None, [*messages, replace(last, parts=parts)], setbacks)

    async def _run(
        self, request: Request, text: str | None, history: list[ModelMessage], setbacks: int
    ) -> AsyncIterator[Output]:
        gate = _Gate(self._tools)
        unsent: list[ModelMessage] = []
        try:
            async with self._tools.agent.iter(
                text,
                message_history=history,
                deps=self._tools.deps(request.options),
                instructions=manner(request),
                # Given a history, pydantic-ai would leave out the agent's `system_prompt`.
                capabilities=[gate, ReinjectSystemPrompt(), UseThreadExecutor(ToolThreads())],
            ) as run:
                async for node in run:
                    if pydantic_ai.Agent.is_call_tools_node(node):
                        for call in node.model_response.tool_calls:
                            if gate.runs_freely(call.tool_name):
                                yield Step(self._steps.get(call.tool_name, "looking into it"))
                    elif pydantic_ai.Agent.is_model_request_node(node) and gate.waiting:
                        unsent.append(node.request)
                        break
                messages, result = run.all_messages() + unsent, run.result
        except ModelAPIError as error:  # its text has the server's answer, which may quote the question
            log.warning("the model's server failed", status=getattr(error, "status_code", None))
            raise Failed("the model's server cannot be reached, or answered with an error.") from None
        except AgentRunError as error:  # and this one's has the model's words
            log.warning("the model's run failed", error=type(error).__name__)
            raise Failed("the model could not finish that.") from None
        if gate.waiting:
            for proposal in self._proposals(request, gate, messages, setbacks):
                yield proposal
        elif result:
            yield result.output if isinstance(result.output, Output) else to_json(result.output).decode()

    def _proposals(
        self, request: Request, gate: _Gate, messages: list[ModelMessage], setbacks: int
    ) -> list[Proposal]:
        if setbacks >= MOST_SETBACKS:
            raise Failed(
                f"the model was stopped after {MOST_SETBACKS} rounds of proposals that came to nothing."
            )
        paused = _Paused(
            messages=ModelMessagesTypeAdapter.dump_python(messages, mode="json"),
            calls=[call.tool_call_id for call in gate.waiting],
            setbacks=setbacks,
        )
        # The evidence is ours, because the model's words could describe some other call.
        evidence = f"the model asked for it, working for {request.user or 'a schedule'}"
        return [
            Proposal(
                self._tools.action_for(call.tool_name, gate.arguments(call)),
                evidence,
                state=None if index else paused.model_dump(),
            )
            for index, call in enumerate(gate.waiting)
        ]


def _tell(placeholder: ToolReturnPart, outcome: Outcome) -> list[ModelRequestPart]:
    """What the model hears of one call."""
    if outcome.data is None:
        text = _LEADS.get(outcome.status, "Not run: ") + outcome.text
        started = outcome.status in ("failed", "unknown")
        return [replace(placeholder, content=text, outcome="failed" if started else "denied")]
    [returned] = ModelMessagesTypeAdapter.validate_python(outcome.data)
    assert isinstance(returned, ModelRequest)
    parts = [
        replace(part, tool_call_id=placeholder.tool_call_id)
        if isinstance(part, ToolReturnPart | RetryPromptPart)
        else part
        for part in returned.parts
    ]
    if outcome.status == "failed":  # the tool's own words may not say so, as when `verify` objects
        parts.append(UserPromptPart(f"{placeholder.tool_name} failed: {outcome.text}"))
    return parts
