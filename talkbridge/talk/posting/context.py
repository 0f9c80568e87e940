"""`RenderContext`: what a post's words depend on, apart from its content."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from talkbridge.access import Access
from talkbridge.access.public_url import public_url
from talkbridge.access.rooms import Rooms
from talkbridge.config import Config
from talkbridge.core.privacy import is_in_view, terms_only
from talkbridge.language import Message, Text
from talkbridge.store import Store
from talkbridge.store.operations import Edit
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal

MOST_MENTIONS = 5  # of approvers, in one proposal


@dataclass(frozen=True, slots=True)
class Approvers:
    """The members of a proposal's room who may approve it."""

    found: Sequence[str] = ()
    are_too_few: bool = False
    """Whether they cannot make its quorum. False if that could not be told."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RenderContext:
    """The facts as they stand when the post is sent."""

    post: Post
    now: float
    reply_to: int | None = None
    """The message that the post is to go under."""
    passed: Post | None = None
    """For an answer, a proposal, referral or file of its task's that is still waiting."""
    non_accounts: Set[str] = frozenset()
    """Names after an `@` in the text that are no account, and so need no defusing."""
    subjects: Sequence[StoredProposal] = ()
    """The proposals that the message is about, without what the room may not see. They have one asker."""
    approvers: Approvers = field(default_factory=Approvers)
    approved_by: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """Who has approved each proposal, by its number."""
    are_unrelated: bool = False
    """Whether they are fixes for different alerts, so that one's failure need not stop another."""
    place: Text = ""
    """A link to the proposal if it is in this room, or else the name of its room."""
    moved_to: Text = ""
    """The name of the room to which some of them have moved from this one."""
    unseen_asker: str | None = None
    """Who asked, if the room cannot see the request."""
    result_readers: Text = ""
    """A sentence on who else will read the result, if anyone will."""

    @property
    def proposal(self) -> StoredProposal:
        """The first of the `subjects`, for a content that is known to be about a proposal."""
        return self.subjects[0]

    def is_open(self, proposal: StoredProposal) -> bool:
        """Whether the proposal can be decided in the post's room."""
        return proposal.is_open and proposal.room == self.post.room


def subjects_of(post: Post, store: Store) -> list[StoredProposal]:
    """The proposals that the post's message is about. An edit shows all that its message does."""
    edited = store.posts.get(post.operation.post) if isinstance(post.operation, Edit) else None
    return list(filter(None, map(store.proposals.get, (edited or post).proposals)))


def context_of(
    post: Post,
    store: Store,
    access: Access,
    *,
    now: float,
    is_exposed: bool,
    approvers: Approvers,
    non_accounts: Set[str],
) -> RenderContext:
    """Add what the store knows to what Talk has said. `is_exposed`: others can read the room too."""
    reply_to = store.posts.replies_to(post)
    if not (subjects := subjects_of(post, store)):
        passed = store.posts.passed_by(post) if post.kind == "reply" else None
        return RenderContext(post=post, now=now, reply_to=reply_to, passed=passed, non_accounts=non_accounts)
    proposal = subjects[0]
    url = link_to(proposal, store, access.config) if proposal.room == post.room else None
    link = Message("referral.link", number=proposal.number, url=url) if url else None
    return RenderContext(
        post=post,
        now=now,
        reply_to=reply_to,
        non_accounts=non_accounts,
        subjects=[terms_only(each) for each in subjects] if is_exposed else subjects,
        approvers=approvers,
        approved_by={
            each.number: [given.who for given in store.proposals.approvals(each.number)] for each in subjects
        },
        place=link or room_title(proposal.room, access.rooms),
        moved_to=next((room_title(each.room, access.rooms) for each in subjects if each.moved_from), ""),
        are_unrelated=len(subjects) > 1 and store.alerts.are_unrelated(*(each.number for each in subjects)),
        unseen_asker=unseen_asker(proposal, store, post.room),
        result_readers="" if post.room == proposal.asked_in else result_readers(proposal, access.rooms),
    )


def room_title(token: str | None, rooms: Rooms) -> Text:
    """How a message names the room where a proposal is decided. Its Markdown is not yet escaped."""
    title = rooms.title(token)
    return title if title else Message("room_name.unknown")


def result_readers(proposal: StoredProposal, rooms: Rooms) -> Text:
    """The warning to approvers that the result goes to a shared room other than theirs, or else ""."""
    if not proposal.asker or proposal.asker_decides:
        return ""
    if proposal.asked_in in (None, proposal.room) or proposal.asked_in in rooms.direct:
        return ""
    if title := rooms.title(proposal.asked_in):
        return Message("proposal_post.result_to_room", room=title)
    # A matched room's name is its members' own business, and its token could let people in.
    return Message("proposal_post.result_to_group_chat")


def link_to(proposal: StoredProposal, store: Store, config: Config) -> str | None:
    """The address of the proposal's newest copy, once there is one."""
    posted = store.copies.message_ids(proposal.number)
    if not config.nextcloud or not posted:
        return None
    return f"{public_url(config, store)}/index.php/call/{proposal.room}#message_{posted[-1]}"


def unseen_asker(proposal: StoredProposal, store: Store, room: str) -> str | None:
    """Who asked, if the room cannot see that. With the id too, because people choose their display names."""
    user = proposal.asker
    tasks = [task for task in store.tasks.proposers(proposal.number) if task.user == user]
    if not user or proposal.asker_decides or any(is_in_view(task, room) for task in tasks):
        return None
    who = tasks[0].person.label if tasks and tasks[0].person else user
    return user if who == user else f"{who} ({user})"
