"""`talkbridge tasks`: lists requests, or explains one."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import typer

from talkbridge.cli import details
from talkbridge.cli.options import (
    LARGEST_NUMBER,
    AgentOption,
    ConfigOption,
    JsonOption,
    SinceOption,
    UserOption,
    open_state,
    parse_since,
    room_names,
)
from talkbridge.cli.terminal import duration, fail, local_time, plain
from talkbridge.common.clock import DAY
from talkbridge.core import Work
from talkbridge.store import Store, reports, retention

NEWEST = 50

_ID = re.compile(r"\W*(?:error\W*)?([tp]?)\s*([0-9]{1,18})\W*", re.IGNORECASE)


def tasks(
    id: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]", help="A task, as in t12 or 12, or a proposal, as in p3."),
    ] = None,
    since: SinceOption = None,
    user: UserOption = None,
    agent: AgentOption = None,
    last: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, max=LARGEST_NUMBER, help=f"Only the newest N. Without --since: {NEWEST}."
        ),
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List requests, or explain one: an error in a room ends with its ID.

    Only an ID shows what was asked and answered.
    """
    if id and (since or user or agent or last is not None):
        fail("an ID does not go with --since, --user, --agent or --last: give one or the other")
    with open_state(config) as (settings, store):
        names = room_names(settings, store)
        if id:
            described = _explain(" ".join(id), store, names)
            print(
                json.dumps(described, indent=2)
                if as_json
                else "\n".join(map(plain, details.lines(described)))
            )
            return
        limit = last if last is not None else -1 if since else NEWEST
        roots = reports.requests(
            store.database, since=parse_since(since), user=user, agent=agent, limit=limit
        )
        works = filter(None, (Work(store, root) for root in roots))  # one may have been pruned since
        (_print_json if as_json else _print_lines)(_summary(work, store, names) for work in works)
    if not roots and not as_json:
        print("No tasks.", file=sys.stderr)
    elif last is None and len(roots) == limit:
        print(f"These are the newest {NEWEST}. For more, give --since or --last.", file=sys.stderr)


def _explain(text: str, store: Store, names: Mapping[str, str]) -> dict[str, Any]:
    """The details of the task or proposal that the text names, as in t12, 12 or p3."""
    if not (match := _ID.fullmatch(text)):
        fail(f"{text} is no ID: write a task as t12 or 12, and a proposal as p3")
    kind, number = "proposal" if match[1].lower() == "p" else "task", int(match[2])
    task = store.tasks.get(number) if kind == "task" else None
    proposal = store.proposals.get(number) if kind == "proposal" else None
    if not (task or proposal):
        fail(f"there is no {kind} {number}: finished work is kept for {retention.WORK / DAY:.0f} days")
    return details.describe(store, names, [task] if task else store.tasks.proposers(number), proposal)


def _summary(work: Work, store: Store, names: Mapping[str, str]) -> dict[str, Any]:
    """One request's row in the list. It has nothing that anyone said, not even an error's text."""
    root = work.root
    tools = [use for task in work.tasks for use in store.usage.tools(task.id)]
    tokens = [usage for task in work.tasks for usage in store.usage.tokens(task.id)]
    return {
        **details.heading(work, names),
        "seconds": root.ended_at and round(root.ended_at - root.created_at, 3),
        "tools": [{"tool": use.tool, "failed": use.error is not None} for use in tools],
        "input_tokens": sum(usage.input_tokens for usage in tokens),
        "output_tokens": sum(usage.output_tokens for usage in tokens),
        "proposals": [proposal.number for proposal in work.proposals],
        "errors": [f"t{task.id}" for task in work.tasks if task.error]
        + [f"p{proposal.number}" for proposal in work.proposals if proposal.error],
    }


def _print_json(summaries: Iterable[dict[str, Any]]) -> None:
    """Print a JSON array an item at a time, since there may be a million."""
    print("[", end="")
    for place, summary in enumerate(summaries):
        print("," if place else "", "\n  ", json.dumps(summary), sep="", end="")
    print("\n]")


def _print_lines(summaries: Iterable[dict[str, Any]]) -> None:
    for row in summaries:
        tools = Counter(use["tool"] + ("(failed)" if use["failed"] else "") for use in row["tools"])
        facts = {
            "user": row["user"],
            "agent": row["agent"],
            "channel": row["channel"],
            "room": row["room_name"] or row["room"],
            "tools": ",".join(tool if calls == 1 else f"{tool}*{calls}" for tool, calls in tools.items()),
            "tokens": row["input_tokens"] + row["output_tokens"],
            "proposals": ",".join(f"p{number}" for number in row["proposals"]),
            "errors": ",".join(row["errors"]),
        }
        task, took = f"t{row['id']}", "-" if row["seconds"] is None else duration(row["seconds"])
        known = " ".join(f"{name}={value}" for name, value in facts.items() if value)
        print(plain(f"{local_time(row['created_at'])}  {task:>5} {row['state']:<14} {took:>7}  {known}"))
