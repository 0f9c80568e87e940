"""Carries MCP's messages, one on each line, over the pipes of a server that we have started."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import IO, Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from talkbridge.processes.launcher import Process, read_chunks

_GRACE = 1.5  # seconds to end once its input has closed, and again once it has been asked to


@asynccontextmanager
async def message_streams(server: Process, on_end: Callable[[], None]) -> AsyncIterator[Any]:
    """The two streams that the SDK's client takes. Leaving asks the server to end.

    `on_end` is called if its output ends, of which the client tells nobody until the next request.
    """
    assert server.stdin
    assert server.stdout
    received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def receive(pipe: IO[bytes]) -> None:
        await _receive(pipe, received)
        on_end()

    try:
        with received, incoming, outgoing, to_send:
            async with anyio.create_task_group() as group:
                group.start_soon(receive, server.stdout)
                group.start_soon(_send, server.stdin, to_send, received)
                yield incoming, outgoing
                group.cancel_scope.cancel()
    finally:
        server.stdin.close()
        with anyio.CancelScope(shield=True):
            await server.exit_status(_GRACE)
        await server.terminate(_GRACE)


async def _receive(pipe: IO[bytes], received: MemoryObjectSendStream[SessionMessage | Exception]) -> None:
    line = bytearray()
    with received, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
        async for chunk in read_chunks(pipe):
            *ends, start = chunk.split(b"\n")
            for end in ends:
                await received.send(_parse(line + end))
                line.clear()
            line += start


def _parse(line: bytearray) -> SessionMessage | Exception:
    try:
        return SessionMessage(
            jsonrpc_message_adapter.validate_json(line.decode(errors="replace"), by_name=False)
        )
    except ValueError as error:  # such as a banner, which the client passes over
        return error


async def _send(
    pipe: IO[bytes],
    to_send: MemoryObjectReceiveStream[SessionMessage],
    received: MemoryObjectSendStream[SessionMessage | Exception],
) -> None:
    os.set_blocking(pipe.fileno(), False)
    try:
        async for one in to_send:
            rest = memoryview(f"{one.message.model_dump_json(by_alias=True, exclude_unset=True)}\n".encode())
            while rest:
                await anyio.wait_writable(pipe)
                rest = rest[pipe.write(rest) or 0 :]
    except OSError:  # it reads no more, so the client must not wait for an answer
        received.close()
