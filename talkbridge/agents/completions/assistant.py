"""Puts the agent together from its options: an ordinary pydantic-ai agent, behind `wrap`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import anyio
import pydantic_ai

from talkbridge.agents.builtin.source import BuiltinTools
from talkbridge.agents.completions.checkup import check_model, check_room_context, check_tools
from talkbridge.agents.completions.commands import CommandTools
from talkbridge.agents.completions.direct import DirectCommands
from talkbridge.agents.completions.model import EndpointModel, secrets_of
from talkbridge.agents.completions.monitor import ServerMonitor
from talkbridge.agents.completions.options import ModelAgentOptions
from talkbridge.agents.pydantic_ai import wrap
from talkbridge.agents.pydantic_ai.server import ModelServer, runs_privately
from talkbridge.agents.pydantic_ai.toolbox import ToolSource
from talkbridge.agents.pydantic_ai.window import ContextWindow
from talkbridge.sdk.agent import Agent, AgentSettings, Finding

if TYPE_CHECKING:
    from talkbridge.agents.mcp.tools import ServerTools

_MISTAKES = 3  # malformed calls of one tool, before the model is stopped


class Assistant:
    """The ready-made model agent, with its endpoint, its MCP servers and its commands."""

    def __init__(self, options: ModelAgentOptions, settings: AgentSettings) -> None:
        self._options = options
        self._model = EndpointModel(options)
        self._agent = pydantic_ai.Agent(
            self._model,
            name="assistant",
            instructions=options.system or None,
            retries={"tools": _MISTAKES},
        )
        # `init` lists the built-in tools for any model, so one that takes no tools must still answer.
        needs_tools = bool(options.mcp or options.commands)
        self._server = ModelServer(
            ContextWindow(options.context_window), secrets_of(options), needs_tools=needs_tools
        )
        self._monitor = ServerMonitor(self._model.client)
        self._servers: list[ServerTools] = []
        if options.mcp:
            from talkbridge.agents.mcp import tools

            self._servers = [tools.ServerTools(name, server) for name, server in options.mcp.items()]
        self._commands = CommandTools(options.commands)
        self._sources: list[ToolSource] = [*self._servers, *([self._commands] if options.commands else [])]
        shown = options.room_context
        has_room_context = runs_privately(self._model) if shown is None else shown > 0
        builtin = BuiltinTools(options.builtin, settings, has_room_context=has_room_context)
        # Even a free command or MCP tool may have done something.
        self._repeatable = not self._sources and all(tool.repeatable for tool in builtin.tools)
        self._proposes = any(tool.actions for tool in builtin.tools)
        if builtin.tools:
            self._sources.append(builtin)

    def agent(self) -> Agent:
        options = self._options
        wrapped = wrap(
            self._agent,
            free=["*"],  # the toolbox has its own levels
            options=ModelAgentOptions,
            description=options.description,
            room_context=options.room_context,
            vision=options.vision,
            _sources=self._sources,
            _server=self._server,
        )
        actions = [action for source in self._sources for action in source.actions]
        if options.mcp or options.commands:
            actions += [kind for kind in wrapped.actions if kind.asker_decides]
        agent = replace(
            wrapped,
            actions=actions,
            resume=wrapped.resume if actions or self._proposes else None,
            repeatable=self._repeatable,
            lifespan=self._lifespan,
            faults=self._faults,
            checkup=self._checkup,
        )
        return DirectCommands(agent, options.commands).agent() if options.commands else agent

    @asynccontextmanager
    async def _lifespan(self) -> AsyncIterator[None]:
        async with anyio.create_task_group() as group:
            group.start_soon(self._monitor.run)
            for tools in self._servers:
                group.start_soon(tools.server.keep_connected)
            yield
            group.cancel_scope.cancel()
        await self._model.client.close()

    def _faults(self) -> list[str]:
        faults = [self._monitor.fault, *(tools.server.fault for tools in self._servers)]
        return [fault for fault in faults if fault]

    async def _checkup(self) -> AsyncIterator[Finding]:
        for tools in self._servers:
            async for finding in tools.checkup():
                yield finding
        for runbook in self._commands.runbooks:
            for finding in runbook.findings():
                yield finding
        for finding in check_tools(self._sources):
            yield finding
        async for finding in check_model(self._agent, self._server, self._sources):
            yield finding
        for finding in check_room_context(self._model, self._options.room_context):
            yield finding
