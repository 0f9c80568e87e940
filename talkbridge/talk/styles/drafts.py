"""Turns a stored post into its words, and those into the message that goes to Talk."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from talkbridge.common.text import followed_by
from talkbridge.config.sections import Style
from talkbridge.core.descriptions import result_text, under_way_text
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.styles import chat, snag
from talkbridge.talk.styles.escaping import NOT_A_PROPOSAL, defuse_mentions, defuse_notices, defuse_start
from talkbridge.talk.styles.references import CARD, CONFIRMATION, Reference

WITHHELD = "The answer is private, so it was withheld. Ask in a room where only you and I are members."

_LED_BY_THE_BRIDGE = ("notice", "alert", "burst", "proposal", "outcome")


@dataclass(frozen=True, slots=True, kw_only=True)
class RenderContext:
    """What a post's words depend on, as it stands when the post is sent."""

    style: Style
    proposal: StoredProposal | None = None
    """Without what the room may not see."""
    exposed: bool = False
    """The post is for one reader, and others can read its room."""
    approvers: chat.Approvers = field(default_factory=chat.Approvers)
    approved_by: Sequence[str] = ()
    place: str = ""
    """The name of the proposal's room, or a link to it there."""
    asker: str | None = None
    """Only where the request cannot be seen."""
    readers: str = ""
    """A sentence on who else will read the result."""
    nobodys: Set[str] = frozenset()
    """Names after an `@` in the text that are no account."""


@dataclass(frozen=True, slots=True)
class Draft:
    text: str
    reference: str
    silent: bool


def words_of(post: Post, scene: RenderContext) -> str:
    proposal, is_chat = scene.proposal, scene.style == "chat"
    match post.kind:
        case "notice" if proposal and scene.exposed:  # a result, worded at a try when its reader was alone
            result = result_text(proposal).removeprefix("Failed: ")
            return snag.notice_line(f"{proposal.title} - {result}", ok=post.ok)
        case "notice" if is_chat:
            return post.text if post.ok else f"Failed: {post.text}"
        case "notice" | "alert" if not is_chat:
            return snag.notice_line(post.text, ok=post.ok)
        case "result" if proposal:
            return followed_by(post.text, result_text(proposal, aloud=not is_chat))
        case "referral" if proposal:
            return post.text + _referral(post, proposal, scene)
        case "proposal" | "outcome" if proposal and is_chat:
            if post.kind == "outcome" and not post.parent:
                return f"{chat.headline(proposal)}\n{chat.ending(proposal, scene.approved_by)}"
            return chat.proposal(
                proposal,
                asker=scene.asker,
                readers=scene.readers,
                approvers=scene.approvers,
                approved_by=scene.approved_by,
            )
        case "proposal" if proposal:
            return snag.proposal_line(proposal) or snag.decision_card(proposal)
        case "outcome" if proposal:
            return snag.outcome_line(proposal)
    return post.text


def draft(post: Post, scene: RenderContext) -> Draft:
    text = words_of(post, scene)
    silent = post.kind in ("card", "confirmation", "progress", "outcome", "delay")
    return Draft(_defused(text, post, scene), str(_reference(post, scene)), silent)


def _referral(post: Post, proposal: StoredProposal, scene: RenderContext) -> str:
    if proposal.room == post.room and proposal.ended_at:
        return f"That was asked for already: {scene.place}"
    if not proposal.is_open and not proposal.ended_at:
        return under_way_text(proposal)
    if proposal.room == post.room:
        return f"That is already waiting for approval: {scene.place}"
    if scene.approvers.are_too_few:
        return f"That needs approval, and too few people in {scene.place} may give it. {chat.TELL_ADMIN}"
    return f"I have asked for approval in {scene.place}: {chat.headline(proposal)}"


def _defused(text: str, post: Post, scene: RenderContext) -> str:
    if scene.style == "chat":
        if post.kind == "proposal" or (post.kind == "outcome" and post.parent):
            return text  # it has live mentions, and has defused the rest
        is_foreign = post.task or post.kind in ("result", "alert")  # unlike the bridge's own hints
        if is_foreign and chat.imitated_number(text) is not None:
            text = NOT_A_PROPOSAL + text
        return defuse_mentions(defuse_start(text), nobodys=scene.nobodys)
    if post.kind in ("card", "confirmation", "proposal", "file", "referral") and not post.reply_to:
        text = defuse_notices(text)
    if post.kind not in _LED_BY_THE_BRIDGE:
        text = defuse_start(text)
    return defuse_mentions(text, nobodys=scene.nobodys)


def _reference(post: Post, scene: RenderContext) -> Reference:
    proposal = scene.proposal
    if proposal and post.kind == "proposal":
        # Snag would take a plain reply for the answer, so a copy in a thread is a card too.
        is_card = scene.style == "snag" and (post.reply_to or not snag.proposal_line(proposal))
        return Reference(post.reference, CARD if is_card else "", "proposal", proposal.number)
    if proposal and post.kind in ("outcome", "result", "notice"):
        return Reference(post.reference, "", "ending", proposal.number)
    if post.kind == "referral" and scene.style == "snag":  # the request has a reply of its own
        return Reference(post.reference, CARD)
    if post.kind == "delay":
        return Reference(post.reference, CARD, "delay")
    prefixes = {"card": CARD, "progress": CARD, "file": CARD, "confirmation": CONFIRMATION}
    return Reference(post.reference, prefixes.get(post.kind, ""))
