"""What `talkbridge doctor` says of the model and its tools."""

import json
from collections.abc import Iterator, Sequence

import anyio
from pydantic_ai import ModelAPIError, ModelRequest
from pydantic_ai.direct import model_request

from talkbridge.agents.completions.model import EndpointModel
from talkbridge.agents.pydantic_ai.diagnosis import Diagnosis
from talkbridge.agents.pydantic_ai.toolbox import ToolSource, named
from talkbridge.common.safe_display import show
from talkbridge.language import english
from talkbridge.sdk.agent import Finding

ANSWER_TIMEOUT = 20  # seconds
LARGE_DEFINITIONS = 12_000  # characters: most of the 4,096 tokens that local servers start with


async def check_model(model: EndpointModel) -> Finding:
    """Whether the model answers. Only a real request tests the address, key, name and settings together."""
    name = f"the model {model.model_name}"
    settings = (model.settings or {}).get("extra_body")
    assert isinstance(settings, dict)
    limit = "max_completion_tokens" if "max_completion_tokens" in settings else "max_tokens"
    with anyio.move_on_after(ANSWER_TIMEOUT):
        try:
            await model_request(
                model,
                [ModelRequest.user_text_prompt("Say OK.")],
                model_settings={"extra_body": settings | ({limit: 16} if limit in settings else {})},
            )
        except ModelAPIError as error:
            return Finding("FAIL", f"{name}: {english(Diagnosis.of(error).reason)}")
        return Finding("ok", f"{name} answers")
    return Finding(
        "note", f"{name} did not answer within {ANSWER_TIMEOUT} seconds. It may be loading, or slow."
    )


def check_tools(sources: Sequence[ToolSource]) -> Iterator[Finding]:
    """Each source's tools by level, and how much their definitions add to each request."""
    for source in sources:
        by_level: dict[str, list[str]] = {}
        for offer in source.offers() or []:
            by_level.setdefault(offer.level, []).append(
                offer.name if offer.name.isprintable() else show(offer.name)
            )
        for level, names in by_level.items():
            yield Finding("ok", f"{source.name}, {level}: {', '.join(names)}")
    if shown := named(sources):
        size = sum(len(name + offer.description + json.dumps(offer.schema)) for name, offer in shown.items())
        text = f"each request carries {size:,} characters of tool definitions, for {len(shown)} in all"
        if size > LARGE_DEFINITIONS:
            yield Finding("note", f"{text}. A small model does better with fewer: mark the rest `hidden`.")
        else:
            yield Finding("ok", text)
