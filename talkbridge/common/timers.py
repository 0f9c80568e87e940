"""Calls that are made a little later, unless they are cancelled first."""

import math
from collections.abc import Callable, Hashable

from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier


class Timers:
    """Named timers, each with an owner such as a task. They are kept in memory, as that work itself is."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._due: dict[tuple[Hashable, str], tuple[float, Callable[[], object]]] = {}
        self._wakes_at = math.inf
        self._sooner = Notifier()

    def start(self, owner: Hashable, name: str, seconds: float, call: Callable[[], object]) -> None:
        """Make the call after so many seconds. A timer that is already running stays as it is."""
        at, _ = self._due.setdefault((owner, name), (self._clock.monotonic() + seconds, call))
        if at < self._wakes_at:
            self._sooner.notify()

    def cancel(self, owner: Hashable) -> None:
        """Cancel all of the owner's timers."""
        for key in [key for key in self._due if key[0] == owner]:
            del self._due[key]

    async def run(self) -> None:
        while True:
            for key in [key for key, (at, _) in self._due.items() if at <= self._clock.monotonic()]:
                self._due.pop(key)[1]()
            self._wakes_at = min((at for at, _ in self._due.values()), default=math.inf)
            with self._clock.move_on_after(self._wakes_at - self._clock.monotonic()):
                await self._sooner.wait()
