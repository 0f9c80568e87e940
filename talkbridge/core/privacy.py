"""Who may read what a piece of work says.

Work is private from the moment that its agent is, or that it gives a private reply. It stays so through
its resumes, and that covers all that it says. A proposal's evidence and result belong to the chat that
asked, private or not. Only its terms are shown to others.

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
    return _sole_reader(task.user, task.private, is_own_room=True)


def reader_of_evidence(proposal: StoredProposal, room: str | None) -> str | None:
    """The evidence comes from the request that opened it, whoever has joined since."""
    return _sole_reader(proposal.asker, proposal.private, is_own_room=proposal.origin == room)


def reader_of_result(proposers: Sequence[Task], room: str | None) -> str | None:
    readers = [_sole_reader(task.user, task.private, is_own_room=task.room == room) for task in proposers]
    here = [reader for reader in readers if reader != NOBODY]
    if not here:
        return NOBODY
    return next((reader for reader in here if reader is not None), None)  # the strictest wins


def terms_only(proposal: StoredProposal) -> StoredProposal:
    """The proposal as others may see it. The bridge's own reason for an ending is no secret."""
    return replace(proposal, evidence="", result=None if proposal.agents_words else proposal.result)


def as_spoken_to(user: str, proposal: StoredProposal, proposers: Sequence[Task]) -> StoredProposal:
    """The proposal as a phone may say it aloud: as its room sees it, unless this user asked for it."""
    bare, own = terms_only(proposal), [task for task in proposers if task.user == user]
    is_author = proposal.asker == user and not proposal.private
    sees_evidence = is_author or reader_of_evidence(proposal, proposal.room) is None
    sees_result = any(not task.private for task in own) or reader_of_result(proposers, proposal.room) is None
    return replace(
        proposal,
        evidence=(proposal if sees_evidence else bare).evidence,
        result=(proposal if sees_result else bare).result,
    )


def _sole_reader(asker: str | None, private: bool, *, is_own_room: bool) -> str | None:
    if not is_own_room:  # with no asker there is nobody's chat to protect
        return NOBODY if asker or private else None
    return (asker or ANY_ONE_USER) if private else None
