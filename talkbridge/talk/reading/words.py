"""The words that the bridge answers itself: `help`, `pending`, `new` and `stop`."""

from collections.abc import Set

from talkbridge.core import Core
from talkbridge.store.proposals import OPEN, StoredProposal
from talkbridge.store.tasks import NewTask
from talkbridge.talk.posting.scenes import link_to
from talkbridge.talk.server.audience import Audience
from talkbridge.talk.styles import chat
from talkbridge.talk.styles.phrases import Word, read_word


def word_in(text: str) -> Word | None:
    """`stop N` is not one of them: it is a decision."""
    found = read_word(text)
    return found[0] if found and found[1] is None else None


def obey(
    core: Core, word: Word, said: NewTask, *, other_rooms: Set[str] = frozenset(), addressed: bool = True
) -> bool:
    """Returns False if the message is not for the bridge after all. `other_rooms` is for `pending`."""
    assert said.room
    assert said.chat
    assert said.user
    is_chat, traits = core.access.rooms.style(said.room) == "chat", core.runner.traits.get(said.agent)
    if word == "stop" and core.tasks.stop(said.chat):
        if is_chat:
            core.store.posts.add(said.room, "reaction", chat.NOTED, reply_to=said.message_id)
            return True
        text = "Stopping."
    elif not (is_chat and addressed):
        return False
    elif word == "stop":
        text = "I am not working on anything of yours here."
    elif word == "new":
        core.store.tasks.forget_chat(said.chat)
        text = "I have forgotten this chat."
    elif word == "pending":
        text = _pending(core, said.user, {said.room, *other_rooms})
    elif traits and traits.description:
        text = chat.help_text(traits)
    else:
        return False
    core.store.posts.add(said.room, "reply", text, reply_to=said.message_id)
    return True


async def other_rooms_of(core: Core, audience: Audience, room: str, user: str) -> set[str]:
    """Where else the user has asked for a proposal, or may decide one. None, if others can read `room`."""
    proposals = [each for each in core.store.proposals.in_state(*OPEN) if each.room != room]
    rooms: set[str] = set()
    if not proposals or not await audience.is_only(room, user):
        return rooms
    for proposal in proposals:
        rooms |= {
            task.room
            for task in core.store.tasks.proposers(proposal.number)
            if task.room and task.user == user
        }
        if proposal.room and proposal.room not in rooms:
            await core.access.learn_approver(user, proposal.agent, proposal.room, fresh=False)
            if core.access.may_approve(user, proposal.agent, proposal.room) and await audience.has(
                proposal.room, user
            ):
                rooms.add(proposal.room)
    return rooms


def _pending(core: Core, user: str, rooms: Set[str]) -> str:
    def is_theirs(proposal: StoredProposal) -> bool:
        if any(
            task.user == user and task.room in rooms for task in core.store.tasks.proposers(proposal.number)
        ):
            return True
        return proposal.room in rooms and core.access.may_approve(user, proposal.agent, proposal.room)

    proposals = filter(is_theirs, core.store.proposals.in_state(*OPEN))
    return chat.pending(
        [(each, link_to(each, core.store, core.access) if each.room in rooms else None) for each in proposals]
    )
