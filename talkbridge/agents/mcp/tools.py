"""A server's tools for the model: the free ones as calls, and the rest as actions."""

import json
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, ClassVar, get_args

from mcp.types import CallToolResult, Tool
from pydantic import create_model
from pydantic_ai import BinaryContent, ToolFailed

from talkbridge.agents.builtin.tool import ToolContext
from talkbridge.agents.commands.processes import execute
from talkbridge.agents.mcp.connection import LIST_TIMEOUT, START_TIMEOUT, McpConnection
from talkbridge.agents.mcp.content import content_of
from talkbridge.agents.mcp.options import Level, ServerOptions
from talkbridge.agents.pydantic_ai.guard import with_defaults
from talkbridge.agents.pydantic_ai.paused import UNKNOWN, for_the_model
from talkbridge.agents.pydantic_ai.toolbox import OfferedTool
from talkbridge.agents.pydantic_ai.tools import fingerprint_of
from talkbridge.common.safe_display import show
from talkbridge.common.settings import suggest
from talkbridge.language import Message
from talkbridge.processes.refusals import explain
from talkbridge.sdk.action import Action, ApprovalClass, Result
from talkbridge.sdk.agent import Finding
from talkbridge.sdk.outputs import Failed, Unknown
from talkbridge.sdk.tool_action import ToolAction

FIRST_LIST_WAIT = 10  # seconds that a request waits for a server that is starting for the first time
LIST_WAIT = 2  # and for the list of one whose tools have changed
DOWN_LIST_WAIT = 0.25  # and for one that is down, in case it is back
CHECKUP_WAIT = 30  # and that `doctor` waits

_WHOLE_START = START_TIMEOUT + 2 * LIST_TIMEOUT


class ServerCall(ToolAction):
    """A call of one tool. The target is the server's name."""

    tool: str
    fingerprint: str
    """Of how the server is reached, and of the tool's schema."""

    summary = Message("ready_made.call", text="{tool}")
    owner: ClassVar["ServerTools"]

    def schema_of_arguments(self) -> Mapping[str, Any]:
        tool = (self.owner.server.tools or {}).get(self.tool)
        return tool.input_schema if tool else {}

    async def check(self) -> bool:
        await self.owner.reach()
        self.owner.check_unchanged(self)
        return True

    async def run(self) -> Result:
        self.owner.check_unchanged(self)  # it may have been reconnected since
        result = await self.owner.server.call(self.tool, self.arguments)
        return for_the_model(self.owner.content_of(result), ok=not result.is_error)


