"""A model's context window: how large it really is, and whether a prompt has overrun it."""

import math
import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import anyio
from openai import APIConnectionError, AsyncOpenAI, InternalServerError, OpenAIError
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel

from talkbridge.common import endpoint
from talkbridge.common.clock import HOUR, MINUTE

SMALLEST_WINDOW = 512  # tokens

_ASK_WITHIN = 5  # seconds
_LISTED_AS = ("max_model_len", "context_length", "context_window", "max_context_length")
_USUAL_WINDOWS = (2048, 4096, 8192, 16384, 32768)
_LEAST_MEASURED = 300  # tokens, below which the chat template outweighs the text
_MOST_CHATS = 10_000

Source = Literal["option", "ollama", "llama.cpp", "listing", "observed"]


@dataclass(frozen=True, slots=True)
class Window:
    """How many tokens a prompt and its answer may have between them, and who said so."""

    tokens: int
    source: Source

    def for_prompt(self, longest_answer: int = 0) -> int:
        """The tokens that a prompt may have. The rest is for the answer, and for an estimate's error."""
        return self.tokens - min(max(longest_answer, min(self.tokens // 4, 8192)), self.tokens // 2)


class ContextWindow:
    """What is known of one model's window: the least of what is configured, told and observed."""

    def __init__(self, configured: int | None = None) -> None:
        self._configured = Window(configured, "option") if configured else None
        self._told: Window | None = None
        self._told_until = -math.inf
        self._observed: Window | None = None
        self._observed_until = -math.inf
        self._asking = anyio.Lock()
        self._densities: dict[Hashable, float] = {}

    @property
    def known(self) -> Window | None:
        observed = self._observed if time.monotonic() < self._observed_until else None
        windows = [window for window in (self._told, self._configured, observed) if window]
        return min(windows, key=lambda window: window.tokens, default=None)

    async def find(self, model: Model) -> Window | None:
        """The window. The server is asked again after a minute, as it may be restarted with another."""
        if isinstance(model, OpenAIChatModel) and time.monotonic() >= self._told_until:
            async with self._asking:
                if time.monotonic() >= self._told_until:
                    await self._renew(model)
        return self.known

    async def _renew(self, model: OpenAIChatModel) -> None:
        try:
            self._told = await _ask(model.client, model.model_name)
        except (OpenAIError, ValueError) as error:  # the request itself will show what is wrong
            if type(error) is APIConnectionError or isinstance(error, InternalServerError):
                return  # it is stopped or starting, so the next try asks again
        self._told_until = time.monotonic() + MINUTE

    def observe(self, tokens: int) -> None:
        """Note a window that a refusal has named or a cut has shown, unless the server has told of it."""
        if not (self._told and self._told.tokens == tokens):
            self._observed, self._observed_until = Window(tokens, "observed"), time.monotonic() + HOUR

    def was_cut(self, model: Model, estimated: int, counted: int) -> bool:
        """Whether the server's count of a prompt's tokens shows that it has cut the prompt."""
        fills_a_window = counted in _USUAL_WINDOWS or counted + 1 in _USUAL_WINDOWS
        if fills_a_window and estimated > 1.15 * counted and endpoint.is_private(model.base_url or ""):
            self.observe(counted)
        if not (window := self.known):
            return False
        # Ollama first drops whole messages, which can leave far fewer tokens than would fit.
        dropped = window.source == "ollama" and estimated > max(3 * counted, window.tokens / 3)
        return dropped or window.tokens - 8 <= counted <= window.tokens

    def density(self, chat: Hashable) -> float:
        """The real tokens for each estimated one. It depends on the chat's language and on the model."""
        return self._densities.get(chat, 1)

    def measure(self, chat: Hashable, estimated: int, counted: int) -> None:
        """Correct the chat's density. A small error is left, so that its prompts are cut in the same way."""
        measured = min(max(counted / max(estimated, 1), 1), 4)
        if estimated >= _LEAST_MEASURED and not 0.7 < measured / self.density(chat) < 1.15:
            self._densities[chat] = measured
            if len(self._densities) > _MOST_CHATS:
                del self._densities[next(iter(self._densities))]


async def _ask(client: AsyncOpenAI, name: str) -> Window | None:
    """The window by the server's own account, or None if it gives none."""
    client = client.with_options(max_retries=0, timeout=_ASK_WITHIN)
    listed = _entries(await client.get("/models", cast_to=object), "data")
    named = [entry for entry in listed if entry.get("id") in (name, f"{name}:latest")]
    for entry in named or (listed if len(listed) == 1 else []):  # llama.cpp takes any name for its model
        if isinstance(meta := entry.get("meta"), dict):
            return _window(meta.get("n_ctx"), "llama.cpp")
        for key in _LISTED_AS:
            if window := _window(entry.get(key), "listing"):
                return window
        if named and ":" in entry["id"]:  # Ollama's names all have a tag
            return await _ask_ollama(client, entry["id"])
    return None


async def _ask_ollama(client: AsyncOpenAI, name: str) -> Window | None:
    """The window by Ollama's account. It sets that when it loads a model, so this loads the model."""
    api = str(client.base_url).rstrip("/").removesuffix("/v1") + "/api"

    async def loaded() -> list[dict[str, Any]]:
        models = _entries(await client.get(f"{api}/ps", cast_to=object), "models")
        return [model for model in models if model.get("name") == name]

    if not (models := await loaded()):
        await client.post(f"{api}/generate", cast_to=object, body={"model": name}, options={"timeout": None})
        models = await loaded()
    return _window(models[0].get("context_length"), "ollama") if models else None


def _entries(body: object, key: str) -> list[dict[str, Any]]:
    entries = body.get(key) if isinstance(body, dict) else body
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _window(tokens: object, source: Source) -> Window | None:
    return Window(tokens, source) if isinstance(tokens, int) and tokens >= SMALLEST_WINDOW else None
