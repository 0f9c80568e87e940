"""A proxy that fails on request, to put between the bridge and the simulator or a real Nextcloud."""

import asyncio
import contextlib
import random
import socket
import struct
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self, TypeVar
from urllib.parse import unquote_plus, urlsplit

import h11

from tests.support.simulator.background import Monitor, ServerThread

T = TypeVar("T")

LOGGED_CALLS = 10_000
# Shorter than any server's keep-alive, so that a reused connection never adds a fault of its own.
UPSTREAM_IDLE_SECONDS = 1
_HOP_BY_HOP = {b"connection", b"keep-alive", b"transfer-encoding", b"content-length", b"host", b"expect"}


@dataclass(frozen=True)
class Answer:
    """Answer in the server's place; it never sees the call."""

    status: int
    body: str | bytes = ""
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Reset:
    """Reset the connection; the server never sees the call."""


@dataclass(frozen=True)
class Stall:
    """Accept the call, never forward it and never answer. With `seconds`, reset it after that long."""

    seconds: float | None = None


@dataclass(frozen=True)
class LoseResponse:
    """Forward the call, wait until the server has answered, then reset the connection."""


@dataclass(frozen=True)
class FailAfterwards:
    """Forward the call, then give Talk's 400: an exception came after the server had acted."""


@dataclass(frozen=True)
class Hold:
    """Forward the call only on `Rule.release()`, even if the client has gone by then."""


@dataclass(frozen=True)
class Cut:
    """Reset the connection on `Rule.release()`; the server never sees the call."""


Fault = Answer | Reset | Stall | LoseResponse | FailAfterwards | Hold | Cut

PASSING_400 = Answer(
    400,
    '{"ocs":{"meta":{"status":"failure","statuscode":400,"message":""},"data":{"error":"message"}}}',
    {"Content-Type": "application/json; charset=utf-8"},
)
"""What Talk answers to a post that met any exception, such as a database error."""


@dataclass
class Call:
    """A call, logged on arrival. `status` is None until it is answered, and stays so if it never is."""

    method: str
    path: str  # with the query
    time: float  # time.monotonic()
    status: int | None = None
    answered_at: float | None = None
    fault: Fault | None = None


class Rule:
    """One fault and the calls that it applies to; see `FaultyProxy.fail`."""

    def __init__(
        self, proxy: "FaultyProxy", fault: Fault, matches: Callable[[Call, bytes], bool], times: int | None
    ) -> None:
        self.fault = fault
        self.hits = 0  # a lost response counts once the server has answered, any other fault on arrival
        self._proxy = proxy
        self._matches = matches
        self._remaining = times
        self._released = asyncio.Event()

    def wait(self, hits: int = 1, timeout: float = 30) -> None:
        """Wait until the fault has hit this many calls; AssertionError after `timeout` seconds."""
        self._proxy._monitor.wait_until(lambda: self.hits >= hits, timeout, f"hit {hits} of {self.fault}")

    def lift(self) -> None:
        """Let later calls through. Those already held or stalled stay so."""
        with self._proxy._monitor.changing():
            self._remaining = 0

    def release(self) -> None:
        """Lift the rule and forward the calls that it holds."""
        self.lift()
        self._proxy._thread.loop.call_soon_threadsafe(self._released.set)

    def _claims(self, call: Call, body: bytes) -> bool:
        if self._remaining == 0 or not self._matches(call, body):
            return False
        if self._remaining is not None:
            self._remaining -= 1
        return True


class Chaos:
    """A seeded share of all calls failing; see `FaultyProxy.chaos`."""

    def __init__(self, rate: float, seed: int, stall: float) -> None:
        self.rate = rate
        self._faults: dict[str, Fault] = {
            "502": Answer(502, "Bad Gateway"),
            "reset": Reset(),
            "stall": Stall(stall),
            "lost response": LoseResponse(),
        }
        self._faults_of_writes = self._faults | {"400": PASSING_400, "400 once stored": FailAfterwards()}
        self.counts = Counter(dict.fromkeys(self._faults, 0))
        self._random = random.Random(seed)

    def lift(self) -> None:
        self.rate = 0

    def _draw(self, call: Call) -> Fault | None:
        if self._random.random() >= self.rate:
            return None
        writes = call.method != "GET" and ("/v1/chat/" in call.path or "/v1/reaction/" in call.path)
        faults = self._faults_of_writes if writes else self._faults
        name = self._random.choice(list(faults))
        self.counts[name] += 1
        return faults[name]


