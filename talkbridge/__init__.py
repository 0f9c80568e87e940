"""Put your own agents into Nextcloud Talk. These names are the public interface."""

from talkbridge.action import Action, ActionContext, Result
from talkbridge.agent import Agent, AgentFactory, Finding
from talkbridge.outputs import (
    Ask,
    Card,
    Confirmation,
    Failed,
    File,
    Notice,
    Output,
    Plan,
    Proposal,
    Reply,
    Silence,
    Step,
    Todo,
    ToolUse,
    Unknown,
    Usage,
)
from talkbridge.request import Asked, Attachment, Outcome, Request, Said, Turn

__all__ = [
    "Action",
    "ActionContext",
    "Agent",
    "AgentFactory",
    "Ask",
    "Asked",
    "Attachment",
    "Card",
    "Confirmation",
    "Failed",
    "File",
    "Finding",
    "Notice",
    "Outcome",
    "Output",
    "Plan",
    "Proposal",
    "Reply",
    "Request",
    "Result",
    "Said",
    "Silence",
    "Step",
    "Todo",
    "ToolUse",
    "Turn",
    "Unknown",
    "Usage",
]
