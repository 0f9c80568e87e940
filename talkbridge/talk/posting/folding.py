"""Turns many notices or cards into few messages, after a burst or an outage."""

from collections.abc import Hashable

from talkbridge.common.clock import MINUTE
from talkbridge.store.operations import CardContent, NoticeContent, Send
from talkbridge.store.posts import Post, PostTable
from talkbridge.talk.styles import Style

MOST_UNFOLDED = 4
LATE_AFTER = MINUTE

_LONGEST_FOLDED = 10_000  # a longer text would be cut into pieces again, and those folded again


def fold(post: Post, posts: PostTable, style: Style, now: float) -> bool:
    """Replace the post and those like it, if there are enough, and return whether that was done.

    Good news is folded whenever it bunches. Failures and cards are only folded when they come late.
    """
    is_late = post.failures > 0 or now - post.created_at > LATE_AFTER
    is_good_news = isinstance(post.content, NoticeContent) and post.content.ok
    if not (is_late or is_good_news) or not (group := _group_of(post, style)):
        return False
    # One that has been tried may be in the room. The outbox looks for those before it retries any.
    alike = [
        other
        for other in posts.waiting_in(post.room)
        if _group_of(other, style) == group and (post.failures or not other.failures)
    ]
    if len(alike) <= MOST_UNFOLDED:
        return False
    for other in alike:
        posts.end(other, "replaced")
    contents = [other.content for other in alike if other.content]
    notices = [content for content in contents if isinstance(content, NoticeContent)]
    for folded in (
        style.fold(notices) if notices else [CardContent("\n\n".join(map(style.text_of, contents)))]
    ):
        posts.add(post.room, Send(folded), audience=post.audience, task=post.task)
    return True


def _group_of(post: Post, style: Style) -> Hashable:
    """What posts must have in common to be folded together, or None for a post that is never folded."""
    match post.operation:
        case Send(NoticeContent() | CardContent() as content, reply_to=None, parent=None):
            if len(style.text_of(content)) <= _LONGEST_FOLDED:
                is_good_news = isinstance(content, NoticeContent) and content.ok
                return content.kind, is_good_news, post.audience, bool(post.paced)
    return None
