"""A condition variable for the coroutines of one event loop."""

from collections.abc import Callable, Hashable
from weakref import WeakValueDictionary

import anyio


class Notifier:
    """Wakes the coroutines that are waiting now.

    A later waiter is not woken, so each checks its condition.
    """

    def __init__(self) -> None:
        self._event: anyio.Event | None = None

    def notify(self) -> None:
        if self._event:
            self._event.set()
            self._event = None

    async def wait(self) -> None:
        self._event = self._event or anyio.Event()
        await self._event.wait()

    async def until(self, condition: Callable[[], object]) -> None:
        """Return once the condition is true. It is checked now, and after each `notify`."""
        while not condition():
            await self.wait()


class Notifiers:
    """A notifier for each key, kept only while someone holds it."""

    def __init__(self) -> None:
        self._notifiers: WeakValueDictionary[Hashable, Notifier] = WeakValueDictionary()

    def __getitem__(self, key: Hashable) -> Notifier:
        return self._notifiers.setdefault(key, Notifier())

    def notify(self, key: Hashable) -> None:
        if notifier := self._notifiers.get(key):
            notifier.notify()
