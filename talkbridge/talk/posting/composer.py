"""Settles what a post will say, just before it is sent: the room and the time both matter."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from http import HTTPStatus

from talkbridge.access import Access
from talkbridge.common.clock import Clock
from talkbridge.core.descriptions import RESULT_WINDOW
from talkbridge.store import Store
from talkbridge.store.posts import Post
from talkbridge.talk.client.audience import Audience
from talkbridge.talk.client.connection import DEADLINE, TalkError
from talkbridge.talk.client.dav import fits_a_caption
from talkbridge.talk.client.mentions import MentionLookup
from talkbridge.talk.client.session import Session
from talkbridge.talk.posting.folding import fold
from talkbridge.talk.posting.losses import withhold
from talkbridge.talk.posting.scenes import scene_of
from talkbridge.talk.styles import chat, snag
from talkbridge.talk.styles.drafts import WITHHELD, Draft, RenderContext, draft, words_of
from talkbridge.talk.styles.escaping import LONGEST_MESSAGE, mentioned_names, split

_FRESH_FOR = DEADLINE + 10
_WITHHELD_WHOLE = ("card", "confirmation", "progress", "edit", "file")


class Composer:
    def __init__(self, store: Store, access: Access, clock: Clock, session: Session) -> None:
        self._store = store
        self._posts = store.posts
        self._access = access
        self._clock = clock
        self._audience = Audience(access, session)
        self._accounts = MentionLookup(session, clock)

    @asynccontextmanager
    async def fresh(self, queued: Post) -> AsyncIterator[tuple[Post, Draft] | None]:
        """As `compose`, for sending inside the block.

        A request can wait for hours to be signed in. A private post must not, as anyone may join meanwhile.
        """
        composed = await self.compose(queued)
        with self._clock.move_on_after(math.inf if queued.private_to is None else _FRESH_FOR):
            yield composed
            return
        raise TalkError(f"not sent within {_FRESH_FOR} s", unclear=True)

    async def compose(self, queued: Post) -> tuple[Post, Draft] | None:
        """The post as it now stands, with its message. None if it is no longer to be sent.

        Call it only when the post is known not to be in the room.
        """
        approvers = await self._approvers(queued)
        exposed = await self._is_exposed(queued)
        names = mentioned_names("" if exposed else queued.text)
        nobodys = await self._accounts.nobodys(names, queued.room)
        if names:  # who is there must be the last thing that is read
            exposed = await self._is_exposed(queued)
        with self._store.transaction():
            post = self._posts.get(queued.id)
            if not post or post.state != "waiting":
                return None
            scene = scene_of(post, self._store, self._access, exposed=exposed, approvers=approvers)
            scene = replace(scene, nobodys=nobodys)
            if self._is_needless(post, scene):
                self._posts.end(post, "replaced")
                return None
            if exposed and post.kind in _WITHHELD_WHOLE:
                withhold(self._store, post)
                return None
            if fold(post, self._posts, scene.style, self._clock.now()):
                return None
            if exposed and not post.proposal:
                post = replace(post, text=WITHHELD, private_to=None)
            if scene.style == "snag":
                post = self._fit_for_snag(post, scene)
            message = draft(post, scene)
            if post.kind == "file" and not fits_a_caption(message.text):
                self._posts.add_beside(post, "card", post.text, private_to=post.private_to)
                post = self._posts.rewrite(replace(post, text=""))
                message = draft(post, scene)
            if len(message.text) > LONGEST_MESSAGE and not post.proposal:
                post = self._continue_in_cards(post, message.text)
                message = draft(post, scene)
            return post, message

    async def _is_exposed(self, post: Post) -> bool:
        return post.private_to is not None and not await self._audience.is_only(post.room, post.private_to)

    async def _approvers(self, post: Post) -> chat.Approvers:
        proposal = self._store.proposals.get(post.proposal) if post.proposal else None
        calls_on_them = post.kind == "proposal" and self._access.rooms.style(post.room) == "chat"
        if (
            not (calls_on_them or post.kind == "referral")
            or not proposal
            or not proposal.room
            or not proposal.is_open
        ):
            return chat.Approvers()
        most = max(chat.MOST_MENTIONS + 1, proposal.quorum)
        try:
            found, is_all = await self._audience.approvers(proposal.room, proposal.agent, most=most)
        except TalkError as error:
            if proposal.room == post.room:
                raise
            # A fault in the approval room must not cost the asker their reply.
            return chat.Approvers(are_too_few=error.status == HTTPStatus.NOT_FOUND)
        return chat.Approvers(found, is_all and len(found) < proposal.quorum)

    def _is_needless(self, post: Post, scene: RenderContext) -> bool:
        if post.kind == "proposal":  # in chat style it is a request's reply, so it is posted as it has ended
            return not scene.proposal or (scene.style == "snag" and scene.proposal.ended_at is not None)
        if post.kind == "result" and scene.proposal and scene.proposal.room != post.room:
            # After a restore, the witness may have found that this room has had the real result.
            return self._posts.has_outcome(post.room, scene.proposal.number)
        return False

    def _fit_for_snag(self, post: Post, scene: RenderContext) -> Post:
        """Snag hears a reply only while it waits for one. After that it hears a notice, which is one line."""
        if post.kind == "result" and (proposal := scene.proposal):
            if post.reply_to and self._clock.now() - (proposal.decided_at or 0) <= RESULT_WINDOW:
                return post
            text = f"{proposal.title} - {words_of(post, scene).removeprefix('Failed: ')}"
            post = self._posts.rewrite(replace(post, kind="notice", text=text, reply_to=None))
        if post.kind == "notice" and not snag.fits_a_notice(post.text):
            self._posts.add(post.room, "card", post.text, private_to=post.private_to, task=post.task)
            post = self._posts.rewrite(replace(post, text=snag.as_notice(post.text)))
        return post

    def _continue_in_cards(self, post: Post, text: str) -> Post:
        first, *rest = split(text)
        for piece in rest:
            self._posts.add_beside(post, "card", piece, private_to=post.private_to)
        return self._posts.rewrite(replace(post, text=first, ok=True))  # the piece has any "Failed:" in it
