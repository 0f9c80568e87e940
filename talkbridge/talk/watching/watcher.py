"""Joins the sources of news. Each only says when to read: a room is always read from its own cursor."""

import anyio

from talkbridge.access.rooms import Rooms
from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.store import Store
from talkbridge.store.health import SILENT_AFTER, Health
from talkbridge.talk.checked_rooms import CheckedRooms
from talkbridge.talk.client.models import Room
from talkbridge.talk.client.session import Session
from talkbridge.talk.deciding.copies import ProposalCopies
from talkbridge.talk.reading.reader import Reader
from talkbridge.talk.watching.intervals import Coverage, notification_gap, safety_net_gap, urgent_list_gap
from talkbridge.talk.watching.notifications import NotificationWatcher
from talkbridge.talk.watching.polls import LongPolls
from talkbridge.talk.watching.proposals import ProposalWatcher
from talkbridge.talk.watching.readers import Readers, working
from talkbridge.talk.watching.room_list import RoomListWatcher
from talkbridge.talk.watching.subscriptions import Subscriptions
from talkbridge.talk.watching.sweep import Sweeper
from talkbridge.talk.watching.wakeups import Wakeups
from talkbridge.talk.watching.webhook_bot import WebhookBot

_LONGEST_START = 60  # systemd allows a start 90 s
_REVIEW_EVERY = 1


class Watcher:
    """Runs the room list, notifications, long polls and wake-ups, and sets each one's pace by the others.

    `changed` is notified when a room is first read, fails or recovers.
    """

    def __init__(
        self,
        store: Store,
        rooms: Rooms,
        clock: Clock,
        session: Session,
        readers: Readers,
        checked: CheckedRooms,
        changed: Notifier,
        copies: ProposalCopies,
    ) -> None:
        self._session = session
        self._checked = checked
        self._changed = changed
        self._clock = clock
        self._rooms = rooms
        self._last_run = Health.load(store)
        self.readers = readers
        self.wakeups = Wakeups(clock)
        self._subscriptions = Subscriptions(rooms, clock, session)
        self.room_list = RoomListWatcher(
            store,
            rooms,
            clock,
            session,
            changed,
            readers,
            self._set_up,
            lambda: self._subscriptions.are_complete,
        )
        self._notifications = NotificationWatcher(rooms, clock, session, readers, self.room_list)
        self._webhook_bot = WebhookBot(store, rooms, clock, session, self.wakeups)
        self._proposals = ProposalWatcher(store.proposals, clock, readers, copies)
        self._sweeper = Sweeper(store.rooms, clock, readers)
        budget = session.connection.config.max_long_polls
        self.polls = LongPolls(clock, session, budget, self._pollable, self._proposals.rooms, changed)

    @property
    def heard_at(self) -> float | None:
        """The monotonic time at which the server was last asked for news of every room."""
        listed_at = self.room_list.listed_at
        if listed_at is None or self.room_list.error:
            return listed_at
        return max(listed_at, self._notifications.checked_at)

    def is_too_long(self, silence: float) -> bool:
        """Whether so many seconds without news of a room mean that something is wrong."""
        is_list_alone = not self._notifications.are_working and not self.room_list.error
        return silence >= SILENT_AFTER + (self._list_gap() if is_list_alone else 0)

    def may_be_lost(self, token: str) -> bool:
        """Whether a matched room has gone missing since the last full list, as when the bot is removed."""
        reader = self.readers.get(token)
        missing_since = reader.status.missing_since if reader and self._rooms.by_match(token) else None
        return missing_since is not None and missing_since > self.room_list.fully_listed_at

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self.readers.run)
            group.start_soon(self.room_list.run, self._list_gap)
            group.start_soon(self.polls.run, self._last_run)
            await self._changed.until(lambda: self.room_list.listed_at is not None)
            group.start_soon(self._notifications.run, lambda: notification_gap(self._coverage()))
            # What was said before a room's notifications were turned on is only in the room list.
            group.start_soon(self._subscriptions.run, self._list_unless_polled)
            group.start_soon(self._webhook_bot.run)
            group.start_soon(self._proposals.run)
            group.start_soon(self._sweeper.run)
            group.start_soon(self._review)

    async def note_start(self) -> None:
        """Tell `checked` when the start is over: each awaited room was read or cannot be, or time is up."""
        session, changed = self._session, self._changed
        with self._clock.move_on_after(_LONGEST_START):
            await session.changed.until(lambda: session.user_id or session.is_stuck)
            if not session.is_stuck:
                await changed.until(lambda: self.room_list.listed_at is not None or self.room_list.is_stuck)
                for reader in self.readers.awaited_at_start.copy():
                    status = reader.status
                    while not (status.read_at or status.is_stuck) and reader.token in self.readers:
                        await changed.wait()
        self._checked.note_all_tried()
        self.readers.awaited_at_start.clear()

    def follow_config(self) -> None:
        self.readers.follow_config()
        self.room_list.follow_config()
        self._webhook_bot.follow_config()

    def wake(self, token: str) -> None:
        """Have a room read, because Talk's webhook bot has called about it."""
        if reader := self.readers.get(token):
            self.wakeups.hear(token)
            reader.wake()

    def _set_up(self, listed: list[Room]) -> None:
        """Turn on notifications and the webhook bot in those of the listed rooms that are served."""
        served = [room for room in listed if room.token in self.readers]
        self._subscriptions.follow(served)
        self._webhook_bot.follow(served)

    def _pollable(self) -> list[Reader]:
        tokens = self.wakeups.uncovered(self.readers.tokens)
        return working(reader for reader in self.readers.all if reader.token in tokens)

    def _coverage(self) -> Coverage:
        if len(self.wakeups.uncovered(self.readers.tokens)) > self.polls.usable:
            return Coverage.NONE
        if self.wakeups.arriving:
            return Coverage.WAKEUPS
        return Coverage.NONE if self._rooms.rules else Coverage.POLLS  # no poll tells of a new room

    def _list_gap(self) -> float:
        """The seconds between room lists, by how well the other sources are working."""
        coverage, cost = self._coverage(), self.room_list.cost
        is_notified = self._notifications.are_working and self._subscriptions.are_complete
        if coverage is Coverage.NONE and not is_notified:
            return urgent_list_gap(cost)
        if coverage is Coverage.WAKEUPS and not is_notified:  # then only the list finds a new room
            return safety_net_gap(Coverage.NONE, cost)
        return safety_net_gap(coverage, cost)

    def _list_unless_polled(self) -> None:
        if self._coverage() is not Coverage.POLLS:
            self.room_list.list_soon()

    async def _review(self) -> None:
        """Each second, ask for a room list if a wake-up was missed or a room has gone missing."""
        while True:
            await self._clock.sleep(_REVIEW_EVERY)
            if self.wakeups.review(self.readers.all):
                self._changed.notify()
                self.room_list.list_soon()
            listed_at = self.room_list.fully_listed_at
            missing_since = (reader.status.missing_since for reader in self.readers.all)
            if any(since and since > listed_at for since in missing_since):
                self.room_list.list_soon(full=True)  # only that shows whether the bot has been removed
