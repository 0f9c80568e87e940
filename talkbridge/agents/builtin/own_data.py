"""What the tools for the asker's own Nextcloud have in common."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from talkbridge.agents.builtin.tool import Arguments, BuiltinTool, ToolContext
from talkbridge.agents.quoting import quoted
from talkbridge.common.text import one_line, shorten
from talkbridge.sdk.action import Action

MOST_LINES = 50

_LONGEST_LINE = 350  # characters, so that a full list fits in a tool's result


def own_tool(
    scope: str,
    name: str,
    description: str,
    arguments: type[Arguments],
    run: Callable[[ToolContext, Any], Awaitable[str | Action]],
    *,
    proposes: type[Action] | None = None,
    kept: bool = True,
) -> BuiltinTool:
    """A tool that an agent has if its `as_asker` has the scope."""
    return BuiltinTool(
        name,
        description,
        arguments,
        run,
        listed_as=None,
        granted=lambda settings: scope in settings.as_asker,
        offered=lambda request: request.user is not None,
        personal=not proposes,
        actions=[proposes] if proposes else [],
        repeatable=True,
        kept=kept,
    )


def listing(label: str, lines: Sequence[str]) -> str:
    """The first of the lines as data, and how many are left out."""
    if not lines:
        return f"{label}: none."
    shown = quoted(label, "\n".join(shorten(one_line(line), _LONGEST_LINE) for line in lines[:MOST_LINES]))
    return shown + (f"\n({len(lines) - MOST_LINES} more are left out.)" if len(lines) > MOST_LINES else "")
