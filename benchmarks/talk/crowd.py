"""Many people each ask once, in their own direct chats, beside the bare reads and posts that answer them."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from benchmarks.talk.bots import QUESTION, Bridge
from benchmarks.talk.rig import Rig
from benchmarks.talk.table import Row
from tests.support.simulator.nextcloud import Account, Message

WITHIN = 10  # seconds over which the questions are spread
MOST = 1.3  # times the bare reads and posts
REST = 25  # for the bridge to read its own replies back
AT_ONCE = 4  # bare requests: as many as the bridge allows itself

Chats = Sequence[tuple[Account, str]]


def measure(rig: Rig) -> Iterator[Row]:
    bridge, bare = rig.large, rig.server.create_user("bare")
    with ThreadPoolExecutor(2) as pool:
        people = list(pool.map(rig.server.create_user, ["person"] * rig.settings.people))
        ours = list(pool.map(lambda person: (person, person.direct_chat(bridge.account)), people))
        theirs = list(pool.map(lambda person: (person, person.direct_chat(bare)), people))
    bridge.process.stop()
    bridge.config["agents"]["agent"]["users"] = "everyone"
    bridge.config["rooms"]["direct"] = {"match": "direct", "agent": "agent"}
    bridge.launch()
    bridge.ask(bridge.rooms[0])
    for chats in ("new", "known"):
        time.sleep(REST)
        floor = _answered_barely(bare, theirs)
        took = _answered_by(bridge, ours)
        yield Row(
            f"{len(people)} people ask within {WITHIN} s in {chats} direct chats, beside {bridge}",
            f"{took / floor:.2f} x: {took:.1f} s against {floor:.1f} s",
            f"at most {MOST} x bare reads and posts",
            took / floor <= MOST,
        )


def _answered_by(bridge: Bridge, chats: Chats) -> float:
    started = time.monotonic()
    _ask(chats, lambda _room, _question: None)
    replies = bridge.wait_for_replies(started, len(chats))
    return max(reply.answered_at or 0 for reply in replies) - started


def _answered_barely(bot: Account, chats: Chats) -> float:
    """One read and one post for each question, by a client that is told of it at once and for nothing."""

    def answer(room: str, question: Message) -> None:
        place = {"lookIntoFuture": 1, "lastKnownMessageId": question.id - 1, "timeout": 0}
        [row] = bot.talk("GET", f"/v1/chat/{room}", **place, setReadMarker=0)
        bot.post(room, row["message"], reply_to=row["id"])

    bot.talk("GET", "/v4/room")  # signs in
    started, answers = time.monotonic(), []
    with ThreadPoolExecutor(AT_ONCE) as pool:
        _ask(chats, lambda room, question: answers.append(pool.submit(answer, room, question)))
        for answered in answers:
            answered.result()
    return time.monotonic() - started


def _ask(chats: Chats, on_asked: Callable[[str, Message], None]) -> None:
    started = time.monotonic()

    def ask(turn: int) -> None:
        person, room = chats[turn]
        time.sleep(max(started + WITHIN * turn / len(chats) - time.monotonic(), 0))
        on_asked(room, person.post(room, QUESTION))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(ask, range(len(chats))))
