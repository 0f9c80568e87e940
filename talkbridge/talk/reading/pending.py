"""What `pending` lists. It must not show one room's proposals to the members of another."""

from collections.abc import Set

from talkbridge.access import Access
from talkbridge.common.clock import MINUTE
from talkbridge.core.descriptions import headline
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.audience import Audience
from talkbridge.store.proposals import UNENDED, StoredProposal
from talkbridge.talk.client.room_lookup import RoomLookup
from talkbridge.talk.posting.context import link_to
from talkbridge.talk.styles.escaping import escape_markdown


async def other_rooms_of(
    user: str, room: str, store: Store, access: Access, lookup: RoomLookup
) -> set[str | None]:
    """Where else the user has asked for a proposal, or may decide one. Empty, if others can read `room`.

    None stands for outside any room, as over the API. This also loads the groups that `pending_list` needs.
    """
    proposals = store.proposals.in_state(*UNENDED)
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
    """The open and running proposals that the user asked for in one of these rooms, or may decide in one."""
    waiting, running = [], []
    for proposal in store.proposals.in_state(*UNENDED):
        is_shown = proposal.room is not None and proposal.room in rooms
        may_decide = is_shown and access.may_decide(user, proposal.rule)
        if may_decide or not rooms.isdisjoint(_asked_in(proposal, user, store)):
            line = _line(proposal, link_to(proposal, store, access.config) if is_shown else None)
            if proposal.is_open:
                waiting.append(line)
            else:
                running.append(_running_line(line, proposal, store))
    listed = Message("pending.list", lines=waiting) if waiting else Message("pending.none")
    if not running:
        return listed
    return Message("joined.paragraphs", parts=[listed, Message("pending.running", lines=running)])


def _running_line(line: Message, proposal: StoredProposal, store: Store) -> Message:
    seconds = max(int(store.database.now() - (proposal.started_at or proposal.decided_at or 0)), 0)
    if proposal.state == "approved":
        age = Message("pending.not_begun")
    elif seconds < 2 * MINUTE:
        age = Message("pending.seconds", count=seconds)
    else:
        age = Message("pending.minutes", count=int(seconds // MINUTE))
    askers = [task.person for task in store.tasks.proposers(proposal.number) if task.user == proposal.asker]
    if not (asker := next(filter(None, askers), None)):
        return Message("pending.running_line", line=line, age=age)
    return Message("pending.running_line_with_asker", line=line, who=escape_markdown(asker.label), age=age)


def _asked_in(proposal: StoredProposal, user: str, store: Store) -> set[str | None]:
    return {task.room for task in store.tasks.proposers(proposal.number) if task.user == user}


def _line(proposal: StoredProposal, link: str | None) -> Message:
    if link:
        return Message("pending.linked_line", action=headline(proposal), number=proposal.number, link=link)
    return Message("pending.line", action=headline(proposal), number=proposal.number)
