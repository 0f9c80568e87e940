"""Makes one try at one post. It raises `TalkError` if the post should be tried again."""

from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

import structlog

from talkbridge.store import Store
from talkbridge.store.posts import Post, PostEnding
from talkbridge.talk.posting.composer import Composer
from talkbridge.talk.server.client import Client
from talkbridge.talk.server.connection import TalkError
from talkbridge.talk.server.dav import Dav
from talkbridge.talk.server.messages import Message
from talkbridge.talk.server.session import Session
from talkbridge.talk.styles.drafts import Draft
from talkbridge.talk.styles.references import read_reference

log = structlog.get_logger()

# For a change to one message, these say that the message or the right has gone.
_FINAL = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
_FILE_FAULTS: dict[int, str] = {
    HTTPStatus.INSUFFICIENT_STORAGE: "my Nextcloud account's storage is full",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "it is larger than the server takes",
    HTTPStatus.BAD_REQUEST: "Nextcloud does not allow that name",
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE: "Nextcloud does not allow that kind of file",
    HTTPStatus.FORBIDDEN: "my Nextcloud account may not share files here",
    HTTPStatus.NOT_FOUND: "sharing is turned off on the server, or in this room",
}


class Sender:
    def __init__(self, store: Store, session: Session, composer: Composer) -> None:
        self._posts = store.posts
        self._session = session
        self._client = Client(session)
        self._dav = Dav(session)
        self._composer = composer

    async def send(self, post: Post) -> None:
        if post.kind in ("reaction", "unreaction", "retraction"):
            return await self._touch(post)
        if not (composed := await self._composer.compose(post)):
            return None
        post, draft = composed
        parent = self._posts.get(post.parent) if post.parent else None
        if post.kind in ("edit", "outcome") and post.parent:
            return await self._edit(post, draft, parent.message_id if parent else None)
        reply_to = post.reply_to or (parent.message_id if parent else None)
        return await (self._share if post.kind == "file" else self._post)(post, draft, reply_to)

    def note_own(self, room: str, message: Message) -> None:
        """Take note of one of our messages, wherever it was seen."""
        reference = read_reference(message.reference_id)
        post = self._posts.by_reference(reference.key) if reference else None
        if not post or post.room != room:
            return
        if post.message_id is None:
            expiry = message.expiration_timestamp
            self._posts.mark_sent(
                post, message.id, expiry - self._session.connection.skew if expiry else None
            )
        elif post.message_id != message.id and not message.deleted:
            # The server stored a post long after it had failed, and after we had looked for it.
            log.warning("removing a doubled post", post=post.id, message=message.id)
            self._posts.add(room, "retraction", reply_to=message.id)

    async def look(self, room: str, after: int) -> None:
        """Mark as sent each waiting post that an earlier try got into the room."""
        waiting = {post.reference for post in self._posts.waiting_in(room)}
        async for page in self._client.back_to(room, after):
            for message in page.messages:
                reference = read_reference(message.reference_id)
                if message.actor == self._session.user_id and reference and reference.key in waiting:
                    waiting.remove(reference.key)
                    self.note_own(room, message)

    def give_up(self, post: Post, state: PostEnding, reason: str) -> None:
        log.warning(f"post {state}", post=post.id, reason=reason)
        self._posts.end(post, state)

    async def _post(self, post: Post, draft: Draft, reply_to: int | None) -> None:
        try:
            message = await self._client.post(
                post.room, draft.text, reference=draft.reference, reply_to=reply_to, silent=draft.silent
            )
        except TalkError as error:
            if error.status not in (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
                raise
            return await self._rejected(post, reply_to, error)
        return self.note_own(post.room, message.model_copy(update={"reference_id": draft.reference}))

    async def _rejected(self, post: Post, reply_to: int | None, error: TalkError) -> None:
        """Talk gives the same 400 for a deleted parent as for a bad message."""
        parents = await self._client.find(post.room, [reply_to] if reply_to else [])
        if not reply_to or any(parent.is_said for parent in parents.values()):
            self.give_up(post, "abandoned", str(error))
        elif post.kind in ("proposal", "result", "outcome") or post.parent:  # these matter without it
            self._posts.rewrite(replace(post, reply_to=None, parent=None))
        else:
            self.give_up(post, "dropped", "its request was deleted")

    async def _touch(self, post: Post) -> None:
        """These can be repeated, and none is worth holding up the room for."""
        message_id = post.reply_to or 0
        try:
            if post.kind == "retraction":
                await self._client.delete(post.room, message_id)
            else:
                change = self._client.react if post.kind == "reaction" else self._client.unreact
                await change(post.room, message_id, post.text)
        except TalkError as error:
            if error.status not in _FINAL:
                raise
            if post.kind == "retraction" and error.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN):
                return self.give_up(post, "abandoned", str(error))
        return self._posts.mark_sent(post)

    async def _edit(self, post: Post, draft: Draft, message_id: int | None) -> None:
        if not message_id:  # a copy that is still to be posted will show its ending by itself
            return self._posts.end(post, "replaced")
        if (post.kind == "edit" or await self._is_untouched(post.room, message_id)) and await self._try_edit(
            post.room, message_id, draft.text
        ):
            return self._posts.mark_sent(post)
        if post.kind == "edit":
            return self._posts.end(post, "replaced")
        self._posts.rewrite(replace(post, parent=None, reply_to=message_id))  # so the ending becomes a reply
        return None

    async def _is_untouched(self, room: str, message_id: int) -> bool:
        """Talk names only the latest editor, so our edit would hide a moderator's."""
        message = (await self._client.find(room, [message_id])).get(message_id)
        return bool(message and message.is_said and not message.is_rewritten)

    async def _try_edit(self, room: str, message_id: int, text: str) -> bool:
        try:
            await self._client.edit(room, message_id, text)
        except TalkError as error:
            if error.status not in _FINAL:  # which includes a message that is over a day old
                raise
            return False
        return True

    async def _share(self, post: Post, draft: Draft, reply_to: int | None) -> None:
        bot, (name, content) = self._session.user_id, self._posts.file_of(post)
        try:
            path = await self._dav.upload(bot, post.reference, name, content)
            await self._dav.share(
                post.room, path, caption=draft.text, reference=draft.reference, reply_to=reply_to
            )
        except TalkError as error:
            if error.status not in _FILE_FAULTS:
                raise
            await self.look(post.room, post.sent_after or 0)  # a second share is refused, and yet posted
            if post in self._posts.waiting_in(post.room):
                await self._say_not_shared(post, name, _FILE_FAULTS[error.status])
        else:
            self._posts.mark_sent(post)

    async def _say_not_shared(self, post: Post, name: str, fault: str) -> None:
        with suppress(TalkError):
            await self._dav.remove(self._session.user_id, post.reference)
        log.warning("cannot share a file", post=post.id, error=fault)
        self._posts.rewrite(replace(post, kind="card", text=f"I could not send {name}: {fault}."))
