"""What a model's server meant by an error. Its own words may quote the key or the question."""

import re
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic_ai import ModelAPIError, ModelHTTPError
from pydantic_ai.exceptions import (
    FallbackExceptionGroup,
    ModelConnectionError,
    ModelEmptyResponseError,
    ModelInvalidResponseError,
    ModelQuotaExceededError,
)

from talkbridge.language import Message
from talkbridge.language.server_status import explain_status

Remedy = Literal["none", "wait", "send less", "vary"]

_TOO_LONG = re.compile(
    r"context.?(size|length|window)|n_ctx|too (long|large|many tokens)|max\w*.model.len", re.I
)
_FLAGGED = re.compile(r"moderat|flagged|content.(filter|policy|management)", re.I)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """What an error from a model's server means, and what might get past it."""

    reason: Message
    """For the person."""
    remedy: Remedy = "none"
    """"vary" is for a refusal that names no cause that we know: it may be the length, or the system role."""
    wait: float | None = None
    """The seconds that the server asked for, or 0 if it says only that it will be ready."""
    status: int | None = None
    code: str | None = None

    @classmethod
    def of(cls, error: ModelAPIError | FallbackExceptionGroup) -> Self:
        if isinstance(error, FallbackExceptionGroup):
            last = error.exceptions[-1]
            return (
                cls.of(last)
                if isinstance(last, ModelAPIError)
                else cls(Message("model_server.none_answered"))
            )
        if isinstance(error, ModelConnectionError):
            return cls(Message("model_server.unreachable"))
        body: Any = error.body
        if isinstance(error, ModelHTTPError):
            return cls._refusal(error, error.status_code, body)
        if isinstance(body, dict) and (inner := body.get("error")):  # an error inside a 200
            code = str(inner.get("code") or inner.get("status")) if isinstance(inner, dict) else ""
            return cls._refusal(error, int(code) if re.fullmatch("[45][0-9][0-9]", code) else None, inner)
        if isinstance(error, ModelEmptyResponseError) or (isinstance(body, dict) and not body.get("choices")):
            return cls(Message("model_server.no_answer"), "send less")
        if isinstance(error, ModelInvalidResponseError):
            return cls(Message("model_server.not_a_completion"))
        return cls(Message("model_server.error"))

    @classmethod
    def _refusal(cls, error: ModelAPIError, status: int | None, body: object) -> Self:
        said = str(body)
        remedy: Remedy = "none"
        wait = error.retry_after
        if status in (403, 400, None) and _FLAGGED.search(said):
            reason = Message("model_server.flagged")
        elif status == 413 or (status not in (401, 402, 403, 404, 429) and _TOO_LONG.search(said)):
            reason, remedy = Message("model_server.too_long"), "send less"
        else:
            reason = _reason_for(status)
            if status in (429, 503, 529) and not isinstance(error, ModelQuotaExceededError):
                remedy = "wait"
                wait = 0 if wait is None and "loading" in said.lower() else wait
            elif status in (400, 422, 500, None):
                remedy = "vary"
        code = error.provider_error_code or error.provider_error_type or ""
        return cls(reason, remedy, wait, status, code if re.fullmatch(r"[A-Za-z_.]{1,60}", code) else None)


def _reason_for(status: int | None) -> Message:
    return explain_status(Message("model_server.name"), status) if status else Message("model_server.error")
