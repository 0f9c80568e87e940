"""Temporary files that are cleaned up even after a kill or a power cut, and atomic replacement of a file.

Each is in a folder whose lock its process holds. An unlocked folder is a leftover, and is removed when
the next one is made beside it.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".talkbridge-draft-"
_LOCK = ".held"


@contextmanager
def temp_folder(parent: Path) -> Iterator[Path]:
    """Yield a new folder that only this user can enter, and remove it afterwards."""
    remove_leftovers(parent)
    folder, lock = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)), None
    try:
        while lock is None:
            try:
                lock = _hold(folder)
            except (BlockingIOError, FileNotFoundError):  # another process took it for a leftover
                folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            except OSError:  # a file system with no locks, where nobody else can take it either
                break
        yield folder
    finally:
        _remove(folder, lock)


def remove_leftovers(parent: Path) -> None:
    """Remove this user's temporary folders that no process holds."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if not folder.is_symlink() and folder.stat().st_uid == os.geteuid():
                _remove(folder, _hold(folder))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary file, with mode 600, that atomically replaces `path` unless the block raises."""
    with temp_folder(path.parent) as folder:
        file = folder / "draft"
        file.touch(mode=0o600)
        yield file
        sync(file)
        file.replace(path)
        sync(path.parent)


def sync(*paths: Path) -> None:
    """Flush these files, or these folders' entries, to the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _hold(folder: Path) -> int:
    """Lock the folder and return the lock's descriptor. Raises `BlockingIOError` if it is held."""
    lock = os.open(folder / _LOCK, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        (folder / _LOCK).stat()  # whoever held it a moment ago may have removed it
    except BaseException:
        os.close(lock)
        raise
    return lock


def _remove(folder: Path, lock: int | None) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if lock is not None:
        os.close(lock)
    with suppress(OSError):  # NFS keeps a file for as long as it is open
        folder.rmdir()
