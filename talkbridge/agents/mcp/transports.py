"""The ways to reach a server: as a child process, or over Streamable HTTP."""

import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from subprocess import PIPE
from typing import IO, Any

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client

from talkbridge.agents.keys import bearer
from talkbridge.agents.mcp.options import ServerOptions
from talkbridge.agents.mcp.stdio import message_streams
from talkbridge.common import endpoint
from talkbridge.common.text import one_line, shorten
from talkbridge.processes.launcher import Process, read_chunks
from talkbridge.processes.refusals import explain

# The SDK's warnings quote what a server sent, which is people's data. Every fault reaches us as an error.
logging.getLogger("mcp").setLevel(logging.CRITICAL)

_INHERITED = ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER")


class StdioTransport:
    """A server that we start. Its standard error may hold anything, so it is kept out of the log."""

    def __init__(self, options: ServerOptions, on_end: Callable[[], None]) -> None:
        self._options = options
        self._on_end = on_end
        self._secrets = {name: file.value.get_secret_value() for name, file in options.env_files.items()}
        self._errors = b""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        options = self._options
        assert options.command
        self._errors = b""
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        env = inherited | options.env | self._secrets
        with Process(
            options.command.root, cwd=options.cwd, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE
        ) as server:
            assert server.stderr
            async with anyio.create_task_group() as group:
                group.start_soon(self._read_errors, server.stderr)
                async with message_streams(server, self._on_end) as streams:
                    yield streams
                group.cancel_scope.cancel()

    async def _read_errors(self, pipe: IO[bytes]) -> None:
        async for chunk in read_chunks(pipe):
            self._errors = (self._errors + chunk)[-65536:]

    def failure_hint(self) -> str:
        """For the admin who runs `doctor`: the end of what it wrote."""
        text = self._errors.decode(errors="replace")
        for secret in filter(None, self._secrets.values()):
            text = text.replace(secret, "***")
        last = shorten(one_line(" ".join(text.strip().splitlines()[-3:])), 400)
        return f"Its last words: {last} {explain(text, self._options.cwd)}".strip() if last else ""


class HttpTransport:
    """A server that is reached over Streamable HTTP."""

    def __init__(self, options: ServerOptions) -> None:
        self._options = options
        self._status = 0

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        self._status = 0
        async with (
            httpx2.AsyncClient(
                headers=bearer(self._options.token),
                timeout=httpx2.Timeout(None, connect=endpoint.CONNECT_TIMEOUT),
                verify=endpoint.tls(),
                trust_env=False,
                event_hooks={"response": [self._note_status]},
            ) as http,
            streamable_http_client(
                str(self._options.url),
                http_client=http,
                terminate_on_close=False,  # a hung server would hold up the closing
                keep_open_on_network_error=True,  # one call's lost connection is not the others'
            ) as streams,
        ):
            yield streams

    async def _note_status(self, response: httpx2.Response) -> None:
        self._status = response.status_code

    def failure_hint(self) -> str:
        """For the admin who runs `doctor`: the option that the last HTTP status points to."""
        key = "token_file" if self._status in (401, 403) else "url"
        return f"It answered with status {self._status}: check `{key}`." if self._status >= 300 else ""
