"""What `pending` lists. It must not show one room's proposals to the members of another."""

from collections.abc import Set

from talkbridge.core import Core
from talkbridge.store.proposals import OPEN, StoredProposal
from talkbridge.talk.client.audience import Audience
from talkbridge.talk.posting.scenes import link_to
from talkbridge.talk.styles import chat


async def other_rooms_of(core: Core, audience: Audience, room: str, user: str) -> set[str | None]:
    """Where else the user has asked for a proposal, or may decide one. Empty, if others can read `room`.

    None stands for outside any room, as over the API.
    """
    proposals = [each for each in core.store.proposals.in_state(*OPEN) if each.room != room]
    rooms: set[str | None] = set()
    if not proposals or not await audience.is_only(room, user):
        return rooms
    for proposal in proposals:
        rooms |= {task.room for task in core.store.tasks.proposers(proposal.number) if task.user == user}
        if proposal.room and proposal.room not in rooms:
            await core.access.load_approver(user, proposal.agent, proposal.room, fresh=False)
            if core.access.may_approve(user, proposal.agent, proposal.room) and await audience.has(
                proposal.room, user
            ):
                rooms.add(proposal.room)
    return rooms


def pending_text(core: Core, user: str, rooms: Set[str | None]) -> str:
    def is_theirs(proposal: StoredProposal) -> bool:
        if any(
            task.user == user and task.room in rooms for task in core.store.tasks.proposers(proposal.number)
        ):
            return True
        if not proposal.room or proposal.room not in rooms:
            return False
        return core.access.may_approve(user, proposal.agent, proposal.room)

    proposals = filter(is_theirs, core.store.proposals.in_state(*OPEN))
    return chat.pending(
        [(each, link_to(each, core.store, core.access) if each.room in rooms else None) for each in proposals]
    )
