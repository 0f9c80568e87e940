"""Gives a new store a copy of an empty database, since running every migration costs more than most tests."""

import functools
import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

from talkbridge.common.clock import Clock
from talkbridge.store import database
from talkbridge.store.database import Database

_MIGRATIONS = list(database.MIGRATIONS)
_migrate = Database.migrate


def copy_or_migrate(new: Database) -> None:
    """Stands in for `Database.migrate`. An older format, or a test's own scripts, still get the real one."""
    if new.version or database.MIGRATIONS != _MIGRATIONS:
        _migrate(new)
        return
    with closing(sqlite3.connect(":memory:")) as copy:
        copy.deserialize(_empty_database())
        copy.execute("UPDATE facts SET value = ? WHERE name = 'identity'", [f'"{secrets.token_hex(16)}"'])
        copy.commit()
        with new._explained:
            copy.backup(new._connection)


@functools.cache
def _empty_database() -> bytes:
    with closing(Database(Path(":memory:"), Clock())) as empty:
        _migrate(empty)
        return empty._connection.serialize()
