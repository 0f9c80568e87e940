"""Limits how fast an agent's messages about alerts enter a room, so that a storm of alerts cannot fill it.

Such a post is "paced": it waits for its turn, and other posts pass it.
"""

from talkbridge.common.clock import MINUTE
from talkbridge.store.database import Database

MOST_PACED = 6  # messages in any minute, for one room


def turn_of(database: Database, room: str, *, task: int | None, proposal: int | None) -> int:
    """A new post's place among its request's waiting messages, from 1. It is 0 if the post is not paced.

    Posts go out by this number, so a request with many messages holds up no other.
    """
    if not _follows_from_alerts(database, task, proposal):
        return 0
    task = task or database.value("SELECT min(task) FROM task_proposals WHERE proposal = ?", proposal)
    sql = """SELECT max(paced) FROM posts WHERE state = 'waiting' AND room = ?1 AND (
                 task = ?2 OR proposal = ?3
                 OR proposal IN (SELECT proposal FROM task_proposals WHERE task = ?2)
             )"""
    return int(database.value(sql, room, task, proposal) or 0) + 1


def _follows_from_alerts(database: Database, task: int | None, proposal: int | None) -> bool:
    """Whether the task or proposal came from alerts, and no person has asked for it or decided it."""
    if task:
        return bool(database.value("SELECT origin = 'alert' FROM tasks WHERE id = ?", task))
    sql = """SELECT min(origin = 'alert') FROM task_proposals
             JOIN tasks ON tasks.id = task JOIN proposals ON number = proposal
             WHERE proposal = ? AND decided_by IS NULL"""
    return bool(proposal and database.value(sql, proposal))


def delay_in(database: Database, room: str) -> float:
    """Seconds until the room takes another paced message."""
    now = database.now()
    sql = """SELECT ended_at FROM posts WHERE paced AND room = ? AND ended_at BETWEEN ? AND ?
             AND state = 'sent' ORDER BY ended_at DESC LIMIT 1 OFFSET ?"""
    oldest = database.value(sql, room, now - MINUTE, now, MOST_PACED - 1)
    return float(oldest + MINUTE - now) if oldest else 0
