"""Watches whether the model's server is up, for `talkbridge status`."""

import anyio
from httpx2 import ReadTimeout, Response
from openai import APIConnectionError, APIStatusError, AsyncOpenAI

from talkbridge.common import endpoint
from talkbridge.language import Message, english
from talkbridge.language.server_status import explain_status

LOOK_EVERY = 10  # seconds, on a private network or while it is down
LOOK_AT_HOSTED_EVERY = 60

_DOWN = (502, 503, 504)  # as a proxy answers for a server that is stopped


class ServerMonitor:
    """Asks the server for its list of models now and then, which takes no tokens and loads no model."""

    def __init__(self, client: AsyncOpenAI) -> None:
        self._client = client
        self.fault: str | None = None

    async def run(self) -> None:
        is_private = endpoint.is_private(str(self._client.base_url))
        while True:
            self.fault = await self._look()
            await anyio.sleep(LOOK_EVERY if is_private or self.fault else LOOK_AT_HOSTED_EVERY)

    async def _look(self) -> str | None:
        try:
            await self._client.get("/models", cast_to=Response, options={"timeout": endpoint.CONNECT_TIMEOUT})
        except APIStatusError as error:
            if error.status_code in _DOWN:
                return english(explain_status(Message("model_server.name"), error.status_code))
        except APIConnectionError as error:
            # Some servers say nothing at all while they work on an answer.
            if not isinstance(error.__cause__, ReadTimeout):
                return english(Message("model_server.unreachable"))
        return None
