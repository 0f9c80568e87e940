"""Stored alerts: the latest state of each, and whether its room and its agent have been told."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from talkbridge.common.clock import HOUR
from talkbridge.store.database import Database

# Lapsed: its sender has stopped reporting it, and has not said that it resolved.
# A note is posted once and never resolves: a test notification, or a JSON webhook's call.
Status = Literal["firing", "resolved", "lapsed", "note"]

LONGEST_RETRY_WAIT = HOUR

_UNTOLD = "(firings OR resolvings)"
_AMONG = "id IN (SELECT value FROM json_each(?))"
_JSON_COLUMNS = ("labels", "annotations", "values")


@dataclass(frozen=True, slots=True, kw_only=True)
class Alert:
    """An alert as its sender reported it."""

    id: str
    status: Status
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, float] = field(default_factory=dict)
    started: float | None = None
    ended: float | None = None
    """When it resolved. This is not stored."""
    url: str = ""
    payload: str | None = None
    lapses_after: float | None = None
    """Seconds within which the sender repeats it while it fires, if that is known."""

    @property
    def is_over(self) -> bool:
        return self.status in ("resolved", "lapsed")


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredAlert(Alert):
    """An alert, and how far the bridge has got with it."""

    webhook: str
    room: str
    firings: int = 0
    """How often it has fired since the room's last report. `resolvings` counts the opposite."""
    resolvings: int = 0
    for_agent: bool = False
    """Whether the agent has yet to be asked about it."""
    report: int | None = None
    """The id of the post that last reported it as firing."""
    heard_at: float = 0
    task: int | None = None
    """The id of the task in which the agent was asked about it."""
    failures: int = 0
    """How many such tasks have failed in a row."""
    retry_at: float = 0

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "StoredAlert":
        return cls(**{**row, **{name: json.loads(row[name]) for name in _JSON_COLUMNS}})


@dataclass(frozen=True, slots=True)
class Fix:
    """A proposal that an agent made in a task about alerts."""

    number: int
    request: int
    """The id of that task, or of the one that it resumes."""
    target: str
    fields: str
    alerts: list[str]
    """The id of the alert that the agent named, or else of each in its request."""


A = TypeVar("A", bound=Alert)


def narrowed(alerts: Sequence[A], arguments: object) -> list[A]:
    """The alerts that an action with these arguments may be for.

    If one has `unit=nginx` and an argument is "nginx", those with any other `unit` are ruled out.
    """
    given = set(filter(None, _scalars(arguments)))
    named = {label for alert in alerts for label, value in alert.labels.items() if value in given}

    def fits(value: str) -> bool:  # "web1" may well mean "web1:9100"
        return any(re.search(rf"(?<!\w){re.escape(each)}(?!\w)", value) for each in given if each in value)

    fitting = [each for each in alerts if all(fits(each.labels[name]) for name in named & each.labels.keys())]
    return fitting or list(alerts)


def _scalars(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item)
    else:
        yield str(value)


