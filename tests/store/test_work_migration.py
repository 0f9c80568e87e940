"""Tasks and proposals of format 5 get an origin, an audience, and terms with no English in them."""

import sqlite3
from contextlib import closing

import pytest

from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.audience import ANY_ONE_USER, EVERYONE, Audience
from talkbridge.store.origin import Origin
from talkbridge.store.tasks import Conclusion
from tests.store.upgrade import install

LIKE_A_MESSAGE = '{"reason": "task.stopped", "arguments": {}}'


def upgraded(folder, table, **columns):
    """The released store, opened after every row of a table was given these values."""
    install("9156922", folder)
    with closing(sqlite3.connect(folder / "state/talkbridge.db", isolation_level=None)) as db:
        db.execute(f"UPDATE {table} SET {', '.join(f'{name} = ?' for name in columns)}", [*columns.values()])
    return Store(folder / "state")


def a_task(store):
    return store.tasks.get(store.database.value("SELECT min(id) FROM tasks"))


@pytest.mark.parametrize(
    ("channel", "delivery", "user", "private", "origin", "audience"),
    [
        ("talk", "reply", "ann", False, Origin.MESSAGE, EVERYONE),
        ("api", "fetched", "ann", True, Origin.API, Audience.only("ann")),
        ("webhook", "fetched", "ann", False, Origin.COMMAND, EVERYONE),
        ("webhook", "notice", "ann", False, Origin.CAPTURE, EVERYONE),
        ("webhook", "notice", None, True, Origin.ALERT, ANY_ONE_USER),
        ("schedule", "notice", None, False, Origin.SCHEDULE, EVERYONE),
    ],
)
def test_a_task(tmp_path, channel, delivery, user, private, origin, audience):
    with upgraded(tmp_path, "tasks", channel=channel, delivery=delivery, user=user, private=private) as store:
        task = a_task(store)
    assert (task.origin, task.origin.channel, task.user, task.audience) == (origin, channel, user, audience)


@pytest.mark.parametrize(
    ("asker", "private", "stored", "audience", "verification"),
    [
        ("ann", False, "not checked", EVERYONE, None),
        ("ann", True, "the action's own check", Audience.only("ann"), Message("terms.own_check")),
        (None, True, "it answers", ANY_ONE_USER, "it answers"),
    ],
)
def test_a_proposal(tmp_path, asker, private, stored, audience, verification):
    with upgraded(tmp_path, "proposals", asker=asker, private=private, verification=stored) as store:
        proposal = store.proposals.get(store.database.value("SELECT min(number) FROM proposals"))
    assert (proposal.audience, proposal.verification) == (audience, verification)


def test_words_that_look_like_a_message_stay_words(tmp_path):
    with upgraded(tmp_path, "tasks", answer=LIKE_A_MESSAGE) as store:
        assert a_task(store).answer == LIKE_A_MESSAGE
        for answer in (Message("task.stopped"), LIKE_A_MESSAGE):
            assert store.tasks.end(a_task(store), Conclusion(state="failed", answer=answer)).answer == answer
