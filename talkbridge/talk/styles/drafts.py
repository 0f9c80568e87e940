"""Turns a stored post into the message that goes to Talk."""

from dataclasses import dataclass

from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.styles import conventions
from talkbridge.talk.styles.conventions import CARD, CONFIRMATION
from talkbridge.talk.styles.escaping import defuse_mentions, defuse_notices, defuse_start

WITHHELD = "The answer is private, so it was withheld. Ask in a room where only you and I are members."


@dataclass(frozen=True, slots=True)
class Draft:
    text: str
    reference: str
    reply_to: int | None
    silent: bool


def draft(post: Post, proposal: StoredProposal | None) -> Draft:
    text, prefix, silent = post.text, "", False
    match post.kind:
        case "reply" | "result":
            text = defuse_start(text)
        case "card" | "confirmation":
            text = defuse_start(text if post.reply_to else defuse_notices(text))
            prefix, silent = CARD if post.kind == "card" else CONFIRMATION, True
        case "notice":
            text = conventions.notice_line(text, ok=post.ok)
        case "proposal" if proposal:
            line = conventions.proposal_line(proposal)
            text, prefix = (line, "") if line else (defuse_notices(conventions.decision_card(proposal)), CARD)
        case "outcome" if proposal:
            text, silent = conventions.outcome_line(proposal), True
    return Draft(
        defuse_mentions(text),
        conventions.make_reference(post.reference, prefix),
        post.reply_to,
        silent,
    )
