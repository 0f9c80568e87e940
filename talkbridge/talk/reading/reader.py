"""Reads one room, always from its own cursor. Whatever else hears of a message only nudges it."""

import math
from dataclasses import dataclass
from http import HTTPStatus

import anyio
import structlog
from anyio.abc import TaskGroup

from talkbridge.common.clock import MINUTE, backoff
from talkbridge.common.notifier import Notifier
from talkbridge.core import Core
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import LastMessage
from talkbridge.talk.client.ocs import OcsClient, Page
from talkbridge.talk.client.session import Session
from talkbridge.talk.gate import Gate
from talkbridge.talk.reading.backlog import Backlog
from talkbridge.talk.reading.inbox import Inbox
from talkbridge.talk.reading.linking import Linking
from talkbridge.talk.reading.restore import Evidence, RestoreDetector

log = structlog.get_logger()

_GAP = 0.05  # between two reads of one room, so that a flood leaves turns for the others
_LONGEST_GAP = 1
_REPEAT_AFTER = 0.5
_LONGEST_REST_WHEN_MISSING = 15 * MINUTE
_MOST_SWEPT_PAGES = 10
_MOST_KEPT_PAGES = 10  # of a look ahead; the rest are read again


@dataclass(frozen=True, slots=True)
class ReaderParts:
    """What all the readers share."""

    core: Core
    session: Session
    gate: Gate
    linking: Linking
    witness: RestoreDetector
    inbox: Inbox
    backlog: Backlog
    changed: Notifier
    """Notified when a room is first read, fails or recovers."""


