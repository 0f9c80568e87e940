"""How far each room has been read, what became of its rows, and its approvals that await confirmation."""

from dataclasses import asdict, dataclass
from typing import Literal

from talkbridge.store.database import Database

# Why a message that was meant for the bot was not run.
SkipReason = Literal["too_old", "rewritten", "not_admitted", "runaway", "too_many", "file_gone", "while_out"]


@dataclass(frozen=True, slots=True)
class LinkedRoom:
    """A room that has a cursor."""

    token: str
    cursor: int
    """The id of the row that the next read starts from."""
    linked_after: int
    """The rows up to this id are history, and are never run."""
    newest_at: int
    """The time of the newest row that was read, by the server's clock."""
    swept_to: int
    """The cursor as it was at the last look for rows that had landed behind it."""
    skipped: int
    """How many requests were skipped as too old, and have yet to be reported."""
    last_skipped_id: int | None

    def is_older_than(self, timestamp: int) -> bool:
        """Whether a message of that time came over a minute after the newest one that was read."""
        return timestamp > self.newest_at + 60


@dataclass(frozen=True, slots=True)
class MatchedRoom:
    """A room that is served because a `match` covers it."""

    token: str
    kind: str
    last_read: int
    """The bot's read marker when the room was first seen, which shows where it joined."""


@dataclass(frozen=True, slots=True)
class WaitingDecision:
    """An approval that was read, and counts only once it and its proposal have been read from Talk again."""

    room: str
    message_id: int
    """The id of the message or the reaction that gave it."""
    number: int
    user: str


class RoomTable:
    """The tables `rooms`, `matched_rooms`, `seen` and `waiting_decisions`."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, token: str) -> LinkedRoom | None:
        row = self._db.row("SELECT * FROM rooms WHERE token = ?", token)
        return LinkedRoom(**row) if row else None

    def matched(self) -> list[MatchedRoom]:
        return [MatchedRoom(**row) for row in self._db.rows("SELECT * FROM matched_rooms")]

    def add_matched(self, room: MatchedRoom) -> None:
        self._db.insert("matched_rooms", **asdict(room))

    def remove_matched(self, token: str) -> None:
        """Forget the room and its cursor, so that it starts afresh if the bot is added again."""
        self._db.run("DELETE FROM matched_rooms WHERE token = ?", token)
        self.unlink(token)

    def unlink(self, token: str) -> None:
        self._db.run("DELETE FROM rooms WHERE token = ?", token)
        self._db.run("DELETE FROM waiting_decisions WHERE room = ?", token)

    def link(self, token: str, *, cursor: int, after: int, newest_at: int) -> None:
        self._db.insert(
            "rooms", token=token, cursor=cursor, linked_after=after, swept_to=cursor, newest_at=newest_at
        )

    def move_cursor(self, token: str, *, start: int, end: int, newest_at: int) -> None:
        """Move the cursor from `start` to `end`, unless another read has moved it meanwhile."""
        sql = """UPDATE rooms SET cursor = iif(cursor = ?, ?, cursor), newest_at = max(newest_at, ?)
                 WHERE token = ?"""
        self._db.run(sql, start, end, newest_at, token)

    def rewind(self, token: str, cursor: int) -> None:
        """Forget every message after this one."""
        sql = """UPDATE rooms SET cursor = ?1, swept_to = ?1, linked_after = min(linked_after, ?1)
                 WHERE token = ?2"""
        self._db.run(sql, cursor, token)
        for table in ("seen", "waiting_decisions"):
            self._db.run(f"DELETE FROM {table} WHERE room = ? AND message_id > ?", token, cursor)

    def mark_swept(self, token: str, cursor: int) -> None:
        self._db.update("rooms", "token = ? AND swept_to != ?", token, cursor, swept_to=cursor)

    def unswept(self) -> set[str]:
        return {row[0] for row in self._db.rows("SELECT token FROM rooms WHERE swept_to != cursor")}

    def has_seen(self, token: str, message_id: int) -> bool:
        return bool(self._db.row("SELECT 1 FROM seen WHERE room = ? AND message_id = ?", token, message_id))

    def see(self, token: str, message_id: int, language: str | None = None) -> bool:
        """Record a message and the language in which to answer it, and return whether it is new."""
        sql = "INSERT OR IGNORE INTO seen (room, message_id, at, language) VALUES (?, ?, ?, ?)"
        return bool(self._db.run(sql, token, message_id, self._db.now(), language))

    def language_of(self, token: str | None, message_id: int | None) -> str | None:
        """The language in which a recent message is answered, if it is a person's and was for the bot."""
        row = self._db.row("SELECT language FROM seen WHERE room = ? AND message_id = ?", token, message_id)
        return row[0] if row else None

    def mark_as_decision(self, token: str, message_id: int) -> bool:
        """Record that the message is a decision. Returns False if an earlier form of it already was."""
        self.see(token, message_id)
        where = "room = ? AND message_id = ? AND NOT decision"
        return bool(self._db.update("seen", where, token, message_id, decision=True))

    def set_aside(self, token: str, message_id: int) -> None:
        """Record that the message could not be handled, for `status` to report."""
        self._db.update("seen", "room = ? AND message_id = ?", token, message_id, set_aside=True)

    def messages_set_aside(self) -> list[tuple[str, int]]:
        return [
            (row[0], row[1]) for row in self._db.rows("SELECT room, message_id FROM seen WHERE set_aside")
        ]

    def skip(self, token: str, message_id: int, reason: SkipReason) -> None:
        self.see(token, message_id)
        self._db.update("seen", "room = ? AND message_id = ?", token, message_id, skipped=reason)

    def skips(self) -> dict[SkipReason, int]:
        """How many messages were skipped for each reason, for as long as rows are remembered."""
        sql = "SELECT skipped, count(*) FROM seen WHERE skipped IS NOT NULL GROUP BY skipped"
        return {row[0]: row[1] for row in self._db.rows(sql)}

    def was_ignored(self, token: str, message_id: int) -> bool:
        """Whether the message was read, and neither taken as a decision nor skipped nor set aside."""
        where = "room = ? AND message_id = ? AND NOT (decision OR set_aside) AND skipped IS NULL"
        return bool(self._db.row(f"SELECT 1 FROM seen WHERE {where}", token, message_id))

    def skip_as_too_old(self, token: str, message_id: int) -> None:
        """Skip a request, and count it for the one reply that tells the room of all such."""
        self.skip(token, message_id, "too_old")
        sql = "UPDATE rooms SET skipped = skipped + 1, last_skipped_id = ? WHERE token = ?"
        self._db.run(sql, message_id, token)

    def clear_too_old(self, token: str) -> None:
        self._db.update("rooms", "token = ?", token, skipped=0, last_skipped_id=None)

    def add_decision(self, token: str, message_id: int, number: int, user: str) -> None:
        self._db.insert("waiting_decisions", room=token, message_id=message_id, number=number, user=user)

    def decisions(self, token: str) -> list[WaitingDecision]:
        sql = "SELECT * FROM waiting_decisions WHERE room = ? ORDER BY message_id, number"
        return [WaitingDecision(**row) for row in self._db.rows(sql, token)]

    def remove_decision(self, token: str, message_id: int) -> bool:
        sql = "DELETE FROM waiting_decisions WHERE room = ? AND message_id = ?"
        return bool(self._db.run(sql, token, message_id))

    def with_decisions(self) -> set[str]:
        return {row[0] for row in self._db.rows("SELECT room FROM waiting_decisions")}