class _Peer:
    """One HTTP/1.1 connection, on either side, that moves whole messages."""

    def __init__(self, state: h11.Connection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter):
        self._state = state
        self._reader = reader
        self._writer = writer
        self.last_used = time.monotonic()

    async def receive(self, kind: type[T]) -> tuple[T, bytes]:
        head, body = None, bytearray()
        while True:
            event = self._state.next_event()
            if event is h11.NEED_DATA:
                self._state.receive_data(await self._reader.read(65536))
            elif isinstance(event, kind):
                head = event
            elif isinstance(event, h11.Data):
                body += event.data
            elif isinstance(event, h11.EndOfMessage) and head:
                self.last_used = time.monotonic()
                return head, bytes(body)
            elif isinstance(event, h11.ConnectionClosed):
                raise ConnectionResetError

    def send(self, head: h11.Request | h11.Response, body: bytes) -> None:
        events = [head, *([h11.Data(body)] if body else []), h11.EndOfMessage()]
        self._writer.write(b"".join(self._state.send(event) or b"" for event in events))

    def next_call(self) -> bool:
        """Get ready for another call, if the connection can take one."""
        if self._reader.at_eof() or set(self._state.states.values()) != {h11.DONE}:
            return False
        self._state.start_next_cycle()
        return True

    async def hung_up(self) -> None:
        while await self._reader.read(65536):
            pass

    def reset(self) -> None:
        with contextlib.suppress(OSError):  # already gone
            no_linger = struct.pack("ii", 1, 0)  # makes the close a TCP reset
            self._writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
        self._writer.transport.abort()

    def close(self) -> None:
        self._writer.close()


class _Upstream:
    """The server, as one client connection reaches it."""

    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)
        self._peer: _Peer | None = None

    async def forward(self, request: h11.Request, body: bytes) -> tuple[h11.Response, bytes]:
        headers = [(b"Host", self._url.netloc.encode()), *_end_to_end(request, body)]
        try:
            peer = await self._connect()
            peer.send(h11.Request(method=request.method, target=request.target, headers=headers), body)
            return await peer.receive(h11.Response)
        except (OSError, h11.ProtocolError):
            return h11.Response(status_code=502, headers=[]), b"The upstream server did not answer"

    async def _connect(self) -> _Peer:
        peer = self._peer
        if peer and time.monotonic() - peer.last_used < UPSTREAM_IDLE_SECONDS and peer.next_call():
            return peer
        self.close()
        secure = self._url.scheme == "https"
        port = self._url.port or (443 if secure else 80)
        streams = await asyncio.open_connection(self._url.hostname, port, ssl=secure or None)
        self._peer = _Peer(h11.Connection(h11.CLIENT), *streams)
        return self._peer

    def close(self) -> None:
        if self._peer:
            self._peer.close()
            self._peer = None


def _end_to_end(head: h11.Request | h11.Response, body: bytes) -> list[tuple[bytes, bytes]]:
    kept = [(name, value) for name, value in head.headers.raw_items() if name.lower() not in _HOP_BY_HOP]
    return [*kept, (b"Content-Length", b"%d" % len(body))]


