"""Rooms that the bot is removed from, and added to again."""

import pytest

from tests.support.doubles.proxy import Answer, Hold
from tests.talk.watching.steps import (
    come_to_rest,
    make_rooms,
    match,
    pass_time,
    ping,
    wait_for_more,
    without_polls,
)


def test_the_full_list_reveals_a_room_that_the_bridge_was_removed_from(harness, ops):
    without_polls(harness)
    harness.start(ops.agent)
    come_to_rest(harness)
    harness.moe.remove(harness.room, harness.bot)
    harness.clock.advance(301)
    assert harness.wait_for_health(lambda health: "404" in str(health.rooms["ops"].error))


def test_a_missing_room_is_tried_ever_more_rarely_and_at_once_when_the_bot_is_back(harness, ops):
    def failed_reads():
        return sum(call.status == 404 and "/chat/" in call.path for call in harness.proxy.calls)

    without_polls(harness)
    harness.moe.remove(harness.room, harness.bot)
    harness.start(ops.agent)
    for count in range(2, 12):
        pass_time(harness, lambda count=count: failed_reads() >= count, step=2 ** (count - 3))
    harness.wait_for_health(lambda health: health.rooms["ops"].error)
    before = failed_reads()
    wait_for_more(harness, "notifications", 4, step=30)
    assert failed_reads() - before <= 1
    harness.moe.add(harness.room, harness.bot)
    harness.wait_for_health(lambda health: health.healthy)


def test_losing_a_matched_room_is_no_fault(harness, ops):
    without_polls(harness)
    match(harness, "group")
    [room] = make_rooms(harness, 1)
    harness.start(ops.agent)
    come_to_rest(harness)
    assert harness.wait_for_health(lambda health: health).summary == "2 of 2 rooms healthy"
    harness.moe.remove(room, harness.bot)
    harness.bridge.call(lambda bridge: bridge.talk._watcher.readers[room].request_read())
    verdicts = set()
    harness.wait_for_health(lambda health: verdicts.add(health.healthy) or health.room_count == 1)
    assert verdicts == {True}


@pytest.mark.parametrize("while_stopped", [False, True])
def test_a_bot_that_is_added_again_starts_at_its_new_joining(harness, ops, while_stopped):
    without_polls(harness)
    match(harness, "group")
    [room] = make_rooms(harness, 1)
    harness.start(ops.agent)
    ping(harness, room, "first")
    come_to_rest(harness)
    if while_stopped:
        harness.bridge.stop()
    harness.moe.remove(room, harness.bot)
    harness.alice.post(room, "behind its back")
    harness.moe.add(room, harness.bot)
    question = harness.alice.post(room, "second")
    if while_stopped:
        harness.start()
    harness.answer_to(question, harness.alice, room)
    assert ops.asked == ["first", "second"]


def test_a_matched_room_with_a_fault_is_named_and_the_others_are_counted(harness, ops):
    without_polls(harness)
    match(harness, "group")
    broken, *_ = make_rooms(harness, 3)
    harness.start(ops.agent)
    harness.proxy.fail(Answer(500), path=f"/chat/{broken}", times=None)
    harness.alice.post(broken, "ping")
    health = harness.wait_for_health(lambda health: not health.healthy and health)
    assert {name: room.count for name, room in health.rooms.items()} == {
        "ops": 1,
        "group/*": 2,
        f"group/{broken}": 1,
    }
    assert health.summary == "3 of 4 rooms healthy"


def list_a_room_without_the_bot(harness):
    room = harness.moe.create_room("new", harness.alice)
    harness.config["rooms"]["new"] = {"token": room, "agent": "ops"}
    return room


@pytest.mark.parametrize("while_stopped", [False, True])
def test_a_listed_room_that_the_bot_joins_later_starts_at_its_joining(harness, ops, while_stopped):
    room = list_a_room_without_the_bot(harness)
    harness.start(ops.agent)
    if while_stopped:
        harness.bridge.stop()
    held = harness.proxy.fail(Hold(), path=f"/chat/{room}", times=None)
    harness.alice.post(room, "behind its back")
    harness.moe.add(room, harness.bot)
    question = harness.alice.post(room, "first")
    held.release()
    if while_stopped:
        harness.start()
    harness.answer_to(question, harness.alice, room)
    assert ops.asked == ["first"]


def test_a_federated_room_that_the_bot_joins_later_runs_nothing(harness, ops):
    room = list_a_room_without_the_bot(harness)
    harness.simulator.make_federated(room)
    harness.start(ops.agent)
    harness.proxy.fail(Hold(), path="/v4/room?", times=None)
    held = harness.proxy.fail(Hold(), path=f"/chat/{room}", times=None)
    harness.moe.add(room, harness.bot)
    harness.alice.post(room, "from afar")
    held.release()
    harness.proxy.wait_until(
        lambda: any(f"/room/{room}?" in call.path and call.status for call in harness.proxy.calls)
    )
    harness.wait_until_caught_up()
    assert ops.asked == []


def test_the_first_message_of_a_listed_direct_chat_is_answered_as_direct(harness):
    chat = harness.alice.direct_chat(harness.bot)
    harness.config["rooms"]["alice"] = {"token": chat, "agent": "ops"}
    harness.config["nextcloud"]["max_long_polls"] = 0
    harness.start(lambda request: f"direct: {request.direct}")
    harness.proxy.fail(Hold(), path="/v4/room?", times=None)
    assert ping(harness, chat) == "direct: True"


def test_no_hint_overrules_a_retry_after(harness, ops):
    without_polls(harness)
    harness.start(ops.agent)
    come_to_rest(harness)
    limited = harness.proxy.fail(Answer(429, "", {"Retry-After": "600"}), path="lookIntoFuture=1", times=None)
    for _ in range(3):
        harness.alice.post(harness.room, "ping")
        limited.wait()
        wait_for_more(harness, "notifications", 2)
    assert limited.hits == 1
