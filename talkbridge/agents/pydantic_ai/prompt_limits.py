"""The messages as they are sent: smaller or plainer than the run's own, if the model needs that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

from pydantic_ai import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    SystemPromptPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from talkbridge.agents.pydantic_ai.results import bounded, changed, cut
from talkbridge.agents.pydantic_ai.tokens import message_tokens, tokens_in
from talkbridge.agents.quoting import QUOTE

LEFT_OUT = "(The chat's earlier messages are left out here, as they do not fit.)"

# A server reuses its work on the start of a prompt. Fixed steps keep that start the same in a follow-up.
_LENGTHS = [round(500 * 1.25**step) for step in reversed(range(30))]
_DROPPED_TOGETHER = 4  # earlier requests
_LARGE = 2000  # characters of data, for which a request is not dropped just to round that number up
_SHARE_FOR_DATA = 0.8  # of the free tokens, when data is cut. The rest is for follow-ups


@dataclass(frozen=True, slots=True)
class PromptLimits:
    """How much of a run's messages is sent to the model, and in what form. By default it is all."""

    history: int | None = None
    """How many of the chat's earlier requests are kept, with their answers."""
    longest: int | None = None
    """The limit on each file, tool result and the like, in the oldest request that is kept.

    The asker's own words are never cut.
    """
    system_role: bool = True

    def fitted(self, messages: Sequence[ModelMessage], tokens: float) -> "PromptLimits":
        """The widest limits within these that leave at most so many tokens, or else the tightest.

        The oldest request gives way first. Its largest data is cut, and if that is not enough, it is dropped.
        """
        requests = _requests(messages)
        sizes = [message_tokens(request) for request in requests]
        limits = self
        first = self._first(requests)
        for index in range(first, len(requests)):
            request, history = requests[index], len(requests) - 1 - index
            ceiling = self.longest if index == first else None
            longest = max(map(len, _data(request)), default=0)
            if index > first and index % _DROPPED_TOGETHER and history > 2 and longest < _LARGE:
                continue
            free = tokens - sum(sizes[index + 1 :])
            limits = replace(self, history=history, longest=ceiling) if index > first else self
            if (message_tokens(_cut(request, ceiling)) if ceiling else sizes[index]) <= free:
                return limits
            for length in (length for length in _LENGTHS if length < min(longest, ceiling or longest)):
                limits, shorter = replace(self, history=history, longest=length), _cut(request, length)
                if history and free <= 0:
                    break
                if (
                    message_tokens(shorter) <= free
                    and sum(map(tokens_in, _data(shorter))) <= _SHARE_FOR_DATA * tokens
                ):
                    return limits
        return limits

    def smaller(self, messages: Sequence[ModelMessage]) -> "PromptLimits | None":
        """Limits that leave out half of what could be left out. None if nothing more can be."""
        now, least = self.tokens(messages), self.fitted(messages, 0).tokens(messages)
        return self.fitted(messages, (now + least) / 2) if least < now else None

    def without_history(self, messages: Sequence[ModelMessage]) -> "PromptLimits | None":
        """Limits that leave out all earlier requests. None if these do that already."""
        return replace(self, history=0, longest=None) if len(self._kept(messages)) > 1 else None

    def tokens(self, messages: Sequence[ModelMessage]) -> int:
        """The estimated tokens of the messages, within these limits."""
        return sum(map(message_tokens, self._kept(messages)))

    def apply(self, context: ModelRequestContext) -> ModelRequestContext:
        """The request, cut down to these limits."""
        kept = [message for request in self._kept(context.messages) for message in request]
        if dropped := context.messages[: len(context.messages) - len(kept)]:
            kept[0] = _after_gap(kept[0], [part for part in _parts(dropped) if _is_system(part)])
        context = replace(context, messages=[_joined(message) for message in kept])
        return context if self.system_role else _without_system_role(context)

    def _first(self, requests: Sequence[object]) -> int:
        return 0 if self.history is None else max(len(requests) - 1 - self.history, 0)

    def _kept(self, messages: Sequence[ModelMessage]) -> list[list[ModelMessage]]:
        requests = _requests(messages)
        oldest, *later = requests[self._first(requests) :]
        return [_cut(oldest, self.longest) if self.longest else oldest, *later]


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
            if lead and parts and isinstance(parts[0], UserPromptPart):
                parts, lead = _led_by(lead, parts), []
            messages[index] = replace(message, parts=parts, instructions=None)
    return replace(
        context, messages=messages, model_request_parameters=replace(parameters, instruction_parts=[])
    )


