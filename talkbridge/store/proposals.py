"""Proposals and their numbers."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal

from talkbridge.boundary import ActionRule, Proposed, Terms
from talkbridge.common.notifier import Notifier
from talkbridge.common.text import words
from talkbridge.language import Message, Text
from talkbridge.sdk.request import Ending
from talkbridge.store.audience import EVERYONE, Audience
from talkbridge.store.database import Database
from talkbridge.store.tasks import Task
from talkbridge.store.texts import from_column, to_column

ProposalState = Literal["pending", "held", "approved", "running"] | Ending

OPEN: tuple[ProposalState, ...] = ("pending", "held")
UNBEGUN: tuple[ProposalState, ...] = (*OPEN, "approved")
UNENDED: tuple[ProposalState, ...] = (*UNBEGUN, "running")
SETBACKS: tuple[ProposalState, ...] = ("failed", "unknown", "stale")  # approved, and not done

_TEXT_COLUMNS = ("summary", "verification", "outline", "evidence", "result")

MOST_SKIPPED = 1000  # anyone in a room can spend a number, so only those that would come soonest are kept


@dataclass(frozen=True, slots=True)
class ApprovalRule:
    """All that bears on who may decide a proposal. `Access` applies it.

    With only an agent, or an agent and a room, it stands for any action that narrows nothing.
    """

    agent: str
    room: str | None = None
    asker: str | None = None
    quorum: int = 1
    approvers: tuple[str, ...] | None = None
    approve_own: bool = True
    asker_decides: bool = False

    @classmethod
    def of(cls, terms: Terms, agent: str, room: str | None, asker: str | None) -> "ApprovalRule":
        return cls(agent, room, asker, terms.quorum, terms.approvers, terms.approve_own, terms.asker_decides)

    @classmethod
    def of_action(cls, action: ActionRule, agent: str) -> "ApprovalRule":
        return cls(agent, quorum=action.quorum, approvers=action.approvers, approve_own=action.approve_own)

    def in_room(self, room: str | None) -> "ApprovalRule":
        return replace(self, room=room)


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredProposal(Terms):
    """An action's terms, with a number, and all that has become of it. `Closure` describes its ending."""

    number: int
    agent: str
    room: str | None
    """Where it is shown and decided, which need not be where it was asked for."""
    asker: str | None
    """The id of the user whose task opened it."""
    asked_in: str | None
    """The room of the request that opened it."""
    audience: Audience
    """That of the task which opened it, at that moment."""
    outline: Text
    evidence: Text
    reason: str
    """Its asker's own words on why they want it, which all its approvers may see."""
    state: ProposalState
    created_at: float
    expires_at: float
    escalated_at: float | None
    """When it moved to the approval room, or its approvers there were nudged."""
    moved_from: str | None
    """The room that decided it until it moved."""
    decided_by: str | None
    decided_at: float | None
    decided_via: str | None
    decision_id: int | None
    """The message that approved it, to which its result is a reply."""
    result: Text | None
    verified: bool
    agents_words: bool
    data: str | None
    error: str | None
    stopped_by: str | None
    """Who stopped its action, or which asker called it off before that began."""
    started_at: float | None
    """When its action began."""
    ended_at: float | None

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "StoredProposal":
        columns = dict(zip(row.keys(), row, strict=True))
        columns["audience"] = Audience.from_json(row["audience"])
        columns |= {name: from_column(columns[name]) for name in _TEXT_COLUMNS}
        columns["approvers"] = row["approvers"] and tuple(json.loads(row["approvers"]))
        columns |= {name: bool(row[name]) for name in ("approve_own", "asker_decides", "abridged")}
        return cls(**columns)

    @property
    def rule(self) -> ApprovalRule:
        return ApprovalRule.of(self, self.agent, self.room, self.asker)

    @property
    def rules_to_deny(self) -> list[ApprovalRule]:
        """Its rule in each room that has shown it. A no counts in any of them, and a yes only in its own."""
        return [self.rule, self.rule.in_room(self.moved_from)] if self.moved_from else [self.rule]

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    def is_approvable_at(self, now: float) -> bool:
        """Whether it is open, and its time is not up. It stays open until housekeeping expires it."""
        return self.is_open and self.expires_at > now

    @property
    def is_under_way(self) -> bool:
        return self.state in ("approved", "running")

    @property
    def is_called_off(self) -> bool:
        return bool(self.stopped_by) and self.state in ("withdrawn", "stale")

    @property
    def title(self) -> Message:
        if self.prepared:  # the daemon's own summary names the target
            return Message("joined.spaces", parts=[self.summary])
        return Message("terms.with_target", summary=self.summary, target=self.target)

    @property
    def public_title(self) -> Text:
        """What the audit trail and `status` call it. Of one that is its asker's alone, only the kind."""
        return self.action if self.asker_decides else self.title

    @property
    def terms(self) -> Terms:
        return Terms(**{term.name: getattr(self, term.name) for term in fields(Terms)})

    def is_confirmed_by(self, phrase: str) -> bool:
        return words(phrase) == words(self.confirm_phrase)


