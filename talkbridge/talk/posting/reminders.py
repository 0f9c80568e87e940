"""Calls that are to be made a little later, unless they are cancelled first."""

import math
from collections.abc import Callable, Hashable

from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier


class Reminders:
    """They are kept in memory, because the work that they speak of does not outlive the bridge either."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._due: dict[Hashable, tuple[float, Callable[[], object]]] = {}
        self._wakes_at = math.inf
        self._sooner = Notifier()

    def set(self, key: Hashable, seconds: float, call: Callable[[], object]) -> None:
        """One that is set already stays as it is."""
        at, _ = self._due.setdefault(key, (self._clock.monotonic() + seconds, call))
        if at < self._wakes_at:
            self._sooner.notify()

    def cancel(self, key: Hashable) -> None:
        self._due.pop(key, None)

    async def run(self) -> None:
        while True:
            for key in [key for key, (at, _) in self._due.items() if at <= self._clock.monotonic()]:
                self._due.pop(key)[1]()
            self._wakes_at = min((at for at, _ in self._due.values()), default=math.inf)
            with self._clock.move_on_after(self._wakes_at - self._clock.monotonic()):
                await self._sooner.wait()
