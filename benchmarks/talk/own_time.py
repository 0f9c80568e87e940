"""The bridge's own time for a request, commits included, with an empty store and with a full one."""

import time
from collections.abc import Collection, Iterator
from statistics import mean, median

from benchmarks.server import simulated_server
from benchmarks.talk.bots import PATIENCE, QUESTION, Bridge
from benchmarks.talk.settings import Settings
from benchmarks.talk.table import Row
from talkbridge.store import Store
from talkbridge.store.tasks import chat_key

MOST_MILLISECONDS = 10
MOST_WHEN_FULL = 1.5  # times the empty store
WARM_UP = 20  # requests; also as many as an agent is given for history
REST = 0.1

_EACH = "WITH RECURSIVE each (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM each WHERE n < ?1)"


def measure(settings: Settings, names: Collection[str]) -> Iterator[Row]:
    with simulated_server() as server:
        bridges = [Bridge(server, rooms=1)]
        if "store" in names:
            bridges.append(Bridge(server, rooms=1))
            _fill(bridges[1], settings.stored_rows)
        for bridge in bridges:
            bridge.start()
        rounds = [[_sample(bridge) for bridge in bridges] for _ in range(WARM_UP + settings.samples)]
    empty, *full = zip(*rounds[WARM_UP:], strict=True)
    if "own-time" in names:
        yield Row(
            "The bridge's own time, message read to reply sent",
            f"median {median(empty):.1f} ms (mean {mean(empty):.1f})",
            f"median under {MOST_MILLISECONDS} ms",
            median(empty) < MOST_MILLISECONDS,
        )
    if "store" in names:
        ratio = median(full[0]) / median(empty)
        yield Row(
            f"Time per request with {settings.stored_rows:,} stored rows",
            f"{ratio:.2f} x: median {median(full[0]):.1f} ms (mean {mean(full[0]):.1f})",
            f"at most {MOST_WHEN_FULL} x an empty store",
            ratio <= MOST_WHEN_FULL,
        )


def _sample(bridge: Bridge) -> float:
    """Milliseconds from when the answer to its poll leaves the proxy until its reply arrives there."""
    time.sleep(REST)
    [poll] = bridge.proxy.wait_until(bridge.waiting_polls, PATIENCE)
    started = time.monotonic()
    bridge.asker.post(bridge.rooms[0], QUESTION)
    [reply] = bridge.wait_for_replies(started)
    assert poll.answered_at
    return (reply.time - poll.answered_at) * 1000


def _fill(bridge: Bridge, rows: int) -> None:
    """Store what past requests leave behind: for each, a task, a post and two messages seen.

    All are in the chat that is measured, which is the worst case, and none is old enough to be pruned.
    """
    room, user, now = bridge.rooms[0], bridge.asker.id, time.time()
    requests, chat = rows // 4, chat_key("agent", user, "room", room, 0)
    with Store(bridge.installation.state_dir) as store, store.transaction():
        store.database.run(
            f"""{_EACH} INSERT INTO tasks (key, agent, channel, delivery, user, room, message_id, chat, text,
                    context, files, state, attempts, answer, settled, created_at, ended_at)
                SELECT 'talk:' || ?2 || ':' || -n, 'agent', 'talk', 'reply', ?3, ?2, -n, ?4, ?5,
                    '{{}}', '[]', 'completed', 1, ?5, 1, ?6, ?6 FROM each""",
            *(requests, room, user, chat, QUESTION, now),
        )
        store.database.run(
            f"""{_EACH} INSERT INTO posts (reference, room, kind, text, ok, reply_to, state, created_at,
                    sent_after, message_id, ended_at)
                SELECT lower(hex(randomblob(16))), ?2, 'reply', '', 1, -n, 'sent', ?3, 0, -n, ?3
                FROM each""",
            *(requests, room, now),
        )
        store.database.run(
            f"{_EACH} INSERT INTO seen (room, message_id, at) SELECT ?2, n - ?1 - 1, ?3 FROM each",
            *(rows - 2 * requests, room, now),
        )
