"""The connection to one server. It is kept up by a task of its own, so that its faults stay its own."""

import math
import time
from typing import Any

import anyio
import structlog
from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult, Tool, ToolListChangedNotification

from talkbridge.agents.mcp.options import ServerOptions
from talkbridge.agents.mcp.schemas import usable
from talkbridge.agents.mcp.transports import HttpTransport, StdioTransport
from talkbridge.common.notifier import Notifier
from talkbridge.common.retry import Backoff
from talkbridge.language import Message, english
from talkbridge.sdk.outputs import Failed, Unknown

log = structlog.get_logger()

START_TIMEOUT = 60  # npx and uvx may have to download the server first
LIST_TIMEOUT = 15
LIST_EVERY = 15
LATE_AFTER = 10  # a fault is shown from then on, though we wait longer
MOST_PAGES = 100

# With these a server says that it did not begin. Any other code may be a proxy's timeout. So may "invalid
# request", which is also the SDK's word for an answer that it cannot use, such as a 202.
_NOT_BEGUN = (METHOD_NOT_FOUND, INVALID_PARAMS)


class McpConnection:
    """The connection to one MCP server, with the tools that it last listed."""

    def __init__(self, name: str, options: ServerOptions) -> None:
        self.name = name
        self.transport = (
            StdioTransport(options, self._note_stale) if options.command else HttpTransport(options)
        )
        self.tools: dict[str, Tool] | None = None
        """As last seen. They outlast the connection, which may be back by the time of a call."""
        self.left_out: set[str] = set()
        """The names of the listed tools whose definitions no model could be sent."""
        self._fault: Message | None = None
        self._timeout = options.timeout
        self._client: Client | None = None
        self._is_stale = False
        self._calls = 0
        self._wanted = self._served = 0
        """How many listings of the tools have been asked for, and how many of those have ended."""
        self._listing_since = math.inf
        self._changed = Notifier()

    async def keep_connected(self) -> None:
        """Connect, and reconnect after each fault, until cancelled."""
        backoff = Backoff()
        while True:
            wanted = self._begin_listing()
            try:
                await self._stay_connected()
            except Exception as error:
                was_good = not self._fault and self.tools is not None
                self._report(error)
                if was_good:  # such a connection is made again at once
                    backoff.reset()
                    continue
                self._end_listing(wanted)
                await self._idle(backoff.after())

    async def list_tools(self, timeout: float) -> bool:
        """Have the tools listed afresh, and return whether that worked within `timeout` seconds.

        The time counts from when a listing that is under way began, so nobody waits for one that is overdue.
        """
        wanted = self._wanted = self._wanted + 1
        self._changed.notify()
        with anyio.move_on_after(timeout - max(time.monotonic() - self._listing_since, 0)):
            await self._changed.until(lambda: self._served >= wanted)
            return self._client is not None
        return False

    @property
    def fault(self) -> str | None:
        """What is wrong with the server just now, in English for `status` and `doctor`."""
        is_late = time.monotonic() - self._listing_since > LATE_AFTER
        fault = self._fault or (Message("mcp.fault_silent", server=self.name) if is_late else None)
        return english(fault) if fault else None

    @property
    def is_current(self) -> bool:
        """Whether it is connected, and has given no sign of a fault or a change since its last listing."""
        is_in_doubt = self._fault or self._is_stale or self._wanted > self._served
        return self._client is not None and not is_in_doubt

    async def call(self, tool: str, arguments: dict[str, Any]) -> CallToolResult:
        """Call a tool once. Raises `Failed` if the call did not begin, and `Unknown` if it may have."""
        try:
            return await self._call(tool, arguments)
        except SessionNotFoundError:  # the server refused it unread
            await self.list_tools(START_TIMEOUT)
            raise Failed(Message("mcp.session_ended", server=self.name)) from None

    async def _call(self, tool: str, arguments: dict[str, Any]) -> CallToolResult:
        if not self._client:
            raise Failed(Message("mcp.down", server=self.name))
        self._calls += 1
        try:
            with anyio.fail_after(self._timeout):
                return await self._client.call_tool(tool, arguments)
        except TimeoutError:
            raise Unknown(Message("mcp.timed_out", server=self.name, seconds=self._timeout)) from None
        except SessionNotFoundError:
            raise
        except Exception as error:
            if isinstance(error, MCPError) and error.code in _NOT_BEGUN:
                return CallToolResult.model_validate(
                    {"content": [{"type": "text", "text": error.message}], "isError": True}
                )
            self._wanted += 1
            raise Unknown(Message("mcp.during_call", fault=_fault_of(self.name, error))) from None
        finally:
            self._calls -= 1
            self._changed.notify()

    async def _stay_connected(self) -> None:
        with anyio.fail_after(START_TIMEOUT) as start:
            # A result that breaks the server's own schema is still the result of a call that ran.
            async with Client(
                self.transport.open(),
                cache=None,
                validate_tool_results=False,
                message_handler=self._hear,
                middleware=[self._mend_listing],
            ) as client:
                start.deadline = math.inf
                try:
                    while True:
                        await self._list(client)
                        await self._idle(LIST_EVERY)
                finally:
                    self._client = None

    async def _list(self, client: Client) -> None:
        wanted = self._begin_listing()
        self._is_stale = False
        backoff = Backoff()
        while True:
            try:
                with anyio.fail_after(LIST_TIMEOUT):
                    self.tools = await _all_tools(client)
                break
            except Exception as error:
                if not self._calls or isinstance(error, SessionNotFoundError):
                    raise
                # It may do one thing at a time, or limit the rate. Closing would cut the calls short.
                self._report(error)
                with anyio.move_on_after(backoff.after()):
                    await self._changed.until(lambda: not self._calls)
        self.left_out -= self.tools.keys()
        if self._fault:
            log.info("an MCP server is back", server=self.name)
        self._client, self._fault = client, None
        self._end_listing(wanted)

    async def _mend_listing(self, message: Any, send: Any) -> Any:
        """Mend the schemas in a list of tools. As middleware, this sees it before the SDK checks it."""
        result = await send(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        tools, left_out = usable(result["tools"])
        for name in set(left_out) - self.left_out:
            log.warning("an MCP tool is left out: its schema is not valid", server=self.name, tool=name)
        self.left_out.update(left_out)
        return result | {"tools": tools}

    async def _hear(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._note_stale()

    def _note_stale(self) -> None:
        """Have the next request wait for a listing. To begin one here could make an endless loop."""
        self._is_stale = True

    def _begin_listing(self) -> int:
        self._listing_since = min(self._listing_since, time.monotonic())
        return self._wanted

    def _end_listing(self, wanted: int) -> None:
        self._served, self._listing_since = max(self._served, wanted), math.inf
        self._changed.notify()

    async def _idle(self, seconds: float) -> None:
        """Wait this many seconds, or until somebody asks for a listing."""
        with anyio.move_on_after(seconds):
            await self._changed.until(lambda: self._wanted > self._served)

    def _report(self, error: BaseException) -> None:
        was_up, self._fault = not self._fault, _fault_of(self.name, error)
        if was_up:
            log.warning("an MCP server is down", server=self.name, cause=self.fault)


async def _all_tools(client: Client) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    cursor = None
    for _ in range(MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            break
    return tools


def _fault_of(server: str, error: BaseException) -> Message:
    """What went wrong, in our own words, because the server's may hold a secret."""
    if isinstance(error, BaseExceptionGroup):
        return _fault_of(server, error.exceptions[0])
    if isinstance(error, TimeoutError):
        return Message("mcp.fault_silent", server=server)
    if isinstance(error, OSError):
        return Message("mcp.fault_start", server=server, error=str(error.strerror), file=str(error.filename))
    if isinstance(error, ConnectionClosedError) and error.__cause__:
        return Message("mcp.fault_unreachable", server=server)
    if isinstance(error, ConnectionClosedError):
        return Message("mcp.fault_closed", server=server)
    if isinstance(error, MCPError):
        return Message("mcp.fault_code", server=server, code=error.code)
    return Message("mcp.fault_other", server=server, error=type(error).__name__)
