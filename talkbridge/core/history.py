"""A chat's history: what happened in it, as far as a task may draw on that.

Past a limit it gives way by a third at once, and the store remembers how. So between two such steps each
history begins with the one before, which a model's server has in its cache.
"""

import json
import sqlite3
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile

from talkbridge.boundary import PastTurn
from talkbridge.core.privacy import audience_of_result, may_draw_on, narrowed_to_asker
from talkbridge.language import english
from talkbridge.sdk.attachment import Attached
from talkbridge.sdk.outputs import ToolRound
from talkbridge.sdk.request import TurnKind
from talkbridge.store import Store
from talkbridge.store.audience import Audience, ListedFolder
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.store.texts import from_column

MOST_TASKS = 30
MOST_CHARACTERS = 60_000

_KEPT = 2 / 3  # of a limit, once it has been passed
_ABRIDGED_TEXT = 2000  # characters
_ABRIDGED_RESULT = 300

# These are for agents, which get English.
_ERASED = "(This answer was erased.)"  # with no turn in its place, the request would look unanswered
_STOPPED = "(The user stopped this before it finished.)"
_NO_ANSWER = "(No answer was given.)"
_STANDINGS = {
    "pending": "waits for approval, and has not run",
    "held": "waits for approval, and has not run",
    "approved": "is approved, and about to run",
    "running": "is running",
    "done": "was approved, and ran",
    "failed": "was approved, and failed",
    "unknown": "was approved, and may or may not have taken effect",
    "denied": "was denied, and did not run",
    "expired": "expired, and did not run",
    "withdrawn": "was withdrawn, and did not run",
    "stale": "was approved, but did not run",
}

_audience = lru_cache(maxsize=64)(Audience.from_json)


@dataclass(frozen=True, slots=True)
class History:
    """The turns of a chat, oldest first."""

    turns: list[PastTurn]
    is_cut: bool
    """Whether earlier turns have given way."""
    task: Task
    """The task, which is now as private and as personal as its turns."""


def history_for(task: Task, store: Store, *, is_alone: bool = False) -> History:
    """The history that the task is given. If that has passed a limit, it first gives way.

    Where the asker `is_alone`, it has their private turns too, and the task becomes private.
    """
    latest = store.history.before(task, MOST_TASKS + 1)
    rows = list(takewhile(_is_remembered, latest))
    is_cut = len(rows) < len(latest) and not latest[len(rows)]["forgotten"]
    ids, own = {row["id"] for row in rows}, narrowed_to_asker(task)
    audiences = (_audience(row["audience"]) for row in rows if not row["erased"])
    if is_alone and any(each.kind == own.kind and own.narrowed(each) == own for each in audiences):
        task = store.tasks.narrow(task, own)
    # A resume goes with its request, which `new` may have taken out.
    turns = {
        row["id"]: _turns(row, task, store) if not row["resumes"] or row["root"] in ids else []
        for row in rows
    }
    sizes = {task_id: sum(map(_size, its_turns)) for task_id, its_turns in turns.items()}
    if len(rows) > MOST_TASKS or sum(sizes.values()) > MOST_CHARACTERS:
        with store.transaction(synced=False):
            _give_way(rows, sizes, task, store)
        return history_for(task, store)
    if any(row["personal"] and turns[row["id"]] for row in rows) or store.tasks.can_see_personal_post(task):
        task = store.tasks.inherit_personal(task)
    return History([turn for row in reversed(rows) for turn in turns[row["id"]]], is_cut, task)


def folders_in_history(task: Task, store: Store) -> set[ListedFolder]:
    """The folders of the team's documents that the turns before the task drew on."""
    rows = takewhile(_is_remembered, store.history.before(task, MOST_TASKS + 1))
    return {folder for row in rows for folder in _audience(row["audience"]).folders}


def may_recall(task: Task, earlier: Task) -> bool:
    """Whether the task may read the files of this other one."""
    is_before = task.chat is not None and earlier.chat == task.chat and earlier.id < task.id
    return is_before and not earlier.forgotten and may_draw_on(task, earlier.audience)


def _is_remembered(row: sqlite3.Row) -> bool:
    return not row["forgotten"] and row["in_history"] != "dropped"


