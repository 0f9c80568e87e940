"""Makes one try at one post. It raises `TalkError` if the post should be tried again."""

from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

import structlog

from talkbridge.store import Store
from talkbridge.store.operations import Delete, Edit, OutcomeContent, React, Send, Share
from talkbridge.store.posts import Post
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session
from talkbridge.talk.posting.composer import Composer
from talkbridge.talk.posting.forwarding import Forwarding
from talkbridge.talk.posting.losses import abandon, drop
from talkbridge.talk.posting.sharer import Sharer
from talkbridge.talk.styles.base import Draft
from talkbridge.talk.styles.lookalikes import language_shown
from talkbridge.talk.styles.references import read_reference

log = structlog.get_logger()

_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)  # for a change to one message


class Sender:
    """Carries out a post's operation in Talk, and recognises posts that have reached their room."""

    def __init__(self, store: Store, session: Session, composer: Composer, forwarding: Forwarding) -> None:
        self._store = store
        self._posts = store.posts
        self._session = session
        self._client = OcsClient(session)
        self._composer = composer
        self._forwarding = forwarding
        self._sharer = Sharer(store, session, composer, self.find_sent)

    async def send(self, post: Post) -> None:
        try:
            await self._carry_out(post)
        except TalkError as error:
            if error.status != HTTPStatus.FORBIDDEN or not await self._is_closed_for_good(post.room):
                raise
            drop(self._store, post, "the account of its chat was deleted")
            if isinstance(post.operation, Share):
                await self._sharer.discard(post)

    async def _is_closed_for_good(self, room: str) -> bool:
        """Whether it was the direct chat of a deleted account. False if Talk cannot say."""
        with suppress(TalkError):
            return (await self._client.room(room)).is_former_direct_chat
        return False

    async def _carry_out(self, post: Post) -> None:
        match operation := post.operation:
            case React() | Delete():
                await self._react_or_delete(post, operation)
            case Share():
                await self._sharer.send(post)
            case Send() | Edit():
                async with self._composer.sending(post) as draft:
                    if draft and isinstance(operation, Edit):
                        await self._edit(post, operation, draft)
                    elif draft:
                        await self._post(post, draft)

    def note_own(self, room: str, message: Row) -> None:
        """Mark as sent the post behind one of our messages, or delete the message if it is a double."""
        reference = read_reference(message.reference_id)
        post = self._posts.by_reference(reference.key) if reference else None
        if not post or (post := self._forwarding.note_found(post, room)).room != room:
            return
        if post.kind == "proposal" and not post.language and (language := language_shown(message.raw)):
            self._posts.set_language(post, language)  # a restored store has forgotten it
        if post.message_id is None:
            expiry = message.expiration_timestamp
            vanishes_at = expiry - self._session.connection.skew if expiry else None
            with self._store.transaction():
                self._posts.mark_sent(post, message.id, vanishes_at)
                self._forwarding.note_sent(post)
                if post.task and vanishes_at:
                    self._store.tasks.expire_with_post(post.task, vanishes_at)
        elif post.message_id != message.id and not message.deleted and post.kind != "file":
            # The server stored a post long after it had failed, and after we had looked for it.
            # Two messages of a file have one share, which deleting either would end.
            log.warning("removing a doubled post", post=post.id, message=message.id)
            self._posts.add(room, Delete(message.id))

    async def find_sent(self, room: str, after: int) -> None:
        """Mark as sent each waiting post that an earlier try got into the room."""
        waiting = {post.reference for post in self._posts.waiting_in(room)}
        async for page in self._client.back_to(room, after):
            for row in page.rows:
                reference = read_reference(row.reference_id)
                if row.actor == self._session.user_id and reference and reference.key in waiting:
                    waiting.remove(reference.key)
                    self.note_own(room, row)

    async def _post(self, post: Post, draft: Draft) -> None:
        reply_to = draft.reply_to
        try:
            message = await self._client.post(
                post.room, draft.text, reference=draft.reference, reply_to=reply_to, silent=draft.silent
            )
        except TalkError as error:
            if error.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                abandon(self._store, post, str(error))
            elif not (reply_to and await self._means_gone(error, post.room, reply_to)):
                raise
            elif post.kind in ("proposal", "result", "outcome") or post.parent:  # these matter without it
                self._posts.detach(post)
            else:
                drop(self._store, post, "its request was deleted")
        else:
            self.note_own(post.room, message.model_copy(update={"reference_id": draft.reference}))

    async def _means_gone(self, error: TalkError, room: str, message_id: int) -> bool:
        """Whether this is a 400 for a message that has gone. Talk gives one for any exception too."""
        if error.status != HTTPStatus.BAD_REQUEST:
            return False
        if error.reason:
            return error.reason == "reply-to"
        return not await self._client.still_stands(room, message_id)

    async def _react_or_delete(self, post: Post, operation: React | Delete) -> None:
        """Send a reaction or a deletion. Each is safe to repeat, and needless once its message has gone."""
        room, message_id = post.room, operation.message_id
        try:
            if isinstance(operation, Delete):
                await self._client.delete(room, message_id)
            elif operation.remove:
                self._end_reactions_before(post, replace(operation, remove=False))
                await self._client.unreact(room, message_id, operation.emoji)
            else:
                await self._client.react(room, message_id, operation.emoji)
        except TalkError as error:
            if error.status == HTTPStatus.FORBIDDEN and post.kind == "reaction":
                return abandon(
                    self._store, post, "the room is locked, or the bot account may not react there"
                )
            if error.status not in _GONE and not await self._means_gone(error, room, message_id):
                raise
        return self._posts.mark_sent(post)

    def _end_reactions_before(self, removal: Post, reaction: React) -> None:
        """End a reaction that has been failing, which would otherwise arrive after its removal and stay."""
        for post in self._posts.waiting_in(removal.room):
            if post.operation == reaction and post.id < removal.id:
                self._posts.end(post, "replaced")

    async def _edit(self, post: Post, edit: Edit, draft: Draft) -> None:
        edited, is_outcome = self._posts.get(edit.post), isinstance(edit.content, OutcomeContent)
        if not (message_id := edited and edited.message_id):  # it was given up, and `status` shows that
            return self._posts.end(post, "replaced")
        may_edit = not post.proposal or await self._is_untouched(post.room, message_id)
        if may_edit and await self._try_edit(post.room, message_id, draft.text):
            self._posts.mark_sent(post)
        elif is_outcome:  # the room must still learn how the proposal ended
            self._posts.replace(post, Send(edit.content, reply_to=message_id))
        elif post.proposal:  # its ending will be told
            self._posts.end(post, "replaced")
        else:
            drop(self._store, post, "its message was deleted, or is too old to edit")
        return None

    async def _is_untouched(self, room: str, message_id: int) -> bool:
        """Whether nobody else has edited it. Talk names only the latest editor, so ours would hide theirs."""
        message = (await self._client.find(room, [message_id])).get(message_id)
        return bool(message and message.is_said and not message.is_rewritten)

    async def _try_edit(self, room: str, message_id: int, text: str) -> bool:
        try:
            await self._client.edit(room, message_id, text)
        except TalkError as error:
            if error.status not in _GONE and error.reason != "age":
                raise
            return False
        return True
