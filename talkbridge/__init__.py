"""Put your own agents into Nextcloud Talk. These names are the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from talkbridge.sdk.action import Action, ActionContext, Result
    from talkbridge.sdk.agent import Agent, AgentFactory, Finding
    from talkbridge.sdk.attachment import Attachment, Photo
    from talkbridge.sdk.documents import Passage
    from talkbridge.sdk.outputs import (
        Ask,
        CalledTool,
        Card,
        Confirmation,
        Failed,
        File,
        Notice,
        Output,
        Plan,
        Proposal,
        Reminder,
        Reply,
        Silence,
        Step,
        Todo,
        ToolRound,
        ToolUse,
        Unknown,
        Usage,
    )
    from talkbridge.sdk.request import Asked, Outcome, Request, Said, Turn

__all__ = [
    "Action",
    "ActionContext",
    "Agent",
    "AgentFactory",
    "Ask",
    "Asked",
    "Attachment",
    "CalledTool",
    "Card",
    "Confirmation",
    "Failed",
    "File",
    "Finding",
    "Notice",
    "Outcome",
    "Output",
    "Passage",
    "Photo",
    "Plan",
    "Proposal",
    "Reminder",
    "Reply",
    "Request",
    "Result",
    "Said",
    "Silence",
    "Step",
    "Todo",
    "ToolRound",
    "ToolUse",
    "Turn",
    "Unknown",
    "Usage",
]

# The names are imported at their first use, so that the command can hold its signals before anything slow.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (
            import_module(f"{__name__}.sdk.{part}")
            for part in ("action", "attachment", "outputs", "documents", "request", "agent")
        )
        globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
