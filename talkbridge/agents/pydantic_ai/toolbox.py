"""Offers the MCP servers' tools, the commands and the built-in tools to the model, as one toolset."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import anyio
from pydantic_ai import AbstractToolset, ApprovalRequired, RunContext, ToolDefinition, ToolFailed, ToolsetTool
from pydantic_core import SchemaValidator, core_schema

from talkbridge.agents.builtin.tool import ToolContext
from talkbridge.agents.pydantic_ai.guard import NAME_IN_STEP, PROPOSE, READS_PERSONAL, SEES_PERSONAL
from talkbridge.sdk.action import Action
from talkbridge.sdk.request import Request

_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())  # the tool's own code checks its arguments
_LONGEST_NAME = 60  # servers take 64, and a number may be added


@dataclass(frozen=True, slots=True, kw_only=True)
class OfferedTool:
    """One tool for the model. `call` and `propose` raise `ToolFailed` with words for the model."""

    source: str
    name: str
    description: str
    schema: dict[str, Any]
    level: str
    call: Callable[[ToolContext, dict[str, Any]], Awaitable[Any]]
    """Runs it, if it is free. If it returns an action, that is proposed."""
    propose: Callable[[dict[str, Any]], Action] | None = None
    """The action to approve, if it is not free."""
    offered: Callable[[Request], bool] = lambda request: True
    sees_personal: bool = False
    """Whether a free call may carry the asker's own data without asking them."""
    reads_personal: bool = False


class ToolSource(Protocol):
    """Where tools come from: one MCP server, the configured commands, or the built-in tools."""

    name: str
    actions: Sequence[type[Action]]

    async def refresh(self) -> None:
        """Look whether the tools have changed, without waiting long."""

    def offers(self) -> Sequence[OfferedTool] | None:
        """The tools, or None if they have never been seen."""


def named(sources: Sequence[ToolSource]) -> dict[str, OfferedTool]:
    """The tools that the model is shown, by name. Those that share a name get their source's in front."""
    offers = [offer for source in sources for offer in source.offers() or [] if offer.level != "hidden"]
    uses = Counter(offer.name for offer in offers)
    names: dict[str, OfferedTool] = {}
    for offer in offers:
        name = offer.name if uses[offer.name] == 1 else f"{offer.source}_{offer.name}"
        name = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
        names[f"{name}_{len(names)}" if name in names else name] = offer
    return names


@dataclass
class Toolbox(AbstractToolset[Any]):
    """The tools of all sources, as one toolset of pydantic-ai."""

    sources: Sequence[ToolSource]
    context: ToolContext | None = None
    """Without one, every tool is shown and none can be called."""
    offers: dict[str, OfferedTool] = field(default_factory=dict)
    """Fixed for one run, so that a name means the same tool throughout."""

    @property
    def id(self) -> str:
        return "toolbox"

    async def for_run(self, ctx: RunContext[Any]) -> "Toolbox":
        async with anyio.create_task_group() as group:
            for source in self.sources:
                group.start_soon(source.refresh)
        offers = named(self.sources)
        if context := self.context:
            offers = {name: offer for name, offer in offers.items() if offer.offered(context.request)}
        return replace(self, offers=offers)

    async def get_instructions(self, ctx: RunContext[Any]) -> str | None:
        missing = ", ".join(source.name for source in self.sources if source.offers() is None)
        return (
            f"The tools of these servers are down just now: {missing}. Say so if asked." if missing else None
        )

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            name: ToolsetTool(
                toolset=self,
                tool_def=_definition(name, offer),
                max_retries=ctx.max_retries,
                args_validator=_ANY_OBJECT,
            )
            for name, offer in self.offers.items()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        offer = self.offers[name]
        if offer.level != "free":  # it was free when its asker approved the call
            raise ToolFailed("Not run: this tool now needs approval.")
        assert self.context
        result = await offer.call(self.context, tool_args)
        if isinstance(result, Action):
            raise ApprovalRequired(metadata={PROPOSE: result})
        return result


def _definition(name: str, offer: OfferedTool) -> ToolDefinition:
    free = {NAME_IN_STEP: True, SEES_PERSONAL: offer.sees_personal, READS_PERSONAL: offer.reads_personal}
    return ToolDefinition(
        name=name,
        description=offer.description,
        parameters_json_schema=offer.schema,
        metadata=free if offer.level == "free" else {PROPOSE: offer.propose},
    )
