"""The messages as they are sent: smaller or plainer than the run's own, if the model needs that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic_ai import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    SystemPromptPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from talkbridge.agents.prompts import QUOTE
from talkbridge.agents.pydantic_ai.results import bounded, changed, cut

_LENGTHS = (8000, 2000, 500)  # to which each piece of data is cut, once no history is left


@dataclass(frozen=True, slots=True)
class PromptLimits:
    """How much of a run's messages is sent to the model, and in what form. By default it is all."""

    history: int | None = None
    """How many of the chat's earlier requests are kept, with their answers."""
    longest: int | None = None
    """The limit on each file, tool result and the like. The asker's own words are never cut."""
    system_role: bool = True

    def smaller(self, messages: Sequence[ModelMessage], *, at_once: bool = False) -> "PromptLimits | None":
        """Tighter limits: the newer half of the history, or else shorter data. None if there are none.

        With `at_once` all the history goes, and the data is never shortened.
        """
        messages = messages[self._start(messages) :]
        if earlier := sum(map(_begins_a_request, messages[1:])):
            return PromptLimits(0 if at_once else earlier // 2)
        if at_once:
            return None
        longest = max(map(_data_length, _parts(messages)), default=0)
        lengths = [length for length in _LENGTHS if length < min(longest, self.longest or longest)]
        return PromptLimits(0, lengths[0]) if lengths else None

    def apply(self, context: ModelRequestContext) -> ModelRequestContext:
        """The request, cut down to these limits."""
        start = self._start(context.messages)
        system = [part for part in _parts(context.messages[:start]) if _is_system(part)]
        messages = [
            replace(message, parts=[self._fitted(part) for part in message.parts])
            if isinstance(message, ModelRequest)
            else message
            for message in context.messages[start:]
        ]
        if system and isinstance(first := messages[0], ModelRequest):
            messages[0] = replace(first, parts=[*system, *first.parts])
        context = replace(context, messages=messages)
        return context if self.system_role else _without_system_role(context)

    def _start(self, messages: Sequence[ModelMessage]) -> int:
        if self.history is None:
            return 0
        starts = [index for index, message in enumerate(messages) if _begins_a_request(message)]
        return min(starts[-1 - self.history :], default=0)

    def _fitted(self, part: ModelRequestPart) -> ModelRequestPart:
        if not isinstance(part, UserPromptPart) or isinstance(part.content, str) or not part.content:
            return bounded(part, self.longest) if self.longest else part
        *data, last = part.content
        if limit := self.longest:
            data = [cut(piece, limit, lead=QUOTE) if isinstance(piece, str) else piece for piece in data]
        return _prompt(part, [*data, last])


def has_system_prompt(context: ModelRequestContext) -> bool:
    instructions = context.model_request_parameters.instruction_parts
    return bool(instructions) or any(map(_is_system, _parts(context.messages)))


def _without_system_role(context: ModelRequestContext) -> ModelRequestContext:
    """The request with its system prompt moved into the first message, for templates that lack the role."""
    parameters = context.model_request_parameters
    lead = [part.content for part in _parts(context.messages) if isinstance(part, SystemPromptPart)]
    lead += [part.content for part in parameters.instruction_parts or []]
    messages = list(context.messages)
    for index, message in enumerate(messages):
        if isinstance(message, ModelRequest):
            parts = [part for part in message.parts if not _is_system(part)]
            if lead and parts and isinstance(first := parts[0], UserPromptPart):
                pieces = [first.content] if isinstance(first.content, str) else first.content
                parts[0], lead = _prompt(first, [*lead, *pieces]), []
            messages[index] = replace(message, parts=parts, instructions=None)
    return replace(
        context, messages=messages, model_request_parameters=replace(parameters, instruction_parts=[])
    )


def _prompt(part: UserPromptPart, pieces: list[object]) -> ModelRequestPart:
    """The part with these pieces, as one string if they are all text. Some servers take nothing else."""
    texts = [piece for piece in pieces if isinstance(piece, str)]
    return changed(part, content="\n\n".join(texts) if len(texts) == len(pieces) else pieces)


def _begins_a_request(message: ModelMessage) -> bool:
    parts = [part for part in _parts([message]) if not _is_system(part)]
    return bool(parts) and all(isinstance(part, UserPromptPart) for part in parts)


def _data_length(part: ModelRequestPart) -> int:
    if isinstance(part, ToolReturnPart):
        return len(part.model_response_str(wrap_if_error=False))
    if isinstance(part, UserPromptPart) and not isinstance(part.content, str):
        return max((len(piece) for piece in part.content[:-1] if isinstance(piece, str)), default=0)
    return 0


def _is_system(part: ModelRequestPart) -> bool:
    return isinstance(part, SystemPromptPart)


def _parts(messages: Sequence[ModelMessage]) -> list[ModelRequestPart]:
    return [part for message in messages if isinstance(message, ModelRequest) for part in message.parts]
