"""What holds for every release. Each has a folder in released/, and a file of tests of its own."""

import hashlib
import sqlite3
from contextlib import closing

import pytest

from talkbridge.store import Store
from talkbridge.store.database import MIGRATIONS
from tests.store.upgrade import RELEASED, install

# Add a script's SHA-256 when it is released, and never change one.
RELEASED_SCRIPTS = [
    "93979a25a08bc822e820cee1172dd8e48c24dcc41638bf3deac9632e0557f821",
    "3f5eb69cca6b16ea958bce4dc92eba97d86379bdb9eabf59e89bd42bebba6e4c",
    "c436c3b1c602553701bbfd81a2cc37baee209584f20428c5c4961c3ea49a01f3",
    "ee517cab47d29f74d83e31691a3accd7449e3d001b6f082553a35cb04f6baab1",
    "faf1d4e822917a226855f51e393a755c9700cfdfc866dd9cf351517b71d94163",
]


def test_a_released_script_never_changes():
    digests = [hashlib.sha256(script.encode()).hexdigest() for script in MIGRATIONS]
    assert digests[: len(RELEASED_SCRIPTS)] == RELEASED_SCRIPTS


@pytest.mark.parametrize("release", sorted(folder.name for folder in RELEASED.iterdir()))
def test_the_database_opens_whole(release, tmp_path):
    def row_counts():
        with closing(sqlite3.connect(tmp_path / "state/talkbridge.db")) as db:
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            return {name: db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for (name,) in tables}

    install(release, tmp_path)
    before = row_counts()
    with Store(tmp_path / "state") as store:
        assert store.database.version == len(MIGRATIONS)
        assert store.database.value("PRAGMA integrity_check") == "ok"
        assert not store.database.rows("PRAGMA foreign_key_check")
        assert not store.sentinel.shows_restore
    after = row_counts()
    assert [table for table, count in before.items() if after.get(table, 0) < count] == []