class Reader:
    """It has a task only while a read is due, so a quiet room costs little. Its times are monotonic."""

    def __init__(self, token: str, parts: ReaderParts, group: TaskGroup) -> None:
        self.token = token
        self.read_at: float | None = None
        self.error: str | None = None
        self.is_stuck = False
        self.is_newcomer = False
        """Whether the bot joined the room while the bridge ran."""
        self.missing_since: float | None = None
        """Since when Talk has said that the bot is in no such room."""
        self.active_at = -math.inf
        """When the room's newest known message was posted."""
        self.said_at = -math.inf
        """The same, for what someone wrote: Talk's webhook bot is not told of every other row."""
        self._core = parts.core
        self._parts = parts
        self._group = group
        self._client = OcsClient(parts.session)
        self._checking = anyio.Lock()
        self._task: anyio.CancelScope | None = None
        self._is_closed = False
        self._due_at = math.inf
        self._expects_news = False
        self._nudged = Notifier()
        self._tried = Notifier()
        self._failures = 0
        self._resting_until = 0.0
        self._retry_at = 0.0  # by the server's Retry-After, which no hint overrules

    @property
    def name(self) -> str:
        return self._core.access.rooms.label(self.token)

    @property
    def is_linked(self) -> bool:
        return self._core.store.rooms.get(self.token) is not None

    @property
    def is_behind(self) -> bool:
        """Whether a read is due or under way. That includes every room that is failing."""
        return self._task is not None or self in self._parts.backlog

    def nudge(self, delay: float = 0) -> None:
        """Have the room read, though no sooner than a failure's back-off allows."""
        self._due_at = min(self._due_at, self._core.clock.monotonic() + delay)
        self._nudged.notify()
        if not self._task and not self._is_closed:
            self._task = anyio.CancelScope()
            self._group.start_soon(self._read_while_due, self._task)

    def wake(self) -> None:
        """Talk calls before it has finished with a message, so a read that finds nothing is repeated."""
        self._expects_news = True
        self.nudge()

    def note_present(self) -> None:
        """Talk has shown that the bot is in the room, so one that has failed need not wait for its turn."""
        if self.error:
            self._resting_until = self._retry_at
            self.nudge()

    async def read_now(self) -> None:
        self.nudge()
        if not self.error:
            await self._tried.wait()

    def close(self) -> None:
        self._is_closed, self._resting_until = True, 0
        self._nudged.notify()
        self._parts.backlog.discard(self)
        if self._task:
            self._task.cancel()

    def has_read(self, message: LastMessage) -> bool:
        room = self._core.store.rooms.get(self.token)
        if not room or message.id is None or room.is_older_than(message.timestamp):
            return False
        known = message.id == room.cursor or message.id <= room.linked_after
        return known or self._core.store.rooms.has_seen(self.token, message.id)

    def confirm(self, at: float) -> None:
        """In place of a first read: the room list has shown that nothing lies beyond the cursor."""
        self._parts.gate.open(self.token)
        self.read_at = at

    def fail(self, error: TalkError) -> None:
        now = self._core.clock.monotonic()
        self._failures += 1
        self.error, self.is_stuck = f"cannot read: {error}", error.is_lasting(self._failures)
        if error.status == HTTPStatus.NOT_FOUND:
            self.missing_since = self.missing_since or now
            wait = backoff(self._failures, longest=_LONGEST_REST_WHEN_MISSING)
        else:
            self.missing_since = None
            wait = error.wait_after(self._failures)
        log.warning("cannot read", room=self.name, error=str(error), retry_in=round(wait, 1))
        self._resting_until, self._retry_at = now + wait, now + error.retry_after
        self.nudge()
        self._parts.changed.notify()

    async def rest(self) -> None:
        """Pause between reads. While replies queue here, reading each one back would only slow the rest."""
        clock, posts = self._core.clock, self._core.store.posts
        await clock.sleep(_GAP)
        with clock.move_on_after(_LONGEST_GAP):
            await posts.changed_in(self.token).until(lambda: not posts.any_waiting_in(self.token))

    async def read(self, wait: int = 0) -> Page | None:
        """Read one page. None means that there was nothing new: a short page does not."""
        if not self._parts.gate.is_checked(self.token):
            async with self._checking:
                if not self._parts.gate.is_checked(self.token):
                    return await self._check()
        room = self._core.store.rooms.get(self.token)
        if not room or self.token not in self._core.access.rooms.tokens:
            return None
        page = await self._client.read(self.token, room.cursor, wait=wait)
        if await self._parts.linking.follow_rejoining(self.token, [page]):
            return await self.read()
        await self._parts.inbox.receive(self.token, room.cursor, page)
        self._succeed(page)
        return None if page.cursor in (None, room.cursor) else page

    async def catch_up(self) -> None:
        """Return once everything posted before this call has been taken in, however long that takes."""
        clock, started = self._core.clock, self._core.clock.monotonic()
        while self.token in self._core.access.rooms.tokens:
            while self.error and (rest := self._resting_until - clock.monotonic()) > 0:
                with clock.move_on_after(rest):
                    await self._nudged.wait()
            try:
                page = await self.read()
            except TalkError as error:
                self.fail(error)
                continue
            if not page:
                return
            if self.active_at > started + 3:  # a flood may never leave a gap
                self.nudge()
                return

    async def sweep(self) -> None:
        """Look behind the cursor. Talk orders rows by time, so a slow insert can land there.

        It also has the room read, since neither list announces an edit or a deletion.
        """
        self._parts.backlog.add_second_look(self)
        room = self._core.store.rooms.get(self.token)
        if not room or not room.cursor:
            return
        pages = 0
        async for page in self._client.back_to(self.token, room.swept_to, before=room.cursor):
            if room.is_older_than(page.newest_at):  # behind the cursor by id, and yet newer
                self._parts.inbox.rewind(room, page)
                self.nudge()
                return
            await self._parts.inbox.receive_swept(self.token, page)
            if (pages := pages + 1) == _MOST_SWEPT_PAGES:
                break
        self._core.store.rooms.mark_swept(self.token, room.cursor)

    async def _read_while_due(self, task: anyio.CancelScope) -> None:
        clock = self._core.clock
        with task:
            while self._due_at < math.inf:
                if (wait := max(self._due_at, self._resting_until) - clock.monotonic()) > 0:
                    with clock.move_on_after(wait):
                        await self._nudged.wait()
                else:
                    await self._try_reading()
                    self._tried.notify()
                    await self.rest()
            self._task = None

    async def _try_reading(self) -> None:
        expected_news, self._expects_news, self._due_at = self._expects_news, False, math.inf
        self._parts.backlog.discard(self)
        try:
            page = await self.read()
        except TalkError as error:
            self.fail(error)
            return
        if not page:
            if expected_news:
                self.nudge(_REPEAT_AFTER)
        elif page.may_have_more:
            self.nudge()
        elif page.messages[-1].actor != self._parts.session.user_id:
            self._parts.backlog.add_second_look(self)

    async def _check(self) -> Page | None:
        """The first read: examine all that is new before taking any of it in, and then open the gate."""
        parts, store = self._parts, self._core.store
        whole = None if self.is_linked else await parts.linking.read_whole(self.token)
        newest = None if self.is_linked else await parts.linking.link(self.token, whole)
        if not (room := store.rooms.get(self.token)):
            return None
        if newest and room.cursor == (newest.messages[0].id if newest.messages else 0):
            parts.gate.open(self.token)
            self._succeed(newest)
            return None
        evidence, kept = await self._look_ahead(room.cursor, whole and whole.since(room.cursor))
        with store.transaction():
            parts.witness.conclude(self.token, evidence)
        if await parts.linking.follow_rejoining(self.token, [page for _, page in kept]):
            return await self._check()
        for start, page in kept:
            await parts.inbox.receive(self.token, start, page)
        start, page = kept[-1]
        while len(kept) == _MOST_KEPT_PAGES and page.cursor not in (None, start):  # a deny may lie further on
            start = page.cursor or start
            page = await self._client.read(self.token, start)
            if await parts.linking.follow_rejoining(self.token, [page]):
                return await self._check()
            await parts.inbox.receive(self.token, start, page)
        parts.gate.open(self.token)
        self._succeed(page)
        return None if page.cursor in (None, start) else page

    async def _look_ahead(self, cursor: int, first: Page | None) -> tuple[Evidence, list[tuple[int, Page]]]:
        """What the rows beyond the cursor show, and the first pages, each with where it starts."""
        evidence, kept = Evidence(), list[tuple[int, Page]]()
        while True:
            page = first if first and not kept else await self._client.read(self.token, cursor)
            if len(kept) < _MOST_KEPT_PAGES:
                kept.append((cursor, page))
            for row in page.messages:
                if row.id != cursor:
                    self._parts.witness.examine(self.token, row, evidence)
            if page.cursor in (None, cursor) or not page.may_have_more:
                return evidence, kept
            cursor = page.cursor or cursor

    def _succeed(self, page: Page) -> None:
        for message in page.messages:
            posted_at = self._parts.session.monotonic(message.timestamp)
            self.active_at = max(self.active_at, posted_at)
            if message.is_said and not message.has_object:
                self.said_at = max(self.said_at, posted_at)
        if self.error:
            log.info("reading again", room=self.name)
        is_news = self.error or self.read_at is None
        self.read_at, self.error, self._failures = self._core.clock.monotonic(), None, 0
        self.missing_since, self._resting_until, self.is_stuck = None, 0, False
        if is_news:
            self._parts.changed.notify()
