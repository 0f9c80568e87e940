"""Telling an older store from the latest one, and what outlasts it."""

import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from talkbridge.store import Store, StoreError


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def renew(state):
    with Store(state) as store, store.transaction():
        store.sentinel.renew()


def is_broken(state):
    with Store(state) as store:
        return store.sentinel.shows_restore


def copy_by_hand(state):
    """Copy the database as sqlite3 does, and return a function that puts the copy back."""
    copy = state.with_name("copy.db")
    with (
        closing(sqlite3.connect(state / "talkbridge.db")) as source,
        closing(sqlite3.connect(copy)) as target,
    ):
        source.backup(target)
    return lambda: shutil.copy(copy, state / "talkbridge.db")


def test_a_new_or_renewed_store_is_whole_and_keeps_one_file(state):
    assert not is_broken(state)
    for _ in range(3):
        renew(state)
        assert not is_broken(state)
    assert len(list(state.glob("seal-*"))) == 1


@pytest.mark.parametrize("renewals_before", [0, 1])
def test_a_database_that_is_one_renewal_behind_is_broken_until_it_is_renewed(state, renewals_before):
    assert not is_broken(state)
    for _ in range(renewals_before):
        renew(state)
    put_back = copy_by_hand(state)
    renew(state)
    put_back()
    assert is_broken(state)
    assert is_broken(state)  # a look changes nothing
    renew(state)
    assert not is_broken(state)


def test_a_copied_folder_is_broken_and_a_renamed_one_is_not(state, tmp_path):
    renew(state)
    assert is_broken(shutil.copytree(state, tmp_path / "copy"))
    assert not is_broken(state.rename(tmp_path / "moved"))


@pytest.mark.parametrize("committed", [False, True])
def test_a_kill_on_either_side_of_the_commit_leaves_it_whole(state, committed):
    def kill():
        raise KeyboardInterrupt

    renew(state)
    with Store(state) as store, suppress(KeyboardInterrupt), store.transaction():
        store.database.after_commit(kill)
        store.sentinel.renew()
        if not committed:
            kill()
    assert len(list(state.glob("seal-*"))) == 2
    assert not is_broken(state)


def test_giving_up_the_state_gives_up_its_seal(state):
    renew(state)
    for name in ("talkbridge.db", "created"):
        (state / name).unlink()
    assert not is_broken(state)


def test_mending_brings_back_revocations_claims_and_numbers(state):
    with Store(state) as store:
        keys, devices = store.keys, store.devices
        lost, kept = keys.create("lost", "alice", ["ask"]), keys.create("kept", "bob", ["ask"])
        devices.register("of-lost-key", 1, b"", None, "active")
        for name in ("stolen", "found"):
            devices.register(name, 2, b"", None, "pending")
        store.sentinel.renew()
        put_back = copy_by_hand(state)
        store.database.run("INSERT INTO sqlite_sequence VALUES ('proposals', 41)")
        store.sentinel.renew()
        keys.revoke(keys.named("lost"))
        for name, status in (("stolen", "revoked"), ("found", "revoked"), ("found", "active")):
            devices.set_status(devices.get(name), status)
    put_back()
    with Store(state) as store:  # a command that comes before the start must not hide what happened
        keys = store.keys
        keys.revoke(keys.authenticate(keys.create("other", "bob", ["ask"])))
    with Store(state) as store:
        assert store.sentinel.shows_restore
        store.sentinel.renew()
        store.sentinel.apply_sidecar()
        keys, devices = store.keys, store.devices
        assert (keys.authenticate(lost), keys.authenticate(kept).name) == (None, "kept")
        statuses = {device.id: device.status for device in devices.all()}
        assert statuses == {"of-lost-key": "revoked", "stolen": "revoked", "found": "pending"}
        assert store.database.row("SELECT 1 FROM claims WHERE user = 'bob'")
        assert store.database.value("SELECT max(seq) FROM sqlite_sequence WHERE name = 'proposals'") == 41


def test_a_damaged_record_is_named(state):
    renew(state)
    (state / "lasting.json").write_text("{")
    with pytest.raises(StoreError, match=r"lasting\.json is damaged: delete it"):
        renew(state)
