"""The HTTP channel: its parts put together, and what the daemon may ask of it."""

from collections.abc import Callable

import anyio
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from talkbridge.api.monitoring import Monitoring
from talkbridge.api.server import Server, bind
from talkbridge.api.talk import Talk, wake_route
from talkbridge.config.values import Address
from talkbridge.core import Core
from talkbridge.health import Health
from talkbridge.store import StoreError

LARGEST_BODY = 256 * 1024


class ApiChannel:
    """Making one opens the port, or raises `ConfigError`. `close` gives the port back."""

    def __init__(self, core: Core, talk: Talk | None, health: Callable[[], Health]) -> None:
        app = Starlette(
            routes=[*Monitoring(core, health).routes, wake_route(talk)],
            exception_handlers={StoreError: self._fail, ClientDisconnect: _nobody_listens},
            max_body_size=LARGEST_BODY,
        )
        self._server = Server(app)
        self._failure: Exception | None = None
        self._ended = anyio.Event()
        self._listener = bind(core.roster.config)
        self.address = Address(*self._listener.getsockname()[:2])
        host, port = self.address
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    async def serve(self) -> None:
        """Serve until `stop`. Raises the `StoreError` that a request met."""
        await self._server.serve_on(self._listener)
        if self._failure:
            raise self._failure
        self._ended.set()

    def stop(self) -> None:
        """Take no more requests. Those that wait for a running task go on waiting."""
        self._server.should_exit = True

    async def flush(self) -> None:
        """Once the core has stopped: answer whoever still waits."""
        await self._ended.wait()

    def close(self) -> None:
        self._listener.close()

    async def _fail(self, request: Request, error: Exception) -> Response:
        self._failure = error
        self._server.should_exit = self._server.force_exit = True
        return Response(status_code=503)


async def _nobody_listens(request: Request, error: Exception) -> Response:
    return Response(status_code=400)
