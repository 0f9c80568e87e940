"""Giving up on a post. `status` shows each such post, and whoever waits for it is told."""

import structlog

from talkbridge.common.clock import MINUTE
from talkbridge.core.proposals import Proposals
from talkbridge.language import Message, Text, english
from talkbridge.store import Store
from talkbridge.store.audience import EVERYONE
from talkbridge.store.operations import CardContent, ReplyContent, Share
from talkbridge.store.posts import Post
from talkbridge.store.proposals import OPEN

log = structlog.get_logger()

REFUSED_FOR = 2 * MINUTE  # seconds after which a refusal no longer counts as a passing fault

NOT_SHOWN = Message("proposal_post.not_shown")
WITHHELD = Message("post.withheld")

_NOT_TAKEN = ReplyContent(Message("post.not_taken"))
_STEPS = ("progress", "edit")


def drop(store: Store, post: Post, reason: str) -> None:
    """Give up a post that no longer belongs in its room."""
    log.warning("post dropped", post=post.id, reason=reason)
    store.posts.end(post, "dropped", reason)


def abandon(store: Store, post: Post, reason: Text) -> None:
    """Give up a post that Talk will not take, and tell whoever waits for it.

    A `reason` that is a `str`, such as the text of an error, is only for the admin.
    """
    if not store.posts.is_waiting(post):  # it was seen in the room, or erased, during its try
        return
    for_admin = english(reason)
    log.warning("post abandoned", post=post.id, reason=for_admin)
    with store.transaction():
        if isinstance(post.operation, Share):
            name, _ = store.posts.file_of(post)
            why = reason if isinstance(reason, Message) else Message("file_post.kept_failing")
            card = CardContent(Message("file_post.not_sent", name=name, why=why))
            store.posts.add_beside(post, card, audience=post.audience)
        elif isinstance(post.content, ReplyContent) and post.content != _NOT_TAKEN:
            store.posts.add_beside(post, _NOT_TAKEN, audience=EVERYONE)
        store.posts.end(post, "abandoned", for_admin)


def withhold(store: Store, post: Post) -> None:
    """Drop a private card, step or file, because others can read its room. Call it in a transaction."""
    drop(store, post, "it is private, and others can read the room")
    task = store.tasks.get(post.task) if post.task else None
    has_more_to_come = (task is not None and not task.ended_at) or any(
        other.task == post.task and other.audience.is_private and other.kind not in _STEPS
        for other in store.posts.waiting_in(post.room)
    )
    if post.kind not in _STEPS and not has_more_to_come:  # or else the last of them says it, once
        store.posts.add_beside(post, CardContent(WITHHELD), audience=EVERYONE)


async def withdraw_unshown(store: Store, proposals: Proposals) -> None:
    """Keep withdrawing each open proposal that Talk would not take: nobody could decide it."""
    while True:
        for number in store.copies.unshown_proposals():
            proposals.withdraw(number, NOT_SHOWN)
        for proposal in store.proposals.in_state(*OPEN):
            files = store.copies.terms_files(proposal.number) if proposal.abridged else []
            if files and all(file.state in ("dropped", "abandoned") for file in files):
                proposals.withdraw(proposal.number, Message("terms_file.not_sent"))
        await store.posts.lost.wait()
