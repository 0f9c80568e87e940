"""Alerts: the latest word on each, and who has yet to hear of it."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from talkbridge.store.database import Database

# A note is said once and never resolves: a test notification, or a JSON webhook's call.
Status = Literal["firing", "resolved", "note"]

_UNTOLD = "(firings OR resolvings)"


@dataclass(frozen=True, slots=True, kw_only=True)
class Alert:
    """As a sender gave it."""

    id: str
    status: Status
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    started: float | None = None
    url: str = ""
    payload: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredAlert(Alert):
    webhook: str
    room: str
    firings: int = 0
    resolvings: int = 0
    for_agent: bool = False
    report: int | None = None
    heard_at: float = 0

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "StoredAlert":
        return cls(**{**row, **{name: json.loads(row[name]) for name in ("labels", "annotations")}})


class AlertTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, alert_id: str) -> StoredAlert | None:
        return next(iter(self._select("id = ?", alert_id)), None)

    def record(self, alert: Alert, *, webhook: str, room: str, for_agent: bool) -> None:
        """Keep this as the latest word, and count it for the next report."""
        sql = """INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?)
                 ON CONFLICT (id) DO UPDATE SET
                     room = excluded.room, status = excluded.status, name = excluded.name,
                     labels = excluded.labels, annotations = excluded.annotations, url = excluded.url,
                     started = coalesce(excluded.started, started),
                     firings = firings + excluded.firings, resolvings = resolvings + excluded.resolvings,
                     for_agent = excluded.for_agent, heard_at = excluded.heard_at"""
        resolved = alert.status == "resolved"
        said = (json.dumps(alert.labels), json.dumps(alert.annotations), alert.started, alert.url)
        counts = (not resolved, resolved, for_agent, self._db.now())
        self._db.run(sql, alert.id, webhook, room, alert.status, alert.name, *said, alert.payload, *counts)

    def heard_again(self, alert: Alert) -> None:
        """An alert is remembered for as long as it is repeated."""
        self._db.update("alerts", "id = ?", alert.id, heard_at=self._db.now())

    def rooms_waiting(self) -> list[str]:
        sql = f"SELECT room FROM alerts WHERE {_UNTOLD} UNION SELECT room FROM alerts WHERE for_agent"
        return [row[0] for row in self._db.rows(sql)]

    def backlog(self, room: str) -> int:
        """How many alerts wait for the room or for the agent, whichever is more."""
        count = "SELECT count(*) FROM alerts WHERE room = ?1 AND"
        return int(self._db.value(f"SELECT max(({count} {_UNTOLD}), ({count} for_agent))", room))

    def untold(self, room: str) -> list[StoredAlert]:
        return self._select(f"room = ? AND {_UNTOLD} ORDER BY rowid", room)

    def mark_told(self, room: str, report: int) -> None:
        sql = f"""UPDATE alerts SET report = iif(firings, ?, report), firings = 0, resolvings = 0
                  WHERE room = ? AND {_UNTOLD}"""
        self._db.run(sql, report, room)

    def next_for_agent(self, room: str, limit: int) -> list[StoredAlert]:
        """What one request is about: alerts of one webhook that the room knows of, or a single payload."""
        ready = "room = ? AND for_agent AND NOT firings"
        first = self._select(f"{ready} ORDER BY payload IS NOT NULL, rowid LIMIT 1", room)
        if not first or first[0].payload:
            return first
        where = f"{ready} AND webhook = ? AND payload IS NULL ORDER BY rowid LIMIT ?"
        return self._select(where, room, first[0].webhook, limit)

    def mark_handed(self, alerts: Sequence[StoredAlert]) -> None:
        ids = json.dumps([alert.id for alert in alerts])
        self._db.update(
            "alerts", "id IN (SELECT value FROM json_each(?))", ids, for_agent=False, payload=None
        )

    def requests_under_way(self, room: str) -> int:
        sql = """SELECT count(*) FROM tasks WHERE NOT settled AND state IN ('waiting', 'running')
                 AND room = ? AND parent_post IS NOT NULL"""
        return int(self._db.value(sql, room))

    def newest_proposing(self) -> int:
        """A number that changes whenever a task opens or joins a proposal."""
        return int(self._db.value("SELECT max(id) FROM task_proposals") or 0)

    def needless_proposals(self) -> list[int]:
        """Those that only alerts have asked for, none of which is still firing.

        A proposal that names no alert is for all those of its request. A person's request has none.
        """
        sql = """WITH causes AS (
                     SELECT number, alerts.status FROM proposals
                     JOIN task_proposals ON proposal = number
                     JOIN tasks ON tasks.id = task
                     LEFT JOIN json_each(iif(alert IS NULL, context, '{}'), '$.alerts') AS listed
                     LEFT JOIN alerts ON parent_post
                         AND alerts.id = coalesce(alert, json_extract(listed.value, '$.id'))
                     WHERE proposals.state IN ('pending', 'held', 'approved')
                 )
                 SELECT number FROM causes GROUP BY number HAVING min(status IS 'resolved')"""
        return [row[0] for row in self._db.rows(sql)]

    def _select(self, where: str, *parameters: object) -> list[StoredAlert]:
        rows = self._db.rows(f"SELECT * FROM alerts WHERE {where}", *parameters)
        return [StoredAlert.from_row(row) for row in rows]
