"""Wake-ups from Talk's webhook bot. They are trusted for as long as every message brings one."""

import hashlib
import hmac
import json
import math
from collections.abc import Iterable, Set

import structlog

from talkbridge.common.clock import Clock
from talkbridge.talk.reading.reader import Reader

log = structlog.get_logger()

_GRACE = 5  # Talk gives up on a webhook after this long
_ROUNDING = 3  # a message's time is in whole seconds, by another clock


def room_of_wakeup(secret: str, random: str, signature: str, body: bytes) -> str | None:
    """The token in a webhook call, or None if Talk did not sign the call. Nothing else in it is trusted."""
    expected = hmac.new(secret.encode(), random.encode() + body, hashlib.sha256).hexdigest()
    if not hmac.compare_digest(expected.encode(), signature.lower().encode()):
        return None
    try:
        return str(json.loads(body)["target"]["id"])
    except (ValueError, KeyError, TypeError):
        return ""  # signed, but not about a room's chat


class Wakeups:
    """Tracks whether wake-ups can be relied on, and in which rooms."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._since = math.inf
        self._heard_at: dict[str, float] = {}
        self._without_bot: set[str] = set()  # the bot is enabled room by room

    @property
    def arriving(self) -> bool:
        """Whether a wake-up has come since the last message that had none."""
        return self._since < math.inf

    def uncovered(self, tokens: Set[str]) -> Set[str]:
        """Those of these rooms whose next message cannot be expected to bring a wake-up."""
        return {token for token in self._without_bot if token in tokens} if self.arriving else tokens

    def expect(self, token: str) -> None:
        """Note that the bot is enabled in this room now, so that earlier messages do not count as missed."""
        self._heard_at[token] = self._clock.monotonic()
        self._without_bot.discard(token)

    def hear(self, token: str) -> None:
        """Note a wake-up for this room."""
        if not self.arriving:
            log.info("wake-ups are arriving")
            self._since = self._clock.monotonic()
        self.expect(token)

    def review(self, readers: Iterable[Reader]) -> bool:
        """Stop trusting wake-ups if a message has come without one. Returns whether one has."""
        if not self.arriving:
            return False
        missed = {
            each.token for each in readers if each.status.said_at > self._since and self._was_missed(each)
        }
        if missed:
            log.warning("a message came with no wake-up, so polling has resumed", rooms=len(missed))
            self._without_bot |= missed
            self._since = math.inf
        return bool(missed)

    def _was_missed(self, reader: Reader) -> bool:
        heard_at = max(self._since, self._heard_at.get(reader.token, -math.inf))
        is_overdue = heard_at + _ROUNDING < reader.status.said_at < self._clock.monotonic() - _GRACE
        return is_overdue and reader.token not in self._without_bot
