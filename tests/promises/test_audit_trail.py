"""The audit trail outlives the work, so it holds none of the words of people or agents."""

import sqlite3

import pytest

from talkbridge import Agent, Failed, Proposal, Unknown
from talkbridge.common.clock import DAY
from talkbridge.language import english
from talkbridge.store import Store
from talkbridge.store.database import MIGRATIONS
from talkbridge.store.retention import prune
from tests.support.ops import TITLE

pytestmark = [pytest.mark.chat_style, pytest.mark.simulator]

SECRET = "s3cret"


def raises(error):
    def method(self):
        raise error(SECRET)

    return method


@pytest.mark.parametrize(
    ("method", "body", "decision", "ending"),
    [
        ("run", lambda self: SECRET, "go 1", "done"),
        ("run", raises(Failed), "go 1", "failed"),
        ("run", raises(Unknown), "go 1", "unknown"),
        ("check", raises(Failed), "go 1", "stale"),
        ("verify", raises(Failed), "go 1", "failed"),
        ("run", lambda self: "", f"deny 1 it is {SECRET}", "denied"),
    ],
)
def test_it_says_how_a_proposal_ended_and_no_more(harness, ops, method, body, decision, ending):
    restart = ops.actions["restart"]
    setattr(restart, method, body)
    harness.start(Agent(lambda request: Proposal(restart(target="web-1"), SECRET), actions=[restart]))
    harness.ask(harness.bob, SECRET)
    harness.alice.post(harness.room, decision)
    harness.wait_for_store(lambda store: store.proposals.get(1).ended_at)
    harness.wait_until_idle()
    harness.bridge.stop()
    last = harness.audit()[-1]
    assert (last.event, last.user, last.action) == (ending, harness.alice.id, TITLE)
    assert SECRET not in repr(harness.audit())
    with harness.store() as store:
        assert SECRET in english(store.proposals.get(1).result)
        store.database.run("UPDATE tasks SET ended_at = ended_at - ?", 31 * DAY)
        store.database.run("UPDATE proposals SET ended_at = ended_at - ?", 31 * DAY)
        prune(store.database, store.age_clock)
        assert (store.tasks.get(1), store.proposals.get(1)) == (None, None)


def test_an_upgrade_keeps_every_entry_and_drops_those_words(tmp_path, clock):
    entries = [
        *((event, SECRET, "") for event in ("proposed", "done", "failed", "unknown", "stale")),
        # These are the words that the release stored, whatever the catalogue says today.
        ("denied", f"alice denied it: {SECRET}.", ""),
        ("stale", *["a fresh check says that it is no longer right."] * 2),
        ("withdrawn", *["bob called it off."] * 2),
        ("refused", *["approve: That one has expired."] * 2),
    ]
    old = sqlite3.connect(tmp_path / "talkbridge.db")
    old.executescript("".join(MIGRATIONS[:5]) + "PRAGMA user_version = 5;")
    with old:
        old.executemany(
            "INSERT INTO audit (at, event, detail) VALUES (1, ?, ?)", [row[:2] for row in entries]
        )
    old.close()
    with Store(tmp_path, clock) as store:
        kept = [(entry.event, entry.detail) for entry in store.audit.entries()]
    assert kept == [(event, detail) for event, _, detail in entries]