def _prompt(part: UserPromptPart, pieces: Sequence[object]) -> ModelRequestPart:
    """The part with these pieces, as one string if they are all text. Some servers take nothing else."""
    texts = [piece for piece in pieces if isinstance(piece, str)]
    return changed(part, content="\n\n".join(texts) if len(texts) == len(pieces) else pieces)


def _begins_a_request(message: ModelMessage) -> bool:
    parts = [part for part in _parts([message]) if not _is_system(part)]
    return bool(parts) and all(isinstance(part, UserPromptPart) for part in parts)


def _requests(messages: Sequence[ModelMessage]) -> list[list[ModelMessage]]:
    """The messages in groups: each request of the chat, with its tool calls and its answer."""
    requests: list[list[ModelMessage]] = []
    for message in messages:
        if not requests or _begins_a_request(message):
            requests.append([])
        requests[-1].append(message)
    return requests


def _data(messages: Sequence[ModelMessage]) -> Iterator[str]:
    """The texts that may be cut: tool results, and all pieces of a prompt but the asker's words."""
    for part in _parts(messages):
        if isinstance(part, ToolReturnPart):
            yield part.model_response_str(wrap_if_error=False)
        elif _has_pieces(part):
            yield from (piece for piece in part.content[:-1] if isinstance(piece, str))


def _cut(messages: Sequence[ModelMessage], limit: int) -> list[ModelMessage]:
    def shorter(part: ModelRequestPart) -> ModelRequestPart:
        if not _has_pieces(part):
            return bounded(part, limit)
        data = [cut(each, limit, lead=QUOTE) if isinstance(each, str) else each for each in part.content[:-1]]
        return replace(part, content=[*data, *part.content[-1:]])

    return [
        replace(message, parts=[*map(shorter, message.parts)])
        if isinstance(message, ModelRequest)
        else message
        for message in messages
    ]


def _after_gap(message: ModelMessage, system: Sequence[ModelRequestPart]) -> ModelMessage:
    """The first message that is kept, with the dropped ones' system prompt and a note of them."""
    assert isinstance(message, ModelRequest)
    return replace(message, parts=[*system, *_led_by([LEFT_OUT], message.parts)])


def _led_by(lead: Sequence[str], parts: Sequence[ModelRequestPart]) -> list[ModelRequestPart]:
    if not (parts and isinstance(first := parts[0], UserPromptPart)):
        return list(parts)
    pieces = [first.content] if isinstance(first.content, str) else first.content
    return [_prompt(first, [*lead, *pieces]), *parts[1:]]


def _joined(message: ModelMessage) -> ModelMessage:
    if not isinstance(message, ModelRequest) or not any(map(_has_pieces, message.parts)):
        return message
    return replace(
        message, parts=[_prompt(part, part.content) if _has_pieces(part) else part for part in message.parts]
    )


def _has_pieces(part: ModelRequestPart) -> TypeGuard[UserPromptPart]:
    return isinstance(part, UserPromptPart) and not isinstance(part.content, str)


def _is_system(part: ModelRequestPart) -> bool:
    return isinstance(part, SystemPromptPart)


def _parts(messages: Sequence[ModelMessage]) -> list[ModelRequestPart]:
    return [part for message in messages if isinstance(message, ModelRequest) for part in message.parts]
