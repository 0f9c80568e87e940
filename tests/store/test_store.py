"""Opening, migrating and pruning the state."""

import sqlite3

import pytest

from talkbridge.common.clock import DAY
from talkbridge.store import Store, StoreError, database
from talkbridge.store.retention import prune
from tests.support.ops import Ops

pytestmark = pytest.mark.simulator


def test_only_its_owner_can_read_the_state(tmp_path):
    with Store(tmp_path / "state") as store:
        store.set_fact("name", "value")
        files = [tmp_path / "state", *(tmp_path / "state").glob("talkbridge.db*")]
        assert [file.stat().st_mode & 0o077 for file in files] == [0] * 4


def test_a_failed_part_of_a_transaction_undoes_only_itself(tmp_path):
    def write_and_fail():
        with store.transaction():
            store.set_fact("inner", 2)
            raise KeyError

    with Store(tmp_path) as store:
        with store.transaction():
            store.set_fact("outer", 1)
            with pytest.raises(KeyError):
                write_and_fail()
        assert (store.fact("outer"), store.fact("inner")) == (1, None)


@pytest.mark.parametrize("version", range(1, len(database.MIGRATIONS) + 1))
def test_every_earlier_format_opens_whole(tmp_path, monkeypatch, version):
    def schema(store):
        return [
            tuple(row) for row in store.database.rows("SELECT name, sql FROM sqlite_schema ORDER BY name")
        ]

    scripts = database.MIGRATIONS
    with monkeypatch.context() as old_release:
        old_release.setattr(database, "MIGRATIONS", scripts[:version])
        with Store(tmp_path / "old") as store:
            store.rooms.link("01234567", cursor=150, after=100, newest_at=0)
    with Store(tmp_path / "old") as upgraded, Store(tmp_path / "new") as new:
        assert upgraded.rooms.get("01234567").cursor == 150
        assert schema(upgraded) == schema(new)


def test_a_migration_that_fails_changes_nothing(tmp_path, monkeypatch):
    scripts = database.MIGRATIONS
    with Store(tmp_path) as store:
        store.set_fact("kept", True)
    with monkeypatch.context() as broken:
        broken.setattr(database, "MIGRATIONS", [*scripts, "DROP TABLE facts;\nnonsense;\n"])
        with pytest.raises(sqlite3.OperationalError):
            Store(tmp_path)
    with Store(tmp_path) as store:
        assert store.fact("kept")


def test_an_old_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(StoreError, match=r"has SQLite 3\.34\.1, and talkbridge needs 3\.35"):
        Store(tmp_path)


def test_state_from_a_newer_release_is_refused(tmp_path):
    with Store(tmp_path) as store:
        store.database.run("PRAGMA user_version = 999")
    with pytest.raises(StoreError, match="written by a newer talkbridge"):
        Store(tmp_path)


@pytest.mark.parametrize(
    ("harm", "problem"),
    [
        (lambda path: path.unlink(), "has vanished"),
        (lambda path: path.write_bytes(b""), "has vanished"),
        (lambda path: path.write_bytes(b"not a database" * 100), "damaged: restore it from a backup"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096), "damaged"),
    ],
)
def test_a_lost_or_damaged_database_is_refused(tmp_path, harm, problem):
    with Store(tmp_path):
        pass
    harm(tmp_path / "talkbridge.db")
    with pytest.raises(StoreError, match=problem), Store(tmp_path) as store:
        store.database.check()


def test_finished_work_is_pruned_but_numbers_and_the_audit_trail_outlast_it(harness):
    def rows_after(days):
        with harness.store() as store:
            harness.clock.advance(days * DAY)
            store.age_clock.tick()
            while prune(store.database, store.age_clock):
                pass
            tables = ("tasks", "proposals", "task_proposals", "posts", "seen", "audit")
            return {table for table in tables if store.database.value(f"SELECT count(*) FROM {table}")}

    snag = harness.start_with_snag(Ops().agent)
    snag.ask("restart web-1"), snag.approve(1)
    harness.bridge.stop()
    assert rows_after(29) == {"tasks", "proposals", "task_proposals", "posts", "audit"}
    assert rows_after(2) == {"audit"}
    assert rows_after(700) == set()
    harness.start()
    snag.ask("restart web-1")
    assert snag.wait_for_proposal().number == 2


def test_an_unsynced_commit_is_synced_once_by_whatever_comes_first(tmp_path):
    def write(**how):
        with store.database.transaction(**how):
            store.set_fact("name", "value")

    with Store(tmp_path) as store:
        write(synced=False)
        assert store.database.value("PRAGMA synchronous") == 2  # FULL again
        write()
        store.database.sync()
        assert store.fact("synced at") is None
        write(synced=False)
        store.database.sync()
        assert store.fact("synced at")


def test_what_follows_a_commit_finds_it_synced(tmp_path):
    seen = []
    with Store(tmp_path) as store, store.database.transaction(synced=False):
        store.set_fact("name", "value")
        store.database.after_commit(lambda: seen.append(store.fact("synced at")))
    assert seen != [None]
    assert len(seen) == 1


def test_only_the_nearest_numbers_that_rooms_have_spent_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("talkbridge.store.proposals.MOST_SKIPPED", 3)
    with Store(tmp_path) as store:
        store.proposals.skip_number(5)
        store.proposals.skip_numbers_through(10)
        for number in (900, 12, 800, 11, 700):
            store.proposals.skip_number(number)
        assert [number for (number,) in store.database.rows("SELECT * FROM taken_numbers")] == [11, 12, 700]
