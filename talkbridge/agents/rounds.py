"""Turns a model's tool calls into a chat's history, and that history back into the same messages."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    RetryPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from talkbridge.agents.builtin import TOOLS
from talkbridge.agents.builtin.search_documents import SEARCH_DOCUMENTS
from talkbridge.agents.passages import without_sources
from talkbridge.sdk.outputs import CalledTool, ToolRound
from talkbridge.sdk.request import Turn

_NO_ANSWER = "(No answer was given.)"
_NOT_KEPT = "(The call succeeded, and its result is not kept.)"
# A tool gets its source's name in front if another has its name.
_UNKEPT = {lead + tool.name for tool in TOOLS if not (tool.kept or tool.actions) for lead in ("", "builtin_")}


def round_of(response: ModelMessage, results: ModelMessage) -> ToolRound:
    """The response's calls, each with the text that the model was given for it."""
    assert isinstance(response, ModelResponse)
    calls = {call.tool_call_id: call for call in response.tool_calls}
    notes = [part.content for part in results.parts if isinstance(part, UserPromptPart)]
    answered = [
        (calls[part.tool_call_id], _result(part))
        for part in results.parts
        if isinstance(part, ToolReturnPart | RetryPromptPart) and part.tool_call_id in calls
    ]
    if answered:  # what the model was told beside the results, such as that a check failed
        call, result = answered[-1]
        answered[-1] = call, "\n\n".join([result, *(note for note in notes if isinstance(note, str))])
    return ToolRound(
        [
            CalledTool(call.tool_name, call.args_as_json_str(), result, call.tool_call_id)
            for call, result in answered
        ],
        response.text or "",
    )


def answer_messages(turns: Sequence[Turn]) -> list[ModelMessage]:
    """All that the agent did after one request. It ends with one text, so that the two sides take turns."""
    messages: list[ModelMessage] = []
    untold: list[Turn] = []
    for turn in turns:
        for round_ in turn.rounds:
            # A resume's first round has the calls that were proposed, with how they ended.
            said = [
                each.text for each in untold if each.kind != "proposal" or each.message_id != turn.message_id
            ]
            messages += _round_messages(round_, "\n\n".join(filter(None, [*said, round_.text])))
            untold = []
        untold.append(turn)
    return [
        *messages,
        ModelResponse([TextPart("\n\n".join(without_sources(turn.text) for turn in untold) or _NO_ANSWER)]),
    ]


def without_passages(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """The messages with no passage of the team's documents, which may be gone when the run goes on."""

    def bare(part: ModelRequestPart) -> ModelRequestPart:
        if isinstance(part, ToolReturnPart) and part.tool_name.endswith(SEARCH_DOCUMENTS.name):
            return _as_kept(part)
        return part

    return [
        replace(each, parts=list(map(bare, each.parts))) if isinstance(each, ModelRequest) else each
        for each in messages
    ]


def _as_kept(part: ToolReturnPart) -> ToolReturnPart:
    return replace(part, content=_result(part))


def _result(part: ToolReturnPart | RetryPromptPart) -> str:
    if isinstance(part, RetryPromptPart):
        return part.model_response()
    return _NOT_KEPT if part.tool_name in _UNKEPT and part.outcome == "success" else part.model_response_str()


def _round_messages(round_: ToolRound, text: str) -> list[ModelMessage]:
    calls = [
        ToolCallPart(call.tool, call.arguments, call.id)
        if call.id
        else ToolCallPart(call.tool, call.arguments)
        for call in round_.calls
    ]
    results = [
        ToolReturnPart(call.tool, call.result, part.tool_call_id)
        for call, part in zip(round_.calls, calls, strict=True)
    ]
    return [ModelResponse([*([TextPart(text)] if text else []), *calls]), ModelRequest(results)]
