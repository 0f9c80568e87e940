"""Where a request came from, and who made it."""

from dataclasses import dataclass
from enum import StrEnum

from talkbridge.common.safe_display import visible
from talkbridge.common.text import storable


class Origin(StrEnum):
    """The way in which a request arrived, which also decides how it is answered."""

    MESSAGE = "message"
    """A message in a room. The answer is a reply to it."""
    API = "api"
    """A call to the agent API."""
    COMMAND = "command"
    """Snag's command webhook."""
    CAPTURE = "capture"
    """Snag's capture webhook. Nobody waits for the answer, so it is a notice in the webhook's room."""
    ALERT = "alert"
    """An alert webhook. The answer follows the alert's report in its room."""
    SCHEDULE = "schedule"

    @property
    def channel(self) -> str:
        """The name that agents, the audit trail and the metrics have for it."""
        return _CHANNELS.get(self, "webhook")

    @property
    def is_fetched(self) -> bool:
        """Whether the caller collects the answer over HTTP, so that it is not posted in a room."""
        return self in FETCHED


FETCHED = (Origin.API, Origin.COMMAND)

_CHANNELS = {Origin.MESSAGE: "talk", Origin.API: "api", Origin.SCHEDULE: "schedule"}


@dataclass(frozen=True, slots=True)
class Person:
    """Someone who asks or decides: a user id, and the display name if the channel knows it."""

    id: str
    name: str = ""

    @property
    def label(self) -> str:
        """What to call them in a room. An id from LDAP or single sign-on tells a reader nothing."""
        name = visible(storable(self.name))
        return self.id if name.casefold() in ("", self.id.casefold()) else name
