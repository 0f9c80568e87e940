"""Gets a usable answer out of a model's server, for one run, or says plainly why there is none."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import structlog
from anyio import sleep
from pydantic_ai import (
    ModelAPIError,
    ModelResponse,
    ModelResponsePart,
    RetryModelRequest,
    RunContext,
    TextPart,
    ThinkingPart,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import FallbackExceptionGroup
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.openai import OpenAIChatModel

from talkbridge.agents.pydantic_ai.diagnosis import Diagnosis
from talkbridge.agents.pydantic_ai.prompt_limits import PromptLimits, has_system_prompt
from talkbridge.agents.pydantic_ai.relay import Emit
from talkbridge.agents.pydantic_ai.thoughts import without_thoughts
from talkbridge.common.clock import MINUTE
from talkbridge.common.retry import backoff
from talkbridge.language import Message, english
from talkbridge.sdk.outputs import Failed, Usage

log = structlog.get_logger()

LONGEST_WAIT = 5 * MINUTE  # in all, for a server that says that it will be ready
MOST_UNPROMPTED_WAITS = 2  # for a server that does not say when

_THINK = ("<think>", "</think>")

_CUT_OFF = ("length", "content_filter", "error")  # the finish reasons of an answer that is only a part


@dataclass
class ResponseHandler(AbstractCapability[Any]):
    """Checks each response of one run. It waits, retries with a smaller prompt, or raises `Failed`."""

    emit: Emit
    cut_off_by: str | None = None
    """The finish reason of the latest answer, if that answer is only a part."""
    was_empty: bool = False
    _limits: PromptLimits = field(default_factory=PromptLimits)
    _smaller: PromptLimits | None = None
    _without_history: PromptLimits | None = None
    _has_system: bool = False
    _waits: list[float] = field(default_factory=list)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        return replace(request_context, model=_leaving_thoughts(request_context.model))

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._smaller = self._limits.smaller(request_context.messages)
        self._without_history = self._limits.smaller(request_context.messages, at_once=True)
        self._has_system = self._limits.system_role and has_system_prompt(request_context)
        return self._limits.apply(request_context)

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        if not isinstance(error, ModelAPIError | FallbackExceptionGroup):
            raise error
        diagnosis = Diagnosis.of(error)
        if diagnosis.remedy == "wait" and (seconds := self._next_wait(diagnosis)):
            log.info("waiting for the model's server", status=diagnosis.status, seconds=round(seconds, 1))
            await sleep(seconds)
            raise RetryModelRequest from None
        if diagnosis.remedy == "vary" and self._has_system:
            self._try(replace(self._limits, system_role=False))
        if diagnosis.remedy in ("vary", "send less") and self._smaller:
            self._try(self._smaller)
        why = english(diagnosis.reason)
        log.warning("the model's server failed", status=diagnosis.status, code=diagnosis.code, why=why)
        raise Failed(diagnosis.reason) from None

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        used, model = response.usage, request_context.model.model_name
        self.emit(Usage(model=model, input_tokens=used.input_tokens, output_tokens=used.output_tokens))
        details = response.provider_details or {}
        if refusal := details.get("refusal"):
            raise Failed(Message("model.refused", words=str(refusal)))
        finish = response.finish_reason or details.get("finish_reason")
        self.cut_off_by = finish if finish in _CUT_OFF else None
        parts, reasoned = _without_inline_thoughts(response, whole=not self.cut_off_by)
        self.was_empty = all(isinstance(part, ThinkingPart) for part in parts)
        if self.cut_off_by and response.tool_calls:  # its arguments may be only a part
            raise Failed(Message(f"model.call_cut_by_{finish}"))
        if self.was_empty:
            # A full context looks like this on some servers. Reasoning is slow, so it gets one more try.
            smaller = self._without_history if reasoned else self._smaller
            if smaller and finish != "content_filter":
                self._try(smaller)
            if reasoned and finish == "length":
                raise Failed(Message("model.only_reasoned"))
            if self.cut_off_by:
                raise Failed(Message(f"model.all_cut_by_{finish}"))
        return replace(response, parts=parts)

    def _try(self, limits: PromptLimits) -> NoReturn:
        """Send the request again, within these limits."""
        log.debug(
            "trying the model again",
            history=limits.history,
            longest=limits.longest,
            system=limits.system_role,
        )
        self._limits = limits
        raise RetryModelRequest from None

    def _next_wait(self, diagnosis: Diagnosis) -> float | None:
        """The seconds to wait before the next try, or None if it is time to give up."""
        seconds = max(diagnosis.wait or 0, backoff(len(self._waits) + 1, longest=5))
        if diagnosis.wait is None and len(self._waits) >= MOST_UNPROMPTED_WAITS:
            return None
        self._waits.append(seconds)
        return seconds if sum(self._waits) <= LONGEST_WAIT else None


def _leaving_thoughts(model: Model) -> Model:
    """The same model, except that it leaves `<think>` in the text for us to take out.

    pydantic-ai would cut it out of any sentence, and take unfinished reasoning for the answer.
    """
    if not isinstance(model, OpenAIChatModel) or model.profile.get("thinking_tags", _THINK) != _THINK:
        return model
    twin = copy.copy(model)
    twin.profile = model.profile | {"thinking_tags": ("<earlier-thought>", "</earlier-thought>")}
    return twin


def _without_inline_thoughts(response: ModelResponse, *, whole: bool) -> tuple[list[ModelResponsePart], bool]:
    """The response's parts without the reasoning in their text, and whether it had any reasoning."""
    parts: list[ModelResponsePart] = []
    reasoned = any(isinstance(part, ThinkingPart) for part in response.parts)
    for part in response.parts:
        if isinstance(part, TextPart):
            text, had_thoughts = without_thoughts(part.content, whole=whole)
            reasoned |= had_thoughts
            if text:
                parts.append(replace(part, content=text) if had_thoughts else part)
        else:
            parts.append(part)
    return parts, reasoned
