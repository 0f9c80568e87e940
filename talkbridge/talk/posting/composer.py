"""Settles what a post will say, just before it is sent: who is in the room and the time both matter."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from http import HTTPStatus

from talkbridge.access import Access
from talkbridge.common.clock import Clock
from talkbridge.core.links import defuse_links
from talkbridge.store import Store
from talkbridge.store.operations import (
    CaptionContent,
    CardContent,
    Content,
    Edit,
    NoticeContent,
    NudgeContent,
    ProposalContent,
    ReferralContent,
    ResultContent,
    Send,
    TextContent,
)
from talkbridge.store.posts import Post
from talkbridge.store.proposals import ApprovalRule
from talkbridge.store.tasks import Task
from talkbridge.talk.client.connection import DEADLINE, TalkError
from talkbridge.talk.client.dav import fits_a_caption
from talkbridge.talk.client.room_lookup import RoomLookup
from talkbridge.talk.languages import language_of_post
from talkbridge.talk.posting.context import MOST_MENTIONS, Approvers, RenderContext, context_of, subjects_of
from talkbridge.talk.posting.folding import fold
from talkbridge.talk.posting.forwarding import Forwarding
from talkbridge.talk.posting.losses import WITHHELD, withhold
from talkbridge.talk.posting.terms_file import queue_terms_file
from talkbridge.talk.styles import Style, style_of
from talkbridge.talk.styles.base import Draft
from talkbridge.talk.styles.escaping import LONGEST_MESSAGE, mentioned_names, split

_MEMBERS_VALID_FOR = DEADLINE + 10  # seconds for which a private post may rely on who was in its room
_WITHHELD_WHOLE = ("card", "confirmation", "progress", "file")


class Composer:
    """Turns a post into a `Draft` in its room's style, and keeps private words from a shared room."""

    def __init__(
        self, store: Store, access: Access, clock: Clock, lookup: RoomLookup, forwarding: Forwarding
    ) -> None:
        self._store = store
        self._posts = store.posts
        self._access = access
        self._clock = clock
        self._lookup = lookup
        self._forwarding = forwarding

    @asynccontextmanager
    async def sending(self, queued: Post) -> AsyncIterator[Draft | None]:
        """Yield what `compose` returns, and limit the time that the block may take to send a private post.

        A request can wait for hours to be signed in, and anyone may join the room meanwhile.
        """
        draft = await self.compose(queued)
        with self._clock.move_on_after(_MEMBERS_VALID_FOR if queued.audience.is_private else math.inf):
            yield draft
            return
        raise TalkError(f"not sent within {_MEMBERS_VALID_FOR} s", unclear=True)

    async def compose(self, queued: Post) -> Draft | None:
        """The message for a `Send`, `Edit` or `Share`, or None if the post has ended in place of being sent.

        What does not fit is queued as further posts. The post must be known not to be in the room yet.
        """
        assert queued.content
        language = await language_of_post(queued, self._store, self._access)
        style = style_of(self._access.rooms, queued.room, language)
        approvers = await self._approvers(queued, style)
        is_exposed = await self._is_exposed(queued)
        non_accounts: set[str] = set()
        if not is_exposed and (names := mentioned_names(style.text_of(queued.content))):
            non_accounts = await self._lookup.mentions.non_accounts(names, queued.room)
            is_exposed = await self._is_exposed(queued)  # who is there must be the last thing that is read
        direct_chat = await self._forwarding.destination(queued) if is_exposed else None
        with self._store.transaction():
            post, now = self._posts.get(queued.id), self._clock.now()
            if (
                not post
                or post.state != "waiting"
                or post.room != queued.room
                or not (content := post.content)
            ):
                return None
            context = context_of(
                post,
                self._store,
                self._access,
                now=now,
                is_exposed=is_exposed,
                approvers=approvers,
                non_accounts=non_accounts,
            )
            if style.is_needless(content, context) or self._was_told(content, context):
                self._posts.end(post, "replaced")
            elif is_exposed and self._forwarding.divert(post, direct_chat):
                return None
            elif is_exposed and content.kind in _WITHHELD_WHOLE:
                withhold(self._store, post)
            elif not fold(post, self._posts, style, now):
                if is_exposed and isinstance(content, TextContent | ReferralContent) and content.text:
                    content = replace(content, text=WITHHELD)
                if isinstance(content, ProposalContent):
                    self._posts.set_language(post, style.catalogue.language)
                    queue_terms_file(self._store, post, context.subjects, style.catalogue)
                return self._fit(content, context, style)
            return None

    async def _is_exposed(self, post: Post) -> bool:
        """Whether someone outside the post's audience can read its room."""
        return not await self._lookup.may_read(post.audience, post.room)

    async def _approvers(self, post: Post, style: Style) -> Approvers:
        """Who may approve one of the post's open proposals, if its words depend on that."""
        shows_terms = isinstance(post.content, ProposalContent | NudgeContent) or isinstance(
            post.operation, Edit
        )
        if not isinstance(post.content, ReferralContent) and not (shows_terms and style.mentions_approvers):
            return Approvers()
        subjects = [each for each in subjects_of(post, self._store) if each.is_open]
        rules = dict.fromkeys(
            each.rule for each in subjects if each.moved_from != post.room or not shows_terms
        )
        each_rule = [await self._approvers_by(rule, post.room) for rule in rules]
        found = dict.fromkeys(user for each in each_rule for user in each.found)
        if isinstance(post.content, NudgeContent):  # it spares those who have approved them all
            given = [{each.user for each in self._store.proposals.approvals(one.number)} for one in subjects]
            found = {user: None for user in found if not all(user in users for users in given)}
        return Approvers(list(found), bool(each_rule) and all(each.are_too_few for each in each_rule))

    async def _approvers_by(self, rule: ApprovalRule, posted_in: str) -> Approvers:
        if not rule.room:
            return Approvers()
        try:
            found, is_all = await self._lookup.approvers(rule, most=max(MOST_MENTIONS + 1, rule.quorum))
        except TalkError as error:
            if rule.room == posted_in:
                raise
            # A fault in the approval room must not cost the asker their reply.
            return Approvers(are_too_few=error.status == HTTPStatus.NOT_FOUND)
        return Approvers(found, is_all and len(found) < rule.quorum)

    def _was_told(self, content: Content, context: RenderContext) -> bool:
        """Whether it is a result for an asker's room that had the real one before a restore."""
        room = context.post.room
        is_for_asker = isinstance(content, ResultContent) and context.proposal.room != room
        return is_for_asker and all(
            self._store.copies.has_outcome(room, each.number) for each in context.subjects
        )

    def _fit(self, content: Content, context: RenderContext, style: Style) -> Draft:
        """The message for as much of the content as fits. The post is cut to that, and the rest is queued."""
        post, draft = context.post, self._draft(content, context, style)
        if overflow := style.overflow(content, context):
            content, rest = overflow
            self._posts.add(post.room, Send(rest), audience=post.audience, task=post.task)
        elif isinstance(content, CaptionContent) and not fits_a_caption(draft.text):
            self._posts.add_beside(post, CardContent(content.text), audience=post.audience)
            content = CaptionContent("")
        elif isinstance(content, TextContent) and len(draft.text) > LONGEST_MESSAGE:
            first, *pieces = split(draft.text)
            for piece in pieces:
                self._posts.add_beside(post, CardContent(piece), audience=post.audience)
            # A failed notice's first piece already says that it failed.
            content = (
                NoticeContent(first) if isinstance(content, NoticeContent) else replace(content, text=first)
            )
        else:
            return draft
        self._posts.set_content(post, content)
        return self._draft(content, context, style)

    def _draft(self, content: Content, context: RenderContext, style: Style) -> Draft:
        """The style's message. Even a proposal's terms must not have a link fetched before the approval."""
        draft, post, tasks = style.draft(content, context), context.post, self._store.tasks

        def sources() -> list[Task]:
            own = tasks.get(post.task) if post.task else None
            return [*filter(None, [own]), *(task for n in post.proposals for task in tasks.proposers(n))]

        text = defuse_links(draft.text, sources, self._access.config, self._store)
        return draft if text == draft.text else replace(draft, text=text)
