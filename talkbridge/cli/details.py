"""The details of one request, for `talkbridge tasks ID`: first as JSON data, then as lines."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from talkbridge.cli.terminal import duration, local_time
from talkbridge.core import Work
from talkbridge.language import english
from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task

_LABEL = 12  # columns
_ERASED = {"answer": "its answer", "quote": "its quote and its answer", "request": "all that was said"}


def heading(work: Work, names: Mapping[str, str]) -> dict[str, Any]:
    """The facts about a request that the list and the details share. `names` has rooms' names by token."""
    root = work.root
    return {
        "id": root.id,
        "created_at": root.created_at,
        "state": "stopped" if work.ended_at and work.tasks[-1].state == "stopped" else work.state,
        "user": root.user,
        "agent": root.agent,
        "channel": root.origin.channel,
        "room": root.room,
        "room_name": names.get(root.room or ""),
    }


def describe(
    store: Store, names: Mapping[str, str], tasks: Sequence[Task], proposal: StoredProposal | None = None
) -> dict[str, Any]:
    """The first task's request, with all its tasks and proposals, as JSON data.

    For a `proposal`, `tasks` are those that made it: several if equal ones were merged, or none if pruned.
    """
    details: dict[str, Any] = {
        "request": None,
        "tasks": [],
        "also_proposed_by": [task.id for task in tasks[1:]],
    }
    proposals = [proposal] if proposal else []
    if tasks and (work := Work(store, tasks[0].root or tasks[0].id)):
        root, proposals = work.root, work.proposals
        said = {"text": root.text, "quote": root.quote, "files": [file.name for file in root.files]}
        details["request"] = (
            heading(work, names) | said | {"private": work.audience.is_private, "erased": root.erased}
        )
        details["tasks"] = [_task(store, *pair) for pair in zip(work.tasks, work.rounds, strict=True)]
    return details | {"proposals": [_proposal(store, each) for each in proposals]}


def _task(store: Store, task: Task, proposals: Sequence[StoredProposal]) -> dict[str, Any]:
    kept = ("id", "resumes", "state", "attempts", "created_at", "started_at", "ended_at")
    return {name: getattr(task, name) for name in kept} | {
        "answer": task.answer and english(task.answer),
        "error": task.error,
        "tools": [asdict(use) for use in store.usage.tools(task.id)],
        "usage": [asdict(usage) for usage in store.usage.tokens(task.id)],
        "proposals": [proposal.number for proposal in proposals],
    }


def _proposal(store: Store, proposal: StoredProposal) -> dict[str, Any]:
    kept = ("number", "state", "approval_class", "quorum", "error", "created_at", "decided_at", "ended_at")
    return {name: getattr(proposal, name) for name in kept} | {
        "evidence": english(proposal.evidence),
        "result": proposal.result and english(proposal.result),
        "action": english(proposal.title),
        "fields": json.loads(proposal.fields),
        "approved_by": [approval.user for approval in store.proposals.approvals(proposal.number)],
    }


def lines(details: Mapping[str, Any]) -> Iterator[str]:
    """The details as lines, in order of events.

    What someone said is indented, so it cannot pass for a heading.
    """
    proposals = {proposal["number"]: proposal for proposal in details["proposals"]}
    if request := details["request"]:
        yield from _request_lines(request)
    for task in details["tasks"]:
        yield from _task_lines(task)
        for number in task["proposals"]:
            if number in proposals:
                yield from _proposal_lines(proposals.pop(number))
    for proposal in proposals.values():
        yield from _proposal_lines(proposal)
    if others := details["also_proposed_by"]:
        yield "Also proposed by " + ", ".join(f"t{task}" for task in others)


def _request_lines(request: Mapping[str, Any]) -> Iterator[str]:
    room = request["room_name"] or request["room"]
    yield f"Request to {request['agent']}: {request['state']}" + (" (private)" if request["private"] else "")
    yield from _item("from", request["user"])
    yield from _item("through", request["channel"] + (f", room {room}" if room else ""))
    yield from _item("at", str(local_time(request["created_at"])))
    yield from _item("erased", _ERASED.get(request["erased"]))
    yield from _item("text", request["text"])
    yield from _item("quote", request["quote"])
    yield from _item("files", ", ".join(request["files"]))


def _task_lines(task: Mapping[str, Any]) -> Iterator[str]:
    resumes = f", which resumes t{task['resumes']}" if task["resumes"] else ""
    yield f"Task t{task['id']}{resumes}: {task['state']}"
    yield from _item("waited", _between(task["created_at"], task["started_at"]))
    yield from _item("ran for", _between(task["started_at"] or task["created_at"], task["ended_at"]))
    yield from _item("attempts", str(task["attempts"]) if task["attempts"] > 1 else None)
    for use in task["tools"]:
        yield from _item("tool", use["tool"] + ("" if use["error"] is None else f": {use['error']}"))
    for usage in task["usage"]:
        tokens = f"{usage['input_tokens']:,} in, {usage['output_tokens']:,} out"
        yield from _item("tokens", f"{usage['model']}: {tokens}")
    yield from _item("answer" if task["state"] == "completed" else "reason", task["answer"])
    yield from _item("error", task["error"])


def _proposal_lines(proposal: Mapping[str, Any]) -> Iterator[str]:
    fields = {name: value for name, value in proposal["fields"].items() if name != "target"}
    quorum = f", needs {proposal['quorum']} approvers" if proposal["quorum"] > 1 else ""
    yield f"Proposal p{proposal['number']}: {proposal['state']}"
    yield from _item("action", f"{proposal['action']} ({proposal['approval_class']}{quorum})")
    yield from _item("fields", json.dumps(fields, ensure_ascii=False) if fields else None)
    yield from _item("evidence", proposal["evidence"])
    yield from _item("approvers", ", ".join(proposal["approved_by"]))
    yield from _item("open for", _between(proposal["created_at"], proposal["decided_at"]))
    yield from _item("ended", proposal["ended_at"] and str(local_time(proposal["ended_at"])))
    yield from _item("result", proposal["result"])
    yield from _item("error", proposal["error"])


def _between(start: float, end: float | None) -> str | None:
    return None if end is None else duration(end - start)


def _item(label: str, text: str | None) -> Iterator[str]:
    """A label and its text, over as many lines as the text has. Nothing if there is no text."""
    for place, line in enumerate((text or "").expandtabs(4).splitlines()):
        yield f"  {'' if place else label:<{_LABEL - 2}}{line}"
