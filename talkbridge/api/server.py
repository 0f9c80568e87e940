"""The HTTP server: uvicorn as one more task of the daemon."""

import asyncio
import socket
from contextlib import AbstractContextManager, nullcontext

import h11
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from talkbridge.config import Config

SLOWEST_REQUEST = 10  # seconds from a request's first byte to its last
MOST_CONNECTIONS = 800  # a process usually has 1,024 file descriptors, and the rooms and agents need some

_TOO_SLOW = b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"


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


class _Connection(H11Protocol):
    """uvicorn waits for ever for the rest of a request, so slow clients could hold every connection."""

    _cutoff: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._time_request()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._time_request()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._time_request()  # the next request may have come, in part, with the last

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_timing()

    def _time_request(self) -> None:
        if self.conn.their_state not in (h11.IDLE, h11.SEND_BODY):
            self._stop_timing()
        elif not self._cutoff:
            self._cutoff = self.loop.call_later(SLOWEST_REQUEST, self._cut_off)

    def _stop_timing(self) -> None:
        if self._cutoff:
            self._cutoff.cancel()
            self._cutoff = None

    def _cut_off(self) -> None:
        if self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            self.transport.write(_TOO_SLOW)
        self.transport.close()


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, headers: dict[str, str]) -> None:
        config = uvicorn.Config(
            app,
            http=_Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # a status URL is a secret
            server_header=False,
            headers=list(headers.items()),
            limit_concurrency=MOST_CONNECTIONS,
        )
        super().__init__(config)
        self.servers = []

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """The daemon has the signals."""
        return nullcontext()

    async def serve_on(self, listener: socket.socket) -> None:
        """Serve until `should_exit` is set and every request is answered. Cancelling drops them all."""
        try:
            await self.serve([listener])
        finally:
            for server in self.servers:
                server.close()
            for connection in list(self.server_state.connections):
                connection.transport.abort()
            for request in self.server_state.tasks:  # these are outside the daemon's task group
                request.cancel()
