"""Gathers what a post's words depend on."""

from talkbridge.access import Access
from talkbridge.core.privacy import is_in_view, terms_only
from talkbridge.store import Store
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.styles.chat import Approvers
from talkbridge.talk.styles.drafts import RenderContext


def scene_of(
    post: Post, store: Store, access: Access, *, exposed: bool, approvers: Approvers
) -> RenderContext:
    """`exposed` says that the post is for one reader, and that others can read its room."""
    style = access.rooms.style(post.room)
    proposal = store.proposals.get(post.proposal) if post.proposal else None
    if not proposal:
        return RenderContext(style=style)
    link = link_to(proposal, store, access) if proposal.room == post.room else None
    return RenderContext(
        style=style,
        proposal=terms_only(proposal) if exposed else proposal,
        exposed=exposed,
        approvers=approvers,
        approved_by=[approval.who for approval in store.proposals.approvals(proposal.number)],
        place=f"[proposal {proposal.number}]({link})" if link else access.rooms.name(proposal.room) or "",
        asker=_unseen_asker(proposal, store, post.room),
        readers=readers_text(proposal, access),
    )


def readers_text(proposal: StoredProposal, access: Access) -> str:
    """Tells the approvers that the result goes to a shared room other than theirs, if it does."""
    if (
        proposal.asked_in in (None, proposal.room)
        or proposal.asked_in in access.rooms.direct
        or not proposal.asker
    ):
        return ""
    # A matched room has no name of its own, and its token could let people in.
    name = access.rooms.listed.get(proposal.asked_in or "", "the group chat where it was asked")
    return f"The result goes to everyone in {name}."


def _unseen_asker(proposal: StoredProposal, store: Store, room: str) -> str | None:
    """Who asked, if the room cannot see that. With the id too, because people choose their display names."""
    user = proposal.asker
    tasks = [task for task in store.tasks.proposers(proposal.number) if task.user == user]
    if not user or any(is_in_view(task, room) for task in tasks):
        return None
    who = tasks[0].person.label if tasks and tasks[0].person else user
    return user if who == user else f"{who} ({user})"


def link_to(proposal: StoredProposal, store: Store, access: Access) -> str | None:
    """The address of its newest copy, once there is one."""
    nextcloud = access.config.nextcloud
    posted = [copy.message_id for copy in store.posts.copies(proposal.number) if copy.message_id]
    if not nextcloud or not posted:
        return None
    return f"{nextcloud.url}/index.php/call/{proposal.room}#message_{posted[-1]}"
