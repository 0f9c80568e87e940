"""How long finished work is kept, and deleting it afterwards."""

from talkbridge.common.clock import DAY
from talkbridge.store.age_clock import AgeClock
from talkbridge.store.database import Database
from talkbridge.store.responses import REPEATED_FOR

WORK = 30 * DAY
SEEN = 7 * DAY  # the sweep looks back one day
AUDIT = 730 * DAY

_BATCH = 500  # pruning shares the event loop with replies

# The table, its key, what makes a row old, and for how long it is kept.
_RULES = (
    (
        "tasks",
        "id",
        """settled AND ended_at < ?1 AND NOT EXISTS (
               SELECT 1 FROM tasks AS later
               WHERE later.root = coalesce(tasks.root, tasks.id)
                 AND (NOT later.settled OR later.ended_at >= ?1)
           ) AND NOT EXISTS (
               SELECT 1 FROM task_proposals JOIN proposals ON number = proposal
               WHERE task = tasks.id AND proposals.ended_at >= ?1
           )""",
        WORK,
    ),
    (
        "proposals",
        "number",
        """ended_at < ? AND NOT EXISTS (SELECT 1 FROM task_proposals WHERE proposal = number)
           AND NOT EXISTS (SELECT 1 FROM posts WHERE proposal = number AND state = 'waiting')""",
        WORK,
    ),
    ("posts", "id", "proposal IS NULL AND ended_at < ?", WORK),
    ("alerts", "id", "heard_at < ? AND NOT (firings OR resolvings OR for_agent)", WORK),
    ("seen", "room, message_id", "at < ?", SEEN),
    ("audit", "id", "at < ?", AUDIT),
    ("responses", "rowid", "at < ?", REPEATED_FOR),
    ("devices", "id", "status = 'revoked' AND changed_at < ?", WORK),
    ("keys", "id", "revoked_at < ?", AUDIT),
)


def prune(database: Database, age_clock: AgeClock) -> int:
    """Delete one batch of old rows from each table. Call it until it returns 0."""
    with database.transaction():
        return sum(
            database.run(
                f"DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {old} LIMIT ?2)",
                age_clock.cutoff(kept),
                _BATCH,
            )
            for table, key, old, kept in _RULES
        )
