"""The reminders that have yet to fire.

The reference of each post about a reminder is its token and then a count. So a room shows a restored store
which reminders have fired since its copy was made, and which were set.
"""

import json
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from talkbridge.common.slots import SlotProgress
from talkbridge.store.database import Database

_TOKEN = 24  # of a reference's 32 digits
# In place of the count, in the reference of a confirmation.
_SET_ONCE = "fffffffe"
_SET_TO_REPEAT = "ffffffff"


@dataclass(frozen=True, slots=True, kw_only=True)
class NewReminder:
    """A reminder as it is set. The table's script describes the fields."""

    user: str
    user_name: str
    agent: str
    room: str
    asked_in: str | None
    message_id: int | None
    thread: int | None
    task: int
    attempt: int
    is_private: bool
    personal: bool
    text: str
    ask: bool
    cron: str
    timezone: str
    due: float


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredReminder(NewReminder):
    """A reminder, with how far it has come."""

    token: str
    number: int
    counted_from: float
    recent: str
    firings: int
    fired_until: float
    last_task: int | None

    @property
    def id(self) -> str:
        """What its asker calls it."""
        return f"r{self.number}"

    @property
    def progress(self) -> SlotProgress:
        return SlotProgress(due=self.due, recent=json.loads(self.recent))

    @property
    def confirmation_key(self) -> str:
        return self.token + (_SET_TO_REPEAT if self.cron else _SET_ONCE)

    def thread_in(self, room: str) -> int | None:
        """The first message of the thread that it was asked for in, if that is in this room."""
        return self.thread if room == self.asked_in else None

    def firing_key(self, count: int) -> str:
        """The reference of its post at the firing with this count, which starts at 1."""
        return f"{self.token}{count:08x}"


class ReminderTable:
    """The stored reminders. One is deleted when it ends, and its number is never given again."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, new: NewReminder) -> StoredReminder:
        sql = """INSERT INTO reminder_numbers VALUES (?, 1)
                 ON CONFLICT DO UPDATE SET last = last + 1 RETURNING last"""
        with self._db.transaction():
            number, token = self._db.value(sql, new.user), secrets.token_hex(_TOKEN // 2)
            row = self._db.insert(
                "reminders", **asdict(new), token=token, number=number, counted_from=self._db.now()
            )
        return StoredReminder(**row)

    def take_over(self, earlier: StoredReminder, attempt: int) -> None:
        """Count the reminder as set by this attempt at its task."""
        self._db.update("reminders", "token = ?", earlier.token, attempt=attempt)

    def get(self, token: str) -> StoredReminder | None:
        return next(iter(self._select("token = ?", token)), None)

    def of_user(self, user: str) -> list[StoredReminder]:
        """The user's reminders, the next to fire first."""
        return self._select("user = ? ORDER BY +due, number", user)

    def rooms_due(self, now: float) -> set[str]:
        """The rooms that have a reminder which is due."""
        return {room for (room,) in self._db.rows("SELECT room FROM reminders WHERE due <= ?", now)}

    def due_in(self, room: str, now: float) -> list[str]:
        """The tokens of the room's reminders that are due, the oldest first."""
        sql = "SELECT token FROM reminders WHERE due <= ? AND room = ? ORDER BY due, rowid"
        return [token for (token,) in self._db.rows(sql, now, room)]

    def counted_from_after(self, now: float) -> list[StoredReminder]:
        """The repeating ones whose next slot was worked out at a later date than this."""
        return self._select("cron != '' AND counted_from > ?", now)

    def save_progress(self, reminder: StoredReminder, progress: SlotProgress, now: float) -> None:
        columns = {"due": progress.due, "recent": json.dumps(progress.recent), "counted_from": now}
        self._db.update("reminders", "token = ?", reminder.token, **columns)

    def note_fired(self, reminder: StoredReminder, task: int | None) -> None:
        """Count a firing. It ends a reminder that does not repeat."""
        if reminder.cron:
            firings = reminder.firings + 1
            self._db.update("reminders", "token = ?", reminder.token, firings=firings, last_task=task)
        else:
            self.remove(reminder)

    def note_posted(self, posts: Mapping[str, float]) -> list[str]:
        """Take in the times of posts that a restored store does not know, by their references.

        Returns the references of those that confirmed a reminder which the store has lost.
        """
        fired = {key[:_TOKEN] for key in posts if not key.endswith((_SET_ONCE, _SET_TO_REPEAT))}
        lost = []
        for key, at in posts.items():
            token, count = key[:_TOKEN], key[_TOKEN:]
            if count == _SET_TO_REPEAT or (count == _SET_ONCE and token not in fired):
                lost += [] if self.get(token) else [key]
            elif count != _SET_ONCE:
                self._db.run("DELETE FROM reminders WHERE token = ? AND cron = ''", token)
                sql = """UPDATE reminders SET firings = max(firings, ?), fired_until = max(fired_until, ?)
                         WHERE token = ?"""
                self._db.run(sql, int(count, 16), at, token)
        return lost

    def remove(self, reminder: StoredReminder) -> None:
        self._db.run("DELETE FROM reminders WHERE token = ?", reminder.token)

    def erase_asked_by(self, room: str, message_id: int) -> int:
        """End the reminders that this message asked for, and return how many there were."""
        return self._db.run("DELETE FROM reminders WHERE message_id = ? AND asked_in = ?", message_id, room)

    def forget_ids_after(self, room: str, message_id: int) -> None:
        """Untie reminders from later messages, whose ids a restored Nextcloud will give to others."""
        for column in ("message_id", "thread"):
            self._db.update("reminders", f"asked_in = ? AND {column} > ?", room, message_id, **{column: None})

    def erase(self, user: str) -> int:
        """End all of the user's reminders, and return how many there were."""
        self._db.run("DELETE FROM reminder_numbers WHERE user = ?", user)
        return self._db.run("DELETE FROM reminders WHERE user = ?", user)

    def _select(self, where: str, *parameters: object) -> list[StoredReminder]:
        rows = self._db.rows(f"SELECT * FROM reminders WHERE {where}", *parameters)
        return [StoredReminder(**row) for row in rows]
