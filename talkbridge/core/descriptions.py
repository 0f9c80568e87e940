"""What every channel says of a task or a proposal, before a style or the API puts it into words."""

import re
from collections.abc import Sequence
from typing import cast

from talkbridge.language import Message, Text, english
from talkbridge.store.origin import Origin
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task

RESULT_WINDOW = 15  # seconds that a phone's approval waits for the result, since Snag gives up after 20

_PLAIN_BLOCK = re.compile(r"^(`{3,})\n(.*?)\n\1$", re.MULTILINE | re.DOTALL)


def answer_text(task: Task) -> Text:
    """What a task that has ended says, with a question's choices as they are spoken. It may be empty."""
    if task.state == "stopped":
        return Message("task_answer.stopped")
    if task.state == "failed" and task.origin is Origin.ALERT and "alerts" in task.context:
        return Message("task_answer.failed_on_alert", reason=reason_text(task))
    if task.state == "failed":
        return Message("task_answer.failed", reason=reason_text(task))
    if not (task.question and task.question.choices):
        return task.answer or ""
    choices = Message("task_answer.choices", choices=task.question.choices)
    return Message("joined.lines", parts=[task.answer or "", choices])


def reason_text(task: Task) -> Text:
    """Why a task failed or was stopped."""
    return _with_error_id(task.answer or "", f"t{task.id}" if task.error else None)


def default_answer(proposals: Sequence[StoredProposal], *, said_more: bool) -> Message:
    """What someone who waits is told when the agent gave no answer. `said_more`: it gave a card or such."""
    if not proposals:
        return Message("task_answer.finished") if said_more else Message("task_answer.none")
    if others := [str(each.number) for each in proposals if each.state not in ("approved", "running")]:
        return Message("task_answer.needs_approval", numbers=others)
    return under_way_text(proposals[0])


def under_way_text(proposal: StoredProposal) -> Message:
    return Message("task_answer.under_way", title=proposal.title)


def headline(proposal: StoredProposal) -> Text:
    """The outline on one line. An ellipsis stands for a text of several lines, and for folded fields."""
    outline = proposal.outline
    if "\n" not in english(outline):
        return outline
    if proposal.prepared:
        return proposal.title
    parts = outline.arguments["parts"] if isinstance(outline, Message) else outline.split("\n")
    lead, *items = cast(Sequence[Text], parts)
    fields = [_on_one_line(item) for item in items if isinstance(item, str)]
    return Message("headline.with_fields", lead=lead, fields=fields + ["…"] * (len(fields) < len(items)))


def _on_one_line(item: str) -> str:
    first, more, _ = item.partition("\n")
    return first.lstrip().removeprefix("- ") + (" …" if more else "")


def result_text(proposal: StoredProposal, *, aloud: bool = False) -> Text:
    """What a person is told once the proposal has ended. `aloud` opens code blocks, which Snag skips."""
    text = result_details(proposal, aloud=aloud)
    if proposal.state == "failed":
        return Message("action_result.failed", result=text)
    if proposal.state == "unknown":
        return Message("action_result.unknown", result=text)
    if proposal.state != "done":
        return Message("action_result.not_run", result=text)
    if proposal.verified:
        return Message("action_result.verified", result=text, verification=verification_text(proposal))
    return text or Message("action_result.done")


def result_details(proposal: StoredProposal, *, aloud: bool = False) -> Text:
    """What the action said, or why it did not run, with no word on whether that is good news."""
    result = proposal.result or ("" if proposal.state == "done" else Message("action_result.private"))
    if aloud:
        result = _PLAIN_BLOCK.sub(r"\2", english(result))
    return _with_error_id(result, f"p{proposal.number}" if proposal.error else None)


def verification_text(proposal: StoredProposal) -> Text:
    """What is checked after the action has run, or that nothing is."""
    return proposal.verification or Message("action_result.not_checked")


def still_needed(count: int) -> Message:
    return Message("quorum.still_needed", count=count)


def _with_error_id(text: Text, error_id: str | None) -> Text:
    """The text with the id under which `talkbridge tasks ID` shows the admin the error."""
    return Message("task_answer.with_error_id", text=text, id=error_id) if error_id else text
