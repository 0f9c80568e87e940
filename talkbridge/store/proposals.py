"""Proposals and their numbers."""

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from talkbridge.action import ApprovalClass
from talkbridge.bells import Bell
from talkbridge.request import Ending
from talkbridge.store.database import Database
from talkbridge.text import words

ProposalState = Literal["pending", "held", "approved", "running"] | Ending

OPEN: tuple[ProposalState, ...] = ("pending", "held")


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    """What a person is shown, and so all that their approval covers."""

    action: str
    fields: str
    summary: str
    target: str
    verification: str
    approval_class: ApprovalClass
    confirm_phrase: str


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredProposal(Terms):
    number: int
    agent: str
    room: str | None
    evidence: str
    state: ProposalState
    created_at: float
    expires_at: float
    decided_by: str | None
    decided_at: float | None
    decided_via: str | None
    decision_id: int | None
    result: str | None
    verified: bool
    data: str | None
    ended_at: float | None

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def title(self) -> str:
        return f"{self.summary} for {self.target}"

    def has_terms(self, terms: Terms) -> bool:
        return all(getattr(self, name) == value for name, value in asdict(terms).items())

    def is_confirmed_by(self, phrase: str) -> bool:
        return words(phrase) == words(self.confirm_phrase)


class ProposalTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def changed(self, number: int) -> Bell:
        return self._db.bells["proposal", number]

    def add(
        self, terms: Terms, *, agent: str, room: str | None, evidence: str, expires_in: float
    ) -> StoredProposal:
        number = self._last_number() + 1
        while self._db.run("DELETE FROM taken_numbers WHERE number = ?", number):
            number += 1
        now = self._db.now()
        row = self._db.insert(
            "proposals",
            **asdict(terms),
            number=number,
            agent=agent,
            room=room,
            evidence=evidence,
            created_at=now,
            expires_at=now + expires_in,
        )
        return StoredProposal(**row)

    def skip_number(self, number: int) -> None:
        """Only this number is skipped, so that one `go 999999` cannot use up the rest."""
        if number > self._last_number():
            self._db.run("INSERT OR IGNORE INTO taken_numbers VALUES (?)", number)

    def get(self, number: int) -> StoredProposal | None:
        return next(iter(self._select("number = ?", number)), None)

    def in_state(self, *states: ProposalState) -> list[StoredProposal]:
        return self._select(f"state IN ({_marks(states)})", *states)

    def open_in(self, room: str | None) -> list[StoredProposal]:
        return self._select("state IN (?, ?) AND room IS ?", *OPEN, room)

    def overdue(self) -> list[StoredProposal]:
        return self._select("state IN (?, ?) AND expires_at <= ?", *OPEN, self._db.now())

    def move(
        self, number: int, start: Collection[ProposalState], end: ProposalState, **columns: object
    ) -> StoredProposal | None:
        """Compare and set: returns None, and changes nothing, unless the state is one of `start`."""
        where = f"number = ? AND state IN ({_marks(start)})"
        if not self._db.update("proposals", where, number, *start, state=end, **columns):
            return None
        self._db.bells.notify(("proposal", number))
        return self.get(number)

    def attach(self, number: int, task_id: int, state: object) -> None:
        self._db.insert("task_proposals", task=task_id, proposal=number, state=json.dumps(state))

    def detach_all(self, task_id: int) -> None:
        self._db.run("DELETE FROM task_proposals WHERE task = ?", task_id)

    def of_task(self, task_id: int) -> list[StoredProposal]:
        return self._select("number IN (SELECT proposal FROM task_proposals WHERE task = ?)", task_id)

    def resume_states(self, task_id: int) -> list[tuple[int, Any]]:
        """The number and `state` of each proposal, in the order that the task made them."""
        rows = self._db.rows("SELECT proposal, state FROM task_proposals WHERE task = ? ORDER BY id", task_id)
        return [(number, json.loads(state)) for number, state in rows]

    def is_claimed(self, user: str) -> bool:
        """Whether the user has ever had an active phone."""
        return bool(self._db.row("SELECT 1 FROM claims WHERE user = ?", user))

    def claim(self, user: str) -> None:
        self._db.run("INSERT OR IGNORE INTO claims VALUES (?)", user)

    def _last_number(self) -> int:
        # AUTOINCREMENT remembers it after the row is pruned.
        return int(self._db.value("SELECT seq FROM sqlite_sequence WHERE name = 'proposals'") or 0)

    def _select(self, where: str, *parameters: object) -> list[StoredProposal]:
        # The + keeps SQLite from scanning the whole table to save a sort.
        rows = self._db.rows(f"SELECT * FROM proposals WHERE {where} ORDER BY +number", *parameters)
        return [StoredProposal(**row) for row in rows]


def _marks(items: Iterable[object]) -> str:
    return ", ".join("?" for _ in items)
