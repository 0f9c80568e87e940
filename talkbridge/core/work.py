"""Work: one request, with its proposals and the resumes that follow them."""

from dataclasses import replace
from typing import Literal

from talkbridge.boundary import Runner
from talkbridge.core.privacy import audience_of_tasks
from talkbridge.store import Store
from talkbridge.store.audience import Audience
from talkbridge.store.tasks import NewTask, Task

WorkState = Literal["submitted", "working", "needs_approval", "completed", "failed"]


def will_resume(task: Task, runner: Runner) -> bool:
    """Whether the agent carries on once the task's proposals have ended."""
    traits = runner.traits.get(task.agent)
    return bool(traits and traits.resumes) and task.state != "stopped" and not task.erased


def resume_of(task: Task) -> NewTask:
    return replace(task, key=None, root=task.root or task.id, resumes=task.id)


class Work:
    """A snapshot of one request's tasks and proposals. It is false if the request has been pruned."""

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
    def audience(self) -> Audience:
        return audience_of_tasks(self.tasks)

    @property
    def ended_at(self) -> float | None:
        """When the last of its tasks and proposals ended, or None if any has yet to."""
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
