"""The HTTP server: uvicorn as one more task of the daemon, within limits that keep Talk unharmed."""

import asyncio
import math
import resource
import socket
from contextlib import AbstractContextManager, nullcontext
from http import HTTPStatus

import anyio
import structlog
import uvicorn
from starlette.types import ASGIApp

from talkbridge.api.connection import ClientConnection
from talkbridge.common.clock import MINUTE
from talkbridge.config import Config

log = structlog.get_logger()

MOST_CONNECTIONS = 800
RESERVED_FILES = 224  # descriptors for the rooms, the workers and the store


def bind(config: Config) -> socket.socket:
    """Listen on `api.listen`. Clients queue from here on. Raises `ConfigError`."""
    assert config.api
    host, port = config.api.listen
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise config.error(
            ("api", "listen"),
            f"cannot listen on {host}:{port}: {reason}; use a free port, on an address of this machine",
        ) from None
    # Connections inherit it. Without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _most_connections() -> int:
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return min(MOST_CONNECTIONS, max(files - RESERVED_FILES, files // 2))


class Server(uvicorn.Server):
    """A uvicorn server that limits its connections, since asyncio accepts until no descriptor is left."""

    def __init__(self, app: ASGIApp, headers: dict[str, str]) -> None:
        self._most = _most_connections()
        self._warned_at = -math.inf
        config = uvicorn.Config(
            app,
            http=ClientConnection,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # a status URL is a secret
            server_header=False,
            headers=list(headers.items()),
            limit_concurrency=self._most,
        )
        super().__init__(config)

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Do nothing, since the daemon handles the signals."""
        return nullcontext()

    async def serve_on(self, listener: socket.socket) -> None:
        """Serve until `should_exit` is set and every request is answered. Cancelling drops them all."""
        self._listener = listener
        try:
            await self.serve(sockets=[])
        finally:
            for connection in list(self.server_state.connections):
                connection.transport.abort()
            for request in self.server_state.tasks:  # these are outside the daemon's task group
                request.cancel()

    async def main_loop(self) -> None:
        with self._listener:
            async with anyio.create_task_group() as group:
                group.start_soon(self._accept)
                await super().main_loop()
                group.cancel_scope.cancel()

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        self._listener.setblocking(False)
        while True:
            try:
                client, _ = await loop.sock_accept(self._listener)
                self._make_room()
                await loop.connect_accepted_socket(
                    lambda: ClientConnection(self.config, self.server_state, app_state={}), client
                )
            except OSError as error:
                self._warn("the API cannot take a connection", error=error.strerror)
                await anyio.sleep(0.1)

    def _make_room(self) -> None:
        """Close the slowest client's connection. If all wait for answers, uvicorn gives the new one 503."""
        if len(self.server_state.connections) + 1 < self._most:
            return
        self._warn("the API is at its limit of connections", limit=self._most)
        connections = (each for each in self.server_state.connections if isinstance(each, ClientConnection))
        slowest = min(connections, key=lambda each: each.cut_off_at)
        if slowest.cut_off_at < math.inf:
            slowest.drop(HTTPStatus.SERVICE_UNAVAILABLE)

    def _warn(self, event: str, **details: object) -> None:
        if anyio.current_time() - self._warned_at >= MINUTE:
            self._warned_at = anyio.current_time()
            log.warning(event, **details)
