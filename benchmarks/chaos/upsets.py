"""What was done to the daemon, and when. A reply may blame only an upset that really met its request."""

import time
from collections import Counter
from dataclasses import dataclass
from enum import Enum


class Cause(Enum):
    END = "Ends of the daemon"
    ROLLBACK = "Rollbacks of the store"
    DATE = "Jumps of the date"
    WORKER = "Workers"


@dataclass(frozen=True)
class Upset:
    cause: Cause
    name: str
    since: float
    """For a rollback, when its copy was begun."""
    until: float
    newest_row: int
    """For a rollback, the newest row of any room when the copy was put back."""


class Upsets:
    def __init__(self) -> None:
        self._all: list[Upset] = []

    def __str__(self) -> str:
        return "\n".join(map(str, self._all))

    def note(self, cause: Cause, name: str, since: float, *, lasts: float = 0, newest_row: int = 0) -> None:
        """It went on from `since` until now, and is felt for `lasts` seconds more."""
        self._all.append(Upset(cause, name, since, time.time() + lasts, newest_row))

    def between(self, cause: Cause, start: float, end: float) -> list[Upset]:
        return [one for one in self._all if one.cause is cause and one.since <= end and start <= one.until]

    def counts(self, cause: Cause) -> Counter[str]:
        return Counter(one.name for one in self._all if one.cause is cause)
