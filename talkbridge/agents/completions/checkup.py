"""What `talkbridge doctor` says of the model and its tools."""

import json
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

import anyio
import pydantic_ai
from pydantic_ai import AgentRunError, ExternalToolset, ModelResponse, ToolDefinition

from talkbridge.agents.builtin.source import BuiltinTools
from talkbridge.agents.completions.model import EndpointModel
from talkbridge.agents.pydantic_ai.responses import ResponseHandler
from talkbridge.agents.pydantic_ai.server import ModelServer, runs_privately
from talkbridge.agents.pydantic_ai.toolbox import Toolbox, ToolSource, named
from talkbridge.agents.pydantic_ai.window import Source, Window
from talkbridge.common.safe_display import show
from talkbridge.language import Message, english
from talkbridge.sdk.agent import Finding
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import Request

ANSWER_TIMEOUT = 75  # seconds
LARGE_DEFINITIONS = 12_000  # characters: most of the 4,096 tokens that local servers start with
SMALL_WINDOW = 16_000  # tokens, below which ten pages and a chat about them may not fit

_TEST_TOOL = ToolDefinition(name="report_ready", description="Report that you are ready.")
_TO_RAISE: dict[Source, str] = {
    "ollama": "To raise it, start Ollama with OLLAMA_CONTEXT_LENGTH=16384, or set the model's `num_ctx`.",
    "llama.cpp": "To raise it, start llama-server with a larger --ctx-size, which its slots may share.",
    "listing": "Raise it on the server, as with vLLM's --max-model-len.",
    "observed": "Raise it on the server.",
    "option": "Raise it on the server, and then in `context_window`.",
}


async def check_model(
    agent: pydantic_ai.Agent[Any, Any], server: ModelServer, sources: Sequence[ToolSource]
) -> AsyncIterator[Finding]:
    """Whether the model answers and can call a tool, and how large its window is."""
    model = agent.model
    assert isinstance(model, EndpointModel)
    name = f"the model {model.model_name}"
    finding = Finding(
        "note", f"{name} did not answer within {ANSWER_TIMEOUT} seconds. It may be loading, or slow."
    )
    window = None
    with anyio.move_on_after(ANSWER_TIMEOUT):
        window = await server.window.find(model)
        finding = await _check_answer(name, agent, server, sources)
    yield finding
    if window:
        yield _window_finding(window)
    elif finding.verdict != "FAIL" and runs_privately(model):
        unknown = (
            "the server does not tell the model's window. If it cuts long prompts, set `context_window`."
        )
        yield Finding("note", unknown)


async def _check_answer(
    name: str, agent: pydantic_ai.Agent[Any, Any], server: ModelServer, sources: Sequence[ToolSource]
) -> Finding:
    try:
        response = await _first_response(agent, server, sources)
    except Failed as failed:
        return Finding("FAIL", " ".join([f"{name}: {failed}", *getattr(failed, "__notes__", ())]))
    except AgentRunError:
        return Finding("FAIL", f"{name}: {english(Message('model.unfinished'))}")
    if not named(sources):
        return Finding("ok", f"{name} answers")
    if response.tool_calls:
        return Finding("ok", f"{name} answers, and can call a tool")
    return Finding("note", f"{name} answers, but did not call a tool when told to. It may not be able to.")


async def _first_response(
    agent: pydantic_ai.Agent[Any, Any], server: ModelServer, sources: Sequence[ToolSource]
) -> ModelResponse:
    """The response to a request with the real instructions, settings and tools. No tool is run."""
    has_tools = bool(named(sources))
    request = Request(f"Call the tool {_TEST_TOOL.name} now." if has_tools else "Say OK.")
    async with agent.iter(
        request.text,
        toolsets=[Toolbox(sources), ExternalToolset([_TEST_TOOL])] if has_tools else None,
        capabilities=[ResponseHandler(lambda _: None, server, request)],
    ) as run:
        async for node in run:
            if pydantic_ai.Agent.is_call_tools_node(node):
                return node.model_response
    raise Failed(Message("model.empty"))


def _window_finding(window: Window) -> Finding:
    text = f"the model's window is {window.tokens:,} tokens"
    if window.tokens >= SMALL_WINDOW:
        return Finding("ok", text)
    return Finding("note", f"{text}, so long files and chats are shortened. {_TO_RAISE[window.source]}")


def check_room_context(model: EndpointModel, room_context: int | None) -> Iterator[Finding]:
    if room_context is None and not runs_privately(model):
        text = "the model is not on a private network: to show it a room's messages, set `room_context`"
        yield Finding("note", text)


def check_tools(sources: Sequence[ToolSource]) -> Iterator[Finding]:
    """Each source's tools by level, and how much their definitions add to each request."""
    for source in sources:
        by_level: dict[str, list[str]] = {}
        builtin = source.tools if isinstance(source, BuiltinTools) else []
        as_asker = {tool.name for tool in builtin if tool.actions and not tool.listed_as}
        for offer in source.offers() or []:
            level = "approved by the asker" if offer.name in as_asker else offer.level
            name = offer.name if offer.name.isprintable() else show(offer.name)
            by_level.setdefault(level, []).append(name)
        for level, names in by_level.items():
            yield Finding("ok", f"{source.name}, {level}: {', '.join(names)}")
    if shown := named(sources):
        size = sum(len(name + offer.description + json.dumps(offer.schema)) for name, offer in shown.items())
        text = f"each request carries {size:,} characters of tool definitions, for {len(shown)} in all"
        if size > LARGE_DEFINITIONS:
            yield Finding("note", f"{text}. A small model does better with fewer: mark the rest `hidden`.")
        else:
            yield Finding("ok", text)
