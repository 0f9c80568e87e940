"""Fires each reminder once, when it is due."""

from collections.abc import Callable

import anyio
import structlog

from talkbridge.access import Access, GroupsUnreadable
from talkbridge.common.clock import Clock
from talkbridge.common.slots import last_run, next_run
from talkbridge.core import RoomService
from talkbridge.core.tasks import Tasks
from talkbridge.language import Message
from talkbridge.reminders_and_notes.times import time_text
from talkbridge.sdk.outputs import Failed
from talkbridge.store import Store
from talkbridge.store.audience import EVERYONE, Audience
from talkbridge.store.operations import DueContent, Send
from talkbridge.store.origin import Origin, Person
from talkbridge.store.reminders import StoredReminder
from talkbridge.store.tasks import NewTask, room_chat
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.room_lookup import RoomLookup

log = structlog.get_logger()

RETRY_AFTER = 30  # seconds, when Nextcloud could not say whether a reminder may fire

_MOST_AT_ONCE = 4


class ReminderFiring:
    """Posts each reminder that is due and, for one with `ask`, submits its request.

    Until then it reads only the store, so a reminder that waits costs Nextcloud nothing.
    `false_lead` gives the seconds by which the clock's date is wrongly ahead.
    """

    def __init__(
        self,
        store: Store,
        access: Access,
        clock: Clock,
        tasks: Tasks,
        rooms: RoomService,
        lookup: RoomLookup,
        false_lead: Callable[[], float],
    ) -> None:
        self._store = store
        self._table = store.reminders
        self._access = access
        self._clock = clock
        self._tasks = tasks
        self._rooms = rooms
        self._lookup = lookup
        self._false_lead = false_lead
        self._limiter = anyio.Semaphore(_MOST_AT_ONCE)
        self._busy: set[str] = set()  # rooms. Each is worked on by itself, so that none holds up another.

    async def run(self) -> None:
        """Run until cancelled."""
        async with anyio.create_task_group() as group:
            while True:
                if self._store.age_clock.is_steady:
                    self._rewind()
                    for room in self._table.rooms_due(self._now()) - self._busy:
                        self._busy.add(room)
                        group.start_soon(self._fire_in, room)
                await self._clock.sleep(1)  # never longer, so that a step of the clock is noticed

    def _now(self) -> float:
        return self._clock.now() - self._false_lead()

    def _rewind(self) -> None:
        """After the clock has gone back, have the repeating ones count from now."""
        now = self._now()
        if ahead := self._table.counted_from_after(now):
            with self._store.transaction():
                for reminder in ahead:
                    progress = reminder.progress
                    progress.rewind(reminder, now, self._store.age_clock.running)
                    self._table.save_progress(reminder, progress, now)

    async def _fire_in(self, room: str) -> None:
        try:
            if self._access.rooms.get(room) and not self._rooms.is_checked(room):
                return  # its first read may show that some have fired
            for token in self._table.due_in(room, self._now()):
                if (reminder := self._table.get(token)) and not self._is_held(reminder):
                    async with self._limiter:
                        place = await self._place_for(reminder)
                    self._fire(token, place)
        except (TalkError, GroupsUnreadable, Failed):  # the reminders stay due, and are tried again
            await self._clock.sleep(RETRY_AFTER)
        finally:
            self._busy.remove(room)

    def _is_held(self, reminder: StoredReminder) -> bool:
        """Whether its last firing is not over, so that an outage or a slow agent cannot pile them up."""
        post = self._store.posts.by_reference(reminder.firing_key(reminder.firings))
        task = self._store.tasks.get(reminder.last_task) if reminder.last_task else None
        return bool((post and post.state == "waiting") or (task and not task.ended_at))

    async def _place_for(self, reminder: StoredReminder) -> str | None:
        """The room to say it in, or None if its asker has lost the right to it."""
        user, room = reminder.user, reminder.room
        await self._access.load_asker(user, reminder.agent, reminder.asked_in, fresh=True)
        if not (
            self._access.may_ask(user, reminder.agent, reminder.asked_in) and self._access.rooms.get(room)
        ):
            return None
        if await self._lookup.has_left(room, user):
            return None
        if self._is_private(reminder):
            return await self._rooms.private_room(user, room) or room
        return room

    def _is_private(self, reminder: StoredReminder) -> bool:
        """Whether it is private. The task that set it may have become private afterwards."""
        task = self._store.tasks.get(reminder.task)
        return bool(reminder.is_private or (task and task.audience.is_private))

    def _fire(self, token: str, place: str | None) -> None:
        store, now = self._store, self._now()
        if not (reminder := self._table.get(token)) or reminder.due > now or not store.age_clock.is_steady:
            return
        if not place:
            log.info("reminder ended, because its asker may no longer ask there", user=reminder.user)
            self._table.remove(reminder)
            return
        if not self._rooms.is_checked(place):
            return
        with store.transaction():
            if not reminder.cron:
                self._post(reminder, place, reminder.due)
                return
            progress = reminder.progress
            if reminder.due <= reminder.fired_until:
                progress.due = next_run(reminder, min(reminder.fired_until, now))
            if progress.due <= now and progress.advance(reminder, now, store.age_clock.running):
                self._post(reminder, place, last_run(reminder, now))
            self._table.save_progress(reminder, progress, now)

    def _post(self, reminder: StoredReminder, place: str, due: float) -> None:
        audience = Audience.only(reminder.user) if self._is_private(reminder) else EVERYONE
        late = Message("reminders.late", when=time_text(due, reminder.timezone))
        content = DueContent(reminder.text, reminder.user, reminder.id, due + self._false_lead(), late)
        key = reminder.firing_key(reminder.firings + 1)
        post = self._store.posts.add(
            place, Send(content, reminder.thread_in(place)), audience=audience, key=key
        )
        task = None
        if reminder.ask:
            room = place if self._access.may_ask(reminder.user, reminder.agent, place) else reminder.room
            request = NewTask(
                agent=reminder.agent,
                origin=Origin.SCHEDULE,
                text=reminder.text,
                person=Person(reminder.user, reminder.user_name),
                room=room,
                thread=reminder.thread_in(room),
                parent_post=post.id if room == place else None,
                chat=room_chat(reminder.agent, reminder.user, room, reminder.thread_in(room)),
                context={"reminder": reminder.id},
                audience=audience,
                personal=bool(reminder.personal),
            )
            task = self._tasks.submit(request).id
        self._table.note_fired(reminder, task)
