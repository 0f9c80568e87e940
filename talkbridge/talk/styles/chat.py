"""Chat style, as pure functions: messages for people who read Talk."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from talkbridge.boundary import Traits
from talkbridge.common.text import capitalised, shorten
from talkbridge.core.descriptions import answer_text, listed
from talkbridge.core.questions import are_numbered
from talkbridge.language import Message, Text
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.styles.base import ApprovalForm, Style
from talkbridge.talk.styles.escaping import defuse_mentions, escape_markdown

WORKING = "👀"
NOTED = "✅"  # on a message that needs no other answer
MOST_MENTIONS = 5
TELL_ADMIN = "Tell your admin."

_ENDINGS = {
    "done": "✅ Done",
    "failed": "❌ Failed",
    "unknown": "❓ Outcome unknown",
    "stale": "🚫 Not run",
    "denied": "🚫 Not run",
    "expired": "🚫 Expired",
    "withdrawn": "🚫 Withdrawn",
}
_TODOS = {"pending": "○", "in_progress": "▶", "completed": "✓"}
_LONGEST_PROGRESS = 4000
_GO = re.compile(r"\bgo\W{1,3}([0-9]{1,9})\b", re.IGNORECASE)
_HOW_TO_APPROVE = re.compile(
    r"to approve\W{1,3}(?:react|reply)\b.{0,40}?\bgo\W{1,3}([0-9]{1,9})\b", re.IGNORECASE
)
_WORDS = (
    "`pending` lists the open proposals, `stop` stops what I am doing for you, and `new` forgets this chat."
)


@dataclass(frozen=True, slots=True)
class Approvers:
    """The members of a proposal's room who may approve it."""

    found: Sequence[str] = ()
    are_too_few: bool = False
    """For its quorum. False if that could not be told."""


def answer(task: Task) -> str:
    if task.state != "completed" or not task.question or not task.question.choices:
        return answer_text(task)
    choices = task.question.choices
    bullet = "{}." if are_numbered(choices) else "-"
    lines = (f"{bullet.format(number)} {escape_markdown(each)}" for number, each in enumerate(choices, 1))
    return "\n".join([task.answer or "", "", *lines])


def progress(task: Task) -> str:
    """The task's plan and step. Once it has ended, the step no longer reads as going on."""
    lines = [f"{_TODOS.get(todo['status'], '○')} {todo['text']}" for todo in task.plan or ()]
    if task.step and not task.ended_at:
        lines.append(f"{capitalised(task.step).rstrip('.…')}…")
    elif task.step and not lines:
        lines.append(f"{'✓' if task.state == 'completed' else '✗'} {capitalised(task.step).rstrip('.…')}")
    return shorten("\n".join(lines), _LONGEST_PROGRESS)


def proposal(
    shown: StoredProposal,
    *,
    asker: str | None,
    approvers: Approvers,
    approved_by: Sequence[str],
    readers: str = "",
) -> str:
    """One message for the proposal's whole life: the terms stay, and the last line changes.

    Only the mentions of `approvers` are live.
    """
    title, *fields = shown.outline.split("\n")
    notes = [f"Asked by {escape_markdown(asker)}."] if asker else []
    notes += [escape_markdown(readers)] if readers else []
    notes += [f"Why: {escape_markdown(shown.evidence)}"] if shown.evidence else []
    notes += [f"Success means: {shown.verification}"] if shown.verification != "not checked" else []
    terms = "\n".join([f"**{title}**", *fields])
    called = (
        []
        if shown.ended_at or approvers.are_too_few
        else [user for user in approvers.found if user != shown.asker][:MOST_MENTIONS]
    )
    if shown.ended_at:
        last = ending(shown, approved_by)
    elif approvers.are_too_few:
        who = "too few people" if approvers.found else "nobody"
        last = f"This needs approval, and {who} here may give it. {TELL_ADMIN}"
    else:
        last = _how_to_decide(shown)
    paragraphs = [defuse_mentions(text, beside=called) for text in (terms, "\n".join(notes), last) if text]
    paragraphs[-1] = "".join(f'@"{user}" ' for user in called) + paragraphs[-1]
    return "\n\n".join(paragraphs)


def headline(shown: StoredProposal) -> str:
    """What will be done, with every field, on one line."""
    return shown.outline if "\n" not in shown.outline else shown.title


def ending(ended: StoredProposal, approved_by: Sequence[str]) -> str:
    lead = _ENDINGS[ended.state]
    if ended.state in ("denied", "expired", "withdrawn") or not approved_by:
        return f"{lead}: {escape_markdown(ended.result)}" if ended.result else f"{lead}."
    return f"{lead}. Approved by {escape_markdown(listed(approved_by))}."


def how_to_approve(shown: StoredProposal) -> str:
    if shown.approval_class == "routine":
        return f"react with 👍 or say `go {shown.number}`"
    return f"reply to the proposal with `go {shown.number} {shown.confirm_phrase}`"


def hint(shown: StoredProposal) -> str:
    """The answer to an approval that does not count as one."""
    if shown.approval_class == "routine":
        return f"That did not count. To approve it, {how_to_approve(shown)}. To deny it, react with 👎."
    return f"That did not count. Use Reply on the proposal itself, and say `{shown.confirm_phrase}`."


def copied_number(text: str) -> int | None:
    """The number in a message that has the very sentence of a proposal, as a forgery would."""
    sentence = _HOW_TO_APPROVE.search(text)
    return int(sentence[1]) if sentence else None


def imitated_number(text: str) -> int | None:
    """The number of the proposal that a reader could take this message for."""
    go = _GO.search(text)
    return int(go[1]) if go and ("👍" in text or "👎" in text or "to approve" in text.lower()) else None


def help_text(traits: Traits) -> str:
    examples = [f"- {escape_markdown(example)}" for example in traits.examples]
    examples = ["For example:", *examples] if examples else []
    return "\n\n".join(filter(None, [traits.description, "\n".join(examples), _WORDS]))


def pending(proposals: Sequence[tuple[StoredProposal, str | None]]) -> str:
    """Each proposal comes with its link, if it has been posted."""
    lines = [
        f"- {headline(each)} ({f'[proposal {each.number}]({link})' if link else f'proposal {each.number}'})"
        for each, link in proposals
    ]
    return "\n".join(lines) or "Nothing is waiting for a decision."


def _how_to_decide(shown: StoredProposal) -> str:
    needs = [] if shown.approval_class == "routine" else [f"is {shown.approval_class}"]
    needs += [f"needs {shown.quorum} approvers"] if shown.quorum > 1 else []
    warning = f"This {listed(needs)}. " if needs else ""
    return f"{warning}To approve, {how_to_approve(shown)}. To deny, react with 👎."


class ChatStyle(Style):
    edits_proposals = True

    def objection(
        self, proposal: StoredProposal, form: ApprovalForm, rest: str, *, is_reply: bool, quotes: bool
    ) -> Text | None:
        # Every message of a thread has its first one as the parent, so a "yes" there may mean anything.
        is_clear = form != "unclear" and (form != "answer" or quotes)
        is_routine = proposal.approval_class == "routine"
        if is_clear and ((is_reply and proposal.is_confirmed_by(rest)) or (is_routine and not rest)):
            return None
        if is_routine:
            return Message("proposal_post.hint_reaction", command=f"go {proposal.number}")
        return Message("proposal_post.hint_reply", phrase=proposal.confirm_phrase)
