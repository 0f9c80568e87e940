"""Hands a request to the core, within limits that keep one key from filling the disk."""

import json

from talkbridge.api.wire import Rejected
from talkbridge.common.clock import DAY, Clock
from talkbridge.core import Overloaded
from talkbridge.core.tasks import Tasks
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.tasks import NewTask, Task

# For one user.
MOST_WAITING = 1000
DAILY_CHARACTERS = 10_000_000

_OVERHEAD = 100  # so that empty requests count too


class Quota:
    """Submits tasks for the HTTP routes. Each user's characters are a budget that refills over a day."""

    def __init__(self, store: Store, clock: Clock, tasks: Tasks) -> None:
        self._store = store
        self._clock = clock
        self._tasks = tasks
        self._spent: dict[str | None, tuple[float, float]] = {}  # by user: how much, and as of when

    def submit(self, new: NewTask) -> Task:
        """Accept the request, or return the task that has its key already. Raises `Rejected`."""
        if new.key and (known := self._store.tasks.by_key(new.key)):
            return known
        now = self._clock.monotonic()
        spent, at = self._spent.get(new.user, (0, now))
        spent = max(spent - (now - at) * DAILY_CHARACTERS / DAY, 0)
        spent += _OVERHEAD + len(new.text) + len(json.dumps(dict(new.context), ensure_ascii=False))
        try:
            if spent > DAILY_CHARACTERS:
                raise Overloaded(f"one user may send {DAILY_CHARACTERS:,} characters a day.")
            task = self._tasks.submit(new, most_waiting=MOST_WAITING)
        except Overloaded as error:
            spoken = Message("api_refusal.too_many_requests")
            raise Rejected(429, spoken, headers={"Retry-After": "30"}, detail=str(error)) from None
        self._spent[new.user] = (spent, now)
        return task
