"""Finds new messages through the bot's notifications, which announce every message that is not silent."""

import math
from collections.abc import Callable
from http import HTTPStatus

import anyio
import structlog
from anyio.abc import TaskGroup

from talkbridge.access.rooms import Rooms
from talkbridge.common.clock import MINUTE, Clock
from talkbridge.common.retry import Backoff
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.notifications import NotificationClient, NotificationPage, TalkNotification
from talkbridge.talk.client.session import Session
from talkbridge.talk.watching.intervals import IntervalTimer
from talkbridge.talk.watching.readers import Readers
from talkbridge.talk.watching.room_list import RoomListWatcher

log = structlog.get_logger()

_RETRY_WHEN_OFF = 10 * MINUTE
_LEFT_OVER_AFTER = 5  # seconds; a read clears its room's notifications, and any others slow the list down


class NotificationWatcher:
    """Lists the notifications again and again, and has each room that they name read."""

    def __init__(
        self, rooms: Rooms, clock: Clock, session: Session, readers: Readers, room_list: RoomListWatcher
    ) -> None:
        self.are_working = True
        self.checked_at = -math.inf
        """When the latest successful list began, by the monotonic clock."""
        self._clock = clock
        self._rooms = rooms
        self._client = NotificationClient(session)
        self._readers = readers
        self._room_list = room_list
        self._page = NotificationPage([])
        self._seen_at: dict[TalkNotification, float] = {}

    async def run(self, gap: Callable[[], float]) -> None:
        timer, waits = IntervalTimer(self._clock), Backoff()
        async with anyio.create_task_group() as group:
            while True:
                await timer.next_round(gap)
                try:
                    await self._check(group)
                except TalkError as error:
                    await self._pause(error, waits.after(error))
                else:
                    waits.reset()
                    self.are_working, self.checked_at = True, timer.started_at

    async def _check(self, group: TaskGroup) -> None:
        """Act on the new notifications, and dismiss those that no read has cleared."""
        self._page = await self._client.newest(self._page)
        entries, now = self._page.entries[::-1], self._clock.monotonic()
        new = [entry for entry in entries if entry not in self._seen_at]
        self._seen_at = {entry: self._seen_at.get(entry, now) for entry in entries}
        for entry in new:
            self._follow(entry, group)
        if self._page.is_full:  # there may be any number more, and one room list shows them all
            try:
                await self._client.dismiss_all()
            finally:
                self._room_list.list_soon()
        elif leftovers := [entry for entry, at in self._seen_at.items() if now - at >= _LEFT_OVER_AFTER]:
            self._seen_at |= dict.fromkeys(leftovers, now)
            group.start_soon(self._dismiss, leftovers)

    def _follow(self, entry: TalkNotification, group: TaskGroup) -> None:
        """Have the notification's room read or, if it is new and a `match` may cover it, looked up."""
        if not entry.room:
            return
        if reader := self._readers.get(entry.room):
            reader.note_present()
            if entry.is_about_a_message:
                reader.request_read()
            elif self.checked_at > -math.inf:  # added again, which has reset the bot's settings there
                self._room_list.list_soon()
        elif self._rooms.rules and not self._page.is_full:
            group.start_soon(self._room_list.look_up, entry.room)

    async def _dismiss(self, entries: list[TalkNotification]) -> None:
        try:
            for entry in entries:
                await self._client.dismiss(entry)
        except TalkError as error:
            log.warning("cannot dismiss a notification", error=str(error))

    async def _pause(self, error: TalkError, seconds: float) -> None:
        is_off = error.status == HTTPStatus.NOT_FOUND
        if self.are_working:
            cause = "the Notifications app is off" if is_off else str(error)
            log.warning("cannot list notifications, so the room list stands in", error=cause)
        self.are_working = False
        await self._clock.sleep(_RETRY_WHEN_OFF if is_off else seconds)
