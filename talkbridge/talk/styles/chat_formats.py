"""The layout of chat style's longer messages, as pure functions."""

from collections import defaultdict
from collections.abc import Sequence

from talkbridge.common.number_lists import write_numbers
from talkbridge.common.text import capitalised, shorten
from talkbridge.core.descriptions import answer_text
from talkbridge.core.questions import are_numbered
from talkbridge.language import Catalogue, Message, Text
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.posting.context import MOST_MENTIONS, RenderContext
from talkbridge.talk.styles.escaping import defuse_mentions, escape_markdown

UNDER_WAY = "⏳"  # starts the status of a proposal that is approved or has moved, and has not ended

_NOT_RUN = "🚫"  # starts the label of each ending that can come before a proposal is posted
_TODOS = {"pending": "○", "in_progress": "▶", "completed": "✓"}
_LAST_STEP = {"completed": "✓", "stopped": "■"}  # a stop does not show that the step failed
_LONGEST_PROGRESS = 4000


def answer(task: Task) -> Text:
    """The answer of a task that has ended, with a question's choices as a list."""
    if task.state != "completed" or not task.question or not task.question.choices:
        return answer_text(task)
    choices = task.question.choices
    bullet = "{}." if are_numbered(choices) else "-"
    lines = (f"{bullet.format(number)} {escape_markdown(each)}" for number, each in enumerate(choices, 1))
    return Message("joined.paragraphs", parts=[task.answer or "", "\n".join(lines)])


def progress(task: Task, catalogue: Catalogue, stand_in: Text = "") -> str:
    """The task's plan and step, or else `stand_in`. Once it has ended, no step reads as going on."""
    lines = [f"{_TODOS.get(todo['status'], '○')} {todo['text']}" for todo in task.plan or ()]
    step = capitalised(catalogue.render(task.step or ("" if lines else stand_in))).rstrip(".…")
    if step and not task.ended_at:
        lines.append(f"{step}…")
    elif step and not lines:
        lines.append(f"{_LAST_STEP.get(task.state, '✗')} {step}")
    return shorten("\n".join(lines), _LONGEST_PROGRESS)


def proposal(context: RenderContext, catalogue: Catalogue) -> str:
    """One message for the proposal's whole life: the terms stay, and the last paragraph changes."""
    shown, words = context.proposal, catalogue.render
    title, *fields = words(shown.outline).split("\n")
    lines = map(words, [*origin(context, catalogue), *notes(shown, catalogue)])
    how = f"{words(warning(shown))} {words(how_to_decide(shown))}".lstrip() if context.is_open(shown) else ""
    paragraphs = ["\n".join([f"**{title}**", *fields]), "\n".join(lines)]
    return with_call(paragraphs, how, context, catalogue, after=status(shown, context, catalogue))


def with_call(
    paragraphs: Sequence[str], how: str, context: RenderContext, catalogue: Catalogue, *, after: str
) -> str:
    """The paragraphs, the approvers' mentions with `how` to decide if anything is open, and then `after`.

    Only those mentions are live.
    """
    approvers, called = context.approvers, list[str]()
    if how and approvers.are_too_few and approvers.found:
        how = catalogue.render(Message("proposal_post.too_few_approvers"))
    elif how and approvers.are_too_few:
        how = catalogue.render(Message("proposal_post.no_approver"))
    elif how:
        called = [user for user in approvers.found if user != context.proposal.asker][:MOST_MENTIONS]
    *before, how, after = (defuse_mentions(text, beside=called) for text in (*paragraphs, how, after))
    call = "".join(f'@"{user}" ' for user in called) + how
    return "\n\n".join(filter(None, [*before, call, after]))


def nudge(context: RenderContext, catalogue: Catalogue) -> str:
    """Mentions those approvers who have something left to approve."""
    waiting = [each.number for each in context.subjects if context.is_open(each)]
    text = Message("escalation.nudge", count=len(waiting), numbers=write_numbers(waiting))
    return with_call([], catalogue.render(text), context, catalogue, after="")


