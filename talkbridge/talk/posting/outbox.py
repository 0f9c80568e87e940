"""Sends each stored post once. Talk does not deduplicate, so after any doubt we look before we resend."""

import math
from http import HTTPStatus
from typing import NamedTuple

import anyio
import structlog

from talkbridge.access import Access
from talkbridge.common.clock import DAY, Clock
from talkbridge.common.notifier import Notifier
from talkbridge.common.retry import backoff
from talkbridge.language import Message
from talkbridge.store import Store, StoreError
from talkbridge.store.operations import Delete, React
from talkbridge.store.posts import FAILURES_TO_YIELD, Post
from talkbridge.talk.checked_rooms import CheckedRooms
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.session import Session
from talkbridge.talk.posting.losses import REFUSED_FOR, abandon
from talkbridge.talk.posting.sender import Sender
from talkbridge.talk.posting.uploads import MustWait

log = structlog.get_logger()

LATE_WRITE_WINDOW = 2  # seconds in which Talk may still store a post whose answer was lost
GIVE_UP_AFTER = 7 * DAY

_CHECKED_WITHIN = 30  # seconds


class _Fault(NamedTuple):
    """Why a post's latest try failed."""

    post: Post
    text: str
    refused_since: float
    """When its present run of refusals began, or infinity if that try was not refused."""


class Outbox:
    """Sends each room's posts in order, and decides when a failed one is tried again or given up."""

    def __init__(
        self,
        store: Store,
        access: Access,
        clock: Clock,
        session: Session,
        checked: CheckedRooms,
        sender: Sender,
    ) -> None:
        self._store = store
        self._posts = store.posts
        self._rooms = access.rooms
        self._clock = clock
        self._session = session
        self._checked = checked
        self._sender = sender
        self._started_at = clock.monotonic()
        self._in_doubt = {
            room: self._posts.waiting_in(room)[0].sent_after or 0 for room in self._posts.rooms_waiting()
        }
        """Rooms whose posts the last run may have sent unseen, each with the row to look back to."""
        self._sending: set[str] = set()
        self._changed = Notifier()
        self.errors: dict[str, str] = {}
        """Why a room's posts are not going out, by token."""

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            while True:
                for room in set(self._posts.rooms_waiting()) - self._sending:
                    self._sending.add(room)
                    group.start_soon(self._drain, room)
                with self._clock.move_on_after(1):  # `talkbridge notify` writes from another process
                    await self._posts.added.wait()

    async def flush(self) -> None:
        """Return once nothing is waiting, except posts that cannot go out."""

        def is_flushed() -> bool:
            return bool(self._session.error) or not any(
                map(self._checked.is_checked, self._posts.rooms_sending())
            )

        await self._changed.until(is_flushed)

    async def _drain(self, room: str) -> None:
        """Send the room's posts until none is waiting."""
        failures, retry_at = 0, 0.0
        faults: dict[int, _Fault] = {}
        while post := self._posts.next_in(room):
            # A post that has not failed goes at once, so one that Talk never takes delays no other.
            wait = retry_at - self._clock.monotonic() if post.failures else post.delay(self._clock.now())
            if (wait := max(wait, self._posts.delay_of(post))) > 0:
                with self._clock.move_on_after(wait):
                    await self._posts.changed_in(room).wait()
                continue
            self._posts.gathering.close(post.id)
            await self._session.signed_in()
            try:
                await self._send(post)
            except TalkError as error:
                failures += 1
                delay = backoff(failures if post.failures >= FAILURES_TO_YIELD else post.failures + 1)
                retry_at = self._clock.monotonic() + max(delay, LATE_WRITE_WINDOW if error.unclear else 0)
                faults[post.id] = self._note_failure(post, error, faults.pop(post.id, None))
                self._report_faults(room, faults)
                await self._clock.sleep(error.retry_after)
            except StoreError:
                raise
            except Exception:
                log.exception("cannot compose a post", room=self._rooms.label(room), post=post.id)
                abandon(self._store, post, Message("post.not_composed"))
            else:
                if failures:
                    self._posts.restore_order(room)
                failures = 0
                self._report_faults(room, faults)
            self._changed.notify()
        self._sending.remove(room)
        self.errors.pop(room, None)
        self._changed.notify()

    async def _send(self, post: Post) -> None:
        """Make one try, after looking in the room for any earlier try whose answer was lost."""
        room = post.room
        if not self._checked.is_checked(room):  # the room may show that this was said long ago
            with self._clock.move_on_after(_CHECKED_WITHIN):
                return await self._checked.until_checked(room)
            raise TalkError("the room cannot be read")
        if room in self._in_doubt:
            await self._clock.sleep(self._started_at + LATE_WRITE_WINDOW - self._clock.monotonic())
            await self._sender.find_sent(room, self._in_doubt[room])
            del self._in_doubt[room]
        elif post.failures:  # the others too, since they may be folded with it
            tried = [each.sent_after or 0 for each in self._posts.waiting_in(room) if each.failures]
            await self._sender.find_sent(room, min(tried, default=0))
        if self._posts.is_waiting(post):
            self._store.database.sync()
            await self._sender.send(post)
        return None

    def _note_failure(self, post: Post, error: TalkError, earlier: _Fault | None) -> _Fault:
        """Count the failure, and abandon the post if it has failed for too long."""
        log.warning("cannot post", room=self._rooms.label(post.room), post=post.id, error=str(error))
        self._posts.count_failure(post)
        now = self._clock.monotonic()
        refused_since = min(earlier.refused_since if earlier else now, now) if error.is_refusal else math.inf
        is_hopeless = post.created_at < self._store.age_clock.cutoff(GIVE_UP_AFTER) or (
            now - refused_since >= REFUSED_FOR and not self._is_worth_keeping(post, error)
        )
        if is_hopeless:
            abandon(self._store, post, error.why if isinstance(error, MustWait) else str(error))
        return _Fault(post, f"cannot post: {error}", refused_since)

    def _is_worth_keeping(self, post: Post, refusal: TalkError) -> bool:
        """Whether a post that Talk keeps refusing is tried until `GIVE_UP_AFTER`, not just `REFUSED_FOR`."""
        if isinstance(post.operation, React | Delete):
            return refusal.status != HTTPStatus.BAD_REQUEST
        if post.kind == "proposal" and (proposal := self._store.proposals.get(post.proposal or 0)):
            # Its asker waits for a decision that nobody can make. A locked room could not be told so.
            return refusal.status != HTTPStatus.BAD_REQUEST and proposal.asked_in == post.room
        return True

    def _report_faults(self, room: str, faults: dict[int, _Fault]) -> None:
        """Set the room's entry in `errors`. It stays while a failed post waits, even if others pass that."""
        for fault in list(faults.values()):
            if not self._posts.is_waiting(fault.post):
                del faults[fault.post.id]
        if faults:
            self.errors[room] = next(reversed(faults.values())).text
        else:
            self.errors.pop(room, None)
