"""A run that waits for its proposals: what is stored of it, and what the model hears when it goes on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel
from pydantic_ai import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    RetryPromptPart,
    ToolReturnPart,
    UserPromptPart,
)

from talkbridge.agents.pydantic_ai.results import ToolFiles, bounded, changed, tool_use
from talkbridge.agents.pydantic_ai.streaming import Emit
from talkbridge.language import Message
from talkbridge.sdk.action import Result
from talkbridge.sdk.request import Outcome

NOT_RUN = "Not run: it could not be put to a person."
UNKNOWN = "It may or may not have taken effect. Do not call it again. Outcome unknown: "
REORDERED = "The calls were approved separately, and began in this order: "

# The `data` of an approved action that did not run its tool, but leads to another proposal.
TOOL_ASKS = "the tool needs approval"
CONSENTED = "the approvers may see it"

_REPEATED = "The same as an earlier call: see that one's result."
_LEADS = {
    "done": "",
    "denied": "Not run. Call it again only if the denial says what to change: ",
    "failed": "It failed: ",
    "unknown": UNKNOWN,
}
_STARTED = ("done", "failed", "unknown")


class PausedRun(BaseModel):
    """The `state` of a run's first proposal."""

    began: float | None = None
    """The `now` of its request, to build the prompt again. With None, the prompt is in `messages`."""
    messages: list[Any]
    """The model's responses so far, each with the results of its calls."""
    calls: list[str]
    """The id of each call that waits, in the order of the proposals."""
    setbacks: int
    """How many pauses have ended with nothing done."""
    for_approvers: dict[str, tuple[str, str]] = {}
    """By call, the class and the JSON of the action that is proposed if the asker consents."""

    def unfinished(self, outcomes: Sequence[Outcome]) -> dict[str, str]:
        """The calls that need another proposal, each with `TOOL_ASKS` or `CONSENTED`."""
        return {
            call: outcome.data
            for call, outcome in zip(self.calls, outcomes, strict=False)
            if outcome.status == "done" and outcome.data in (TOOL_ASKS, CONSENTED)
        }

    async def messages_with_outcomes(
        self, outcomes: Sequence[Outcome], emit: Emit, files: ToolFiles
    ) -> list[ModelMessage]:
        """The messages with what came of each call. Those that ran are reported, with their files."""
        *messages, last = ModelMessagesTypeAdapter.validate_python(self.messages)
        assert isinstance(last, ModelRequest)
        # There are fewer outcomes than calls if the task was cut short while proposing.
        by_call = dict(zip(self.calls, outcomes, strict=False))
        for call in self.unfinished(outcomes):
            del by_call[call]
        parts: list[ModelRequestPart] = []
        told: set[int] = set()
        for part in last.parts:
            if not (isinstance(part, ToolReturnPart) and (outcome := by_call.get(part.tool_call_id))):
                parts.append(part)
            elif outcome.number in told:
                parts.append(ToolReturnPart(part.tool_name, _REPEATED, part.tool_call_id))
            else:
                told.add(outcome.number)
                heard = _tell(part, outcome)
                if outcome.status in _STARTED:
                    emit(tool_use(part.tool_name, _error(outcome, heard)))
                parts += [await files.share(result) for result in heard]
        return [*messages, replace(last, parts=[*parts, *_order_of(last.parts, by_call)])]


def _order_of(parts: Sequence[ModelRequestPart], by_call: Mapping[str, Outcome]) -> list[UserPromptPart]:
    """Tells the model in which order its calls ran, if that is not the order in which it made them."""
    ran: dict[int, str] = {}
    for part in parts:
        if isinstance(part, ToolReturnPart) and (outcome := by_call.get(part.tool_call_id)) and outcome.order:
            ran.setdefault(outcome.order, f"{part.tool_name} ({part.tool_call_id})")
    if list(ran) == sorted(ran):
        return []
    return [UserPromptPart(REORDERED + ", ".join(ran[order] for order in sorted(ran)))]


def for_the_model(content: Any, *, ok: bool) -> Result:
    """An action's result that only the model gets. The room hears no more than whether it worked."""
    return as_result([ToolReturnPart("", content, outcome="success" if ok else "failed")])


def as_result(parts: Sequence[ModelRequestPart]) -> Result:
    """A tool's result as an action's. The parts are its `data`, which only the model gets."""
    ok = _succeeded(parts)
    data = ModelMessagesTypeAdapter.dump_python(
        [ModelRequest([bounded(part) for part in parts])], mode="json"
    )
    return Result("" if ok else Message("model_tool.problem"), data=data, ok=ok)


def _succeeded(parts: Sequence[ModelRequestPart]) -> bool:
    return any(isinstance(part, ToolReturnPart) and part.outcome == "success" for part in parts)


def _tell(placeholder: ToolReturnPart, outcome: Outcome) -> list[ModelRequestPart]:
    """What the model hears of one call."""
    if outcome.data is None:
        text = _LEADS.get(outcome.status, "Not run: ") + outcome.text
        if outcome.status == "done":
            return [replace(placeholder, content=text, outcome="success")]
        return [
            replace(placeholder, content=text, outcome="failed" if outcome.status in _STARTED else "denied")
        ]
    [returned] = ModelMessagesTypeAdapter.validate_python(outcome.data)
    assert isinstance(returned, ModelRequest)
    parts = [
        changed(part, tool_name=placeholder.tool_name, tool_call_id=placeholder.tool_call_id)
        if isinstance(part, ToolReturnPart | RetryPromptPart)
        else part
        for part in returned.parts
    ]
    if outcome.status == "failed" and _succeeded(parts):  # the tool succeeded, and `verify` failed
        parts.append(UserPromptPart(f"{placeholder.tool_name} failed: {outcome.text}"))
    return parts


def _error(outcome: Outcome, heard: Sequence[ModelRequestPart]) -> str | None:
    """The tool's own words, which the room was not given."""
    if outcome.status == "done":
        return None
    for part in heard:
        if isinstance(part, ToolReturnPart) and part.outcome != "success" and outcome.data is not None:
            return part.model_response_str(wrap_if_error=False)
    return f"outcome unknown: {outcome.text}" if outcome.status == "unknown" else outcome.text
