"""One client's connection to the API, and how long that client may keep us waiting."""

import asyncio
import logging
import math
from http import HTTPStatus

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

SLOWEST_CLIENT = 10  # seconds to send a whole request, or to read some more of an answer

# uvicorn warns of each request that it refuses, so anyone could fill the log.
_errors_only = logging.getLogger(__name__)
_errors_only.setLevel(logging.ERROR)


class ClientConnection(H11Protocol):
    """A connection with time limits. uvicorn has none, so slow clients could hold every connection."""

    _cutoff: asyncio.TimerHandle | None = None

    @property
    def cut_off_at(self) -> float:
        """When the client is cut off. Never, while it is the client that waits for us."""
        return self._cutoff.when() if self._cutoff else math.inf

    def drop(self, status: HTTPStatus) -> None:
        if self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            head = f"HTTP/1.1 {status} {status.phrase}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
            self.transport.write(head.encode())
        self.transport.abort()  # `close` would wait for the client to read

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.logger = _errors_only
        transport.set_write_buffer_limits(0)  # so that writing is paused while any of an answer is unsent
        self._time_client()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._time_client()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._time_client()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stop_timing()
        self._time_client()

    def on_response_complete(self) -> None:
        # A client that does not wait for its answers could queue thousands. HTTP has it send them again.
        if self.conn.their_state is h11.DONE and self.conn.trailing_data[0]:
            self.transport.close()
        super().on_response_complete()
        self._time_client()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_timing()

    def _time_client(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        if not unsent and self.conn.their_state not in (h11.IDLE, h11.SEND_BODY):
            self._stop_timing()
        elif not self._cutoff:
            self._cutoff = self.loop.call_later(SLOWEST_CLIENT, self._cut_off, unsent)

    def _stop_timing(self) -> None:
        if self._cutoff:
            self._cutoff.cancel()
            self._cutoff = None

    def _cut_off(self, unsent_before: int) -> None:
        self._stop_timing()
        if self.transport.get_write_buffer_size() < unsent_before:
            self._time_client()
        else:
            self.drop(HTTPStatus.REQUEST_TIMEOUT)
