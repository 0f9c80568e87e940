"""Estimates the tokens in what is sent to a model, since its own tokenizer is not at hand."""

import json
import string
from collections.abc import Iterable

from pydantic_ai import (
    ModelMessage,
    RetryPromptPart,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters

_PER_FILE = 800  # an image takes from about 250 to 1,600
_PER_PART = 6  # the markers that a chat template puts around it

_NOT_LETTERS = bytes(set(range(128)) - set(string.ascii_letters.encode()))


def tokens_in(text: str) -> int:
    """The estimated tokens: one for four bytes of letters, for a digit, and for most marks."""
    data = text.encode(errors="replace")
    letters = len(data.translate(None, _NOT_LETTERS))
    digits = len(data) - len(data.translate(None, string.digits.encode()))
    marks = len(data) - letters - digits - data.count(b" ")
    return round(letters / 4 + digits + marks * 0.75)


def message_tokens(messages: Iterable[ModelMessage]) -> int:
    return sum(
        _PER_PART + sum(tokens_in(piece) if isinstance(piece, str) else _PER_FILE for piece in _pieces(part))
        for message in messages
        for part in message.parts
    )


def preamble_tokens(parameters: ModelRequestParameters) -> int:
    """The tokens of the instructions and the tools' definitions, which every request carries whole."""
    texts = [part.content for part in parameters.instruction_parts or []]
    texts += [
        json.dumps([tool.name, tool.description, tool.parameters_json_schema], ensure_ascii=False)
        for tool in (*parameters.function_tools, *parameters.output_tools)
    ]
    return sum(3 * _PER_PART + tokens_in(text) for text in texts)


def _pieces(part: object) -> Iterable[object]:
    match part:
        case UserPromptPart() | SystemPromptPart() | TextPart():
            return [part.content] if isinstance(part.content, str) else part.content
        case ToolReturnPart():
            return [part.model_response_str(wrap_if_error=False), *part.files]
        case ToolCallPart():
            return [part.tool_name, part.args_as_json_str()]
        case RetryPromptPart():
            return [part.model_response()]
    return []
