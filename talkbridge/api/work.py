"""One request as its caller sees it: the task, its proposals and its resumes, taken together."""

from collections.abc import Iterator
from typing import Literal

from talkbridge.api import speech
from talkbridge.api.wire import Rejected
from talkbridge.core import Core, Overloaded
from talkbridge.core.proposals import result_text
from talkbridge.store.tasks import NewTask, Task

WorkState = Literal["submitted", "working", "needs_approval", "completed", "failed"]

_MOST_SPOKEN = 6  # answers, results and notices that share one digest


def submit(core: Core, new: NewTask) -> Task:
    try:
        return core.tasks.submit(new)
    except Overloaded as error:
        spoken = "Too many of your requests are waiting."
        raise Rejected(429, spoken, headers={"Retry-After": "30"}, detail=str(error)) from None


def answer_text(task: Task) -> str:
    """The answer of a task that has ended, as the agent wrote it."""
    return f"Failed: {task.answer}" if task.state == "failed" else task.answer or ""


class Work:
    """A snapshot. It is false if the task has been pruned."""

    def __init__(self, core: Core, root: int) -> None:
        self._core = core
        self.tasks = core.store.tasks.with_resumes(root)
        self._rounds = [core.store.proposals.of_task(task.id) for task in self.tasks]
        self.proposals = [proposal for proposals in self._rounds for proposal in proposals]

    def __bool__(self) -> bool:
        return bool(self.tasks)

    @property
    def root(self) -> Task:
        return self.tasks[0]

    @property
    def ended_at(self) -> float | None:
        if not all(task.settled for task in self.tasks):
            return None
        return max(
            [task.ended_at or 0 for task in self.tasks] + [each.ended_at or 0 for each in self.proposals]
        )

    @property
    def state(self) -> WorkState:
        if self.ended_at:
            failed = self.tasks[-1].state == "failed" or self._endings & {"failed", "unknown", "stale"}
            return "failed" if failed else "completed"
        if any(proposal.is_open for proposal in self.proposals):
            return "needs_approval"
        return "submitted" if self.root.state == "waiting" else "working"

    @property
    def status(self) -> str:
        """How work that has ended went, in a word or two."""
        if "unknown" in self._endings:
            return "Outcome unknown."
        if self.state == "failed":
            return "Failed."
        if self._endings <= {"done"}:
            return "Done."
        return "Partly done." if "done" in self._endings else "Not run."

    @property
    def private(self) -> bool:
        settings = self._core.roster.config.agents.get(self.root.agent)
        return any(task.private for task in self.tasks) or not settings or settings.sensitivity == "private"

    @property
    def detail_url(self) -> str | None:
        urls = [task.detail_url or "" for task in reversed(self.tasks)]
        return next((url for url in urls if url.startswith(("https://", "http://"))), None)

    @property
    def text(self) -> str:
        """All that has been said, unchanged and uncut."""
        return "\n".join(text for text, _ in self._news())

    def digest(self, *, whole: bool = False) -> list[str]:
        """The same for the ear. When there is too much, good notices give way first, then the oldest."""
        news = list(self._news())
        ranked = sorted(range(len(news)), key=lambda index: (news[index][1], -index))
        lines = [speech.spoken(news[index][0], None) for index in sorted(ranked[:_MOST_SPOKEN])]
        lines = list(filter(None, lines)) or ([speech.UNSPEAKABLE] if news else [])
        return lines if whole else speech.share(lines)

    @property
    def _endings(self) -> set[str]:
        """Of the latest proposals: a resume may have mended what went wrong before them."""
        return {proposal.state for proposal in next(filter(None, reversed(self._rounds)), [])}

    def _news(self) -> Iterator[tuple[str, bool]]:
        """Each text in order, and whether it is a mere notice of success."""
        for task, proposals in zip(self.tasks, self._rounds, strict=True):
            for part in self._core.store.tasks.parts(task):
                if part.kind == "notice":
                    yield (part.text if part.ok else f"Failed: {part.text}"), bool(part.ok)
            if answer := answer_text(task):
                yield answer, False
            yield from ((result_text(proposal), False) for proposal in proposals if proposal.ended_at)
