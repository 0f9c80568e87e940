"""Nextcloud's accounts as they were last seen, and the stored rows that belong to each one."""

import hashlib
import json
from dataclasses import dataclass
from typing import Literal

from talkbridge.store.audience import NOBODY
from talkbridge.store.audit import AuditTrail
from talkbridge.store.database import Database
from talkbridge.store.sidecar import save_sidecar
from talkbridge.store.tasks import Task

Standing = Literal["enabled", "disabled", "deleted"]

DELETED = "deleted_users/"  # in front of a deleted account's id. No list admits an id with a slash.

_MOST_EVIDENCE = 3
_LATEST_IN_EACH_ROOM = """SELECT room, max(id) AS message_id FROM (
    SELECT room, message_id AS id FROM tasks WHERE user = ?1 COLLATE NOCASE AND message_id IS NOT NULL
    UNION ALL
    SELECT room, row_id FROM proposals JOIN approvals ON proposal = number
    WHERE state IN ('pending', 'held', 'approved') AND user = ?1 COLLATE NOCASE AND row_id
) WHERE room IS NOT NULL GROUP BY room"""
# The columns whose user id gives a right or a place in a chat. The next holder of the id must inherit none.
_USER_COLUMNS = (
    ("tasks", "user"),
    ("proposals", "asker"),
    ("approvals", "user"),
    ("relays", "user"),
    ("reminders", "user"),
    ("reminder_numbers", "user"),
    ("notes", "user"),
)


@dataclass(frozen=True, slots=True)
class StoredAccount:
    """An account as it was last seen."""

    user: str
    standing: Standing
    chat: str | None
    """The token of its direct chat with the bot, which serves as `AccountEvidence`."""


@dataclass(frozen=True, slots=True)
class AccountEvidence:
    """A user's message, or with no `message_id` their direct chat with the bot.

    Talk changes either for good when the account is deleted, even if a new account then takes its id.
    """

    room: str
    message_id: int | None = None


class AccountTable:
    """The stored accounts, and the webhook secrets that were revoked with a deleted account."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> list[StoredAccount]:
        return [StoredAccount(**row) for row in self._db.rows("SELECT * FROM accounts")]

    def put(self, user: str, standing: Standing, chat: str | None) -> StoredAccount:
        """Store the account, and record any change of its standing in the audit trail."""
        with self._db.transaction():
            before = self._db.value("SELECT standing FROM accounts WHERE user = ?", user) or "enabled"
            if standing != before:
                AuditTrail(self._db).record(f"account {standing}", None, user=user)
            self._db.run("REPLACE INTO accounts VALUES (?, ?, ?)", user, standing, chat)
        return StoredAccount(user, standing, chat)

    def askers(self) -> list[str]:
        """Everyone who has a stored task, reminder or note."""
        sql = """SELECT DISTINCT user COLLATE NOCASE FROM (
                     SELECT user FROM tasks UNION SELECT user FROM reminders UNION SELECT user FROM notes
                 ) WHERE user IS NOT NULL AND user NOT LIKE '%/%'"""
        return [user for (user,) in self._db.rows(sql)]

    def messages_of(self, user: str, first: str | None = None) -> list[AccountEvidence]:
        """The user's latest request or approval in each of a few rooms, starting with the room `first`."""
        sql = f"{_LATEST_IN_EACH_ROOM} ORDER BY room IS ?2 DESC, 2 DESC LIMIT ?3"
        return [AccountEvidence(**row) for row in self._db.rows(sql, user, first, _MOST_EVIDENCE)]

    def oldest_message_of(self, user: str) -> AccountEvidence | None:
        """The oldest that `messages_of` can give. A deletion that marked any other marked it too."""
        row = self._db.row(f"{_LATEST_IN_EACH_ROOM} ORDER BY 2 LIMIT 1", user)
        return AccountEvidence(**row) if row else None

    def unsettled_tasks_of(self, user: str) -> list[Task]:
        """The user's tasks whose work has not ended."""
        rows = self._db.rows("SELECT * FROM tasks WHERE user = ? COLLATE NOCASE AND NOT settled", user)
        return [Task.from_row(row) for row in rows]

    def disown(self, user: str) -> str:
        """Move the user's rows to an id that no account can have, as Talk does, and return that id."""
        former = DELETED + user
        with self._db.transaction():
            owned = "user = ? COLLATE NOCASE"
            self._db.run(f"UPDATE tasks SET chat = NULL, key = NULL WHERE {owned}", user)
            self._db.run(f"DELETE FROM responses WHERE key IN (SELECT id FROM keys WHERE {owned})", user)
            self._db.run(f"DELETE FROM claims WHERE {owned}", user)
            for table, column in _USER_COLUMNS:
                sql = f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ? COLLATE NOCASE"
                self._db.run(sql, former, user)
            for table in ("tasks", "proposals", "posts"):
                is_theirs = "json_extract(audience, '$.user') = ? COLLATE NOCASE"
                self._db.update(table, is_theirs, user, audience=NOBODY.to_json())
            save_sidecar(self._db, unclaimed=user)
        return former

    def revoke_secret(self, webhook: str, secret: str) -> None:
        self._db.run("INSERT OR IGNORE INTO revoked_secrets VALUES (?)", _digest(webhook, secret))

    def is_revoked_secret(self, webhook: str, secret: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM revoked_secrets WHERE digest = ?", _digest(webhook, secret)))


def _digest(webhook: str, secret: str) -> bytes:
    return hashlib.sha256(json.dumps([webhook, secret]).encode()).digest()
