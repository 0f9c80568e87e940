"""An OpenAI-compatible endpoint. It is sent the configured key, and nothing from the environment."""

import json
from typing import Any, cast

import httpx2
from openai import AsyncOpenAI, NotGiven, Omit
from openai.resources.chat import AsyncCompletions
from openai.types.chat import ChatCompletion, ChatCompletionMessage, ChatCompletionMessageParam
from pydantic_ai import ModelResponse
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from talkbridge.agents.completions.options import ModelAgentOptions
from talkbridge.agents.keys import bearer
from talkbridge.agents.pydantic_ai.responses import UNUSED_THINKING_TAGS
from talkbridge.common import endpoint

_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")
_REASONING = "reasoning_details"  # signed reasoning, which a gateway wants back with the calls that it led to


def secrets_of(options: ModelAgentOptions) -> list[str]:
    """Each secret that the server is sent: the key, and any in the address."""
    url = httpx2.URL(options.base_url)
    key = options.api_key.get_secret_value() if options.api_key else ""
    return [key, url.password, *url.params.values()]


class _PlainCompletions(AsyncCompletions):
    """Sends a request as the plain JSON that it is.

    The SDK would look up the type of each value in it, which takes longer the longer a chat is.
    """

    async def create(  # type: ignore[override]
        self, *, extra_body: Any = None, extra_headers: Any = None, timeout: Any = None, **fields: Any
    ) -> ChatCompletion:
        """Post the request. Extra headers and timeouts are ignored, since the client has its own."""
        body = {name: value for name, value in fields.items() if not isinstance(value, Omit | NotGiven)}
        return await self._client.post(
            "/chat/completions", body=body | (extra_body or {}), cast_to=ChatCompletion
        )


def _client(options: ModelAgentOptions) -> AsyncOpenAI:
    url = httpx2.URL(endpoint.address(options.base_url))
    kept = (*_HEADERS, "authorization") if url.userinfo else _HEADERS

    async def set_headers(request: httpx2.Request) -> None:
        """Set the headers in place of the SDK's, which has those of `OPENAI_*` variables for any address."""
        for name in request.headers.keys() - kept:
            del request.headers[name]
        request.headers.update(bearer(options.api_key))

    client = AsyncOpenAI(
        base_url=url.copy_with(query=None),
        default_query=dict(url.params),
        api_key="never sent",
        max_retries=0,
        timeout=httpx2.Timeout(None, connect=endpoint.CONNECT_TIMEOUT),  # the task's timeout ends a wait
        http_client=httpx2.AsyncClient(
            verify=endpoint.tls(), trust_env=False, event_hooks={"request": [set_headers]}
        ),
    )
    client.chat.completions = _PlainCompletions(client)  # type: ignore[misc]
    return client


def _mend_calls(message: ChatCompletionMessage) -> None:
    """Repair tool calls that share an id, have none, or give their arguments as an object."""
    seen: set[str] = set()
    for call in message.tool_calls or []:
        if not call.id or call.id in seen:
            call.id = ""  # the library then makes one up
        seen.add(call.id)
        function: Any = getattr(call, "function", None)
        if function and not isinstance(function.arguments, str):
            function.arguments = json.dumps(function.arguments or {})


class EndpointModel(OpenAIChatModel):
    """pydantic-ai's model for the configured endpoint, tolerant of what small servers leave out."""

    def __init__(self, options: ModelAgentOptions) -> None:
        # What every such server understands. By default the library would guess from the model's name.
        profile = OpenAIModelProfile(
            supports_image_input=options.vision,
            thinking_tags=UNUSED_THINKING_TAGS,
            supports_document_input=False,
            supports_audio_file_input=False,
            supports_video_input=False,
            may_tokenize_special_tokens_in_content=True,
            openai_supports_strict_tool_definition=False,
            openai_chat_supports_multiple_system_messages=False,
        )
        provider = OpenAICompatibleProvider(
            "endpoint", openai_client=_client(options), profile=lambda _: profile
        )
        super().__init__(options.model, provider=provider, settings={"extra_body": options.settings})

    def validate_completion(self, response: ChatCompletion) -> Any:
        """Fill in the empty fields that small servers leave out and the library insists on."""
        response.id = response.id or ""
        response.model = response.model or self.model_name
        response.object = "chat.completion"
        for index, choice in enumerate(response.choices or []):
            choice.index = index
            if choice.message:
                choice.message.role = "assistant"
                _mend_calls(choice.message)
        if usage := response.usage:
            usage.prompt_tokens = usage.prompt_tokens or 0
            usage.completion_tokens = usage.completion_tokens or 0
            usage.total_tokens = usage.total_tokens or 0
        return super().validate_completion(response)

    def _process_provider_details(self, response: ChatCompletion) -> dict[str, Any] | None:
        details, message = super()._process_provider_details(response), response.choices[0].message
        if message.tool_calls and (reasoning := getattr(message, _REASONING, None)):
            return (details or {}) | {_REASONING: reasoning}
        return details

    def _map_model_response(self, message: ModelResponse) -> ChatCompletionMessageParam | None:
        mapped = super()._map_model_response(message)
        if mapped and (reasoning := (message.provider_details or {}).get(_REASONING)):
            return cast(ChatCompletionMessageParam, {**mapped, _REASONING: reasoning})
        return mapped