class ServerTools:
    """The `ToolSource` for one MCP server."""

    def __init__(self, name: str, options: ServerOptions) -> None:
        self.name = name
        self.server = McpConnection(name, options)
        self._options = options
        self._kinds = {
            level: self._kind(level)
            for level in get_args(ApprovalClass)
            if level in options.possible_levels()
        }
        self.actions: Sequence[type[Action]] = list(self._kinds.values())

    async def refresh(self) -> None:
        if self.server.fault:
            await self.server.list_tools(DOWN_LIST_WAIT)
        elif not self.server.is_current:
            await self.server.list_tools(FIRST_LIST_WAIT if self.server.tools is None else LIST_WAIT)

    def offers(self) -> list[OfferedTool] | None:
        tools = self.server.tools
        return None if tools is None else [self._offer(tool) for tool in tools.values()]

    async def reach(self) -> None:
        """Wait until the server has listed its tools. Raises `Failed` if it is down."""
        if not await self.server.list_tools(_WHOLE_START):
            raise Failed(Message("mcp.down", server=self.name))

    def check_unchanged(self, call: ServerCall) -> None:
        """Raise `Failed` if the server, the tool or its level has changed since the call was proposed."""
        tool = self._current(call.tool, call.approval_class)
        if self._fingerprint(tool) != call.fingerprint:
            raise Failed(Message("mcp.changed", server=self.name))

    def content_of(self, result: CallToolResult) -> str | list[str | BinaryContent]:
        """A result for the model. If a local server was refused something, it says what would allow that."""
        content = content_of(result)
        if result.is_error and self._options.command and isinstance(content, str):
            return f"{content}\n{explain(content, self._options.cwd)}".strip()
        return content

    async def checkup(self) -> AsyncIterator[Finding]:
        if not await self.server.list_tools(CHECKUP_WAIT):
            yield Finding("FAIL", f"{self.server.fault}. {self.server.transport.failure_hint()}".strip())
            return
        names = [*(self.server.tools or {}), *sorted(self.server.left_out)]
        yield Finding("ok", f"the MCP server {self.name} answers")
        for name in sorted(self.server.left_out):
            if self._options.level(name) != "hidden":
                yield Finding("note", f"{self.name}: {show(name)} is left out, as its schema is not valid")
        for pattern in self._options.tools:
            if not any(name == pattern or fnmatchcase(name, pattern) for name in names):
                yield Finding("FAIL", f"{self.name} has no tool `{pattern}`; {suggest(pattern, names)}")
        if refused := await self._why_git_refuses():
            yield Finding("FAIL", f"{self.name}: git refuses a repository that another user owns. {refused}")

    async def _why_git_refuses(self) -> str:
        """The advice if git refuses the server's repository, or else an empty string.

        A git server starts on any repository, and fails only once a tool is called.
        """
        options = self._options
        if options.command and (repository := _repository_of(options.command.root)):
            env = ["env", *map("=".join, options.env.items())]
            trial = [*env, "git", "-C", repository, "rev-parse"]
            return explain((await execute(trial, cwd=options.cwd, timeout=LIST_TIMEOUT)).stderr)
        return ""

    def _kind(self, level: ApprovalClass) -> type[ServerCall]:
        """The action class for this server's calls of one level. Stored proposals hold its name."""
        kind = create_model(f"{level} call of {self.name}", __base__=ServerCall)
        kind.owner, kind.approval_class = self, level
        self._options.apply_to(kind, f"MCP server {self.name}")
        kind.timeout = self._options.timeout + _WHOLE_START  # ours end first, and name the cause
        return kind

    def _offer(self, tool: Tool) -> OfferedTool:
        return OfferedTool(
            source=self.name,
            name=tool.name,
            description=tool.description or "",
            schema=tool.input_schema,
            level=self._level(tool),
            call=partial(self._call_freely, tool.name),
            propose=partial(self._propose, tool),
            sees_personal=self._options.sees_personal,
        )

    async def _call_freely(self, tool: str, context: ToolContext, arguments: dict[str, Any]) -> Any:
        try:
            if not self.server.is_current:
                await self.reach()
            self._current(tool, "free")
            result = await self.server.call(tool, arguments)
        except Failed as failed:
            raise ToolFailed(f"Not run: {failed}") from None
        except Unknown as unknown:
            raise ToolFailed(f"{UNKNOWN}{unknown}") from None
        content = self.content_of(result)
        if result.is_error:
            raise ToolFailed(content if isinstance(content, str) else str(content[0]))
        return content

    def _propose(self, tool: Tool, arguments: dict[str, Any]) -> ServerCall:
        required = tool.input_schema.get("required") or []
        if missing := [name for name in required if name not in arguments]:
            raise ToolFailed(f"Not run: it needs these arguments too: {json.dumps(missing)}")
        return self._kinds[self._level(tool)](
            target=self.name,
            tool=tool.name,
            arguments=with_defaults(tool.input_schema, arguments),
            fingerprint=self._fingerprint(tool),
        )

    def _current(self, name: str, level: Level) -> Tool:
        tool = (self.server.tools or {}).get(name)
        if not tool or self._level(tool) != level:
            raise Failed(Message("mcp.tool_gone", server=self.name))
        return tool

    def _level(self, tool: Tool) -> Level:
        hints = tool.annotations
        return self._options.level(
            tool.name,
            read_only=bool(hints and hints.read_only_hint),
            destructive=bool(hints and hints.destructive_hint),
        )

    def _fingerprint(self, tool: Tool) -> str:
        server = self._options.model_dump(mode="json", include={"command", "env", "env_files", "cwd", "url"})
        return fingerprint_of(server, tool.input_schema)


def _repository_of(command: Sequence[str]) -> str | None:
    """The repository among a server's arguments, if the server has git in its name."""
    repositories = [word for word in command if os.path.isdir(f"{word}/.git")]  # noqa: PTH112
    names = (word.rpartition("/")[2] for word in command if word not in repositories)
    return repositories[0] if repositories and any("git" in name for name in names) else None