@dataclass(frozen=True, slots=True, kw_only=True)
class Decided:
    """Whose decision settled a proposal."""

    decided_by: str
    decided_at: float
    decided_via: str


@dataclass(frozen=True, slots=True)
class Closure:
    """How a proposal ends."""

    state: Ending
    result: Text
    """What `run` said, or the reason."""
    verified: bool = False
    data: Any = None
    """JSON that `run` left for `resume`."""
    error: str | None = None
    """The cause of a failure, such as a traceback. Only the admin sees it."""
    agents_words: bool = False
    """Whether `result` holds the agent's words. Its type cannot tell: a worker may send a `Message`."""


@dataclass(frozen=True, slots=True)
class Approval:
    """One person's approval, which counts towards a proposal's quorum."""

    user: str
    who: str
    """What a room calls them."""
    row_id: int | None


class ProposalTable:
    """The stored proposals, with their approvals and tasks.

    A method that changes a state returns None, and changes nothing, if the present state does not allow it.
    """

    def __init__(self, database: Database) -> None:
        self._db = database

    def changed(self, number: int) -> Notifier:
        return self._db.notifiers["proposal", number]

    def add(
        self, proposed: Proposed, *, agent: str, room: str | None, opener: Task | None, number: int = 0
    ) -> StoredProposal:
        now = self._db.now()
        row = self._db.insert(
            "proposals",
            **_columns(proposed.terms),
            number=number or self._next_number(),
            agent=agent,
            room=room,
            asker=opener and opener.user,
            asked_in=opener.room if opener else room,
            audience=(opener.audience if opener else EVERYONE).to_json(),
            outline=to_column(proposed.outline),
            evidence=to_column(proposed.evidence),
            reason=proposed.reason,
            created_at=now,
            expires_at=now + proposed.expires_in,
        )
        return StoredProposal.from_row(row)

    def skip_number(self, number: int) -> None:
        """Never give out this number. Those below it stay free, so that `go 999999` cannot use them up."""
        if number > (last := self._db.last_id("proposals")):
            self._db.run("INSERT OR IGNORE INTO taken_numbers VALUES (?)", number)
            nearest = "SELECT number FROM taken_numbers WHERE number > ? ORDER BY number LIMIT ?"
            self._db.run(f"DELETE FROM taken_numbers WHERE number NOT IN ({nearest})", last, MOST_SKIPPED)

    def skip_numbers_through(self, number: int) -> None:
        """Give out only higher numbers, since a restored store has forgotten that it gave out this one."""
        self._db.skip_ids_through("proposals", number)

    def get(self, number: int) -> StoredProposal | None:
        return next(iter(self._select("number = ?", number)), None)

    def in_state(self, *states: ProposalState) -> list[StoredProposal]:
        return self._select(f"state IN ({_placeholders(states)})", *states)

    def unbegun_in(self, room: str) -> list[StoredProposal]:
        return self._select("state IN (?, ?, ?) AND room = ?", *UNBEGUN, room)

    def open_in(self, room: str | None) -> list[StoredProposal]:
        return self._select("state IN (?, ?) AND room IS ?", *OPEN, room)

    def open_from(self, room: str | None) -> list[StoredProposal]:
        """Those that are open in the room, or have moved from there."""
        return self._select("state IN (?1, ?2) AND (room IS ?3 OR moved_from = ?3)", *OPEN, room)

    def unescalated(self, agent: str, *, made_by: float) -> list[StoredProposal]:
        """The agent's open proposals that are at least that old, and have had no move and no nudge."""
        where = "state IN (?, ?) AND agent = ? AND created_at <= ? AND escalated_at IS NULL"
        return self._select(where, *OPEN, agent, made_by)

    def escalate(self, proposal: StoredProposal, room: str) -> StoredProposal | None:
        """Record its escalation to this room. If that is a move, it leaves its approvals behind."""
        moved_from = None if room == proposal.room else proposal.room
        if moved_from:
            self._db.run("DELETE FROM approvals WHERE proposal = ?", proposal.number)
        columns = {"room": room, "moved_from": moved_from, "escalated_at": self._db.now()}
        return self._move(proposal.number, [proposal.state], **columns)

    def overdue(self) -> list[StoredProposal]:
        return self._select("state IN (?, ?) AND expires_at <= ?", *OPEN, self._db.now())

    def hold(self, number: int) -> StoredProposal | None:
        return self._move(number, OPEN, state="held")

    def approve(self, number: int, decided: Decided, message_id: int | None) -> StoredProposal | None:
        return self._move(number, OPEN, state="approved", **asdict(decided), decision_id=message_id)

    def start(self, number: int, from_states: Collection[ProposalState]) -> StoredProposal | None:
        return self._move(number, from_states, state="running", started_at=self._db.now())

    def ask_to_stop(self, number: int, who: str) -> StoredProposal | None:
        return self._move(number, ["running", "unknown"], stopped_by=who)

    def call_off(self, number: int, who: str) -> None:
        self._move(number, UNBEGUN, stopped_by=who)

    def end(
        self,
        number: int,
        from_states: Collection[ProposalState],
        closure: Closure,
        decided: Decided | None = None,
    ) -> StoredProposal | None:
        columns = (
            _columns(closure) | {"data": json.dumps(closure.data)} | (asdict(decided) if decided else {})
        )
        return self._move(number, from_states, **columns, ended_at=self._db.now())

    def approvals(self, number: int) -> list[Approval]:
        rows = self._db.rows("SELECT user, who, row_id FROM approvals WHERE proposal = ? ORDER BY id", number)
        return [Approval(**row) for row in rows]

    def approved_together(self, proposal: StoredProposal) -> list[StoredProposal]:
        """Those whose quorum the same message or reaction completed, with this one, in order."""
        last = "(SELECT row_id FROM approvals WHERE proposal = {} ORDER BY id DESC LIMIT 1)".format
        where = f"""number IN (SELECT proposal FROM approvals WHERE row_id = {last("?1")})
                    AND {last("number")} = {last("?1")} AND +room = ?2
                    AND quorum <= (SELECT count(*) FROM approvals WHERE proposal = number)"""
        together = self._select(where, proposal.number, proposal.room)
        return together if any(each.number == proposal.number for each in together) else [proposal]

    def add_approval(self, number: int, approval: Approval) -> None:
        self._db.insert("approvals", proposal=number, **asdict(approval))

    def remove_approval(self, number: int, user: str) -> None:
        self._db.run("DELETE FROM approvals WHERE proposal = ? AND user = ?", number, user)

    def attach(self, number: int, task_id: int, proposed: Proposed) -> None:
        state = json.dumps(proposed.state)
        self._db.insert("task_proposals", task=task_id, proposal=number, state=state, alert=proposed.alert)

    def reattach(self, task_id: int, old: int, new: int) -> None:
        self._db.update("task_proposals", "task = ? AND proposal = ?", task_id, old, proposal=new)

    def detach(self, number: int, task_id: int) -> None:
        self._db.run("DELETE FROM task_proposals WHERE task = ? AND proposal = ?", task_id, number)

    def detach_all(self, task_id: int) -> None:
        self._db.run("DELETE FROM task_proposals WHERE task = ?", task_id)

    def of_task(self, task_id: int) -> list[StoredProposal]:
        return self._select("number IN (SELECT proposal FROM task_proposals WHERE task = ?)", task_id)

    def resume_states(self, task_id: int) -> list[tuple[int, Any]]:
        """The number and `state` of each proposal, in the order that the task made them."""
        rows = self._db.rows("SELECT proposal, state FROM task_proposals WHERE task = ? ORDER BY id", task_id)
        return [(number, json.loads(state)) for number, state in rows]

    def has_had_phone(self, user: str) -> bool:
        """Whether the user has ever had an active phone."""
        return bool(self._db.row("SELECT 1 FROM claims WHERE user = ? COLLATE NOCASE", user))

    def claim(self, user: str) -> None:
        """Note that the user has an active phone."""
        self._db.run("INSERT OR IGNORE INTO claims VALUES (?)", user)

    def _move(
        self, number: int, from_states: Collection[ProposalState], **columns: object
    ) -> StoredProposal | None:
        """Set the columns and return the proposal if its state is in `from_states`, or else None."""
        where = f"number = ? AND state IN ({_placeholders(from_states)})"
        if not self._db.update("proposals", where, number, *from_states, **columns):
            return None
        self._db.notifiers.notify(("proposal", number))
        return self.get(number)

    def _next_number(self) -> int:
        number = self._db.last_id("proposals") + 1
        while self._db.run("DELETE FROM taken_numbers WHERE number = ?", number):
            number += 1
        return number

    def _select(self, where: str, *parameters: object) -> list[StoredProposal]:
        # The + keeps SQLite from scanning the whole table to save a sort.
        rows = self._db.rows(f"SELECT * FROM proposals WHERE {where} ORDER BY +number", *parameters)
        return [StoredProposal.from_row(row) for row in rows]


def _columns(record: Terms | Closure) -> dict[str, Any]:
    """The record's fields, as the table stores them."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    if values.get("approvers") is not None:
        values["approvers"] = json.dumps(values["approvers"])
    return {name: to_column(value) if name in _TEXT_COLUMNS else value for name, value in values.items()}


def _placeholders(items: Iterable[object]) -> str:
    return ", ".join("?" for _ in items)
