"""What a model's server meant by an error. Its own words may quote the key or the question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic_ai import ModelAPIError, ModelHTTPError
from pydantic_ai.exceptions import (
    FallbackExceptionGroup,
    ModelConnectionError,
    ModelEmptyResponseError,
    ModelInvalidResponseError,
    ModelQuotaExceededError,
)

from talkbridge.common.text import one_line, shorten
from talkbridge.language import Message
from talkbridge.language.server_status import explain_status

Remedy = Literal["none", "wait", "send less", "vary"]

_TOO_LONG = re.compile(
    r"context.?(size|length|window)|n_ctx|too (long|large|many tokens)|max\w*.model.len", re.I
)
_FLAGGED = re.compile(r"moderat|flagged|content.(filter|policy|management)", re.I)
_OVER_ALLOWANCE = re.compile(r"request too large|reduce your message size", re.I)  # so no wait would help
_BAD_KEY = re.compile(
    r"(invalid|incorrect|expired).{0,3}api.?key|api.?key.{0,12}(invalid|not valid|expired)", re.I
)
_NO_CREDIT = re.compile(
    r"credit balance|insufficient.(balance|credit|funds|quota)|out of credit|billing.hard.limit|arrearage",
    re.I,
)
_NO_TOOLS = re.compile(
    r"not support (tool|function)|(tool|function)(s|.call\w*|.use)\W{1,2}(is |are )?(not |un)supported"
    r"|that support tool use|--jinja|enable-auto-tool-choice",
    re.I,
)
_WINDOW = re.compile(
    r"(?:n_ctx\W{1,4}|context (?:size|length)(?: is| of)?(?: only)? \(?|maximum model length of )"
    r"([0-9]{3,8})\b"
)
_LIKE_A_KEY = re.compile(r"\S*\*\*\*\S*|\bsk-\S+|(?=[\w-]*[0-9])[\w-]{32,}")

_LONGEST_WORDS = 500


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
    window: int | None = None
    """The model's context window, if the refusal names it."""
    said: str = field(default="", repr=False)

    def words(self, secrets: Sequence[str]) -> str:
        """The server's own reason, with no key in it. It may quote the question, so it is for the admin."""
        said = self.said
        for secret in filter(None, secrets):
            said = said.replace(secret, "[key]")
        return shorten(_LIKE_A_KEY.sub("[key]", one_line(said)[: 2 * _LONGEST_WORDS]), _LONGEST_WORDS)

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
        window = None
        if status == 401 or _BAD_KEY.search(said):
            return cls(_reason_for(401), status=status)  # without its words, which often have part of the key
        if _NO_CREDIT.search(said):
            reason = _reason_for(402)
        elif status in (403, 400, None) and _FLAGGED.search(said):
            reason = Message("model_server.flagged")
        elif _NO_TOOLS.search(said):
            reason = Message("model_server.no_tools")
        elif status == 413 or _OVER_ALLOWANCE.search(said):
            reason, remedy = Message("model_server.too_long"), "send less"
        elif status not in (402, 403, 404, 429) and _TOO_LONG.search(said):
            reason, remedy = Message("model_server.too_long"), "send less"
            window = int(named[1]) if (named := _WINDOW.search(said)) else None
        else:
            reason = _reason_for(status)
            if status in (429, 503, 529) and not isinstance(error, ModelQuotaExceededError):
                remedy = "wait"
                wait = 0 if wait is None and "loading" in said.lower() else wait
            elif status in (400, 422, 500, None):
                remedy = "vary"
        code = error.provider_error_code or error.provider_error_type or ""
        plain_code = code if re.fullmatch(r"[A-Za-z_.]{1,60}", code) else None
        return cls(reason, remedy, wait, status, plain_code, window, _message_in(body))


def _message_in(body: object) -> str:
    """The sentence in an error's body. A gateway's says little, so the provider's own comes with it."""
    if isinstance(body, dict) and body.get("message") and not body.get("metadata"):
        return str(body["message"])
    return str(body or "")


def _reason_for(status: int | None) -> Message:
    return explain_status(Message("model_server.name"), status) if status else Message("model_server.error")
