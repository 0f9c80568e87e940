"""Sends each stored post once. Talk does not deduplicate, so after any doubt we look before we resend."""

from http import HTTPStatus

import anyio
import structlog

from talkbridge.bells import Bell
from talkbridge.clock import DAY, backoff
from talkbridge.core import Core
from talkbridge.store import StoreError
from talkbridge.store.posts import PATIENCE, Post, PostEnding
from talkbridge.talk.posting.composer import Composer
from talkbridge.talk.server.client import Client
from talkbridge.talk.server.connection import TalkError
from talkbridge.talk.server.messages import Message
from talkbridge.talk.server.session import Session
from talkbridge.talk.styles.conventions import reference_key

log = structlog.get_logger()

SETTLE = 2  # a post whose answer was lost may still be on its way into Talk's database
GIVE_UP_AFTER = 7 * DAY


class Outbox:
    def __init__(self, core: Core, session: Session) -> None:
        self._store = core.store
        self._roster = core.roster
        self._clock = core.clock
        self._session = session
        self._client = Client(session)
        self._composer = Composer(core, session)
        self._started_at = core.clock.monotonic()
        self._sending: set[str] = set()
        self._changed = Bell()
        self.errors: dict[str, str] = {}
        """Why a room's posts are not going out, by token."""

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            while True:
                for room in set(self._store.posts.rooms_waiting()) - self._sending:
                    self._sending.add(room)
                    group.start_soon(self._drain, room)
                with self._clock.move_on_after(1):  # `talkbridge notify` writes from another process
                    await self._store.posts.added.wait()

    async def flush(self) -> None:
        """Return once nothing is waiting, except posts that keep failing."""
        await self._changed.until(lambda: self._session.error or not self._store.posts.any_hopeful())

    def note_own(self, room: str, message: Message) -> None:
        """Take note of one of our messages, wherever it was seen."""
        post = self._store.posts.by_reference(reference_key(message.reference_id) or "")
        if not post or post.room != room:
            return
        if post.message_id is None:
            expiry = message.expiration_timestamp
            vanishes_at = expiry - self._session.connection.skew if expiry else None
            self._store.posts.end(post, "sent", message_id=message.id, vanishes_at=vanishes_at)
        elif post.message_id != message.id and not message.deleted:
            # The server stored a post long after it had failed, and after we had looked for it.
            log.warning("removing a doubled post", room=self._name(room), message=message.id)
            self._store.posts.add(room, "retraction", reply_to=message.id)

    async def _drain(self, room: str) -> None:
        failures, retry_at = 0, 0.0
        while post := self._store.posts.next_in(room):
            # A post that has not failed goes at once, so one that Talk never takes delays no other.
            wait = retry_at - self._clock.monotonic() if post.failures else post.delay(self._clock.now())
            if wait > 0:
                with self._clock.move_on_after(wait):
                    await self._store.posts.changed_in(room).wait()
                continue
            await self._session.signed_in()
            try:
                await self._send(post)
            except TalkError as error:
                failures += 1
                delay = backoff(failures if post.failures >= PATIENCE else post.failures + 1)
                retry_at = self._clock.monotonic() + max(delay, SETTLE if error.unclear else 0)
                self._note_failure(post, error)
                await self._clock.sleep(error.retry_after)
            except StoreError:
                raise
            except Exception:
                log.exception("cannot compose a post", room=self._name(room), post=post.id)
                self._store.posts.end(post, "abandoned")
            else:
                if failures:
                    self._store.posts.restore_order(room)
                failures = 0
                self.errors.pop(room, None)
            self._changed.notify()
        self._sending.remove(room)
        self.errors.pop(room, None)
        self._changed.notify()

    async def _send(self, post: Post) -> None:
        if post.kind == "retraction":
            return await self._retract(post)
        if post.sent_after is not None:
            await self._look_for(post, post.sent_after)
        if not (composed := await self._composer.compose(post)):
            return None
        post, draft = composed
        try:
            message = await self._client.post(
                post.room, draft.text, reference=draft.reference, reply_to=draft.reply_to, silent=draft.silent
            )
        except TalkError as error:
            if error.status not in (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
                raise
            return await self._rejected(post, error)
        return self.note_own(post.room, message.model_copy(update={"reference_id": draft.reference}))

    async def _look_for(self, post: Post, after: int) -> None:
        """Mark the post as sent if an earlier try reached the room."""
        await self._clock.sleep(self._started_at + SETTLE - self._clock.monotonic())
        async for page in self._client.back_to(post.room, after):
            for message in page.messages:
                if (
                    message.actor == self._session.user_id
                    and reference_key(message.reference_id) == post.reference
                ):
                    return self.note_own(post.room, message)
        return None

    async def _rejected(self, post: Post, error: TalkError) -> None:
        """Talk gives the same 400 for a deleted parent as for a bad message."""
        parents = await self._client.find(post.room, [post.reply_to] if post.reply_to else [])
        if not post.reply_to or any(parent.is_said for parent in parents.values()):
            self._give_up(post, "abandoned", str(error))
        elif post.kind == "result":  # an action has run, and that must be said
            self._store.posts.update(post, reply_to=None)
        else:
            self._give_up(post, "dropped", "its request was deleted")

    async def _retract(self, post: Post) -> None:
        try:
            await self._client.delete(post.room, post.reply_to or 0)
        except TalkError as error:
            if error.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN):
                return self._give_up(post, "abandoned", str(error))
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):  # already gone
                raise
        return self._store.posts.end(post, "sent")

    def _note_failure(self, post: Post, error: TalkError) -> None:
        log.warning("cannot post", room=self._name(post.room), post=post.id, error=str(error))
        self.errors[post.room] = f"cannot post: {error}"
        post = self._store.posts.update(post, failures=post.failures + 1)
        if post.state == "waiting" and self._clock.now() - post.created_at > GIVE_UP_AFTER:
            self._give_up(post, "abandoned", str(error))

    def _give_up(self, post: Post, state: PostEnding, reason: str) -> None:
        log.warning(f"post {state}", room=self._name(post.room), post=post.id, reason=reason)
        self._store.posts.end(post, state)

    def _name(self, room: str) -> str:
        return self._roster.config.room_names.get(room, "(not in the config)")
