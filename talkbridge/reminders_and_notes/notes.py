"""Saves, shows and erases a person's notes."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from talkbridge.common.safe_display import show
from talkbridge.core.bridge_actions import Prepared, read_fields
from talkbridge.core.links import as_code
from talkbridge.language import Message, Text, english
from talkbridge.reminders_and_notes.rules import ReminderAndNoteRules
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.reminders_and_notes import LARGEST_NOTES, KeepNote, SaveNotes, TryNote
from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import NewTask, Task
from talkbridge.talk.reading.commands import FeatureCommand
from talkbridge.worker.merging import merge


class Notes:
    """Answers the queries about notes, and is the `BridgeAction` of `KeepNote`."""

    def __init__(self, store: Store, rules: ReminderAndNoteRules) -> None:
        self._store = store
        self._table = store.notes
        self._rules = rules

    @property
    def commands(self) -> Sequence[FeatureCommand]:
        is_on = partial(self._rules.is_on, "notes")
        return [
            FeatureCommand(
                words="notes", is_on=is_on, run=self._list, help=Message("notes.help"), is_private=True
            ),
            FeatureCommand(words="forget (?:my )?notes", is_on=is_on, run=self._forget, is_replayed=True),
        ]

    async def save(self, task: Task, query: SaveNotes) -> None:
        """Apply only the task's own changes, so that it undoes neither another task's nor `forget notes`."""
        latest = self._store.tasks.get(task.id)
        if latest and latest.user and latest.erased != "request":
            notes = self._table.load(latest.user, task.agent)
            merge(notes, query.before, query.after)
            self._save(latest.user, task.agent, _within_limit(notes))

    async def try_note(self, task: Task, query: TryNote) -> str | None:
        task, _ = self._rules.latest(task)
        if task.quote or self._rules.may_be_misled(task):
            return None
        with self._store.transaction():
            self._rules.confirm(task, told := self._keep(task, query.fields))
        return english(told)

    async def prepare(self, task: Task, fields: str) -> Prepared:
        note = read_fields(KeepNote, fields)
        self._with_note(task, note)
        key, text = show(note.target), show(note.text)
        summary = Message("notes.keep", key=key, text=text) if note.text else Message("notes.remove", key=key)
        return Prepared(
            data=fields,
            summary=summary,
            outline=Message("terms.heading", summary=summary),
            target=key,
            verification=Message("reminder_or_note.verification"),
        )

    async def check(self, proposal: StoredProposal) -> None:
        self._with_note(proposal, read_fields(KeepNote, proposal.prepared))

    async def run(self, proposal: StoredProposal) -> Text:
        return self._keep(proposal, proposal.prepared)

    async def verify(self, proposal: StoredProposal) -> bool:
        note = read_fields(KeepNote, proposal.prepared)
        return bool(self._table.load(proposal.asker or "", proposal.agent).get(note.target, "") == note.text)

    def _keep(self, work: Task | StoredProposal, fields: str) -> Message:
        note = read_fields(KeepNote, fields)
        self._save(self._rules.latest(work)[1].id, work.agent, self._with_note(work, note))
        if note.text:
            return Message("notes.kept", key=show(note.target), text=show(note.text))
        return Message("notes.removed", key=show(note.target))

    def _with_note(self, work: Task | StoredProposal, note: KeepNote) -> dict[str, Any]:
        """The asker's notes as this would leave them. Raises `Failed`."""
        notes = self._table.load(self._rules.latest(work)[1].id, work.agent)
        if note.text:
            notes[note.target] = note.text
        elif notes.pop(note.target, None) is None:
            raise Failed(Message("notes.no_such", key=show(note.target)))
        return _within_limit(notes)

    def _save(self, user: str, agent: str, notes: dict[str, Any]) -> None:
        with self._store.transaction():
            self._table.save(user, agent, notes)
            self._rules.turn_on("notes", agent)

    def _list(self, request: NewTask) -> Message:
        lists = [
            Message("notes.list", agent=agent, lines=[_line(*entry) for entry in notes.items()])
            for agent, notes in self._table.of_user(request.user or "").items()
        ]
        return Message("notes.lists", lists=lists) if lists else Message("notes.none")

    def _forget(self, request: NewTask) -> Message:
        self._table.erase(request.user or "")
        self._store.erasure.note_erased()
        return Message("notes.forgotten")


def _line(key: str, value: object) -> Message:
    """A note as a line of the list. Its links are defused, since it may hold the person's own data."""
    return Message("notes.line", key=as_code(show(key), "", None), text=as_code(show(value), "", None))


def _within_limit(notes: dict[str, Any]) -> dict[str, Any]:
    if len(json.dumps(notes, ensure_ascii=False)) > LARGEST_NOTES:
        raise Failed(Message("notes.too_large", limit=LARGEST_NOTES))
    return notes