def _give_way(rows: list[sqlite3.Row], sizes: dict[int, int], task: Task, store: Store) -> None:
    """Bring the history well within its limits. Abridge what is oldest and largest, then drop the oldest."""
    kept = rows[: round(MOST_TASKS * _KEPT)] if len(rows) > MOST_TASKS else list(rows)

    def is_too_large() -> bool:
        return sum(sizes[row["id"]] for row in kept) > MOST_CHARACTERS * _KEPT

    for _, row in sorted(enumerate(kept, 1), key=lambda aged: -aged[0] * sizes[aged[1]["id"]]):
        if is_too_large() and row["in_history"] == "whole" and sizes[row["id"]] > _ABRIDGED_TEXT:
            store.history.abridge(row["id"], list(map(_abridged_round, store.history.rounds(row["id"]))))
            [abridged] = store.history.before(replace(task, id=row["id"] + 1), 1)
            sizes[row["id"]] = sum(map(_size, _turns(abridged, task, store)))
    while is_too_large():
        kept.pop()
    for row in rows[len(kept) :]:
        store.history.drop(row["id"])


def _turns(row: sqlite3.Row, task: Task, store: Store) -> list[PastTurn]:
    """One earlier task: its request, its answer or why it has none, and each of its proposals."""
    if row["erased"] == "request" or row["state"] == "waiting":
        return []
    if not may_draw_on(task, _audience(row["audience"])):
        return []
    fit = _abridged if row["in_history"] == "abridged" else str
    at, message_id = row["at"], row["message_id"]
    # A task that still runs may yet turn out to be private.
    rounds = "" if row["state"] == "running" else row["rounds"] or ""
    said = _ending(row)
    if row["has_proposals"]:
        said += [("proposal", _proposal(each, task, store)) for each in store.proposals.of_task(row["id"])]
    if rounds and not said:
        said = [("message", _NO_ANSWER)]
    turns = [
        PastTurn("agent", fit(text), kind, at, message_id, row["id"], "" if index else rounds)
        for index, (kind, text) in enumerate(said)
    ]
    if row["resumes"]:
        return turns
    quote = row["quote"] and fit(row["quote"])
    asked = PastTurn("user", fit(row["text"]), "message", at, message_id, row["id"], "", quote, _files(row))
    return [asked, *turns]


def _ending(row: sqlite3.Row) -> list[tuple[TurnKind, str]]:
    answer = english(from_column(row["answer"]) or "")
    if row["state"] == "stopped":
        return [("stop", _STOPPED)]
    if row["state"] == "failed":
        return [("failure", f"(This failed: {answer})" if answer else "(This failed.)")]
    if answer or (row["erased"] and not row["resumes"]):
        return [("message", answer or _ERASED)]
    return []


def _proposal(proposal: StoredProposal, task: Task, store: Store) -> str:
    readers = audience_of_result(proposal, store.tasks.proposers(proposal.number), task.room)
    result = english(proposal.result or "") if not proposal.agents_words or may_draw_on(task, readers) else ""
    standing = _STANDINGS[proposal.state] + (f": {_abridged(result)}" if result else ".")
    return f'(Proposal {proposal.number}, "{_abridged(english(proposal.title))}", {standing})'


def _files(row: sqlite3.Row) -> list[Attached]:
    files = json.loads(row["files"]) if row["files"] != "[]" else ()
    return [Attached(file["name"], file["media_type"], file["size"], file["voice"]) for file in files]


def _size(turn: PastTurn) -> int:
    return len(turn.text) + len(turn.quote or "") + len(turn.rounds)


def _abridged(text: str, limit: int = _ABRIDGED_TEXT) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n(The other {len(text) - limit:,} characters are left out.)"


def _abridged_round(round_: ToolRound) -> ToolRound:
    calls = [
        replace(
            call,
            arguments=call.arguments if len(call.arguments) <= _ABRIDGED_TEXT else '{"left_out": true}',
            result=_abridged(call.result, _ABRIDGED_RESULT),
        )
        for call in round_.calls
    ]
    return ToolRound(calls, _abridged(round_.text, _ABRIDGED_RESULT))
