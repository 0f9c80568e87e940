"""The ways to reach a server: as a child process, or over Streamable HTTP."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from talkbridge import endpoint
from talkbridge.agents.keys import bearer
from talkbridge.agents.mcp.options import ServerOptions
from talkbridge.text import one_line, shorten

# The SDK's warnings quote what a server sent, which is people's data. Every fault reaches us as an error.
logging.getLogger("mcp").setLevel(logging.CRITICAL)


class Child:
    """A server that we start. Its standard error may hold anything, so it is kept out of the log."""

    def __init__(self, options: ServerOptions) -> None:
        self._options = options
        self._secrets: dict[str, str] = {}
        self._errors = b""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        options = self._options
        self._errors = b""
        self._secrets = {
            name: path.read_text("utf-8-sig").strip() for name, path in options.env_files.items()
        }
        assert options.command
        program, *arguments = options.command.root
        server = StdioServerParameters(
            command=program, args=arguments, env=options.env | self._secrets, cwd=options.cwd
        )
        ours, theirs = os.pipe()
        with open(ours, "rb"), open(theirs, "w") as errors:  # noqa: ASYNC230, PTH123 (they are pipes)
            async with anyio.create_task_group() as group:
                group.start_soon(self._read_errors, ours)
                async with stdio_client(server, errlog=errors) as streams:
                    yield streams
                group.cancel_scope.cancel()

    async def _read_errors(self, pipe: int) -> None:
        while True:
            await anyio.wait_readable(pipe)
            self._errors = (self._errors + os.read(pipe, 65536))[-65536:]

    def clue(self) -> str:
        """For the admin who runs `doctor`: the end of what it wrote."""
        text = self._errors.decode(errors="replace")
        for secret in filter(None, self._secrets.values()):
            text = text.replace(secret, "***")
        last = shorten(one_line(" ".join(text.strip().splitlines()[-3:])), 400)
        return f"Its last words: {last}" if last else ""


class Remote:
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

    def clue(self) -> str:
        key = "token_file" if self._status in (401, 403) else "url"
        return f"It answered with status {self._status}: check `{key}`." if self._status >= 300 else ""