class AlertTable:
    """The stored alerts."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, alert_id: str) -> StoredAlert | None:
        return next(iter(self._select("id = ?", alert_id)), None)

    def among(self, ids: Iterable[str]) -> list[StoredAlert]:
        return self._select(_AMONG, json.dumps([*ids]))

    def firing_in(self, room: str) -> list[StoredAlert]:
        return self._select("room = ? AND status = 'firing'", room)

    def record(self, alert: Alert, *, webhook: str, room: str, for_agent: bool) -> None:
        """Store the alert's new state, and count the change for the room's next report."""
        sql = """INSERT INTO alerts (
                     id, webhook, room, status, name, labels, annotations, "values", started, url, payload,
                     lapses_after, firings, resolvings, for_agent, heard_at
                 ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
                 ON CONFLICT (id) DO UPDATE SET
                     room = excluded.room, status = excluded.status, name = excluded.name,
                     labels = excluded.labels, annotations = excluded.annotations, url = excluded.url,
                     "values" = excluded."values", lapses_after = excluded.lapses_after,
                     started = coalesce(excluded.started, started),
                     report = iif(room = excluded.room, report, NULL),
                     firings = firings + excluded.firings, resolvings = resolvings + excluded.resolvings,
                     for_agent = excluded.for_agent, heard_at = excluded.heard_at,
                     task = NULL, failures = 0, retry_at = 0"""
        self._db.run(
            sql,
            *(alert.id, webhook, room, alert.status, alert.name),
            *(json.dumps(getattr(alert, name)) for name in _JSON_COLUMNS),
            *(alert.started, alert.url, alert.payload, None if alert.is_over else alert.lapses_after),
            *(not alert.is_over, alert.is_over, for_agent, self._db.now()),
        )

    def heard_again(self, alert: Alert) -> None:
        """Record a repeat.

        That delays pruning, and has the agent asked again if it had failed on the alert.
        """
        self._db.update("alerts", "id = ?", alert.id, heard_at=self._db.now())
        if alert.status == "firing":
            sql = """UPDATE alerts SET annotations = ?, "values" = ?, lapses_after = ?,
                                       for_agent = for_agent OR (failures AND task IS NULL)
                     WHERE id = ? AND status = 'firing'"""
            said = json.dumps(alert.annotations), json.dumps(alert.values)
            self._db.run(sql, *said, alert.lapses_after, alert.id)

    def overdue(self) -> list[StoredAlert]:
        """The firing alerts whose repeat is late by the wall clock."""
        return self._select("lapses_after IS NOT NULL AND heard_at + lapses_after < ?", self._db.now())

    def rooms_waiting(self) -> list[str]:
        """The rooms with an alert that has yet to be reported, or to be given to the agent."""
        sql = f"SELECT room FROM alerts WHERE {_UNTOLD} UNION SELECT room FROM alerts WHERE for_agent"
        return [row[0] for row in self._db.rows(sql)]

    def backlog(self, room: str) -> Counter[str]:
        """How many alerts of each name have yet to be reported, or keep a payload for the agent."""
        sql = f"""SELECT name, count(*) FROM (
                      SELECT name FROM alerts WHERE room = ?1 AND {_UNTOLD}
                      UNION ALL
                      SELECT name FROM alerts
                      WHERE room = ?1 AND for_agent AND NOT firings AND payload IS NOT NULL
                  ) GROUP BY name"""
        return Counter({row[0]: row[1] for row in self._db.rows(sql, room)})

    def untold(self, room: str) -> list[StoredAlert]:
        """The alerts that have changed since the room's last report, oldest first."""
        return self._select(f"room = ? AND {_UNTOLD} ORDER BY rowid", room)

    def mark_told(self, room: str, report: int) -> None:
        """Record that the post `report` has told the room of all its changed alerts."""
        sql = f"""UPDATE alerts SET report = iif(firings, ?, report), firings = 0, resolvings = 0
                  WHERE room = ? AND {_UNTOLD}"""
        self._db.run(sql, report, room)

    def count_for_agent(self, room: str) -> int:
        return int(self._db.value("SELECT count(*) FROM alerts WHERE room = ? AND for_agent", room))

    def ready_for_agent(self, room: str) -> list[tuple[str, str]]:
        """The id and name of each alert that the room knows of and the agent may be asked about now."""
        # A retry that is further off than any wait was dated by a wrong clock.
        sql = """SELECT id, name FROM alerts
                 WHERE room = ?1 AND for_agent AND NOT firings AND (retry_at <= ?2 OR retry_at > ?2 + ?3)
                 ORDER BY failures, rowid"""
        return [(row[0], row[1]) for row in self._db.rows(sql, room, self._db.now(), LONGEST_RETRY_WAIT)]

    def mark_handed(self, alerts: Iterable[Alert], task: int | None) -> None:
        """Record that the agent was asked about these alerts in `task` or, with None, need not be asked."""
        ids = json.dumps([alert.id for alert in alerts])
        self._db.update("alerts", _AMONG, ids, for_agent=False, payload=None, task=task)
        if not task:
            self._db.update("alerts", _AMONG, ids, failures=0)

    def ask_again(self, alert: Alert) -> None:
        self._db.update("alerts", "id = ?", alert.id, for_agent=True, task=None, failures=0)

    def count_failure(self, alert: StoredAlert, *, retry_in: float | None) -> None:
        """Record that the agent failed on the alert, and ask it again in `retry_in` seconds.

        With None, it is asked again only when the sender repeats the alert.
        """
        retry = {"for_agent": retry_in is not None, "retry_at": self._db.now() + (retry_in or 0)}
        self._db.update("alerts", "id = ?", alert.id, task=None, failures=alert.failures + 1, **retry)

    def failed_requests(self) -> list[int]:
        """The ids of the tasks about a firing alert that have failed, or whose resume has."""
        sql = """SELECT task FROM (SELECT DISTINCT task FROM alerts WHERE task IS NOT NULL)
                 WHERE EXISTS (SELECT 1 FROM tasks WHERE (id = task OR root = task) AND state = 'failed')"""
        return [row[0] for row in self._db.rows(sql)]

    def in_request(self, task: int) -> list[StoredAlert]:
        return self._select("task = ?", task)

    def requests_under_way(self, room: str) -> list[list[str]]:
        """The names of the alerts in each request that waits or runs."""
        return self._names_in("NOT settled AND state IN ('waiting', 'running') AND room = ?", room)

    def requests_unposted(self, room: str) -> list[list[str]]:
        """The names of the alerts in each request that has a rate-limited post waiting in the room."""
        waiting = "FROM posts WHERE state = 'waiting' AND paced AND room = ?1"
        where = f"""id IN (SELECT task {waiting} UNION
                           SELECT min(task) FROM task_proposals
                           WHERE proposal IN (SELECT proposal {waiting}) GROUP BY proposal)"""
        return self._names_in(where, room)

    def newest_proposing(self) -> int:
        """A number that changes whenever a task opens or joins a proposal."""
        return int(self._db.value("SELECT max(id) FROM task_proposals") or 0)

    def unbegun_fixes(self) -> list[Fix]:
        """The fixes whose proposal has not started to run, and was made only by tasks about alerts."""
        where = """proposals.state IN ('pending', 'held', 'approved') AND NOT EXISTS (
                       SELECT 1 FROM task_proposals AS other JOIN tasks AS asking ON asking.id = other.task
                       WHERE other.proposal = number AND asking.origin != 'alert'
                   )"""
        return self._fixes(where)

    def fixes_of(self, request: int) -> list[Fix]:
        """The fixes that this task or its resumes proposed."""
        return self._fixes("tasks.id = ?1 OR root = ?1", request)

    def causes_of(self, fix: Fix) -> list[StoredAlert]:
        """The alerts that the fix may be for."""
        return narrowed(self.among(fix.alerts), [fix.target, json.loads(fix.fields)])

    def are_unrelated(self, *numbers: int) -> bool:
        """Whether these proposals are all fixes, and no one alert is behind all of them."""
        fixes = [self._fixes("number = ? AND tasks.origin = 'alert'", number) for number in numbers]
        causes = [{alert.id for fix in each for alert in self.causes_of(fix)} for each in fixes]
        return all(causes) and not set.intersection(*causes)

    def _fixes(self, where: str, *parameters: object) -> list[Fix]:
        sql = f"""SELECT number, coalesce(root, tasks.id), target, fields,
                         iif(alert IS NOT NULL, json_array(alert), (
                             SELECT json_group_array(json_extract(value, '$.id'))
                             FROM json_each(context, '$.alerts')
                         ))
                  FROM proposals JOIN task_proposals ON proposal = number JOIN tasks ON tasks.id = task
                  WHERE {where}"""
        rows = self._db.rows(sql, *parameters)
        return [Fix(row[0], row[1], row[2], row[3], json.loads(row[4])) for row in rows]

    def _names_in(self, where: str, room: str) -> list[list[str]]:
        """The alerts' names in each matching task. A JSON webhook's call counts under the webhook's name."""
        rows = self._db.rows(f"SELECT context FROM tasks WHERE origin = 'alert' AND {where}", room)
        contexts = [json.loads(row[0]) for row in rows]
        return [[each["name"] for each in one.get("alerts", ())] or [one.get("webhook")] for one in contexts]

    def _select(self, where: str, *parameters: object) -> list[StoredAlert]:
        rows = self._db.rows(f"SELECT * FROM alerts WHERE {where}", *parameters)
        return [StoredAlert.from_row(row) for row in rows]
