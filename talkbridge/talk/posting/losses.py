"""Giving up on a post. `status` shows each such post, and whoever waits for it is told."""

import structlog

from talkbridge.common.clock import MINUTE
from talkbridge.core.proposals import Proposals
from talkbridge.store import Store
from talkbridge.store.posts import Post, PostTable
from talkbridge.talk.styles.drafts import WITHHELD

log = structlog.get_logger()

REFUSED_FOR = 2 * MINUTE  # after this long, a refusal no longer counts as a passing fault

_NOT_TAKEN = "Failed: Talk would not take my answer. Your admin can see why with `talkbridge status`."
_STEPS = ("progress", "edit")


def drop(store: Store, post: Post, reason: str) -> None:
    """For a post that no longer belongs in its room."""
    log.warning("post dropped", post=post.id, reason=reason)
    store.posts.end(post, "dropped", reason)


def abandon(store: Store, post: Post, reason: str) -> None:
    """For a post that Talk will not take."""
    if not store.posts.is_waiting(post):  # it was seen in the room, or erased, during its try
        return
    log.warning("post abandoned", post=post.id, reason=reason)
    with store.transaction():
        if post.kind == "file":
            name, _ = store.posts.file_of(post)
            text = f"I could not send {name}: {reason}."
            store.posts.add_beside(post, "card", text, private_to=post.private_to)
        elif post.kind == "reply" and post.text != _NOT_TAKEN:
            store.posts.add_beside(post, "reply", _NOT_TAKEN, private_to=None)
        store.posts.end(post, "abandoned", reason)


def withhold(store: Store, post: Post) -> None:
    """For a private card, step or file in a room that others can read. Call it in a transaction."""
    drop(store, post, "it is private, and others can read the room")
    task = store.tasks.get(post.task) if post.task else None
    has_more_to_come = (task is not None and not task.ended_at) or any(
        other.task == post.task and other.private_to is not None and other.kind not in _STEPS
        for other in store.posts.waiting_in(post.room)
    )
    if post.kind not in _STEPS and not has_more_to_come:  # or else the last of them says it, once
        store.posts.add_beside(post, "card", WITHHELD, private_to=None)


async def withdraw_unshown(posts: PostTable, proposals: Proposals) -> None:
    """Keep withdrawing each open proposal that Talk would not take: nobody could decide it."""
    while True:
        for number in posts.unshown_proposals():
            proposals.withdraw(number, "it could not be shown in its room.")
        await posts.abandoned.wait()
