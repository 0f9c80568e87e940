"""An installation as a release left it, with its rooms on a simulator."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from talkbridge.agents import openai
from talkbridge.common.clock import MINUTE
from tests.support.harness import Harness
from tests.support.simulator import TalkSimulator
from tests.support.simulator.nextcloud import Nextcloud

RELEASED = Path(__file__).with_name("released")
BOT = "ops-bot"


def recording_of(release):
    return json.loads((RELEASED / release / "recording.json").read_text("utf-8"))


def install(release, folder):
    (folder / "state").mkdir()
    shutil.copy(RELEASED / release / "talkbridge.db", folder / "state")
    for name in ("talkbridge.yaml", "released_agent.py"):
        shutil.copy(RELEASED / release / name, folder)
    (folder / "restarts.log").touch()
    _seal_again(folder / "state")


def _seal_again(state):
    """A copy breaks the seal, and an upgrade in place does not. So seal it as the release would have."""
    with closing(sqlite3.connect(state / "talkbridge.db", isolation_level=None)) as db:
        if db.execute("SELECT 1 FROM facts WHERE name = 'seal'").fetchall():
            (seal := state / "seal-0").touch()
            identity = f"{seal.name} {seal.stat().st_ino} {seal.stat().st_ctime_ns}"
            db.execute("UPDATE facts SET value = ? WHERE name = 'seal'", [json.dumps(identity)])


class Upgrade(Harness):
    """A harness with a release's config and store. Its people are alice, bob, carol and the bot."""

    def __init__(self, release, folder, clock, monkeypatch):
        super().__init__(clock, folder)
        install(release, folder)
        self.agents["model"] = openai  # on a thread, since a process takes seconds to import its libraries
        self.simulator = self.enter_context(TalkSimulator(now=clock.now))
        self.nextcloud = self.enter_context(Nextcloud(self.simulator.url, *self.simulator.admin))
        self.people = {name: self.nextcloud.create_user(name) for name in ("alice", "bob", "carol", BOT)}
        self.alice, self.bob, self.carol, self.bot = self.people.values()
        (folder / "app-password").touch(mode=0o600)
        (folder / "app-password").write_text(self.bot.app_password)
        monkeypatch.setenv("TALKBRIDGE_NEXTCLOUD__URL", self.simulator.url)
        # The upgrade step for an agent that writes beside its config.
        monkeypatch.setenv("TALKBRIDGE_AGENTS__OPS__WRITABLE", "restarts.log")
        monkeypatch.setattr(sys, "path", sys.path.copy())
        self.callback(sys.modules.pop, "released_agent", None)

    def replay(self, rows):
        """Put each row in its room, with its id and its time, and go on to a minute after the last."""
        self.clock.set_back(self.clock.now() - rows[0]["at"])
        rooms = sorted({row["room"] for row in rows})
        for room in rooms:
            self.simulator.add_room(room, list(self.people), room)
        elsewhere, newest = self.simulator.add_room("elsewhere", ["bob"]), 0
        edited = {row["reply_to"] for row in rows if row.get("system") == "message_edited"}
        texts = {row["id"]: row["text"] for row in rows}
        for row in rows:
            while newest < row["id"] - 1:
                newest = self.simulator.add_message(elsewhere, "bob", "this uses up an id")
            self.clock.set_forward(max(0, row["at"] - self.clock.now()))
            author, room = self.people[row["user"]], row["room"]
            if row.get("system") == "message_edited":
                author.edit(room, row["reply_to"], texts[row["reply_to"]])
            elif row.get("system") == "reaction":
                author.react(room, row["reply_to"], row["text"])
            elif "file" in row:
                author.share_file(room, row["file"], row["content"].encode(), row["text"])
            else:
                text = "before its edit" if row["id"] in edited else row["text"]
                author.post(room, text, row["reply_to"], row["reference"], row["silent"])
            # The bot reads it, as it had then. Only that gives a shared file a path in its folder.
            newest = self.bot.history(room, 1)[0].id
            assert newest == row["id"]
        self._last_recorded = newest
        self.clock.set_forward(MINUTE)

    def start(self):
        """Start today's bridge with the release's config, after stopping any that is running."""
        if self.bridge:
            self.bridge.stop()
        self.start_from(self.folder / "talkbridge.yaml")

    def wait_for_new_text(self, room, text):
        """The bot's first message since the recording that has this text."""
        return self.wait_for_row(lambda row: text in row.text, self._last_recorded, room, self.alice, 60)

    def times_said(self, room, text):
        return sum(text in row.text for row in self.alice.history(room))

    def restarted(self):
        """The targets that the release's agent has restarted since the upgrade."""
        return sorted((self.folder / "restarts.log").read_text().split())
