"""Read-only queries for the admin's commands and the metrics. Some scan every task."""

from dataclasses import dataclass
from typing import Literal

from talkbridge.common.clock import DAY
from talkbridge.store.database import Database

Grouping = Literal["user", "agent", "model"]


@dataclass(frozen=True, slots=True)
class Total:
    """The requests and tokens of one user, agent or model."""

    name: str | None
    """None for the requests of no user, such as a schedule's."""
    requests: int
    input_tokens: int
    output_tokens: int


def requests(
    database: Database, *, since: float, user: str | None, agent: str | None, limit: int
) -> list[int]:
    """The ids of the newest `limit` requests (all, with -1), oldest first. Resumes are left out."""
    sql = """SELECT id FROM tasks
             WHERE root IS NULL AND created_at >= ?1
               AND (?2 IS NULL OR user = ?2 COLLATE NOCASE) AND (?3 IS NULL OR agent = ?3)
             ORDER BY id DESC LIMIT ?4"""
    return [row[0] for row in reversed(database.rows(sql, since, user, agent, limit))]


def totals(database: Database, by: Grouping, *, since: float) -> list[Total]:
    """The totals since a time, most tokens first.

    A resume adds its tokens, but does not count as a request.
    """
    join = "JOIN" if by == "model" else "LEFT JOIN"
    sql = f"""SELECT {by} AS name, count(DISTINCT coalesce(root, id)) AS requests,
                     coalesce(sum(input_tokens), 0) AS tokens_in,
                     coalesce(sum(output_tokens), 0) AS tokens_out
              FROM tasks {join} usage ON task = id WHERE created_at >= ?
              GROUP BY name ORDER BY tokens_in + tokens_out DESC, requests DESC, name"""
    return [Total(*row) for row in database.rows(sql, since)]


def alert_counts(database: Database) -> tuple[int, int]:
    """How many alerts are firing, and how many their room has yet to be told of."""
    firing = "SELECT count(*) FROM alerts WHERE status = 'firing'"
    untold = "SELECT count(*) FROM alerts WHERE firings OR resolvings"
    return database.value(firing), database.value(untold)


@dataclass(frozen=True, slots=True)
class FiringAlerts:
    """Counts of the firing alerts that have one name in one room."""

    room: str
    name: str
    firing: int
    waiting: int
    """How many are waiting to be given to the agent."""
    failed: int
    """How many the agent failed on, and has not been asked about again."""


def firing_alerts(database: Database) -> list[FiringAlerts]:
    """The firing alerts by room and name, with the failed and the waiting ones first."""
    sql = """SELECT room, name, count(*), sum(for_agent AND NOT failures) AS waiting,
                    sum(failures AND task IS NULL) AS failed
             FROM alerts WHERE status = 'firing' GROUP BY room, name
             ORDER BY failed DESC, waiting DESC, room, name"""
    return [FiringAlerts(*row) for row in database.rows(sql)]


def untold_failures(database: Database) -> list[int]:
    """The ids of the past week's failed tasks that had neither a room nor a caller to tell, newest first."""
    sql = """SELECT id FROM tasks WHERE state = 'failed' AND origin = 'capture' AND room IS NULL
             AND ended_at > ? ORDER BY id DESC"""
    return [row[0] for row in database.rows(sql, database.now() - 7 * DAY)]
