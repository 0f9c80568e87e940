"""The state folder: the names of its files, opening its database, and the daemon's lock on it."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from talkbridge.common.clock import Clock
from talkbridge.store.database import Database, StoreError
from talkbridge.store.temp_files import remove_leftovers

DATABASE = "talkbridge.db"
SENTINEL_PREFIX = "seal-"
SIDECAR = "lasting.json"
CONNECTIONS = "connections.json"
DOCUMENT_INDEX = "documents.db"
_CREATED = "created"
_LOCK = "lock"


def open_database(folder: Path, clock: Clock) -> Database:
    """Open the folder's database, creating or migrating it. Raises `StoreError` if it has vanished."""
    path, mark = folder / DATABASE, folder / _CREATED
    with usable(folder):
        remove_leftovers(folder)
        if mark.exists() and not (path.exists() and path.stat().st_size):
            # Starting empty would reuse proposal numbers and forget which phones are trusted.
            raise StoreError(
                f"{path} has vanished: restore it from a backup, or delete {mark} to start with no state"
            )
        if not path.exists():
            for leftover in (
                folder / SIDECAR,
                *folder.glob(f"{SENTINEL_PREFIX}*"),
            ):  # of state that was given up
                leftover.unlink(missing_ok=True)
            path.touch(mode=0o600)  # SQLite gives its other files the same mode
        database = Database(path, clock)
        try:
            database.migrate()
            if not mark.exists():
                mark.write_text(f"While this file exists, talkbridge will not start without {DATABASE}.\n")
        except BaseException:
            database.close()
            raise
    return database


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Hold the daemon's lock. The kernel releases it however the process ends."""
    with usable(folder):
        lock = os.open(folder / _LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not _try_lock(lock, fcntl.LOCK_EX):
            time.sleep(0.1)  # `is_running` holds it for an instant
            if not _try_lock(lock, fcntl.LOCK_EX):
                raise StoreError(f"another talkbridge is using {folder}: stop it, or use another state_dir")
        yield
    finally:
        os.close(lock)


def is_running(folder: Path) -> bool:
    """Whether a daemon holds this folder."""
    try:
        with (folder / _LOCK).open("rb") as lock:
            return not _try_lock(lock.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def is_own_name(name: str) -> bool:
    """Whether the bridge gives this name to a file in its folder."""
    fixed = (DATABASE, SIDECAR, CONNECTIONS, DOCUMENT_INDEX, _CREATED, _LOCK)
    return name in fixed or name.startswith((f"{DATABASE}-", f"{DOCUMENT_INDEX}-", SENTINEL_PREFIX))


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def usable(folder: Path) -> Iterator[None]:
    """Create the folder if it is missing, and turn an `OSError` in the block into a `StoreError`."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise StoreError(
            f"cannot use the state folder {folder}: {error.strerror}; give this user a writable state_dir"
        ) from error
