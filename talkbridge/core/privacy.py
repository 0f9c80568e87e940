"""The privacy rules: which audience each part of a piece of work has, and who may share a proposal.

Work is private from the moment that its agent is, or that it gives a private reply. Its audience is then
its asker, for all that it says and through all its resumes. A proposal's evidence and result belong to the
chat that asked, private or not, and others are shown only its terms.

`store/audience.py` compares an audience with who is in a room.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

from talkbridge.config import Config
from talkbridge.store.audience import EVERYONE, NOBODY, Audience
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import NewTask, Task


def audience_at_start(task: NewTask, config: Config) -> Audience:
    """The task's audience, narrowed to its asker if the config makes its agent private."""
    agent = config.agents.get(task.agent)
    return narrowed_to_asker(task) if agent and agent.sensitivity == "private" else task.audience


def narrowed_to_asker(task: NewTask) -> Audience:
    return task.audience.narrowed(Audience.only(task.user))


def may_draw_on(task: Task, source: Audience) -> bool:
    """Whether the agent may be shown something with this audience. A model could repeat it in its answer."""
    return task.audience.narrowed(source) == task.audience


def audience_of_tasks(tasks: Iterable[Task]) -> Audience:
    """Those who may read what all of these tasks say."""
    return reduce(Audience.narrowed, (task.audience for task in tasks), EVERYONE)


def audience_of_evidence(proposal: StoredProposal, room: str | None) -> Audience:
    """Who may read the proposal's evidence in this room."""
    return _as_shown_in(room, proposal, proposal.audience)


def audience_of_result(proposal: StoredProposal, proposers: Sequence[Task], room: str | None) -> Audience:
    """Who may read the proposal's result in this room. A task may have become private since it proposed."""
    return _as_shown_in(room, proposal, proposal.audience.narrowed(audience_of_tasks(proposers)))


def _as_shown_in(room: str | None, proposal: StoredProposal, audience: Audience) -> Audience:
    if proposal.asker_decides:
        return audience.narrowed(Audience.only(proposal.asker))
    # With no asker there is nobody's chat to protect, so the approval room may see all that is not private.
    is_confined = proposal.asker or audience.is_private
    return NOBODY if is_confined and room != proposal.asked_in else audience


def terms_only(proposal: StoredProposal) -> StoredProposal:
    """The proposal as those outside its audience see it. The bridge's own reason for an ending is kept."""
    return replace(proposal, evidence="", result=None if proposal.agents_words else proposal.result)


def as_spoken_to(user: str, proposal: StoredProposal, proposers: Sequence[Task]) -> StoredProposal:
    """The proposal as this user's phone may say it. Anyone may overhear that, so nothing private is left.

    Its asker hears what the room where they asked may see, and others what its own room may see.
    """
    bare = terms_only(proposal)
    if proposal.prepared and proposal.asker == user:  # the daemon's result says no more than its terms
        return replace(proposal, evidence="")
    room = proposal.asked_in if proposal.asker == user else proposal.room
    if not room and proposal.asker not in (None, user):  # outside rooms, there is only the asker's own chat
        return bare
    return replace(
        proposal,
        evidence=(bare if audience_of_evidence(proposal, room).is_private else proposal).evidence,
        result=(bare if audience_of_result(proposal, proposers, room).is_private else proposal).result,
    )


def is_in_view(task: Task, room: str | None) -> bool:
    """Whether the request was made in this room and is answered there."""
    return room is not None and task.room == room and not task.origin.is_fetched


def may_join(task: Task, proposal: StoredProposal, opener: Task, *, is_undecided: bool) -> bool:
    """Whether the task may share a proposal with the same terms, which the task `opener` made.

    An approval covers who asked and where the result goes. So the task has the same asker and readers, or
    it is a request that the approvers can see in the same thread before they decide.
    """
    if _asker_and_readers(task) == _asker_and_readers(opener):
        return True
    return (
        is_undecided
        and not proposal.asker_decides
        and task.thread == opener.thread
        and all(is_in_view(each, proposal.room) for each in (task, opener))
        and not audience_of_result(proposal, [task, opener], proposal.asked_in).is_private
    )


def _asker_and_readers(task: Task) -> tuple[str | None, ...]:
    """Who asked, and who reads the answer. A fetched one is read by whoever has the key or the secret."""
    fetcher = (task.origin, task.context.get("webhook")) if task.origin.is_fetched else ()
    return (task.user, task.room, *fetcher)
