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

pytestmark = pytest.mark.no_nextcloud


@pytest.fixture
def harness(harness):
    harness.write_config()
    return harness


@pytest.fixture
def saved(harness, cli):
    """A backup that says "old", of a store that now says "new"."""
    with harness.store() as store:
        store.set_fact("age", "old")
        assert cli("backup", "my copy #1?.db").code == 0
        store.set_fact("age", "new")
    return harness.folder / "my copy #1?.db"


def age(harness):
    with harness.store() as store:
        return store.fact("age")


def run_sql(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchone()


def scribble(path):
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)


def test_a_running_bridge_can_be_backed_up_but_not_restored(harness, cli):
    phone = harness.start_with_phone(lambda request: "hello")
    task = phone.dispatch("ops", "hi").json()["task"]
    harness.wait_until_idle()
    assert cli("backup", "copy.db").code == 0
    assert [(file.name, file.stat().st_mode & 0o777) for file in harness.folder.glob("*copy*")] == [
        ("copy.db", 0o600)
    ]
    refused = cli("restore", "copy.db")
    assert (refused.code, "is running" in refused.err) == (74, True)
    harness.bridge.stop()
    shutil.rmtree(harness.folder / "state")
    assert cli("restore", "copy.db").code == 0
    harness.restart()
    assert phone.task(task["id"])["id"] == task["id"]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_backup_is_known_for_a_copy_however_it_comes_back(harness, cli, saved, by_hand):
    if by_hand:
        shutil.copy(saved, harness.folder / "state/talkbridge.db")
    else:
        cli("restore", saved)
    with harness.store() as store:
        assert (store.fact("age"), store.sentinel.shows_restore) == ("old", True)


def test_what_is_replaced_is_kept_with_its_wal_and_can_be_restored(harness, cli, saved):
    state = harness.folder / "state"
    with harness.store() as store:
        store.set_fact("age", "only in the WAL")
        killed = shutil.copytree(state, harness.folder / "killed")
    shutil.rmtree(state)
    killed.rename(state)
    ran = cli("restore", saved)
    (kept,) = state.glob("replaced-*")
    assert str(kept) in ran.out
    assert age(harness) == "old"
    assert cli("restore", kept / "talkbridge.db").code == 0
    assert age(harness) == "only in the WAL"


@pytest.mark.parametrize("harm", [Path.unlink, scribble, lambda path: path.write_text("rubbish" * 99)])
def test_a_lost_or_damaged_database_spoils_no_backup_and_can_be_replaced(harness, cli, saved, harm):
    before = saved.read_bytes()
    harm(harness.folder / "state/talkbridge.db")
    refused = cli("backup", saved)
    assert refused.code == 74
    assert "damaged" in refused.err or "nothing to back up" in refused.err
    assert saved.read_bytes() == before
    assert not list(harness.folder.glob(".*"))
    assert cli("restore", saved).code == 0
    assert age(harness) == "old"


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
def test_a_bad_backup_is_refused_and_changes_nothing(harness, cli, saved, harm, cause):
    harm(saved)
    refused = cli("restore", saved)
    assert refused.code == 74
    assert cause in refused.err
    assert saved.name in refused.err
    assert age(harness) == "new"
    assert not any(path.is_dir() for path in (harness.folder / "state").iterdir())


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
def test_a_backup_replaces_only_a_backup(harness, cli, saved, target, cause):
    assert cause in cli("backup", target).err
    assert cli("backup", saved).code == cli("restore", saved).code == 0
    assert age(harness) == "new"


def test_neither_command_migrates(harness, cli, monkeypatch):
    first = database.MIGRATIONS[:1]
    with monkeypatch.context() as old_release:
        old_release.setattr(database, "MIGRATIONS", first)
        harness.store().database.close()
    assert cli("backup", "copy.db").code == 0
    assert run_sql("state/talkbridge.db", "PRAGMA user_version") == (1,)
    assert cli("restore", "copy.db").code == 0
    assert run_sql("state/talkbridge.db", "PRAGMA user_version") == (1,)


def test_a_key_that_a_command_revoked_stays_revoked_after_a_restore(harness, cli):
    phone = harness.start_with_phone(lambda request: "hello")
    cli("backup", "copy.db")
    assert cli("keys", "revoke", "key-0").code == 0
    harness.bridge.stop()
    cli("restore", "copy.db")
    harness.restart()
    assert phone.send("GET", "agents").status_code == 401


def test_a_revocation_is_listed_straight_after_a_restore(harness, cli):
    for command in ("keys create phone --user bob", "backup copy.db", "keys revoke phone", "restore copy.db"):
        assert cli(*command.split()).code == 0
    assert "revoked" in cli("keys", "list").out


def test_a_key_stays_revoked_when_a_copy_with_a_sound_seal_is_put_back_by_hand(harness, cli):
    phone, live = harness.start_with_phone(lambda request: "hello"), harness.folder / "state/talkbridge.db"
    run_sql(live, "VACUUM INTO 'copy.db'")
    assert cli("keys", "revoke", "key-0").code == 0
    harness.bridge.kill()
    shutil.copy("copy.db", live)
    harness.restart()
    assert phone.send("GET", "agents").status_code == 401


def test_the_keys_and_phones_that_a_rolled_back_folder_revives_are_named(harness, cli, clock):
    def restore_lines():
        return "\n".join(line for line in cli("status").out.splitlines() if line.startswith("restore:"))

    phone, state = harness.start_with_phone(lambda request: "hello"), harness.folder / "state"
    phone.register()
    harness.bridge.stop()
    assert restore_lines() == ""
    shutil.copytree(state, "older")
    cli("keys", "revoke", "key-0")
    shutil.rmtree(state)
    shutil.move("older", state)
    with capture_logs() as logs:
        harness.restart()
    assert [(line["keys"], line["devices"]) for line in logs if "keys" in line] == [
        (["key-0"], [phone.device_id])
    ]
    assert ("key-0" in restore_lines(), phone.device_id in restore_lines()) == (True, True)
    cli("keys", "revoke", "key-0")
    assert ("older copy" in restore_lines(), "work" in restore_lines()) == (True, False)
    harness.bridge.stop()
    with harness.store() as store:
        clock.advance(SHOWN_FOR + 1)
        assert recent_restore(store) is None


def test_a_task_id_from_before_a_restore_names_no_new_request(harness, cli):
    phone, ids = harness.start_with_phone(lambda request: "hello"), set()
    cli("backup", "copy.db")
    for _ in range(3):
        ids.add(phone.dispatch("ops", "hi").json()["task"]["id"])
        harness.bridge.kill()
        assert cli("restore", "copy.db").code == 0
        harness.restart()
    assert [phone.send("GET", f"tasks/{each}").status_code for each in ids] == [410] * 3


def test_a_state_that_was_started_afresh_does_not_replace_the_old_ones_backup(harness, cli, saved):
    before = saved.read_bytes()
    shutil.rmtree(harness.folder / "state")
    harness.store().database.close()
    assert "is a backup of another state" in cli("backup", saved).err
    assert saved.read_bytes() == before


def test_a_damaged_backup_is_replaced_and_another_programs_database_is_not(cli, saved):
    saved.write_bytes(saved.read_bytes()[:5000])
    assert cli("backup", saved).code == 0
    run_sql("grafana.db", "CREATE TABLE dashboards (name)")
    assert "is not a backup" in cli("backup", "grafana.db").err
