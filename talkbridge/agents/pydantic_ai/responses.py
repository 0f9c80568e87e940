"""Gets a usable answer out of a model's server, for one run, or says plainly why there is none."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import structlog
from anyio import sleep
from pydantic_ai import (
    ModelAPIError,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    RequestUsage,
    RetryModelRequest,
    RunContext,
    TextPart,
    ThinkingPart,
)
from pydantic_ai.capabilities import AbstractCapability, WrapModelRequestHandler
from pydantic_ai.exceptions import FallbackExceptionGroup
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.openai import OpenAIChatModel

from talkbridge.agents.pydantic_ai.diagnosis import Diagnosis
from talkbridge.agents.pydantic_ai.prompt_limits import PromptLimits, has_system_prompt
from talkbridge.agents.pydantic_ai.server import ModelServer
from talkbridge.agents.pydantic_ai.server_queue import QueuedRequest
from talkbridge.agents.pydantic_ai.streaming import Emit
from talkbridge.agents.pydantic_ai.text_calls import is_written_call
from talkbridge.agents.pydantic_ai.thoughts import without_thoughts
from talkbridge.agents.pydantic_ai.tokens import preamble_tokens
from talkbridge.agents.pydantic_ai.window import SMALLEST_WINDOW
from talkbridge.common.clock import MINUTE
from talkbridge.common.retry import backoff
from talkbridge.common.text import shorten
from talkbridge.language import Message, Text, english
from talkbridge.sdk.outputs import Failed, Usage
from talkbridge.sdk.request import Request

log = structlog.get_logger()

LONGEST_WAIT = 5 * MINUTE  # in all, for a server that says that it will be ready
MOST_UNPROMPTED_WAITS = 2  # for a server that does not say when

_NOT_A_CALL = "That was text, so no tool was called. Make a real tool call, or answer in plain words."
_LONGEST_WRITTEN_CALL = 300
UNUSED_THINKING_TAGS = ("<earlier-thought>", "</earlier-thought>")
_THINK = ("<think>", "</think>")

_CUT_OFF = ("length", "content_filter", "error")  # the finish reasons of an answer that is only a part


@dataclass
class ResponseHandler(AbstractCapability[Any]):
    """Fits each request of one run to the model's window, and checks its response.

    It waits, retries with a smaller prompt, or raises `Failed`.
    """

    emit: Emit
    server: ModelServer
    request: Request
    was_empty: bool = False
    _cut_off_by: str | None = None
    """The finish reason of the latest answer, if that answer is only a part."""
    _read_in_part: bool = False
    _with_tools: bool = True
    _limits: PromptLimits = field(default_factory=PromptLimits)
    _whole: ModelRequestContext = field(init=False)
    """The latest request, before the limits."""
    _preamble: int = 0
    _estimated: int = 0
    """Its tokens within the limits, the preamble's included, before the chat's density is applied."""
    _queued: QueuedRequest = field(init=False)
    _waits: list[float] = field(default_factory=list)
    _correction: list[ModelMessage] = field(default_factory=list)
    """A call that the model wrote as text, and the reply to it. They are sent, and not kept in the run."""

    def with_caveats(self, answer: str) -> Text:
        """The model's answer, with a word on whatever it could not read or could not finish."""
        text = (
            Message(f"model.answer_cut_by_{self._cut_off_by}", answer=answer) if self._cut_off_by else answer
        )
        return Message("model.read_in_part", answer=text) if self._read_in_part else text

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        model = _leaving_thoughts(request_context.model)
        return request_context if model is request_context.model else replace(request_context, model=model)

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        with self.server.queue.join(self.request._send) as self._queued:
            return await handler(request_context)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if not self._with_tools:
            parameters = replace(request_context.model_request_parameters, function_tools=[])
            request_context = replace(request_context, model_request_parameters=parameters)
        self._whole = copy.copy(request_context)  # pydantic-ai writes what this returns into the original
        self._queued.is_at_server = True
        self._preamble = preamble_tokens(request_context.model_request_parameters)
        self._estimated = self._preamble + self._limits.tokens(request_context.messages)
        if self._estimated > SMALLEST_WINDOW / 2:
            await self.server.window.find(request_context.model)
            if (fitted := self._fitted()) != self._limits:
                self._limits = fitted
                self._estimated = self._preamble + fitted.tokens(request_context.messages)
        limited = self._limits.apply(request_context)
        return replace(limited, messages=[*limited.messages, *self._correction])

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        if not isinstance(error, ModelAPIError | FallbackExceptionGroup):
            raise error
        diagnosis = Diagnosis.of(error)
        if diagnosis.remedy == "wait":
            await self._wait_and_retry(diagnosis)
        if (
            diagnosis.reason == Message("model_server.no_tools")
            and self._with_tools
            and not self.server.needs_tools
        ):
            self._with_tools = False
            raise RetryModelRequest from None
        if diagnosis.remedy == "vary" and self._limits.system_role and has_system_prompt(self._whole):
            self._try(replace(self._limits, system_role=False))
        if diagnosis.window:
            self.server.window.observe(diagnosis.window)
        if diagnosis.remedy in ("vary", "send less"):
            self._try_smaller()
        why = english(diagnosis.reason)
        log.warning("the model's server failed", status=diagnosis.status, code=diagnosis.code, why=why)
        failed = Failed(diagnosis.reason)
        key = getattr(getattr(request_context.model, "client", None), "api_key", None)
        if words := diagnosis.words([*self.server.secrets, key if isinstance(key, str) else ""]):
            failed.add_note(f"The model's server said: {words}")
        raise failed from None

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        used, model = response.usage, request_context.model.model_name
        self.emit(Usage(model=model, input_tokens=used.input_tokens, output_tokens=used.output_tokens))
        self._queued.is_answered = True
        details = response.provider_details or {}
        if refusal := details.get("refusal"):
            raise Failed(Message("model.refused", words=str(refusal)))
        self._check_prompt_was_read(used)
        finish = response.finish_reason or details.get("finish_reason")
        self._cut_off_by = finish if finish in _CUT_OFF else None
        parts, reasoned = _without_inline_thoughts(response, whole=not self._cut_off_by)
        self.was_empty = all(isinstance(part, ThinkingPart) for part in parts)
        if self._cut_off_by and response.tool_calls:  # its arguments may be only a part
            raise Failed(Message(f"model.call_cut_by_{finish}"))
        if self.was_empty:
            # A full context looks like this on some servers. Reasoning is slow, so it gets one more try.
            tighten = self._limits.without_history if reasoned else self._limits.smaller
            if finish != "content_filter" and (smaller := tighten(self._whole.messages)):
                self._try(smaller)
            if reasoned and finish == "length":
                raise Failed(Message("model.only_reasoned"))
            if self._cut_off_by:
                raise Failed(Message(f"model.all_cut_by_{finish}"))
        response = replace(response, parts=parts)
        self._check_for_written_call(response)
        return response

    @property
    def _chat(self) -> tuple[str | None, str | None]:
        return self.request.room, self.request.user

    def _fitted(self) -> PromptLimits:
        """The limits for the window as it is known. Raises `Failed` if the prompt cannot be made to fit."""
        if not (window := self.server.window.known):
            return self._limits
        tokens = window.for_prompt(_longest_answer(self._whole)) / self.server.window.density(self._chat)
        if self._estimated <= tokens:
            return self._limits
        limits = self._limits.fitted(self._whole.messages, tokens - self._preamble)
        if self._preamble + limits.tokens(self._whole.messages) > window.tokens:
            raise Failed(Message("model_server.over_window", tokens=window.tokens))
        return limits

    def _try_smaller(self) -> None:
        """Send less, if there is less to send: what fits a window that has just become known, or half."""
        if (fitted := self._fitted()) != self._limits:
            self._try(fitted)
        if smaller := self._limits.smaller(self._whole.messages):
            self._try(smaller)

    def _check_prompt_was_read(self, used: RequestUsage) -> None:
        """Try again with less if the server has cut the prompt, and note what the model has not seen."""
        window, estimated = self.server.window, self._estimated
        if used.input_tokens and window.was_cut(self._whole.model, estimated, used.input_tokens):
            log.warning("the model's server cut a prompt", tokens=used.input_tokens)
            self._try_smaller()
            raise Failed(Message("model_server.too_long"))
        window.measure(self._chat, estimated, used.input_tokens)
        # When an answer outgrows the window, Ollama goes on without the start of the prompt.
        known = window.known
        has_shifted = known and known.source == "ollama" and used.total_tokens > known.tokens
        self._read_in_part = bool(self._limits.longest or has_shifted)

    def _check_for_written_call(self, response: ModelResponse) -> None:
        """Give a model that has written a tool call as text one more try."""
        tools = [tool.name for tool in self._whole.model_request_parameters.function_tools]
        if response.tool_calls or not is_written_call(response.text or "", tools):
            self._correction = []
            return
        if self._correction:
            raise Failed(Message("model.call_as_text"))
        written = ModelResponse([TextPart(shorten(response.text or "", _LONGEST_WRITTEN_CALL))])
        self._correction = [written, ModelRequest.user_text_prompt(_NOT_A_CALL)]
        raise RetryModelRequest

    async def _wait_and_retry(self, diagnosis: Diagnosis) -> None:
        """Send the request again when the server should be free. It returns if it is time to give up."""
        if not diagnosis.wait and await self.server.queue.wait_for_turn(self._queued):
            raise RetryModelRequest from None
        if seconds := self._next_wait(diagnosis):
            log.info("waiting for the model's server", status=diagnosis.status, seconds=round(seconds, 1))
            await sleep(seconds)
            raise RetryModelRequest from None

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


def _longest_answer(context: ModelRequestContext) -> int:
    """The limit that the settings put on an answer's tokens, or 0."""
    settings: dict[str, Any] = {**(context.model_settings or {})}
    settings |= extra if isinstance(extra := settings.get("extra_body"), dict) else {}
    limit = settings.get("max_completion_tokens") or settings.get("max_tokens")
    return limit if isinstance(limit, int) else 0


def _leaving_thoughts(model: Model) -> Model:
    """The same model, except that it leaves `<think>` in the text for `without_thoughts`.

    pydantic-ai would cut it out of any sentence, and take unfinished reasoning for the answer.
    """
    if not isinstance(model, OpenAIChatModel) or model.profile.get("thinking_tags", _THINK) != _THINK:
        return model
    twin = copy.copy(model)
    twin.profile = model.profile | {"thinking_tags": UNUSED_THINKING_TAGS}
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
