"""Keeps one room read. Whatever hears of a new message only asks this room's reader for a read."""

import structlog
from anyio.abc import TaskGroup

from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import LastMessage
from talkbridge.talk.client.ocs import Page
from talkbridge.talk.client.session import Session
from talkbridge.talk.reading.background import BackgroundReads
from talkbridge.talk.reading.pages import Pages
from talkbridge.talk.reading.schedule import ReadSchedule
from talkbridge.talk.reading.status import ReadStatus

log = structlog.get_logger()

_REPEAT_AFTER = 0.5
_CLOCK_MARGIN = 3  # a row's time is in whole seconds, by another clock


class Reader:
    """One room's reader: `ReadSchedule` says when to read, `Pages` reads, and `status` has the outcome.

    `changed` is notified when the room is first read, fails or recovers.
    """

    def __init__(
        self,
        token: str,
        group: TaskGroup,
        *,
        clock: Clock,
        session: Session,
        pages: Pages,
        background: BackgroundReads,
        changed: Notifier,
    ) -> None:
        self.token = token
        self.status = ReadStatus()
        self._clock = clock
        self._session = session
        self._pages = pages
        self._background = background
        self._changed = changed
        self._schedule = ReadSchedule(clock, group, self._read_when_due, lambda: self.status.backoff_until)
        self._expects_news = False
        self._tried = Notifier()

    @property
    def name(self) -> str:
        return self._pages.label(self.token)

    @property
    def is_linked(self) -> bool:
        return self._pages.is_linked(self.token)

    @property
    def is_behind(self) -> bool:
        """Whether a read is due or under way. That includes every room that is failing."""
        return self._schedule.is_busy or self in self._background

    def has_read(self, message: LastMessage) -> bool:
        return self._pages.has_read(self.token, message)

    def request_read(self) -> None:
        """Have the room read as soon as any back-off allows."""
        self._schedule.request()

    def wake(self) -> None:
        """Have the room read for a webhook's call, and once more if that finds nothing.

        Talk makes the call before it has finished storing the message.
        """
        self._expects_news = True
        self.request_read()

    def note_present(self) -> None:
        """Cut short the back-off of a failing room, because Talk has shown that the bot is in it."""
        if self.status.error:
            self.status.backoff_until = self.status.retry_after_until
            self.request_read()

    def count_as_read(self, at: float) -> None:
        """Count the room as read at this time, because the room list showed nothing beyond its cursor."""
        self._pages.skip_first_read(self.token)
        self.status.read_at = at

    def fail(self, error: TalkError) -> None:
        """Record that a read failed, and have it tried again after a back-off."""
        now = self._clock.monotonic()
        self.status.note_failure(error, now)
        wait = self.status.backoff_until - now
        log.warning("cannot read", room=self.name, error=str(error), retry_in=round(wait, 1))
        self.request_read()
        self._changed.notify()

    def close(self) -> None:
        self._background.discard(self)
        self._schedule.close()

    async def read(self, wait: int = 0) -> Page | None:
        """Read one page, waiting up to `wait` seconds for news. Returns None if there was none."""
        if not (read := await self._pages.read(self.token, wait)):
            return None
        self._note_success(read.page)
        return read.page if read.has_news else None

    async def read_now(self) -> None:
        """Have the room read, and wait for the attempt unless the room is failing."""
        self.request_read()
        if not self.status.error:
            await self._tried.wait()

    async def pause(self) -> None:
        """Pause between two reads."""
        await self._pages.pause(self.token)

    async def catch_up(self, is_strict: bool = True) -> None:
        """Return once everything posted before this call has been taken in, however long that takes.

        Only an empty read proves that. Unless `is_strict`, a page that looks like the last will do, so that a
        queue of the bot's replies is not read back one by one.
        """
        started = self._clock.monotonic()
        while self._pages.is_served(self.token):
            await self._schedule.until_allowed()
            try:
                if not (page := await self.read()) or not (is_strict or page.may_have_more):
                    return
            except TalkError as error:
                self.fail(error)
                continue
            if self.status.active_at > started + _CLOCK_MARGIN:  # in a flood, no read ever comes back empty
                self.request_read()
                return

    async def sweep(self) -> None:
        """Look for rows behind the cursor, and have the room read: no list shows an edit or a deletion."""
        self._background.add_reread(self)
        if await self._pages.sweep(self.token) == "rewound":
            self.request_read()

    async def _read_when_due(self) -> None:
        expected_news, self._expects_news = self._expects_news, False
        self._background.discard(self)
        try:
            page = await self.read()
        except TalkError as error:
            self.fail(error)
        else:
            if not page:
                if expected_news:
                    self._schedule.request(_REPEAT_AFTER)
            elif page.may_have_more:
                self.request_read()
            elif page.rows[-1].actor != self._session.user_id:
                self._background.add_reread(self)
        self._tried.notify()
        await self.pause()

    def _note_success(self, page: Page) -> None:
        status = self.status
        for row in page.rows:
            posted_at = self._session.monotonic(row.timestamp)
            status.active_at = max(status.active_at, posted_at)
            if row.is_said and not row.has_object:
                status.said_at = max(status.said_at, posted_at)
        if status.error:
            log.info("reading again", room=self.name)
        is_news = status.error or status.read_at is None
        status.note_success(self._clock.monotonic())
        if is_news:
            self._changed.notify()
