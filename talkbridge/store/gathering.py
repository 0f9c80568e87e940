"""The waiting posts that more content may still join, so that one message says what several would.

This is kept in memory. A post from before a start may be in its room already, so nothing may join it.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class _Hold:
    key: Hashable
    since: float
    seconds: float


class Gathering:
    """Each such post by its id, with a key for what may join it, and how long it is held back for that."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._holds: dict[int, _Hold] = {}

    def open(self, post: int, key: Hashable, seconds: float = 0) -> None:
        """Let what has this key join the post, which is not sent for so many seconds from now."""
        self._holds[post] = _Hold(key, self._now(), seconds)

    def find(self, key: Hashable) -> int | None:
        return next((post for post, hold in self._holds.items() if hold.key == key), None)

    def release(self, post: int) -> None:
        """Stop holding the post back. It can be joined until it is closed."""
        if hold := self._holds.get(post):
            self.open(post, hold.key)

    def close(self, post: int) -> None:
        """Let nothing more join the post. This must come before its first try."""
        self._holds.pop(post, None)

    def delay(self, post: int) -> float:
        """Seconds for which the post is still held back. A date that is set back ends the hold."""
        if not (hold := self._holds.get(post)):
            return 0
        age = self._now() - hold.since
        return hold.seconds - age if 0 <= age < hold.seconds else 0

    def held(self) -> list[int]:
        return [post for post in self._holds if self.delay(post)]
