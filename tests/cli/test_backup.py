"""`talkbridge backup` and `restore`."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from talkbridge.store import database
from talkbridge.store.restores import SHOWN_FOR, recent_restore
from tests.support.desk import Desk


@pytest.fixture
def desk(clock, tmp_path):
    with Desk(clock, tmp_path) as desk:
        desk.write_config()
        yield desk


@pytest.fixture
def saved(desk, cli):
    """A backup that says "old", of a store that now says "new"."""
    with desk.store() as store:
        store.set_fact("age", "old")
        assert cli("backup", "my copy #1?.db").code == 0
        store.set_fact("age", "new")
    return desk.folder / "my copy #1?.db"


def age(desk):
    with desk.store() as store:
        return store.fact("age")


def run_sql(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchone()


def scribble(path):
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)


def test_a_running_bridge_can_be_backed_up_but_not_restored(desk, cli):
    phone = desk.start(lambda request: "hello")
    task = phone.dispatch("ops", "hi").json()["task"]
    desk.settle()
    assert cli("backup", "copy.db").code == 0
    assert [(file.name, file.stat().st_mode & 0o777) for file in desk.folder.glob("*copy*")] == [
        ("copy.db", 0o600)
    ]
    refused = cli("restore", "copy.db")
    assert (refused.code, "is running" in refused.err) == (74, True)
    desk.bridge.stop()
    shutil.rmtree(desk.folder / "state")
    assert cli("restore", "copy.db").code == 0
    desk.restart()
    assert phone.task(task["id"])["id"] == task["id"]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_backup_is_known_for_a_copy_however_it_comes_back(desk, cli, saved, by_hand):
    if by_hand:
        shutil.copy(saved, desk.folder / "state/talkbridge.db")
    else:
        cli("restore", saved)
    with desk.store() as store:
        assert (store.fact("age"), store.sentinel.shows_restore) == ("old", True)


def test_what_is_replaced_is_kept_with_its_wal_and_can_be_restored(desk, cli, saved):
    state = desk.folder / "state"
    with desk.store() as store:
        store.set_fact("age", "only in the WAL")
        killed = shutil.copytree(state, desk.folder / "killed")
    shutil.rmtree(state)
    killed.rename(state)
    ran = cli("restore", saved)
    (kept,) = state.glob("replaced-*")
    assert str(kept) in ran.out
    assert age(desk) == "old"
    assert cli("restore", kept / "talkbridge.db").code == 0
    assert age(desk) == "only in the WAL"


@pytest.mark.parametrize("harm", [Path.unlink, scribble, lambda path: path.write_text("rubbish" * 99)])
def test_a_lost_or_damaged_database_spoils_no_backup_and_can_be_replaced(desk, cli, saved, harm):
    before = saved.read_bytes()
    harm(desk.folder / "state/talkbridge.db")
    refused = cli("backup", saved)
    assert refused.code == 74
    assert "damaged" in refused.err or "nothing to back up" in refused.err
    assert saved.read_bytes() == before
    assert not list(desk.folder.glob(".*"))
    assert cli("restore", saved).code == 0
    assert age(desk) == "old"


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (scribble, "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "is damaged"),
        (lambda path: path.write_bytes(b""), "is not a talkbridge database"),
        (lambda path: path.write_bytes(gzip.compress(path.read_bytes())), "is not a talkbridge database"),
        (lambda path: run_sql(path, "DROP TABLE facts"), "is not a talkbridge database"),
        (lambda path: run_sql(path, "PRAGMA user_version = 999"), "written by a newer talkbridge"),
        (Path.unlink, "No such file"),
    ],
)
def test_a_bad_backup_is_refused_and_changes_nothing(desk, cli, saved, harm, cause):
    harm(saved)
    refused = cli("restore", saved)
    assert refused.code == 74
    assert cause in refused.err
    assert saved.name in refused.err
    assert age(desk) == "new"
    assert not any(path.is_dir() for path in (desk.folder / "state").iterdir())


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("state/../state/talkbridge.db", "part of the state itself"),
        ("state/lock", "part of the state itself"),
        ("talkbridge.yaml", "is not a backup"),
        ("state", "is not a plain file"),
        ("nowhere/copy.db", "No such file or directory"),
    ],
)
def test_a_backup_replaces_only_a_backup(desk, cli, saved, target, cause):
    assert cause in cli("backup", target).err
    assert cli("backup", saved).code == cli("restore", saved).code == 0
    assert age(desk) == "new"


def test_neither_command_migrates(desk, cli, monkeypatch):
    first = database.MIGRATIONS[:1]
    with monkeypatch.context() as old_release:
        old_release.setattr(database, "MIGRATIONS", first)
        desk.store().database.close()
    assert cli("backup", "copy.db").code == 0
    assert run_sql("state/talkbridge.db", "PRAGMA user_version") == (1,)
    assert cli("restore", "copy.db").code == 0
    assert run_sql("state/talkbridge.db", "PRAGMA user_version") == (1,)


def test_a_key_that_a_command_revoked_stays_revoked_after_a_restore(desk, cli):
    phone = desk.start(lambda request: "hello")
    cli("backup", "copy.db")
    assert cli("keys", "revoke", "key-0").code == 0
    desk.bridge.stop()
    cli("restore", "copy.db")
    desk.restart()
    assert phone.send("GET", "agents").status_code == 401


def test_a_revocation_is_listed_straight_after_a_restore(desk, cli):
    for command in ("keys create phone --user bob", "backup copy.db", "keys revoke phone", "restore copy.db"):
        assert cli(*command.split()).code == 0
    assert "revoked" in cli("keys", "list").out


def test_a_key_stays_revoked_when_a_copy_with_a_sound_seal_is_put_back_by_hand(desk, cli):
    phone, live = desk.start(lambda request: "hello"), desk.folder / "state/talkbridge.db"
    run_sql(live, "VACUUM INTO 'copy.db'")
    assert cli("keys", "revoke", "key-0").code == 0
    desk.bridge.kill()
    shutil.copy("copy.db", live)
    desk.restart()
    assert phone.send("GET", "agents").status_code == 401


def test_the_keys_and_phones_that_a_rolled_back_folder_revives_are_named(desk, cli, clock):
    def restore_lines():
        return "\n".join(line for line in cli("status").out.splitlines() if line.startswith("restore:"))

    phone, state = desk.start(lambda request: "hello"), desk.folder / "state"
    phone.register()
    desk.bridge.stop()
    assert restore_lines() == ""
    shutil.copytree(state, "older")
    cli("keys", "revoke", "key-0")
    shutil.rmtree(state)
    shutil.move("older", state)
    with capture_logs() as logs:
        desk.restart()
    assert [(line["keys"], line["devices"]) for line in logs if "keys" in line] == [
        (["key-0"], [phone.device_id])
    ]
    assert ("key-0" in restore_lines(), phone.device_id in restore_lines()) == (True, True)
    cli("keys", "revoke", "key-0")
    assert ("older copy" in restore_lines(), "work" in restore_lines()) == (True, False)
    desk.bridge.stop()
    with desk.store() as store:
        clock.advance(SHOWN_FOR + 1)
        assert recent_restore(store) is None


def test_a_task_id_from_before_a_restore_names_no_new_request(desk, cli):
    phone, ids = desk.start(lambda request: "hello"), set()
    cli("backup", "copy.db")
    for _ in range(3):
        ids.add(phone.dispatch("ops", "hi").json()["task"]["id"])
        desk.bridge.kill()
        assert cli("restore", "copy.db").code == 0
        desk.restart()
    assert [phone.send("GET", f"tasks/{each}").status_code for each in ids] == [410] * 3


def test_a_state_that_was_started_afresh_does_not_replace_the_old_ones_backup(desk, cli, saved):
    before = saved.read_bytes()
    shutil.rmtree(desk.folder / "state")
    desk.store().database.close()
    assert "is a backup of another state" in cli("backup", saved).err
    assert saved.read_bytes() == before


def test_a_damaged_backup_is_replaced_and_another_programs_database_is_not(cli, saved):
    saved.write_bytes(saved.read_bytes()[:5000])
    assert cli("backup", saved).code == 0
    run_sql("grafana.db", "CREATE TABLE dashboards (name)")
    assert "is not a backup" in cli("backup", "grafana.db").err
