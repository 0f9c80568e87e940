"""Hands a request to the core, within limits that keep one key from filling the disk."""

import json

from talkbridge.api.wire import Rejected
from talkbridge.common.clock import DAY
from talkbridge.core import Core, Overloaded
from talkbridge.store.tasks import NewTask, Task

# For one user.
MOST_WAITING = 1000
DAILY_CHARACTERS = 10_000_000

_OVERHEAD = 100  # so that empty requests count too


class Allowance:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._spent: dict[str | None, tuple[float, float]] = {}  # by user: how much, and as of when

    def submit(self, new: NewTask) -> Task:
        """Raises `Rejected`."""
        if new.key and (known := self._core.store.tasks.by_key(new.key)):
            return known
        now = self._core.clock.monotonic()
        spent, at = self._spent.get(new.user, (0, now))
        spent = max(spent - (now - at) * DAILY_CHARACTERS / DAY, 0)
        spent += _OVERHEAD + len(new.text) + len(json.dumps(dict(new.context), ensure_ascii=False))
        try:
            if spent > DAILY_CHARACTERS:
                raise Overloaded(f"one user may send {DAILY_CHARACTERS:,} characters a day.")
            task = self._core.tasks.submit(new, most_waiting=MOST_WAITING)
        except Overloaded as error:
            spoken = "You have sent too many requests."
            raise Rejected(429, spoken, headers={"Retry-After": "30"}, detail=str(error)) from None
        self._spent[new.user] = (spent, now)
        return task
