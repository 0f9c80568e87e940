"""Makes one try at sending one file. It raises `TalkError` if the file should be tried again."""

from collections import Counter
from collections.abc import Awaitable, Callable
from http import HTTPStatus

from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.audience import EVERYONE
from talkbridge.store.operations import FileDelayContent
from talkbridge.store.posts import Post
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.dav import DavClient
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session
from talkbridge.talk.posting.composer import Composer
from talkbridge.talk.posting.losses import abandon
from talkbridge.talk.posting.uploads import MustWait, Uploads

_UPLOAD_FAULTS: dict[int, Message] = {
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: Message("file_post.too_large"),
    HTTPStatus.BAD_REQUEST: Message("file_post.bad_name"),
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE: Message("file_post.bad_type"),
    HTTPStatus.FORBIDDEN: Message("file_post.may_not_store"),
}
# For a share that left no message: how often it is tried, and what it then means. A database error
# gives a 200 or a 403 too. Each try counts toward Nextcloud's limit on shares.
_SHARE_FAULTS: dict[int, tuple[int, Message]] = {
    HTTPStatus.OK: (6, Message("file_post.not_shown")),
    HTTPStatus.BAD_REQUEST: (6, Message("file_post.share_refused")),
    HTTPStatus.FORBIDDEN: (6, Message("file_post.may_not_share")),
    HTTPStatus.NOT_FOUND: (2, Message("file_post.sharing_off")),
}
_LIMITED = Message("file_post.rate_limited")


class Sharer:
    """Uploads a post's file, and shares it into its room."""

    def __init__(
        self,
        store: Store,
        session: Session,
        composer: Composer,
        find_sent: Callable[[str, int], Awaitable[None]],
    ) -> None:
        """`find_sent` marks as sent the waiting posts that a room shows after a row."""
        self._store = store
        self._posts = store.posts
        self._client = OcsClient(session)
        self._dav = DavClient(session)
        self._uploads = Uploads(store, session)
        self._composer = composer
        self._find_sent = find_sent
        self._unseen: Counter[int] = Counter()
        """The shares that left no message, by post."""

    async def send(self, post: Post) -> None:
        try:
            await self._send(post)
        except MustWait as wait:
            self._defer(post, wait)
            raise
        self._unseen.pop(post.id, None)
        if not (now := self._posts.get(post.id)) or now.state not in ("sent", "waiting"):  # it may have moved
            await self.discard(post)

    async def discard(self, post: Post) -> None:
        """Delete the upload of a post that was not sent. A share with no message still gives access."""
        await self._uploads.discard(post)

    async def _send(self, post: Post) -> None:
        name, content = self._posts.file_of(post)  # before any wait, in which it may be erased
        if not await self._composer.compose(post):
            return None
        if post.failures:  # a share into a locked room would count toward the limit
            await self._check_room(post.room)
        try:
            path = await self._uploads.put(post, name, content)
        except TalkError as error:
            if error.status not in _UPLOAD_FAULTS:
                raise
            return abandon(self._store, post, _UPLOAD_FAULTS[error.status])
        status = await self._share(post, path)
        await self._find_sent(post.room, post.sent_after or 0)  # the status does not say if it was posted
        if not self._posts.is_waiting(post):
            return None
        await self._check_room(post.room)
        tries, fault = _SHARE_FAULTS[status]
        self._unseen[post.id] += 1
        if self._unseen[post.id] < tries:
            raise TalkError(f"a share left no message (HTTP {status})")
        return abandon(self._store, post, fault)

    async def _share(self, post: Post, path: str) -> int:
        """Share the upload, and return the HTTP status. It is composed anew: someone may have joined."""
        try:
            async with self._composer.sending(post) as draft:
                if draft:
                    await self._dav.share(
                        post.room,
                        path,
                        caption=draft.text,
                        reference=draft.reference,
                        reply_to=draft.reply_to,
                    )
        except TalkError as error:
            if error.status == HTTPStatus.TOO_MANY_REQUESTS:
                raise MustWait(_LIMITED) from None
            if error.status not in _SHARE_FAULTS:
                raise
            return error.status
        return HTTPStatus.OK

    async def _check_room(self, token: str) -> None:
        """Raise if the room is locked. A share gets the same 404 there as where sharing is turned off."""
        room = await self._client.room(token)
        if room.read_only or not room.may_post:
            raise TalkError(
                "the room is locked, or the bot account may not write there", status=HTTPStatus.FORBIDDEN
            )

    def _defer(self, post: Post, wait: MustWait) -> None:
        """Let text pass the file, and tell its asker once. The limit holds up the room's other files too."""
        holds_all, reason = wait.why == _LIMITED, str(wait)
        waiting = self._posts.waiting_in(post.room)
        files = [each for each in waiting if each.id == post.id or (holds_all and each.kind == "file")]
        with self._store.transaction():
            for file in files:
                if not any(other.reason == reason for other in [file, *self._posts.of_task(file.task or 0)]):
                    content = FileDelayContent(Message("file_post.delayed", why=wait.why))
                    self._posts.add_beside(file, content, audience=EVERYONE)
                self._posts.defer(file, reason, behind=post)
