"""The bridge's own time for a request: from a message read to its reply sent, commits included."""

import time
from collections.abc import Iterator, Sequence
from statistics import median

from benchmarks.server import simulated_server
from benchmarks.talk.bots import PATIENCE, QUESTION, Bridge, OtherBridge
from benchmarks.talk.settings import Settings
from benchmarks.talk.table import Row
from talkbridge.store import Store
from talkbridge.store.operations import ReplyContent, Send, encode
from talkbridge.store.tasks import chat_key

MOST_WHEN_FULL = 1.5  # times the empty store
WARM_UP = 20  # requests; also as many as an agent is given for history
REST = 0.1

_EACH = "WITH RECURSIVE each (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM each WHERE n < ?1)"


def beside_another(settings: Settings) -> Iterator[Row]:
    title = "The bridge's own time, message read to reply sent"
    with simulated_server() as server:
        bridges = [Bridge(server, rooms=1)]
        if settings.against:
            bridges.append(OtherBridge(server, 1, settings.against))
        for bridge in bridges:
            bridge.start()
        ours, *other = medians(bridges, settings.samples)
    if other:
        yield compared(title, ours, other[0], "the other checkout", 1)
    else:
        yield Row(title, f"median {ours:.1f} ms", "", None)


def with_a_full_store(settings: Settings) -> Iterator[Row]:
    with simulated_server() as server:
        bridges = [Bridge(server, rooms=1), Bridge(server, rooms=1)]
        _fill(bridges[0], settings.stored_rows)
        for bridge in bridges:
            bridge.start()
        full, empty = medians(bridges, settings.samples)
    title = f"Own time with {settings.stored_rows:,} stored rows"
    yield compared(title, full, empty, "an empty store", MOST_WHEN_FULL)


def medians(bridges: Sequence[Bridge], samples: int) -> list[float]:
    """Each bridge's own time in its first room, in milliseconds. They take turns."""
    rounds = [[_sample(bridge) for bridge in bridges] for _ in range(WARM_UP + samples)]
    return [median(times) for times in zip(*rounds[WARM_UP:], strict=True)]


def compared(title: str, ours: float, theirs: float, their_name: str, most: float) -> Row:
    measured = f"{ours / theirs:.2f} x: median {ours:.2f} ms against {theirs:.2f} ms"
    return Row(title, measured, f"at most {most} x {their_name}", ours / theirs <= most)


def _sample(bridge: Bridge) -> float:
    """Milliseconds from when the answer to its poll leaves the proxy until its reply arrives there."""
    time.sleep(REST)
    [poll] = bridge.proxy.wait_until(lambda: bridge.waiting_polls(bridge.rooms[0]), PATIENCE)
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
            f"""{_EACH} INSERT INTO tasks (key, agent, origin, user, room, message_id, chat, text,
                    context, files, state, attempts, answer, settled, created_at, ended_at)
                SELECT 'talk:' || ?2 || ':' || -n, 'agent', 'message', ?3, ?2, -n, ?4, ?5,
                    '{{}}', '[]', 'completed', 1, ?5, 1, ?6, ?6 FROM each""",
            *(requests, room, user, chat, QUESTION, now),
        )
        store.database.run(
            f"""{_EACH} INSERT INTO posts (reference, room, kind, operation, state, created_at,
                    sent_after, message_id, ended_at)
                SELECT lower(hex(randomblob(16))), ?2, 'reply', ?4, 'sent', ?3, 0, -n, ?3
                FROM each""",
            *(requests, room, now, encode(Send(ReplyContent(""), 1))),
        )
        store.database.run(
            f"{_EACH} INSERT INTO seen (room, message_id, at) SELECT ?2, n - ?1 - 1, ?3 FROM each",
            *(rows - 2 * requests, room, now),
        )
