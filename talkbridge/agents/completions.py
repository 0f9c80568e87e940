"""An ask-only agent behind any OpenAI-compatible endpoint: Ollama, llama.cpp, LocalAI."""

import functools
import re
import ssl
from collections.abc import Sequence
from typing import Annotated

import httpx
import structlog
from pydantic import AfterValidator, BaseModel, Field, HttpUrl, SecretStr, ValidationError

from talkbridge.agent import Agent
from talkbridge.agents.prompts import manner, prompt
from talkbridge.outputs import Failed
from talkbridge.request import Request, Turn

log = structlog.get_logger()

_CONNECT_TIMEOUT = 10  # the answer may take as long as the agent's `timeout`
# Some chat templates supply the opening tag themselves.
_THOUGHTS = re.compile(r"\A(?:\s*<think>.*?(?:</think>|\Z)|(?:(?!<think>).)*?</think>)", re.DOTALL)
_REASONS = {
    401: "the model's server refused the API key.",
    403: "the model's server refused the API key.",
    404: "the model's server has no such model or path. Check `model` and `base_url`.",
    429: "the model's server is busy, or over its quota. Try again later.",
    503: "the model's server is not ready. Try again in a moment.",
}

_tls = functools.cache(ssl.create_default_context)  # the system's trust store, which is slow to load


def _check_key(key: SecretStr) -> SecretStr:
    # The HTTP library would refuse the header, and quote it in its error.
    if not re.fullmatch(r"[!-~]*", key.get_secret_value().strip()):
        raise ValueError("must hold the key alone, on one line")
    return SecretStr(key.get_secret_value().strip())


class Options(BaseModel):
    base_url: HttpUrl = Field(description="the endpoint, as in http://127.0.0.1:11434/v1")
    model: str = Field(min_length=1, description="the model's name on that server")
    api_key: Annotated[SecretStr, AfterValidator(_check_key)] | None = None
    system: str = ""

    @property
    def url(self) -> httpx.URL:
        base = httpx.URL(str(self.base_url))
        path = base.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return base.copy_with(path=f"{path}/chat/completions")


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


async def handle(request: Request) -> str:
    key, history = request.options.api_key, request.history
    async with httpx.AsyncClient(
        headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
        timeout=httpx.Timeout(None, connect=_CONNECT_TIMEOUT),
        verify=_tls(),
        trust_env=False,
    ) as http:
        response = await _post(http, request, history)
        # Otherwise a chat that has outgrown a small model would fail from then on.
        while history and _is_too_long(response):
            history = history[len(history) - len(history) // 4 * 2 :]  # the newer half, in whole pairs
            response = await _post(http, request, history)
    return _answer(response)


async def _post(http: httpx.AsyncClient, request: Request, history: Sequence[Turn]) -> httpx.Response:
    options: Options = request.options
    system = "\n\n".join(filter(None, [options.system, manner(request)]))
    messages = [("system", system)] if system else []
    messages += [("user" if turn.role == "user" else "assistant", turn.text) for turn in history]
    messages += [("user", prompt(request))]
    body = {"model": options.model, "messages": [{"role": role, "content": text} for role, text in messages]}
    try:
        return await http.post(options.url, json=body)
    except httpx.RequestError as error:
        log.warning("cannot reach the model", error=type(error).__name__, detail=str(error))
        raise Failed("the model's server cannot be reached, or hung up.") from None


def _is_too_long(response: httpx.Response) -> bool:
    """Servers agree on neither the status nor the code, but all of them blame the context."""
    return response.status_code == 413 or (
        response.status_code in (400, 500) and bool(re.search("context.(size|length|window)", response.text))
    )


def _answer(response: httpx.Response) -> str:
    if not response.is_success:  # its body may quote the key or the question, so it goes nowhere
        status = response.status_code
        log.warning("the model's server refused", status=status)
        if _is_too_long(response):
            raise Failed("that is too long for the model.")
        raise Failed(_REASONS.get(status, f"the model's server answered with status {status}."))
    try:
        choice = _Completion.model_validate_json(response.content).choices[0]
    except ValidationError:
        raise Failed("the model's server did not answer with a chat completion. Check `base_url`.") from None
    if not (text := _THOUGHTS.sub("", choice.message.content or "").strip()):
        raise Failed("the model gave an empty answer.")
    return f"{text}… (cut off at the model's limit)" if choice.finish_reason == "length" else text


openai = Agent(handle, options=Options, repeatable=True)
