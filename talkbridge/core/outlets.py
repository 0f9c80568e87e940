"""Outlets: how the channels hear what the core has done."""

from collections.abc import Callable, Sequence

from talkbridge.boundary import Emitted
from talkbridge.core.decisions import Decision, Refused
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task


class Outlet:
    """A listener that decides what a channel says about each event, in the transaction that stores it.

    Every outlet hears everything, and overrides what concerns it.
    """

    def task_waiting(self, task: Task) -> None:
        """The task is next in its chat, but its agent is busy. Nothing is stored for this."""

    def task_started(self, task: Task) -> None:
        pass

    def emitted(self, task: Task, output: Emitted) -> None:
        """A notice, card, confirmation or file, or a step, plan or usage that the store now has."""

    def task_ended(self, task: Task) -> None:
        pass

    def proposed(self, task: Task, proposal: StoredProposal, is_new: bool) -> None:
        """The task has opened a proposal, or has joined an equal one."""

    def decided(self, decision: Decision, proposal: StoredProposal) -> None:
        """The decision counted. After an approval that falls short of the quorum, it is still open."""

    def refused(self, decision: Decision, refused: Refused) -> None:
        pass

    def proposal_moved(self, proposal: StoredProposal) -> None:
        """The proposal has entered another state."""

    def escalated(self, proposals: Sequence[StoredProposal], lapsed: Sequence[str]) -> None:
        """These proposals of one task have moved to the approval room, or are overdue there.

        `lapsed` are those whose approvals, which fell short of the quorum, did not move with them.
        """

    def ended_late(self, proposal: StoredProposal) -> None:
        """The action's outcome was given as unknown, and now it has ended after all."""


class Outlets:
    """All the outlets of a bridge."""

    def __init__(self, outlets: Sequence[Outlet]) -> None:
        self._outlets = outlets

    def tell(self, news: Callable[[Outlet], None]) -> None:
        """Call `news` with each outlet in turn."""
        for outlet in self._outlets:
            news(outlet)
