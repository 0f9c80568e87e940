"""Every kind of post that a release could leave in its queue is delivered after the upgrade."""

import secrets
import sqlite3
from contextlib import closing

import pytest

from tests.store.upgrade import BOT, Upgrade, recording_of
from tests.support.saying import saying

TEAM, CAR, ALERTS = "team2345", "car23456", "aert2345"  # chat, Snag and chat style
LATE = "It has ended after all. "
RESULT = "the password is 42-swordfish"  # of 9156922's proposal 4, whose copy is post 7 and message 222
WITHHELD = saying("post.withheld")


def queue(upgrade, room, kind, text="", **columns):
    """Add a waiting post to the release's store, as the release would have."""
    columns = {"ok": 1, "sent_after": 0, "created_at": upgrade.clock.now(), **columns}
    columns |= {"reference": secrets.token_hex(16), "room": room, "kind": kind, "text": text}
    sql = f"INSERT INTO posts ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    return run(upgrade, sql, *columns.values())


def run(upgrade, sql, *parameters):
    with closing(sqlite3.connect(upgrade.folder / "state/talkbridge.db", isolation_level=None)) as db:
        return db.execute(sql, parameters).lastrowid


def deliver(upgrade):
    upgrade.start()
    upgrade.wait_for_store(lambda store: not store.posts.rooms_waiting(), timeout=60)


def said(upgrade, room, after):
    """The text, the parent and whether it is marked as no answer, of each of the bot's new messages."""
    rows = [row for row in upgrade.alice.history(room) if row.id > after and row.actor_id == BOT]
    return [(row.text, row.parent_id, row.reference.startswith("agent-")) for row in rows if not row.system]


@pytest.mark.slow
def test_each_kind_of_9156922(tmp_path, clock, monkeypatch):
    with Upgrade("9156922", tmp_path, clock, monkeypatch) as upgrade:
        rows = recording_of("9156922")["rows"]
        upgrade.replay(rows)
        for post in [
            (TEAM, "reply", "a reply", {"reply_to": 210}),
            (TEAM, "reply", "a secret", {"reply_to": 210, "private_to": "bob"}),
            (TEAM, "card", "a card", {"reply_to": 210}),
            (TEAM, "confirmation", "a confirmation", {"reply_to": 210}),
            (TEAM, "notice", "a setback", {"ok": 0}),
            (TEAM, "referral", "an answer\n\n", {"reply_to": 210, "proposal": 2}),
            (TEAM, "reaction", "✅", {"reply_to": 210}),
            (TEAM, "reaction", "👀", {"reply_to": 210}),
            (TEAM, "unreaction", "👀", {"reply_to": 210}),
            (TEAM, "retraction", "", {"reply_to": 220}),
            (ALERTS, "alert", "it has cleared", {"parent": 10}),
            (ALERTS, "result", f"the action: {LATE}", {"reply_to": 221, "proposal": 4}),
            (ALERTS, "outcome", "", {"parent": 7, "proposal": 4}),
            (ALERTS, "outcome", "", {"reply_to": 222, "proposal": 4}),
            (CAR, "alert", "a disk is full", {"ok": 0}),
            (CAR, "burst", "Done: one\n4 more done.", {}),
            (CAR, "notice", "a result that came late", {"proposal": 4}),
            (CAR, "proposal", "", {"proposal": 2}),
        ]:
            queue(upgrade, *post[:3], **post[3])
        progress = queue(upgrade, TEAM, "progress", "Looking…", reply_to=210)
        queue(upgrade, TEAM, "edit", "✓ Looking", parent=progress)
        deliver(upgrade)

        team, alerts, car = (said(upgrade, room, rows[-1]["id"]) for room in (TEAM, ALERTS, CAR))
        for message in [
            ("a reply", 210, False),
            (WITHHELD, 210, False),
            ("a card", 210, True),
            ("a confirmation", 210, True),
            (saying("post.failed", text="a setback"), None, False),
            (
                "an answer\n\n" + saying("referral.asked", place=CAR, action="Restart the service for mail"),
                210,
                False,
            ),
            ("✓ Looking", 210, True),
        ]:
            assert team.count(message) == 1, team
        assert upgrade.alice.reactions(TEAM, 210) == {"✅": {BOT}}
        assert ("message_deleted", 220) in [
            (row.system, row.parent_id) for row in upgrade.alice.history(TEAM)
        ]

        cleared, result, outcome = alerts
        assert cleared == ("it has cleared", 227, False)
        late = saying("result_post.late")
        assert (result[0].endswith(f": {late} {RESULT}"), result[1]) == (True, 221)
        done = saying("outcome_label.done")
        assert (outcome[0].splitlines()[-1].startswith(done), outcome[1]) == (True, 222)
        edits = [row for row in upgrade.alice.history(ALERTS) if row.system == "message_edited"]
        assert [row.parent_id for row in edits if row.id > rows[-1]["id"]] == [222]

        texts = [text for text, _, _ in car]
        assert {"Done: failed - a disk is full", "Done: one\n4 more done."} <= set(texts)
        lead = "Done: " + saying("ready_made.run", text="")
        assert sum(text.startswith(lead) and text.endswith(RESULT) for text in texts) == 1
        assert sum(text.startswith("2: restart the service for mail") for text in texts) == 1
        assert upgrade.wait_for_store(lambda store: store.copies.at(TEAM, 213)).proposal == 1


@pytest.mark.slow
def test_each_kind_of_0584bf0(tmp_path, clock, monkeypatch):
    room = "a2b3c4d5"
    with Upgrade("0584bf0", tmp_path, clock, monkeypatch) as upgrade:
        rows = [row | {"room": room} for row in recording_of("0584bf0")["room"]]
        upgrade.replay(rows)
        for kind in ("reply", "card", "confirmation"):
            queue(upgrade, room, kind, f"a {kind}", reply_to=106)
        queue(upgrade, room, "burst", "Done: one\n4 more done.")
        queue(upgrade, room, "proposal", proposal=1)
        run(upgrade, "UPDATE proposals SET room = ? WHERE number = 3", room)  # the only one that has ended
        queue(upgrade, room, "result", "Restarted cache.", reply_to=106, proposal=3)
        queue(upgrade, room, "outcome", proposal=3)
        queue(upgrade, room, "retraction", reply_to=120)
        deliver(upgrade)

        texts = [text for text, _, _ in said(upgrade, room, rows[-1]["id"])]
        for start in (
            *("a reply", "a card", "a confirmation", "Done: one\n4 more done.", "Done: the disks are fine"),
            *("1: restart the service for web", "3: done - restart the service for cache"),
        ):
            assert sum(text.startswith(start) for text in texts) == 1, (start, texts)
        assert sum("Restarted cache." in text for text in texts) == 1, texts
        assert ("message_deleted", 120) in [
            (row.system, row.parent_id) for row in upgrade.alice.history(room)
        ]
        assert upgrade.wait_for_store(lambda store: store.copies.at(room, 110)).proposal == 1
