"""Settles what a post will say, just before it is sent: the room and the time both matter."""

from talkbridge.core import Core
from talkbridge.core.proposals import is_awaited, result_text
from talkbridge.store.posts import Post
from talkbridge.talk.server.client import Client
from talkbridge.talk.server.session import Session
from talkbridge.talk.styles import conventions
from talkbridge.talk.styles.drafts import WITHHELD, Draft, draft
from talkbridge.talk.styles.escaping import LONGEST_MESSAGE, split

NOTICES_SHOWN = 3  # of a burst


class Composer:
    def __init__(self, core: Core, session: Session) -> None:
        self._store = core.store
        self._roster = core.roster
        self._clock = core.clock
        self._session = session
        self._client = Client(session)

    async def compose(self, post: Post) -> tuple[Post, Draft] | None:
        """The post as it now stands, with its message. None if other posts have taken its place.

        Call it only when the post is known not to be in the room.
        """
        members = await self._client.members(post.room) if post.private_to is not None else set()
        with self._store.transaction():
            post = self._store.posts.get(post.id)
            proposal = self._store.proposals.get(post.proposal) if post.proposal else None
            if post.state != "waiting":
                return None
            exposed = post.private_to is not None and not self._is_alone(post, members)
            closed = post.kind == "proposal" and not (proposal and proposal.is_open)
            if closed or (exposed and post.kind in ("card", "confirmation")):
                self._store.posts.end(post, "replaced")
                return None
            if exposed:
                post = self._store.posts.update(post, text=WITHHELD, private_to=None)
            if post.kind == "result":
                post = self._answer_decision(post)
            if post.kind == "notice" and self._fold(post):
                return None
            message = draft(post, proposal)
            if len(message.text) > LONGEST_MESSAGE:
                post = self._continue_in_cards(post, message.text)
                message = draft(post, proposal)
            if post.sent_after is None:
                if post.kind == "notice" and not conventions.fits_a_notice(post.text):
                    self._store.posts.add(post.room, "card", post.text, private_to=post.private_to)
                room = self._store.rooms.get(post.room)
                post = self._store.posts.update(post, sent_after=room.cursor if room else 0)
            return post, message

    def _is_alone(self, post: Post, members: set[str]) -> bool:
        """Whether the asker is our one fellow member. A schedule has no asker, so any one user will do."""
        others = members - {self._session.user_id}
        if post.private_to:
            return others == {post.private_to}
        return len(others) == 1 and all(self._roster.config.is_listed(user, post.room) for user in others)

    def _answer_decision(self, post: Post) -> Post:
        """Snag hears a reply only while it waits for one. After that, it hears a notice."""
        proposal = self._store.proposals.get(post.proposal or 0)
        assert proposal
        text = result_text(proposal)
        if post.reply_to and is_awaited(proposal, self._clock.now()):
            return self._store.posts.update(post, text=text)
        text = f"{proposal.title} - {text.removeprefix('Failed: ')}"
        # It keeps its proposal, which spares it from being folded.
        return self._store.posts.update(post, kind="notice", text=text, reply_to=None)

    def _fold(self, post: Post) -> bool:
        """Replace a burst of good news with one message and a card. Failures are never folded."""
        notices = self._store.posts.foldable(post.room)
        if len(notices) <= NOTICES_SHOWN + 1 or post.id not in (notice.id for notice in notices):
            return False
        for notice in notices:
            self._store.posts.end(notice, "replaced")
        shown, folded = notices[:NOTICES_SHOWN], notices[NOTICES_SHOWN:]
        lines = [conventions.notice_line(notice.text, ok=True) for notice in shown]
        cut_short = [notice for notice in shown if not conventions.fits_a_notice(notice.text)]
        self._store.posts.add(post.room, "burst", conventions.burst(lines, len(folded)))
        self._store.posts.add(
            post.room, "card", "\n".join(f"- {notice.text}" for notice in cut_short + folded)
        )
        return True

    def _continue_in_cards(self, post: Post, text: str) -> Post:
        first, *rest = split(text)
        for piece in rest:
            self._store.posts.add(
                post.room, "card", piece, reply_to=post.reply_to, private_to=post.private_to
            )
        return self._store.posts.update(post, text=first)
