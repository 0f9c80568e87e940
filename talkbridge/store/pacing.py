"""Holds back what an agent says about alerts, so that a storm cannot fill a room. Other posts pass it."""

from talkbridge.clock import MINUTE
from talkbridge.store.database import Database

MOST_PACED = 6  # messages in any minute, for one room


def is_paced(
    database: Database, kind: str, *, task: int | None, proposal: int | None, parent: int | None
) -> bool:
    """Whether a post is a message that follows from an alert alone, and not from a person's word."""
    if kind == "edit" or (kind == "outcome" and parent):  # these change a message that is there already
        return False
    if task:
        return bool(database.value("SELECT parent_post FROM tasks WHERE id = ?", task))
    sql = """SELECT min(parent_post IS NOT NULL) FROM task_proposals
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
