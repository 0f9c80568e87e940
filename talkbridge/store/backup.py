"""Backup and restore: copying the database while it is in use, and putting a copy back.

Neither migrates it.
"""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from talkbridge.store import sentinel
from talkbridge.store.database import MIGRATIONS, StoreError, error_family
from talkbridge.store.folder import DATABASE, exclusive, is_own_name, is_running, usable
from talkbridge.store.temp_files import replacing, sync, temp_folder

_COMPANIONS = ("-wal", "-shm", "-journal")  # SQLite would apply these to whichever file has the name


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A read transaction on the live database, which the bridge can go on writing meanwhile."""

    path: Path
    connection: sqlite3.Connection

    def save(self, target: Path) -> None:
        """Write a backup to `target`.

        An older one is replaced only once the new one is checked and synced.
        """
        with _explained(self.path, f"cannot write {target}"):
            self._check_target(target)
            with replacing(target) as draft:
                with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
                    copy.execute("PRAGMA journal_mode = OFF")  # a draft that fails is thrown away
                    self.connection.backup(copy)
                    self.connection.rollback()  # the WAL grows for as long as a snapshot is held
                    _check(copy, self.path)
                    _finish(copy)
                for suffix in _COMPANIONS:
                    Path(f"{target}{suffix}").unlink(missing_ok=True)

    def _check_target(self, target: Path) -> None:
        if target.parent.samefile(self.path.parent) and is_own_name(target.name):
            raise StoreError(f"{target} is part of the state itself: choose another name")
        if target.is_symlink() or (target.exists() and not target.is_file()):
            raise StoreError(f"{target} is not a plain file: name the file to write, as in talkbridge.db")
        if target.exists() and target.stat().st_size:
            self._check_replaceable(target)

    def _check_replaceable(self, target: Path) -> None:
        """Refuse to overwrite anything but a backup of this same state.

        If the state was lost and started afresh, the file may be the only copy of the old one.
        """
        advice = "choose another name, or delete it"
        try:
            with closing(sqlite3.connect(f"{target.absolute().as_uri()}?immutable=1", uri=True)) as older:
                is_backup = _is_ours(older)
                identity = _identity(older) if is_backup else None
        except sqlite3.DatabaseError as error:
            is_backup, identity = error_family(error) == "SQLITE_CORRUPT", None
        if not is_backup:
            raise StoreError(f"{target} exists and is not a backup: {advice}")
        if identity and identity != _identity(self.connection):
            raise StoreError(f"{target} is a backup of another state than {self.path.parent}: {advice}")


@contextmanager
def open_snapshot(folder: Path) -> Iterator[Snapshot]:
    """Open the database in a state folder as it is at this moment. Raises `StoreError`."""
    path = folder / DATABASE
    with ExitStack() as stack:
        with _explained(path, f"cannot read {path}"):
            if not path.exists():
                raise StoreError(f"{path} does not exist, so there is nothing to back up")
            uri = f"{path.absolute().as_uri()}?mode=rw"
            connection = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=10)
            stack.callback(connection.close)
            connection.execute("BEGIN")
            connection.execute("SELECT count(*) FROM sqlite_master")  # the first read fixes the moment
        yield Snapshot(path, connection)


@dataclass(frozen=True, slots=True)
class Backup:
    """A backup's open files. Root can open them, and then restore them as the state's owner."""

    path: Path
    files: dict[str, BinaryIO]
    """By suffix: the database and, if it has one, the WAL that holds its latest changes."""

    def restore(self, folder: Path) -> Path | None:
        """Make this the folder's database.

        Returns the folder that keeps the replaced one, if there was one.
        """
        with usable(folder):
            if is_running(folder):
                raise StoreError(f"a bridge is running on {folder}: stop it, then restore")
        with (
            exclusive(folder),
            _explained(self.path, f"cannot restore into {folder}"),
            temp_folder(folder) as scratch,
        ):
            draft = scratch / DATABASE
            self._unpack(draft)
            kept = _set_aside(folder)
            draft.replace(folder / DATABASE)
            sync(folder)
        return kept

    def _unpack(self, draft: Path) -> None:
        for suffix, file in self.files.items():
            path = Path(f"{draft}{suffix}")
            path.touch(mode=0o600)
            with path.open("wb") as output:
                shutil.copyfileobj(file, output)
        with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
            _check(copy, self.path)
            if _format(copy) > len(MIGRATIONS):
                raise StoreError(f"{self.path} was written by a newer talkbridge: upgrade, then restore it")
            _finish(copy)
        sync(draft)


@contextmanager
def open_backup(path: Path) -> Iterator[Backup]:
    with ExitStack() as stack:
        with _explained(path, f"cannot read {path}"):
            suffixes = ("", "-wal") if Path(f"{path}-wal").exists() else ("",)
            files: dict[str, BinaryIO] = {
                suffix: stack.enter_context(Path(f"{path}{suffix}").open("rb")) for suffix in suffixes
            }
        yield Backup(path, files)


def _check(copy: sqlite3.Connection, origin: Path) -> None:
    if not _is_ours(copy):
        raise StoreError(f"{origin} is not a talkbridge database")
    if copy.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        raise StoreError(f"{origin} is damaged, so nothing was replaced")


def _is_ours(copy: sqlite3.Connection) -> bool:
    tables = {name for (name,) in copy.execute("SELECT name FROM sqlite_master")}
    return bool(_format(copy)) and {"facts", "proposals"} <= tables


def _identity(copy: sqlite3.Connection) -> object:
    """The random value that tells one state from another, or None in an old format that has none."""
    return copy.execute("SELECT value FROM facts WHERE name = 'identity'").fetchone()


def _format(copy: sqlite3.Connection) -> int:
    return int(copy.execute("PRAGMA user_version").fetchone()[0])


def _finish(copy: sqlite3.Connection) -> None:
    """Fold the WAL into the file, and mark it as a copy, so that a bridge detects its restore."""
    copy.execute("PRAGMA journal_mode = DELETE")
    copy.execute("REPLACE INTO facts VALUES (?, ?)", (sentinel.FACT, json.dumps(sentinel.BROKEN)))


def _set_aside(folder: Path) -> Path | None:
    """Move the database's files, unopened in case they are damaged, to a new subfolder, and return it."""
    files = [file for suffix in ("", *_COMPANIONS) if (file := folder / f"{DATABASE}{suffix}").exists()]
    if not files:
        return None
    kept = Path(tempfile.mkdtemp(prefix=f"replaced-{datetime.now(UTC):%Y-%m-%d}-", dir=folder))
    for file in files:
        file.rename(kept / file.name)
    sync(kept, folder)
    return kept


@contextmanager
def _explained(origin: Path, failure: str) -> Iterator[None]:
    """Turn errors into `StoreError`: damage is blamed on `origin`, and any other cause follows `failure`."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"{failure}: {error.strerror}") from error
    except sqlite3.Error as error:
        problems = {
            "SQLITE_NOTADB": f"{origin} is not a talkbridge database, or its start is damaged",
            "SQLITE_CORRUPT": f"{origin} is damaged, so nothing was replaced",
        }
        raise StoreError(problems.get(error_family(error), f"{failure}: {error}")) from error
