"""Work: one request, with its proposals and the resumes that follow them.

The rules of privacy are here. Work is private from the moment that its agent is, or that it gives a private
reply. It stays so through its resumes, and that covers all that it says: only terms are shown to others.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from talkbridge.config import Config
from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import NewTask, Task

WorkState = Literal["submitted", "working", "needs_approval", "completed", "failed"]

ANY_ONE_USER = ""  # the reader of private work that has no asker, such as a schedule's
NOBODY = "/"  # no user id has a slash


def starts_private(agent: str, config: Config) -> bool:
    return agent in config.agents and config.agents[agent].sensitivity == "private"


def sole_reader(task: Task) -> str | None:
    """The one user who may read what the task says, or None if anyone in its room may."""
    return (task.user or ANY_ONE_USER) if task.private else None


def sole_reader_in(room: str | None, proposers: Sequence[Task]) -> str | None:
    """The same, for a proposal's evidence and result. They belong to the chats that asked for it."""
    readers = [sole_reader(task) for task in proposers if task.room == room]
    if not readers:
        return NOBODY
    return next((reader for reader in readers if reader is not None), None)


def as_spoken_to(user: str, proposal: StoredProposal, proposers: Sequence[Task]) -> StoredProposal:
    """The proposal as a phone may say it aloud: as its room sees it, unless this user asked for it."""
    is_own = any(task.user == user and not task.private for task in proposers)
    return proposal if is_own or sole_reader_in(proposal.room, proposers) is None else terms_only(proposal)


def terms_only(proposal: StoredProposal) -> StoredProposal:
    """The proposal as others may see it. A result is the agent's words only once it has been approved."""
    is_ours = proposal.state in ("denied", "expired", "withdrawn")
    return replace(proposal, evidence="", result=proposal.result if is_ours else None)


def resume_of(task: Task) -> NewTask:
    return replace(task, key=None, root=task.root or task.id, resumes=task.id)


class Work:
    """A snapshot. It is false if the request has been pruned."""

    def __init__(self, store: Store, root: int) -> None:
        self.tasks = store.tasks.with_resumes(root)
        self.rounds = [store.proposals.of_task(task.id) for task in self.tasks]
        """The proposals of each task."""
        self.proposals = [proposal for proposals in self.rounds for proposal in proposals]

    def __bool__(self) -> bool:
        return bool(self.tasks)

    @property
    def root(self) -> Task:
        return self.tasks[0]

    @property
    def private(self) -> bool:
        return any(task.private for task in self.tasks)

    @property
    def ended_at(self) -> float | None:
        if not all(task.settled for task in self.tasks):
            return None
        return max(
            [task.ended_at or 0 for task in self.tasks] + [each.ended_at or 0 for each in self.proposals]
        )

    @property
    def endings(self) -> set[str]:
        """The states of the latest proposals: a resume may have mended what went wrong before them."""
        return {proposal.state for proposal in next(filter(None, reversed(self.rounds)), [])}

    @property
    def state(self) -> WorkState:
        if self.ended_at:
            failed = self.tasks[-1].state != "completed" or self.endings & {"failed", "unknown", "stale"}
            return "failed" if failed else "completed"
        if any(proposal.is_open for proposal in self.proposals):
            return "needs_approval"
        return "submitted" if self.root.state == "waiting" else "working"
