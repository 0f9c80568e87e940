"""The keys that a command and an MCP server share: who approves their calls, and for how long they may."""

from pydantic import BaseModel, Field

from talkbridge.common.fields import Duration
from talkbridge.common.people import Approvers
from talkbridge.sdk.action import Action, seconds


class ApprovalOptions(BaseModel):
    """The settings of `Action` that have the same names."""

    quorum: int = Field(default=1, ge=1)
    approvers: Approvers | None = None
    approve_own: bool = True
    expires_in: Duration = seconds(Action.expires_in)

    @property
    def changed_approval_keys(self) -> list[str]:
        """Those of these keys that differ from their defaults."""
        keys = ApprovalOptions.model_fields
        return [key for key, field in keys.items() if getattr(self, key) != field.default]

    def apply_to(self, kind: type[Action], title: str) -> type[Action]:
        """Give the action class these settings, and return it. `doctor` calls it by the title."""
        kind.model_config["title"] = title
        for key in ApprovalOptions.model_fields:
            setattr(kind, key, getattr(self, key))
        return kind
