"""Today's bridge carries on from the state, the config and the agent of a release. See released/README.md."""

import hashlib
import json
import shutil
import sqlite3
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from talkbridge._simulator import TalkSimulator
from talkbridge._simulator.nextcloud import Nextcloud
from talkbridge.clock import MINUTE
from talkbridge.config import load_config
from talkbridge.embedded import BridgeThread
from talkbridge.store import Store
from talkbridge.store.database import MIGRATIONS
from talkbridge.testing.phone import Phone

RELEASED = Path(__file__).with_name("released")
RECORDING = json.loads((RELEASED / "recording.json").read_text())
ROOM = "a2b3c4d5"

# Add a script's SHA-256 when it is released, and never change one.
RELEASED_SCRIPTS = [
    "93979a25a08bc822e820cee1172dd8e48c24dcc41638bf3deac9632e0557f821",
    "3f5eb69cca6b16ea958bce4dc92eba97d86379bdb9eabf59e89bd42bebba6e4c",
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The installation as the release left it."""
    (tmp_path / "state").mkdir()
    shutil.copy(RELEASED / "talkbridge.db", tmp_path / "state")
    for name in ("talkbridge.yaml", "released_agent.py"):
        shutil.copy(RELEASED / name, tmp_path)
    (tmp_path / "restarts.log").touch()
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path
    sys.modules.pop("released_agent", None)


class Upgrade(ExitStack):
    """The recorded room on a simulator, a minute after the release stopped."""

    def __init__(self, folder, clock):
        super().__init__()
        self.folder, self.clock, self.bridge = folder, clock, None
        self.simulator = self.enter_context(TalkSimulator(now=clock.now))
        nextcloud = self.enter_context(Nextcloud(self.simulator.url, *self.simulator.admin))
        self.people = {name: nextcloud.create_user(name) for name in ("alice", "bob", "ops-bot")}
        self.alice = self.people["alice"]
        (folder / "app-password").touch(mode=0o600)
        (folder / "app-password").write_text(self.people["ops-bot"].app_password)
        self._replay(RECORDING["room"])
        clock.set_forward(MINUTE)

    def _replay(self, rows):
        self.clock.set_back(self.clock.now() - rows[0]["at"])
        self.simulator.add_room("ops", list(self.people), ROOM)
        elsewhere = self.simulator.add_room("elsewhere", ["bob"])
        while self.simulator.add_message(elsewhere, "bob", "this uses up an id") < rows[0]["id"] - 1:
            pass
        for row in rows:
            self.clock.set_forward(max(0, row["at"] - self.clock.now()))
            author = self.people[row["user"]]
            posted = author.post(ROOM, row["text"], row["reply_to"], row["reference"], row["silent"])
            assert posted.id == row["id"]

    def start(self):
        if self.bridge:
            self.bridge.stop()
        config = load_config(self.folder / "talkbridge.yaml")
        self.bridge = self.enter_context(BridgeThread(config, clock=self.clock))

    def phone(self, key=RECORDING["key"]):
        private_keys = [ec.derive_private_key(number, ec.SECP256R1()) for number in (1, 2)]
        with mock.patch.object(ec, "generate_private_key", side_effect=private_keys):
            phone = self.enter_context(Phone(self.bridge.bridge.api.url, key, now=self.clock.now))
        phone.device_id, phone.session_id = RECORDING["device_id"], RECORDING["session_id"]
        return phone

    def ask(self, text):
        asked = self.alice.post(ROOM, text)
        return self.alice.wait_for(ROOM, lambda row: row.parent_id == asked.id and not row.system).text

    def wait_for(self, text):
        return self.alice.wait_for(ROOM, lambda row: text in row.text, RECORDING["room"][-1]["id"])

    def times_said(self, text):
        return sum(text in row.text for row in self.alice.history(ROOM))

    def restarted(self):
        return sorted((self.folder / "restarts.log").read_text().split())


@pytest.fixture
def upgrade(folder, clock, monkeypatch):
    with Upgrade(folder, clock) as upgrade:
        monkeypatch.setenv("TALKBRIDGE_NEXTCLOUD__URL", upgrade.simulator.url)
        upgrade.start()
        yield upgrade


def test_a_released_script_never_changes():
    digests = [hashlib.sha256(script.encode()).hexdigest() for script in MIGRATIONS]
    assert digests[: len(RELEASED_SCRIPTS)] == RELEASED_SCRIPTS


def test_the_database_opens_whole(folder):
    def row_counts():
        with closing(sqlite3.connect(folder / "state/talkbridge.db")) as db:
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            return {name: db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for (name,) in tables}

    before = row_counts()
    assert all(before.values())
    with Store(folder / "state") as store:
        assert store.database.version == len(MIGRATIONS)
        assert store.database.value("PRAGMA integrity_check") == "ok"
        assert not store.database.rows("PRAGMA foreign_key_check")
        assert not store.seal.is_broken
    after = row_counts()
    assert [table for table, count in before.items() if after.get(table, 0) < count] == []


def test_the_room_carries_on_and_nothing_happens_twice(upgrade):
    unfinished = ("the disks are fine", "That makes 3.", "Restarted mail.")
    for text in unfinished:
        upgrade.wait_for(text)
    assert upgrade.ask("go 1").startswith("Restarted web.")
    upgrade.start()
    assert upgrade.ask("go 1").startswith(("Not run", "Already"))
    upgrade.ask("restart dns")
    upgrade.wait_for("5: restart the service for dns")
    assert upgrade.restarted() == ["mail", "web"]
    for text in (*unfinished, "Restarted web.", "I slept.", "That makes 1."):
        assert upgrade.times_said(text) == 1, text


def test_the_phone_carries_on(upgrade):
    phone, approval = upgrade.phone(), dict(RECORDING["approval"])
    assert upgrade.phone(RECORDING["revoked_key"]).send("GET", "agents").status_code == 401
    assert "That makes 2." in json.dumps(phone.task(RECORDING["task_id"]))
    assert phone.dispatch("ops", "count", once="counted").json()["task"]["id"] == RECORDING["task_id"]
    assert approval["id"] in [waiting["id"] for waiting in phone.attention()]
    assert phone.decide(approval, heard="confirm").status_code == 409  # she has a phone, so she must sign
    assert (
        phone.decide(approval, method="face_id", heard="confirm").json()["spoken"].startswith("Restarted db.")
    )
    phone.decide(approval, method="face_id", heard="confirm")
    assert upgrade.restarted().count("db") == 1
