"""A team for the harness: two approvers in an approval room, and askers who are not in it."""

import shutil

from tests.support.saying import contains


class Team:
    """alice and dave approve in `approvals`. In `room`, alice is the only approver, and `direct` is bob's."""

    def __init__(self, harness, style="chat"):
        self.harness = harness
        self.alice, self.bob, self.room = harness.alice, harness.bob, harness.room
        self.approvals = harness.add_room("approvals", style=style)
        harness.moe.remove(self.approvals, self.bob)
        self.dave = harness.add_person("dave", self.approvals)
        self.direct = self.bob.direct_chat(harness.bot)
        harness.config["rooms"]["direct"] = {"token": self.direct, "agent": "ops", "style": "chat"}
        harness.agent_config |= {"approvers": [self.alice.id, self.dave.id], "approval_room": "approvals"}

    def hears(self, part, room=None, after=0):
        """The bot's first message with this text or `saying` in it. The default is the approval room."""
        room = room or self.approvals
        reader = self.bob if room == self.direct else None
        return self.harness.wait_for_row(
            lambda row: row.type == "comment" and contains(row.text, part), after, room, reader
        )

    def count(self, part, room=None):
        """How many of the bot's messages have it, once the bridge has nothing left to do."""
        room = room or self.approvals
        texts = self.harness.bot_texts(room, self.bob if room == self.direct else None)
        return sum(contains(text, part) for text in texts)

    def settle(self):
        """Wait until the bridge has dealt with all that has been said so far."""
        for person, room in ((self.bob, self.direct), (self.bob, self.room), (self.dave, self.approvals)):
            self.harness.ask(person, "go 0", room)
        self.harness.wait_for_store(lambda store: not store.rooms.with_decisions())
        self.harness.wait_until_idle()

    def back_up(self):
        self.harness.wait_until_idle()
        self.harness.bridge.kill()
        shutil.copytree(self.harness.folder / "state", self.harness.folder / "backup")
        self.harness.start()

    def put_back(self, when_idle=True):
        """Kill the bridge, and put back the state that `back_up` copied."""
        if when_idle:
            self.harness.wait_until_idle()
        self.harness.bridge.kill()
        shutil.rmtree(self.harness.folder / "state")
        shutil.copytree(self.harness.folder / "backup", self.harness.folder / "state")