class FaultyProxy:
    """Forwards HTTP to `upstream_url` until told to fail. Use `url` in the server's place, inside `with`."""

    def __init__(self, upstream_url: str) -> None:
        self._upstream_url = upstream_url
        self._monitor = Monitor()
        self._rules: list[Rule] = []
        self._relays: set[object] = set()  # asyncio may collect a task whose client has gone
        self._chaos = Chaos(rate=0, seed=0, stall=0)
        self._calls: deque[Call] = deque(maxlen=LOGGED_CALLS)
        self._thread = ServerThread("faulty-proxy", self._serve)
        self.url = self._thread.origin + urlsplit(upstream_url).path.rstrip("/")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.stop()

    def fail(
        self, fault: Fault, method: str | None = None, path: str = "", body: str = "", times: int | None = 1
    ) -> Rule:
        """Apply `fault` to the next `times` matching calls, or with None to all of them until it is lifted.

        `path` is looked for in the path and query, `body` in the URL-decoded body. The oldest rule wins.
        """

        def matches(call: Call, sent: bytes) -> bool:
            return (
                method in (None, call.method)
                and path in call.path
                and (not body or body in unquote_plus(sent.decode(errors="replace")))
            )

        rule = Rule(self, fault, matches, times)
        with self._monitor.changing():
            self._rules.append(rule)
        return rule

    def chaos(self, rate: float, seed: int, stall: float = 0.2) -> Chaos:
        """Fail this share of the calls that no rule takes: 502, reset, `stall` seconds, or lost response.

        A write to a chat may also get Talk's 400, before or after it is stored.
        """
        self._chaos = Chaos(rate, seed, stall)
        return self._chaos

    @property
    def calls(self) -> list[Call]:
        """The latest calls, in order of arrival."""
        with self._monitor.lock:
            return list(self._calls)

    def wait_until(self, predicate: Callable[[], T], timeout: float = 30) -> T:
        """Ask `predicate` as each call arrives or ends, until it is true; AssertionError after `timeout`."""
        return self._monitor.wait_until(predicate, timeout)

    async def _serve(self, listener: socket.socket, stopping: asyncio.Event) -> None:
        server = await asyncio.start_server(self._relay, sock=listener, backlog=2048)
        await stopping.wait()
        server.close()  # the open connections are cancelled with the loop

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = _Peer(h11.Connection(h11.SERVER), reader, writer)
        upstream = _Upstream(self._upstream_url)
        self._relays.add(relay := asyncio.current_task())
        try:
            while await self._relay_call(client, upstream) and client.next_call():
                pass
        except (OSError, h11.ProtocolError, asyncio.CancelledError):
            pass  # the client left, or the proxy is stopping
        finally:
            self._relays.remove(relay)
            client.close()
            upstream.close()

    async def _relay_call(self, client: _Peer, upstream: _Upstream) -> bool:
        """Relay one call, and say whether it was answered."""
        request, body = await client.receive(h11.Request)
        call, rule = self._admit(request, body)
        fault = call.fault
        if isinstance(fault, FailAfterwards):
            await upstream.forward(request, body)
            fault = PASSING_400
        match fault:
            case Answer(status, text, headers):
                response = h11.Response(status_code=status, headers=list(headers.items()))
                content = text.encode() if isinstance(text, str) else text
            case Reset() | Cut():
                if rule and isinstance(call.fault, Cut):
                    await rule._released.wait()
                client.reset()
                return False
            case Stall(seconds):
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(client.hung_up(), seconds)
                client.reset()
                return False
            case LoseResponse():
                await upstream.forward(request, body)
                self._count(rule)
                client.reset()
                return False
            case _:
                if rule:
                    await rule._released.wait()
                response, content = await upstream.forward(request, body)
        with self._monitor.changing():
            call.status, call.answered_at = response.status_code, time.monotonic()
        client.send(h11.Response(status_code=call.status, headers=_end_to_end(response, content)), content)
        return True

    def _admit(self, request: h11.Request, body: bytes) -> tuple[Call, Rule | None]:
        call = Call(request.method.decode(), request.target.decode(), time.monotonic())
        with self._monitor.changing():
            rule = next((rule for rule in self._rules if rule._claims(call, body)), None)
            call.fault = rule.fault if rule else self._chaos._draw(call)
            self._calls.append(call)
            if not isinstance(call.fault, LoseResponse):
                self._count(rule)
        return call, rule

    def _count(self, rule: Rule | None) -> None:
        if rule:
            with self._monitor.changing():
                rule.hits += 1
