"""The SQLite file: opening, migrating, transactions, and what its failures mean."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifiers

MIGRATIONS = [
    file.read_text("utf-8") for file in sorted(Path(__file__).with_name("migrations").glob("*.sql"))
]
"""The scripts, in order. Once released, a script never changes: add another."""

_OLDEST_SQLITE = (3, 35)  # the first with RETURNING
_LOCK_WAIT = 10  # seconds

_ADVICE = {
    "SQLITE_FULL": "free some disk space, then start the bridge again",
    "SQLITE_IOERR": "check the disk and its free space, then start the bridge again",
    "SQLITE_CORRUPT": "the file is damaged: restore it from a backup",
    "SQLITE_NOTADB": "the file is damaged: restore it from a backup",
    "SQLITE_CANTOPEN": "check that this user owns the folder and the files in it",
    "SQLITE_READONLY": "check that this user owns the folder and the files in it",
    "SQLITE_BUSY": "another program is holding it locked",
}


class StoreError(Exception):
    """The state cannot be read or written, so work has to stop. The message is ready to print."""


class Database:
    """One SQLite connection, used from one thread. A transaction must never span an `await`."""

    def __init__(self, path: Path, clock: Clock) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StoreError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and talkbridge needs 3.35 or later: "
                "use a newer system or Python, or the Docker image"
            )
        self.path = path
        self.now = clock.now
        # Waiters run only after the current transaction has ended, so a write may notify at once.
        self.notifiers = Notifiers()
        self._after_commit: list[Callable[[], None]] = []
        self._is_synced = True
        self._explained = _FileErrors(path)
        with self._explained:
            self._connection = sqlite3.connect(path, isolation_level=None, timeout=_LOCK_WAIT)
        self._connection.row_factory = sqlite3.Row
        try:
            for pragma in (
                "journal_mode = WAL",
                "synchronous = FULL",
                "foreign_keys = ON",
                "secure_delete = ON",
            ):
                self.run(f"PRAGMA {pragma}")
        except StoreError:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def run(self, sql: str, *parameters: object) -> int:
        """Run a statement, and return how many rows it changed."""
        with self._explained:
            return self._connection.execute(sql, parameters).rowcount

    def rows(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        with self._explained:
            return self._connection.execute(sql, parameters).fetchall()

    def row(self, sql: str, *parameters: object) -> sqlite3.Row | None:
        return next(iter(self.rows(sql, *parameters)), None)

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None if there is no row."""
        row = self.row(sql, *parameters)
        return row[0] if row else None

    def insert(self, table: str, **columns: object) -> sqlite3.Row:
        """Insert a row, and return it as stored."""
        marks = ", ".join("?" * len(columns))
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks}) RETURNING *"
        return self.rows(sql, *columns.values())[0]

    def update(self, table: str, where: str, *parameters: object, **columns: object) -> int:
        """Set the columns in the rows that match `where`, and return how many did."""
        return self.run(_update_sql(table, columns, where), *columns.values(), *parameters)

    def update_row(self, table: str, row_id: int, **columns: object) -> sqlite3.Row:
        """Set the columns in the row with this `id`, and return it as stored."""
        return self.rows(f"{_update_sql(table, columns, 'id = ?')} RETURNING *", *columns.values(), row_id)[0]

    def last_id(self, table: str) -> int:
        """The highest id that the table has ever given out, even if that row has been deleted."""
        return int(self.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0)

    def skip_ids_through(self, table: str, last: int) -> None:
        """Make the table's next id higher than `last`."""
        if last > self.last_id(table):
            self.run("DELETE FROM sqlite_sequence WHERE name = ?", table)
            self.run("INSERT INTO sqlite_sequence VALUES (?, ?)", table, last)

    def fact(self, name: str) -> Any:
        """The JSON value stored under this name, or None."""
        return json.loads(self.value("SELECT value FROM facts WHERE name = ?", name) or "null")

    def set_fact(self, name: str, value: object) -> None:
        self.run("REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    @contextmanager
    def transaction(self, *, synced: bool = True) -> Iterator[None]:
        """Commit the block's changes together, or none of them. If nested, a failure undoes only this block.

        With `synced=False` the commit does not wait for the disk, so a power cut can undo it until the next
        synced commit or `sync`.
        """
        nested = self._connection.in_transaction
        waiting, changes = len(self._after_commit), self._connection.total_changes
        if not synced:
            self.run("PRAGMA synchronous = NORMAL")
        try:
            self.run("SAVEPOINT part" if nested else "BEGIN IMMEDIATE")
            yield
            self.run("RELEASE part" if nested else "COMMIT")
        except BaseException:
            del self._after_commit[waiting:]
            if self._connection.in_transaction:  # on a full disk SQLite has already rolled back
                for sql in ("ROLLBACK TO part", "RELEASE part") if nested else ("ROLLBACK",):
                    self.run(sql)
            raise
        finally:
            if not synced:
                self.run("PRAGMA synchronous = FULL")
        if not nested and self._connection.total_changes != changes:
            self._is_synced = synced  # the log is written in order, so a synced commit covers those before it
        if self._after_commit and not nested:
            self.sync()  # the callbacks count on the disk
        while self._after_commit and not nested:
            self._after_commit.pop(0)()

    def sync(self) -> None:
        """Put every commit on the disk. Usually a later write has done that already."""
        if not self._is_synced:
            with self.transaction():
                self.set_fact("synced at", self.now())

    def empty_log(self, *, wait: bool = False) -> bool:
        """Checkpoint and truncate the write-ahead log. Returns False if a reader is using it."""
        if not wait:
            self.run("PRAGMA busy_timeout = 0")
        try:
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.run(f"PRAGMA busy_timeout = {_LOCK_WAIT * 1000}")

    def after_commit(self, callback: Callable[[], None]) -> None:
        """Call this once the open transaction has been committed, before the code that follows it."""
        self._after_commit.append(callback)

    @property
    def version(self) -> int:
        """The store's format: how many migrations have been applied."""
        return int(self.value("PRAGMA user_version"))

    def migrate(self) -> None:
        """Apply the migrations that this file lacks, all in one transaction."""
        if self.version > len(MIGRATIONS):
            raise StoreError(f"{self.path} was written by a newer talkbridge: upgrade, or restore a backup")
        if self.version < len(MIGRATIONS):
            with self.transaction():
                for script in MIGRATIONS[self.version :]:
                    for statement in _statements(script):
                        self.run(statement)
                self.run(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def check(self) -> None:
        """Raise `StoreError` if the file is damaged."""
        if self.value("PRAGMA quick_check(1)") != "ok":
            raise StoreError(f"{self.path}: {_ADVICE['SQLITE_CORRUPT']}")


class _FileErrors:
    """A context that turns a fault of the file into a `StoreError`, and lets a fault in a query pass.

    It wraps every statement, and a class costs much less to enter than a generator does.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, sqlite3.Error) and (advice := _ADVICE.get(error_family(error))):
            raise StoreError(f"{self._path}: {error}; {advice}") from error


def error_family(error: sqlite3.Error) -> str:
    """The error's primary code, such as SQLITE_IOERR for SQLITE_IOERR_WRITE."""
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def _update_sql(table: str, columns: Iterable[str], where: str) -> str:
    changes = ", ".join(f"{name} = ?" for name in columns)
    return f"UPDATE {table} SET {changes} WHERE {where}"


def _statements(script: str) -> Iterator[str]:
    # `executescript` would commit the open transaction.
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
