"""What every channel says of a task or a proposal, before it is fitted to a room or an ear."""

import re
from collections.abc import Sequence

from talkbridge.common.text import FENCE, followed_by, sentence
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task

RESULT_WINDOW = 15  # Snag waits 20 s for the answer to a decision

# Snag says "Approved." before it reads the result, so bad news has to lead.
_LEADS = {"done": "", "failed": "Failed:", "unknown": "Outcome unknown:"}
_PLAIN_BLOCK = re.compile(r"^(`{3,})\n(.*?)\n\1$", re.MULTILINE | re.DOTALL)


def answer_text(task: Task) -> str:
    """The answer of a task that has ended, with a question's choices as they would be spoken."""
    if task.state == "stopped":
        return "Stopped."
    if task.state == "failed":
        return f"Failed: {reason_text(task)}"
    choices = task.question.choices if task.question else ()
    return "\n".join(filter(None, [task.answer, f"Say {listed(choices, 'or')}." if choices else ""]))


def reason_text(task: Task) -> str:
    return _with_id(task.answer or "", f"t{task.id}" if task.error else None)


def stand_in(proposals: Sequence[StoredProposal], *, said_more: bool) -> str:
    """For someone who waits for an answer, when the agent has given none."""
    if under_way := [proposal for proposal in proposals if proposal.state in ("approved", "running")]:
        if len(under_way) == len(proposals):
            return under_way_text(under_way[0])
        proposals = [proposal for proposal in proposals if proposal not in under_way]
    if proposals:
        return f"That needs approval: proposal {', '.join(str(proposal.number) for proposal in proposals)}."
    return "Finished." if said_more else "The agent finished without an answer."


def under_way_text(proposal: StoredProposal) -> str:
    return f"That is approved and under way: {proposal.title}. I'll tell you how it ends."


def result_text(proposal: StoredProposal, *, aloud: bool = False) -> str:
    """What a person is told once the proposal has ended. `aloud` opens code blocks, which Snag skips."""
    result = proposal.result or ("" if proposal.state == "done" else "the details are private.")
    if aloud:
        result = _PLAIN_BLOCK.sub(r"\2", result)
    text = followed_by(
        _LEADS.get(proposal.state, "Not run:"), _with_id(result, proposal.error and f"p{proposal.number}")
    )
    if proposal.verified:
        return followed_by(_ended(text), f"Verified: {proposal.verification}.")
    return text or "It's done."


def still_needed(count: int) -> str:
    return "It needs one more approver." if count == 1 else f"It needs {count} more approvers."


def listed(items: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _with_id(text: str, error_id: str | None) -> str:
    """`talkbridge tasks ID` explains it."""
    return followed_by(_ended(text), f"(error {error_id})") if error_id else text


def _ended(text: str) -> str:
    return text if text.endswith(FENCE) else sentence(text)
