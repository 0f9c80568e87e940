"""How the reading of one room is going."""

import math
from dataclasses import dataclass
from http import HTTPStatus

from talkbridge.common.clock import MINUTE
from talkbridge.common.retry import backoff
from talkbridge.talk.client.connection import TalkError

_LONGEST_WAIT_WHEN_MISSING = 15 * MINUTE


@dataclass(slots=True)
class ReadStatus:
    """The outcome of a room's latest reads. Times are seconds on the monotonic clock."""

    read_at: float | None = None
    """When a read last succeeded."""
    active_at: float = -math.inf
    """When the room's newest known row was posted."""
    said_at: float = -math.inf
    """The same, for what someone wrote: Talk's webhook bot is not told of every other row."""
    is_newcomer: bool = False
    """Whether the bot joined the room while the bridge ran."""
    error: str | None = None
    """Why the latest read failed."""
    failures: int = 0
    is_stuck: bool = False
    """Whether the error is one that is unlikely to pass by itself."""
    missing_since: float | None = None
    """Since when Talk has said that the bot is in no such room."""
    backoff_until: float = 0
    retry_after_until: float = 0
    """The end of the wait that the server asked for. Unlike the back-off, it is never cut short."""

    def note_success(self, now: float) -> None:
        self.read_at, self.error, self.failures, self.is_stuck = now, None, 0, False
        self.missing_since, self.backoff_until = None, 0

    def note_failure(self, error: TalkError, now: float) -> None:
        self.failures += 1
        self.error, self.is_stuck = f"cannot read: {error}", error.is_lasting(self.failures)
        if error.status == HTTPStatus.NOT_FOUND:
            self.missing_since = self.missing_since or now
            wait = backoff(self.failures, longest=_LONGEST_WAIT_WHEN_MISSING)
        else:
            self.missing_since = None
            wait = max(backoff(self.failures), error.retry_after)
        self.backoff_until, self.retry_after_until = now + wait, now + error.retry_after
