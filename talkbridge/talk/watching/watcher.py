"""Puts the ways of watching together. Each is only a hint: a room is always read from its own cursor."""

import anyio

from talkbridge.common.notifier import Notifier
from talkbridge.core import Core
from talkbridge.store.health import SILENT_AFTER, Health
from talkbridge.talk.checked_rooms import CheckedRooms
from talkbridge.talk.client.models import Room
from talkbridge.talk.client.session import Session
from talkbridge.talk.deciding.copies import ProposalCopies
from talkbridge.talk.reading.reader import Reader
from talkbridge.talk.watching.intervals import Cover, notification_gap, safety_net_gap, urgent_list_gap
from talkbridge.talk.watching.notifications import Notifications
from talkbridge.talk.watching.polls import Polls
from talkbridge.talk.watching.proposals import OpenProposals
from talkbridge.talk.watching.readers import Readers
from talkbridge.talk.watching.room_list import RoomList
from talkbridge.talk.watching.subscriptions import Subscriptions
from talkbridge.talk.watching.sweep import Sweep
from talkbridge.talk.watching.wakeups import Wakeups
from talkbridge.talk.watching.webhook_bot import WebhookBot

_LONGEST_START = 60  # systemd allows a start 90 s
_REVIEW_EVERY = 1


class Watcher:
    def __init__(
        self,
        core: Core,
        session: Session,
        readers: Readers,
        checked: CheckedRooms,
        changed: Notifier,
        copies: ProposalCopies,
    ) -> None:
        self._session = session
        self._checked = checked
        self._changed = changed
        self._clock = core.clock
        self._rooms = core.access.rooms
        self._before = Health.load(core.store)
        self.readers = readers
        self.wakeups = Wakeups(core.clock)
        self._subscriptions = Subscriptions(core, session)
        self.room_list = RoomList(
            core, session, changed, self.readers, self._set_up, lambda: self._subscriptions.are_complete
        )
        self._notifications = Notifications(core, session, self.readers, self.room_list)
        self._webhook_bot = WebhookBot(core, session, self.wakeups)
        self._proposals = OpenProposals(core, self.readers, copies)
        self._sweep = Sweep(core, self.readers)
        budget = session.connection.config.max_long_polls
        self.polls = Polls(core.clock, session, budget, self._pollable, self._proposals.rooms, changed)

    @property
    def heard_at(self) -> float | None:
        """The last time that the server was asked for news of every room."""
        listed_at = self.room_list.listed_at
        if listed_at is None or self.room_list.error:
            return listed_at
        return max(listed_at, self._notifications.checked_at)

    def is_too_long(self, silence: float) -> bool:
        """Whether a room should have been heard from by now."""
        is_list_alone = not self._notifications.are_working and not self.room_list.error
        return silence >= SILENT_AFTER + (self._list_gap() if is_list_alone else 0)

    def may_be_lost(self, token: str) -> bool:
        """Whether a matched room has gone missing since the last full list. To lose one is no fault."""
        reader = self.readers.get(token)
        missing_since = reader.status.missing_since if reader and self._rooms.by_match(token) else None
        return missing_since is not None and missing_since > self.room_list.fully_listed_at

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self.readers.run)
            group.start_soon(self.room_list.run, self._list_gap)
            group.start_soon(self.polls.run, self._before)
            await self._changed.until(lambda: self.room_list.listed_at is not None)
            group.start_soon(self._notifications.run, lambda: notification_gap(self._cover()))
            # What was said before a room's notifications were turned on is only in the room list.
            group.start_soon(self._subscriptions.run, self._list_unless_polled)
            group.start_soon(self._webhook_bot.run)
            group.start_soon(self._proposals.run)
            group.start_soon(self._sweep.run)
            group.start_soon(self._review)

    async def note_start(self) -> None:
        """The start is over once each witness has been read, or a lasting fault stands in the way."""
        session, changed = self._session, self._changed
        with self._clock.move_on_after(_LONGEST_START):
            await session.changed.until(lambda: session.user_id or session.is_stuck)
            if not session.is_stuck:
                await changed.until(lambda: self.room_list.listed_at is not None or self.room_list.is_stuck)
                for reader in self.readers.witnesses.copy():
                    while (
                        not (reader.status.read_at or reader.status.is_stuck) and reader.token in self.readers
                    ):
                        await changed.wait()
        self._checked.note_all_tried()
        self.readers.witnesses.clear()

    def follow_config(self) -> None:
        self.readers.follow_config()
        self.room_list.follow_config()
        self._webhook_bot.follow_config()

    def wake(self, token: str) -> None:
        if reader := self.readers.get(token):
            self.wakeups.hear(token)
            reader.wake()

    def _set_up(self, listed: list[Room]) -> None:
        served = [room for room in listed if room.token in self.readers]
        self._subscriptions.follow(served)
        self._webhook_bot.follow(served)

    def _pollable(self) -> list[Reader]:
        tokens = self.wakeups.uncovered(self.readers.tokens)
        return [
            each
            for each in self.readers.all
            if each.token in tokens and each.status.read_at and not each.status.error
        ]

    def _cover(self) -> Cover:
        if len(self.wakeups.uncovered(self.readers.tokens)) > self.polls.usable:
            return Cover.NOTHING
        if self.wakeups.arriving:
            return Cover.WAKEUPS
        return Cover.NOTHING if self._rooms.rules else Cover.POLLS  # no poll tells of a new room

    def _list_gap(self) -> float:
        cover, cost = self._cover(), self.room_list.cost
        is_notified = self._notifications.are_working and self._subscriptions.are_complete
        if cover is Cover.NOTHING and not is_notified:
            return urgent_list_gap(cost)
        if cover is Cover.WAKEUPS and not is_notified:  # then only the list finds a new room
            return safety_net_gap(Cover.NOTHING, cost)
        return safety_net_gap(cover, cost)

    def _list_unless_polled(self) -> None:
        if self._cover() is not Cover.POLLS:
            self.room_list.hurry()

    async def _review(self) -> None:
        while True:
            await self._clock.sleep(_REVIEW_EVERY)
            if self.wakeups.review(self.readers.all):
                self._changed.notify()
                self.room_list.hurry()
            listed_at = self.room_list.fully_listed_at
            if any(
                each.status.missing_since > listed_at
                for each in self.readers.all
                if each.status.missing_since
            ):
                self.room_list.hurry(full=True)  # only that shows whether the bot has been removed
