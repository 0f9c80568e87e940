"""Turns many posts that stand alone into few, after a burst or an outage."""

from talkbridge.common.clock import MINUTE
from talkbridge.config.sections import Style
from talkbridge.store.posts import Post, PostTable
from talkbridge.talk.styles import snag

SHOWN = 3  # of the notices in one fold
DELAYED_AFTER = MINUTE

_LONGEST_FOLDED = 10_000


def fold(post: Post, posts: PostTable, style: Style, now: float) -> bool:
    """Replace the post and its like, if there are enough, and return whether that was done.

    Good news is folded whenever it bunches. Failures and cards are only folded when they come late.
    """
    is_late = post.failures > 0 or now - post.created_at > DELAYED_AFTER
    if not _stands_alone(post) or not (is_late or (post.kind == "notice" and post.ok)):
        return False
    # One that has been tried may be in the room. The outbox looks for those before it retries any.
    alike = [
        other
        for other in posts.waiting_in(post.room)
        if _stands_alone(other) and _sort(other) == _sort(post) and (post.failures or not other.failures)
    ]
    if len(alike) <= SHOWN + 1:
        return False
    for other in alike:
        posts.end(other, "replaced")
    if post.kind == "card" or style == "chat":
        text = "\n\n".join(other.text for other in alike) if post.kind == "card" else _as_list(alike)
        posts.add(
            post.room,
            post.kind,
            text if post.ok else f"\n{text}",
            ok=post.ok,
            private_to=post.private_to,
            task=post.task,
        )
        return True
    shown, rest = alike[:SHOWN], alike[SHOWN:]
    cut_short = [notice for notice in shown if not snag.fits_a_notice(notice.text)]
    burst = snag.burst([notice.text for notice in shown], len(rest), ok=post.ok)
    posts.add(post.room, "burst", burst, private_to=post.private_to, task=post.task)
    posts.add(post.room, "card", _as_list(cut_short + rest), private_to=post.private_to, task=post.task)
    return True


def _stands_alone(post: Post) -> bool:
    # A long one would be cut into pieces again, and those folded again.
    is_short = len(post.text) <= _LONGEST_FOLDED
    return (
        post.kind in ("notice", "card") and is_short and not (post.proposal or post.reply_to or post.parent)
    )


def _sort(post: Post) -> tuple[str, bool, str | None, bool]:
    return post.kind, bool(post.ok), post.private_to, bool(post.paced)


def _as_list(notices: list[Post]) -> str:
    return "\n".join(f"- {notice.text}" for notice in notices)
