"""Has Talk notify the bot of every message. In a group room, the default is mentions and replies only."""

from collections.abc import Callable, Iterable

import structlog

from talkbridge.common.notifier import Notifier
from talkbridge.core import Core
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import EVERY_MESSAGE, Room
from talkbridge.talk.client.notifications import NotificationClient
from talkbridge.talk.client.session import Session

log = structlog.get_logger()


class Subscriptions:
    """Talk keeps the setting, so it takes one request for each room, once."""

    def __init__(self, core: Core, session: Session) -> None:
        self._clock = core.clock
        self._rooms = core.access.rooms
        self._client = NotificationClient(session)
        self._lacking: dict[str, None] = {}
        self._added = Notifier()

    @property
    def are_complete(self) -> bool:
        return not self._lacking

    def follow(self, served: Iterable[Room]) -> None:
        for room in served:
            if room.notification_level != EVERY_MESSAGE:
                self._lacking[room.token] = None
                self._added.notify()

    async def run(self, on_complete: Callable[[], None]) -> None:
        failures, has_any_changed = 0, False
        while True:
            await self._added.until(lambda: self._lacking)
            token = next(iter(self._lacking))
            try:
                if token in self._rooms.tokens:
                    await self._client.subscribe(token)
                    has_any_changed = True
            except TalkError as error:
                log.warning("cannot turn on notifications", room=self._rooms.label(token), error=str(error))
                # After a refusal, the next list that shows the room brings a new try.
                if not error.is_refusal:
                    failures += 1
                    self._lacking[token] = self._lacking.pop(token)  # to the back
                    await self._clock.sleep(error.wait_after(failures))
                    continue
            failures = 0
            del self._lacking[token]
            if self.are_complete and has_any_changed:
                has_any_changed = False
                on_complete()
