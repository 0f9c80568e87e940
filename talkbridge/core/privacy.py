"""Who may read what a piece of work says.

Work is private from the moment that its agent is, or that it gives a private reply. It stays so through
its resumes, and that covers all that it says. A proposal's evidence and result belong to the chat that
asked, private or not. Only its terms are shown to others. All who share a proposal asked in one room.

A "sole reader" is the one user who may read something, or None if anyone in its room may.
"""

from collections.abc import Sequence
from dataclasses import replace

from talkbridge.config import Config
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task

ANY_ONE_USER = ""  # the sole reader of private work that has no asker, such as a schedule's
NOBODY = "/"  # no user id has a slash


def starts_private(agent: str, config: Config) -> bool:
    return agent in config.agents and config.agents[agent].sensitivity == "private"


def sole_reader(task: Task) -> str | None:
    return (task.user or ANY_ONE_USER) if task.private else None


def may_join(task: Task, proposal: StoredProposal, opener: Task, *, is_undecided: bool) -> bool:
    """Whether the task may share an equal proposal. An approval covers who asked and where the result goes.

    So it is the same asker with the same readers, or someone whom the approvers see ask before they decide.
    """
    if _asker_and_readers(task) == _asker_and_readers(opener):
        return True
    return (
        is_undecided
        and not proposal.private
        and task.thread == opener.thread
        and all(is_in_view(each, proposal.room) and not each.private for each in (task, opener))
    )


def is_in_view(task: Task, room: str | None) -> bool:
    """Whether the request was made in this room and is answered there."""
    return room is not None and task.room == room and task.delivery != "fetched"


def reader_of_evidence(proposal: StoredProposal, room: str | None) -> str | None:
    return _reader_in(room, proposal, proposal.private)


def reader_of_result(proposal: StoredProposal, proposers: Sequence[Task], room: str | None) -> str | None:
    """A task may have become private since it proposed."""
    return _reader_in(room, proposal, any(task.private for task in proposers))


def terms_only(proposal: StoredProposal) -> StoredProposal:
    """The proposal as others may see it. The bridge's own reason for an ending is no secret."""
    return replace(proposal, evidence="", result=None if proposal.agents_words else proposal.result)


def as_spoken_to(user: str, proposal: StoredProposal, proposers: Sequence[Task]) -> StoredProposal:
    """The proposal as a phone may say it aloud: as its room sees it, unless this user asked for it."""
    room = proposal.origin if proposal.asker == user else proposal.room
    if not room and proposal.asker not in (None, user):  # outside rooms, there is only the asker's own chat
        return terms_only(proposal)
    bare = terms_only(proposal)
    return replace(
        proposal,
        evidence=(proposal if reader_of_evidence(proposal, room) is None else bare).evidence,
        result=(proposal if reader_of_result(proposal, proposers, room) is None else bare).result,
    )


def _asker_and_readers(task: Task) -> tuple[str | None, ...]:
    """An answer that is fetched is also read by whoever has that user's key, or that webhook's secret."""
    fetcher = (task.channel, task.context.get("webhook")) if task.delivery == "fetched" else ()
    return (task.user, task.room, *fetcher)


def _reader_in(room: str | None, proposal: StoredProposal, private: bool) -> str | None:
    if room != proposal.origin:  # with no asker there is nobody's chat to protect
        return NOBODY if proposal.asker or private else None
    return (proposal.asker or ANY_ONE_USER) if private else None
