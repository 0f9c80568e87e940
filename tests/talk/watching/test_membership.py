"""Rooms that the bot is removed from, and added to again."""

import pytest

from tests.support.doubles.proxy import Answer, Hold
from tests.talk.watching.watched import (
    answer_to,
    ask,
    come_to_rest,
    make_rooms,
    match,
    pass_time,
    wait_for_more,
    without_polls,
)


def test_the_full_list_reveals_a_room_that_the_bridge_was_removed_from(sim, ops):
    without_polls(sim)
    sim.start(ops.agent)
    come_to_rest(sim)
    sim.moe.remove(sim.room, sim.bot)
    sim.clock.advance(301)
    assert sim.wait_for_health(lambda health: "404" in str(health.rooms["ops"].error))


def test_a_missing_room_is_tried_ever_more_rarely_and_at_once_when_the_bot_is_back(sim, ops):
    def failed_reads():
        return sum(call.status == 404 and "/chat/" in call.path for call in sim.proxy.calls)

    without_polls(sim)
    sim.moe.remove(sim.room, sim.bot)
    sim.start(ops.agent)
    for count in range(2, 12):
        pass_time(sim, lambda count=count: failed_reads() >= count, step=2 ** (count - 3))
    sim.wait_for_health(lambda health: health.rooms["ops"].error)
    before = failed_reads()
    wait_for_more(sim, "notifications", 4, step=30)
    assert failed_reads() - before <= 1
    sim.moe.add(sim.room, sim.bot)
    sim.wait_for_health(lambda health: health.healthy)


def test_losing_a_matched_room_is_no_fault(sim, ops):
    without_polls(sim)
    match(sim, "group")
    [room] = make_rooms(sim, 1)
    sim.start(ops.agent)
    come_to_rest(sim)
    assert sim.wait_for_health(lambda health: health).summary == "2 of 2 rooms healthy"
    sim.moe.remove(room, sim.bot)
    sim.bridge.call(lambda bridge: bridge.talk._watcher.readers[room].nudge())
    verdicts = set()
    sim.wait_for_health(lambda health: verdicts.add(health.healthy) or health.room_count == 1)
    assert verdicts == {True}


@pytest.mark.parametrize("while_stopped", [False, True])
def test_a_bot_that_is_added_again_starts_at_its_new_joining(sim, ops, while_stopped):
    without_polls(sim)
    match(sim, "group")
    [room] = make_rooms(sim, 1)
    sim.start(ops.agent)
    ask(sim, room, "first")
    come_to_rest(sim)
    if while_stopped:
        sim.bridge.stop()
    sim.moe.remove(room, sim.bot)
    sim.alice.post(room, "behind its back")
    sim.moe.add(room, sim.bot)
    question = sim.alice.post(room, "second")
    if while_stopped:
        sim.start()
    answer_to(sim, question, room)
    assert ops.asked == ["first", "second"]


def test_a_matched_room_with_a_fault_is_named_and_the_others_are_counted(sim, ops):
    without_polls(sim)
    match(sim, "group")
    broken, *_ = make_rooms(sim, 3)
    sim.start(ops.agent)
    sim.proxy.fail(Answer(500), path=f"/chat/{broken}", times=None)
    sim.alice.post(broken, "ping")
    health = sim.wait_for_health(lambda health: not health.healthy and health)
    assert {name: room.count for name, room in health.rooms.items()} == {
        "ops": 1,
        "group/*": 2,
        f"group/{broken}": 1,
    }
    assert health.summary == "3 of 4 rooms healthy"


def list_a_room_without_the_bot(sim):
    room = sim.moe.create_room("new", sim.alice)
    sim.config["rooms"]["new"] = {"token": room, "agent": "ops"}
    return room


@pytest.mark.parametrize("while_stopped", [False, True])
def test_a_listed_room_that_the_bot_joins_later_starts_at_its_joining(sim, ops, while_stopped):
    room = list_a_room_without_the_bot(sim)
    sim.start(ops.agent)
    if while_stopped:
        sim.bridge.stop()
    held = sim.proxy.fail(Hold(), path=f"/chat/{room}", times=None)
    sim.alice.post(room, "behind its back")
    sim.moe.add(room, sim.bot)
    question = sim.alice.post(room, "first")
    held.release()
    if while_stopped:
        sim.start()
    answer_to(sim, question, room)
    assert ops.asked == ["first"]


def test_a_federated_room_that_the_bot_joins_later_runs_nothing(sim, ops):
    room = list_a_room_without_the_bot(sim)
    sim.simulator.make_federated(room)
    sim.start(ops.agent)
    sim.proxy.fail(Hold(), path="/v4/room?", times=None)
    held = sim.proxy.fail(Hold(), path=f"/chat/{room}", times=None)
    sim.moe.add(room, sim.bot)
    sim.alice.post(room, "from afar")
    held.release()
    sim.proxy.wait_until(
        lambda: any(f"/room/{room}?" in call.path and call.status for call in sim.proxy.calls)
    )
    sim.settle()
    assert ops.asked == []


def test_the_first_message_of_a_listed_direct_chat_is_answered_as_direct(stage):
    chat = stage.alice.direct_chat(stage.bot)
    stage.config["rooms"]["alice"] = {"token": chat, "agent": "ops"}
    stage.config["nextcloud"]["max_long_polls"] = 0
    stage.start(lambda request: f"direct: {request.direct}")
    stage.proxy.fail(Hold(), path="/v4/room?", times=None)
    assert ask(stage, chat) == "direct: True"


def test_no_hint_overrules_a_retry_after(sim, ops):
    without_polls(sim)
    sim.start(ops.agent)
    come_to_rest(sim)
    limited = sim.proxy.fail(Answer(429, "", {"Retry-After": "600"}), path="lookIntoFuture=1", times=None)
    for _ in range(3):
        sim.alice.post(sim.room, "ping")
        limited.wait()
        wait_for_more(sim, "notifications", 2)
    assert limited.hits == 1
