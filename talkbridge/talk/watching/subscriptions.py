"""Has Talk notify the bot of every message. In a group room, the default is mentions and replies only."""

from collections.abc import Callable, Iterable

import structlog

from talkbridge.access.rooms import Rooms
from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.common.retry import Backoff
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import EVERY_MESSAGE, Room
from talkbridge.talk.client.notifications import NotificationClient
from talkbridge.talk.client.session import Session

log = structlog.get_logger()


class Subscriptions:
    """Turns on notifications for all messages in each served room. Talk keeps the setting."""

    def __init__(self, rooms: Rooms, clock: Clock, session: Session) -> None:
        self._clock = clock
        self._rooms = rooms
        self._client = NotificationClient(session)
        self._queue: dict[str, None] = {}
        self._added = Notifier()

    @property
    def are_complete(self) -> bool:
        return not self._queue

    def follow(self, served: Iterable[Room]) -> None:
        """Queue those of the rooms whose setting is not yet right."""
        for room in served:
            if room.notification_level != EVERY_MESSAGE:
                self._queue[room.token] = None
                self._added.notify()

    async def run(self, on_complete: Callable[[], None]) -> None:
        """Work through the queue, and call `on_complete` whenever it is empty after a change."""
        waits, has_any_changed = Backoff(), False
        while True:
            await self._added.until(lambda: self._queue)
            token = next(iter(self._queue))
            try:
                if token in self._rooms.tokens:
                    await self._client.subscribe(token)
                    has_any_changed = True
            except TalkError as error:
                log.warning("cannot turn on notifications", room=self._rooms.label(token), error=str(error))
                # After a refusal, the next list that shows the room brings a new try.
                if not error.is_refusal:
                    self._queue[token] = self._queue.pop(token)  # to the back
                    await self._clock.sleep(waits.after(error))
                    continue
            waits.reset()
            del self._queue[token]
            if self.are_complete and has_any_changed:
                has_any_changed = False
                on_complete()
