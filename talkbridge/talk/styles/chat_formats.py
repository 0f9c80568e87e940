"""The layout of chat style's longer messages, as pure functions."""

from talkbridge.common.text import capitalised, shorten
from talkbridge.core.descriptions import answer_text
from talkbridge.core.questions import are_numbered
from talkbridge.language import Catalogue, Message, Text
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.posting.context import MOST_MENTIONS, RenderContext
from talkbridge.talk.styles.escaping import defuse_mentions, escape_markdown

_TODOS = {"pending": "○", "in_progress": "▶", "completed": "✓"}
_LONGEST_PROGRESS = 4000


def answer(task: Task) -> Text:
    """The answer of a task that has ended, with a question's choices as a list."""
    if task.state != "completed" or not task.question or not task.question.choices:
        return answer_text(task)
    choices = task.question.choices
    bullet = "{}." if are_numbered(choices) else "-"
    lines = (f"{bullet.format(number)} {escape_markdown(each)}" for number, each in enumerate(choices, 1))
    return Message("joined.paragraphs", parts=[task.answer or "", "\n".join(lines)])


def progress(task: Task, catalogue: Catalogue) -> str:
    """The task's plan and step. Once it has ended, the step no longer reads as going on."""
    lines = [f"{_TODOS.get(todo['status'], '○')} {todo['text']}" for todo in task.plan or ()]
    step = capitalised(catalogue.render(task.step or "")).rstrip(".…")
    if task.step and not task.ended_at:
        lines.append(f"{step}…")
    elif task.step and not lines:
        lines.append(f"{'✓' if task.state == 'completed' else '✗'} {step}")
    return shorten("\n".join(lines), _LONGEST_PROGRESS)


def proposal(context: RenderContext, catalogue: Catalogue) -> str:
    """One message for the proposal's whole life: the terms stay, and the last paragraph changes.

    Only the mentions of the approvers are live.
    """
    shown, approvers, words = context.proposal, context.approvers, catalogue.render
    title, *fields = words(shown.outline).split("\n")
    called: list[str] = []
    if shown.ended_at:
        last = words(ending(context, catalogue))
    elif approvers.are_too_few and approvers.found:
        last = words(Message("proposal_post.too_few_approvers"))
    elif approvers.are_too_few:
        last = words(Message("proposal_post.no_approver"))
    else:
        called = [user for user in approvers.found if user != shown.asker][:MOST_MENTIONS]
        last = f"{words(_warning(shown))} {words(_how_to_decide(shown))}".lstrip()
    parts = ("\n".join([f"**{title}**", *fields]), "\n".join(map(words, _notes(context, catalogue))), last)
    paragraphs = [defuse_mentions(text, beside=called) for text in parts if text]
    paragraphs[-1] = "".join(f'@"{user}" ' for user in called) + paragraphs[-1]
    return "\n\n".join(paragraphs)


def ending(context: RenderContext, catalogue: Catalogue) -> Message:
    """The line that says how a proposal ended, with who approved it or why it did not run."""
    ended = context.proposal
    label = Message(f"outcome_label.{ended.state}")
    if context.approved_by and ended.state not in ("denied", "expired", "withdrawn"):
        approvers = [escape_markdown(who) for who in context.approved_by]
        return Message("outcome_post.with_approvers", label=label, approvers=approvers)
    if ended.result:
        return Message(
            "outcome_post.with_reason", label=label, why=escape_markdown(catalogue.render(ended.result))
        )
    return Message("outcome_post.plain", label=label)


def _notes(context: RenderContext, catalogue: Catalogue) -> list[Text]:
    """The lines between a proposal's terms and its last paragraph."""
    shown = context.proposal
    notes: list[Text] = []
    if context.unseen_asker:
        notes.append(Message("proposal_post.asked_by", who=escape_markdown(context.unseen_asker)))
    if context.result_readers:
        notes.append(escape_markdown(catalogue.render(context.result_readers)))
    if shown.evidence:
        notes.append(
            Message("proposal_post.evidence", evidence=escape_markdown(catalogue.render(shown.evidence)))
        )
    if shown.verification:
        notes.append(Message("proposal_post.verification", verification=shown.verification))
    return notes


def _warning(shown: StoredProposal) -> Text:
    """A sentence on what sets the proposal apart from a routine one with one approver, if anything does."""
    if shown.approval_class == "routine":
        return Message("proposal_post.quorum", count=shown.quorum) if shown.quorum > 1 else ""
    risk = Message(f"approval_class.{shown.approval_class}")
    if shown.quorum > 1:
        return Message("proposal_post.risk_and_quorum", risk=risk, count=shown.quorum)
    return Message("proposal_post.risk", risk=risk)


def _how_to_decide(shown: StoredProposal) -> Message:
    if shown.approval_class == "routine":
        return Message("proposal_post.approve_by_reaction", command=f"go {shown.number}")
    return Message("proposal_post.approve_by_reply", command=f"go {shown.number} {shown.confirm_phrase}")
