"""Put your own agents into Nextcloud Talk. These names are the public interface."""

from talkbridge.action import Action, ActionContext, Result
from talkbridge.agent import (
    Agent,
    Attachment,
    Card,
    Confirmation,
    Failed,
    Notice,
    Outcome,
    Output,
    Plan,
    Proposal,
    Reply,
    Request,
    Step,
    Todo,
    Turn,
)

__all__ = [
    "Action",
    "ActionContext",
    "Agent",
    "Attachment",
    "Card",
    "Confirmation",
    "Failed",
    "Notice",
    "Outcome",
    "Output",
    "Plan",
    "Proposal",
    "Reply",
    "Request",
    "Result",
    "Step",
    "Todo",
    "Turn",
]