def status(shown: StoredProposal, context: RenderContext, catalogue: Catalogue) -> str:
    """What has become of a proposal, or "" while it is open."""
    approvers = [escape_markdown(who) for who in context.approved_by.get(shown.number, ())]
    if shown.moved_from == context.post.room and not shown.ended_at:
        moved = Message("escalation.moved", room=escape_markdown(catalogue.render(context.moved_to)))
        return f"{UNDER_WAY} {catalogue.render(moved)}"
    if shown.state == "running":
        running = Message("status_post.running", approvers=approvers, command=f"stop {shown.number}")
        return f"{UNDER_WAY} {catalogue.render(running)}"
    if shown.state == "approved":
        return f"{UNDER_WAY} {catalogue.render(Message('status_post.approved', approvers=approvers))}"
    return catalogue.render(_ending(shown, approvers, catalogue)) if shown.ended_at else ""


def shows_an_ending(text: str, *, is_edited: bool = True) -> bool:
    """Whether a proposal's message says that the proposal has ended. Only the bridge may have edited it."""
    last = text.rpartition("\n\n")[2]
    return not last.startswith(UNDER_WAY) if is_edited else last.startswith(_NOT_RUN)


def _ending(ended: StoredProposal, approvers: Sequence[str], catalogue: Catalogue) -> Message:
    """The line that says how a proposal ended, with who approved it or why it did not run."""
    outcome = Message(f"outcome_label.{ended.state}")
    if approvers and ended.state not in ("denied", "expired", "withdrawn"):
        return Message("outcome_post.with_approvers", label=outcome, approvers=approvers)
    if ended.result:
        return Message(
            "outcome_post.with_reason", label=outcome, why=escape_markdown(catalogue.render(ended.result))
        )
    return Message("outcome_post.plain", label=outcome)


def origin(context: RenderContext, catalogue: Catalogue) -> list[Text]:
    """The lines on who asked, why, and who will read the result, where the room cannot see that."""
    lines: list[Text] = []
    if context.unseen_asker:
        lines.append(Message("proposal_post.asked_by", who=escape_markdown(context.unseen_asker)))
        # The asker can no longer erase a reason that stays in a message which is never edited again.
        lines += reasons([each for each in context.subjects if not each.ended_at], catalogue)
    if context.result_readers:
        lines.append(escape_markdown(catalogue.render(context.result_readers)))
    return lines


def reasons(proposals: Sequence[StoredProposal], catalogue: Catalogue) -> list[str]:
    """A line for each of the asker's reasons. One that is not for all the proposals has their numbers."""
    by_line: defaultdict[str, list[int]] = defaultdict(list)
    for each in proposals:
        if each.reason:
            line = Message("relay.reason", reason=escape_markdown(each.reason))
            by_line[catalogue.render(line)].append(each.number)
    return [
        line if len(numbers) == len(proposals) else f"**{label(write_numbers(numbers), catalogue)}** {line}"
        for line, numbers in by_line.items()
    ]


def label(name: Text, catalogue: Catalogue) -> str:
    """The name and a colon, spaced as the language has it."""
    return catalogue.render(Message("joined.label", name=name))


def notes(shown: StoredProposal, catalogue: Catalogue) -> list[Text]:
    """The lines on why a proposal was made, and on what counts as its success."""
    lines: list[Text] = []
    if shown.evidence:
        lines.append(
            Message("proposal_post.evidence", evidence=escape_markdown(catalogue.render(shown.evidence)))
        )
    if shown.verification:
        lines.append(Message("proposal_post.verification", verification=shown.verification))
    return lines


def warning(shown: StoredProposal) -> Text:
    """What sets the proposal apart from a routine one with one approver, if anything does."""
    risk = "" if shown.approval_class == "routine" else Message(f"risk.{shown.approval_class}")
    quorum = Message("proposal_post.quorum", count=shown.quorum) if shown.quorum > 1 else ""
    return Message("joined.spaces", parts=[risk, quorum]) if risk and quorum else risk or quorum


def how_to_decide(shown: StoredProposal) -> Message:
    if shown.approval_class == "routine":
        return Message("proposal_post.approve_by_reaction", command=f"go {shown.number}")
    return Message("proposal_post.approve_by_reply", command=f"go {shown.number} {shown.confirm_phrase}")
