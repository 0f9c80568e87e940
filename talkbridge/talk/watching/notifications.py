"""The usual hint: the bot's own notifications. They tell of every message that is not silent."""

import math
from collections.abc import Callable
from http import HTTPStatus

import anyio
import structlog
from anyio.abc import TaskGroup

from talkbridge.common.clock import MINUTE
from talkbridge.core import Core
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.notifications import NotificationClient, NotificationPage, TalkNotification
from talkbridge.talk.client.session import Session
from talkbridge.talk.watching.intervals import Timer
from talkbridge.talk.watching.readers import Readers
from talkbridge.talk.watching.room_list import RoomList

log = structlog.get_logger()

_RETRY_WHEN_OFF = 10 * MINUTE
_LEFT_OVER_AFTER = 5  # a read clears those about its room, and each that stays makes the list dearer


class Notifications:
    def __init__(self, core: Core, session: Session, readers: Readers, room_list: RoomList) -> None:
        self.are_working = True
        self.checked_at = -math.inf
        self._clock = core.clock
        self._rooms = core.access.rooms
        self._client = NotificationClient(session)
        self._readers = readers
        self._room_list = room_list
        self._page = NotificationPage([])
        self._seen_at: dict[TalkNotification, float] = {}

    async def run(self, gap: Callable[[], float]) -> None:
        timer, failures = Timer(self._clock), 0
        async with anyio.create_task_group() as group:
            while True:
                await timer.next_round(gap)
                try:
                    await self._check(group)
                except TalkError as error:
                    failures += 1
                    await self._pause(error, failures)
                else:
                    failures, self.are_working, self.checked_at = 0, True, timer.started_at

    async def _check(self, group: TaskGroup) -> None:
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
                self._room_list.hurry()
        elif leftovers := [entry for entry, at in self._seen_at.items() if now - at >= _LEFT_OVER_AFTER]:
            self._seen_at |= dict.fromkeys(leftovers, now)
            group.start_soon(self._dismiss, leftovers)

    def _follow(self, entry: TalkNotification, group: TaskGroup) -> None:
        if not entry.room:
            return
        if reader := self._readers.get(entry.room):
            reader.note_present()
            if entry.is_about_a_message:
                reader.nudge()
            elif self.checked_at > -math.inf:  # added again, which has reset the bot's settings there
                self._room_list.hurry()
        elif self._rooms.rules and not self._page.is_full:
            group.start_soon(self._room_list.look_up, entry.room)

    async def _dismiss(self, entries: list[TalkNotification]) -> None:
        try:
            for entry in entries:
                await self._client.dismiss(entry)
        except TalkError as error:
            log.warning("cannot dismiss a notification", error=str(error))

    async def _pause(self, error: TalkError, failures: int) -> None:
        is_off = error.status == HTTPStatus.NOT_FOUND
        if self.are_working:
            cause = "the Notifications app is off" if is_off else str(error)
            log.warning("cannot list notifications, so the room list stands in", error=cause)
        self.are_working = False
        await self._clock.sleep(_RETRY_WHEN_OFF if is_off else error.wait_after(failures))
