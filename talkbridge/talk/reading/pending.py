"""What `pending` lists. It must not show one room's proposals to the members of another."""

from collections.abc import Set

from talkbridge.access import Access
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.audience import Audience
from talkbridge.store.proposals import OPEN, StoredProposal
from talkbridge.talk.client.room_lookup import RoomLookup
from talkbridge.talk.posting.context import link_to
from talkbridge.talk.styles.base import headline


async def other_rooms_of(
    user: str, room: str, store: Store, access: Access, lookup: RoomLookup
) -> set[str | None]:
    """Where else the user has asked for a proposal, or may decide one. Empty, if others can read `room`.

    None stands for outside any room, as over the API. This also loads the groups that `pending_list` needs.
    """
    proposals = store.proposals.in_state(*OPEN)
    for rule in {each.rule for each in proposals if each.room == room}:
        await access.load_approver(user, rule, fresh=False)
    elsewhere = [each for each in proposals if each.room != room]
    rooms: set[str | None] = set()
    if not elsewhere or not await lookup.may_read(Audience.only(user), room):
        return rooms
    for proposal in elsewhere:
        rooms |= _asked_in(proposal, user, store)
        if proposal.room and proposal.room not in rooms:
            await access.load_approver(user, proposal.rule, fresh=False)
            if access.may_decide(user, proposal.rule) and await lookup.is_member(proposal.room, user):
                rooms.add(proposal.room)
    return rooms - {room}


def pending_list(user: str, rooms: Set[str | None], store: Store, access: Access) -> Message:
    """The open proposals that the user asked for in one of these rooms, or may decide in one."""
    lines = []
    for proposal in store.proposals.in_state(*OPEN):
        is_shown = proposal.room is not None and proposal.room in rooms
        may_decide = is_shown and access.may_decide(user, proposal.rule)
        if may_decide or not rooms.isdisjoint(_asked_in(proposal, user, store)):
            lines.append(_line(proposal, link_to(proposal, store.posts, access.config) if is_shown else None))
    return Message("pending.list", lines=lines) if lines else Message("pending.none")


def _asked_in(proposal: StoredProposal, user: str, store: Store) -> set[str | None]:
    return {task.room for task in store.tasks.proposers(proposal.number) if task.user == user}


def _line(proposal: StoredProposal, link: str | None) -> Message:
    if link:
        return Message("pending.linked_line", action=headline(proposal), number=proposal.number, link=link)
    return Message("pending.line", action=headline(proposal), number=proposal.number)
