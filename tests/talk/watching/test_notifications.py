"""The bot's notifications as the hint, and every case in which they say nothing."""

import pytest

from tests.support.doubles.proxy import Answer, Hold
from tests.talk.watching.steps import (
    add_rooms,
    come_to_rest,
    has_finished_listing,
    hold_the_room_list,
    make_rooms,
    match,
    pass_time,
    ping,
    requests,
    wait_for_more,
    watcher_of,
    without_polls,
)


def test_a_quiet_room_is_answered_without_the_room_list_and_nothing_piles_up(harness, ops):
    without_polls(harness)
    [unserved] = make_rooms(harness, 1)
    harness.start(ops.agent)
    hold_the_room_list(harness)
    harness.bob.post(unserved, f"@{harness.bot.id} not for this bridge")
    assert ping(harness, harness.room) == "You said ping"
    pass_time(harness, lambda: harness.simulator.notification_count(harness.bot.id) == 0, step=3)


def test_nobody_elses_settings_or_notifications_change(harness, ops):
    def level(person):
        return person.talk("GET", f"/v4/room/{harness.room}")["notificationLevel"]

    harness.moe.post(harness.room, f"@{harness.bob.id} for you")
    before = level(harness.bob), harness.bob.notifications()
    harness.start(ops.agent)
    ping(harness, harness.room)
    come_to_rest(harness)
    assert (level(harness.bob), harness.bob.notifications()) == before
    assert level(harness.bot) == 1


def test_a_silent_message_is_found_by_the_safety_net(harness, ops):
    without_polls(harness)
    harness.start(ops.agent)
    come_to_rest(harness)
    question = harness.alice.post(harness.room, "ping", silent=True)
    harness.clock.advance(5)
    assert harness.answer_to(question, harness.alice, harness.room).text == "You said ping"


@pytest.mark.slow
def test_more_messages_at_once_than_the_list_shows_are_all_answered(harness, ops):
    without_polls(harness)
    rooms = add_rooms(harness, 30)
    harness.start(ops.agent)
    come_to_rest(harness)
    held = harness.proxy.fail(Hold(), path="/v2/notifications", times=None)
    held.wait()
    for room in rooms:
        harness.simulator.add_message(room, harness.alice.id, room)
    held.release()
    harness.simulator.wait_until(lambda: requests(harness, "post") == len(rooms))
    assert sorted(ops.asked) == sorted(rooms)
    assert harness.simulator.notification_count(harness.bot.id) == 0


def test_with_the_app_off_the_room_list_stands_in(harness, ops):
    harness.simulator.settings.notifications = False
    without_polls(harness)
    harness.start(ops.agent)
    assert [ping(harness, harness.room, text) for text in "ab"] == ["You said a", "You said b"]
    assert requests(harness, "notifications") == 1
    assert harness.wait_for_health(lambda health: health).healthy


def test_a_new_direct_chat_is_answered_without_the_room_list(harness, ops):
    match(harness, "direct")
    harness.start(ops.agent)
    hold_the_room_list(harness)
    assert ping(harness, harness.alice.direct_chat(harness.bot)) == "You said ping"


def test_a_new_direct_chat_is_answered_after_one_read(harness, ops):
    match(harness, "direct")
    harness.start(ops.agent)
    hold_the_room_list(harness)
    chat = harness.alice.direct_chat(harness.bot)
    reply = harness.proxy.fail(Hold(), method="POST", path=f"/chat/{chat}")
    reads = harness.proxy.fail(Hold(), method="GET", path=f"/chat/{chat}")
    harness.alice.post(chat, "ping")
    reads.wait()
    harness.proxy.fail(Hold(), method="GET", path=f"/chat/{chat}", times=None)
    reads.release()
    reply.wait()
    assert ops.asked == ["ping"]


def test_a_direct_chat_that_is_too_long_for_one_read_runs_only_what_is_new(harness, ops):
    match(harness, "direct")
    chat = harness.alice.direct_chat(harness.bot)
    for _ in range(210):
        harness.simulator.add_message(chat, harness.alice.id, "history")
    harness.start(ops.agent)
    come_to_rest(harness)
    harness.bridge.stop()
    with harness.store() as store:  # as if it had not been taken in yet
        store.rooms.remove_matched(chat)
    question = harness.alice.post(chat, "ping")
    harness.start()
    harness.answer_to(question, harness.alice, chat)
    assert ops.asked == ["ping"]


def test_a_new_direct_chat_that_is_still_being_read_is_no_fault(harness, ops):
    match(harness, "direct")
    harness.start(ops.agent)
    chat = harness.alice.direct_chat(harness.bot)
    held = harness.proxy.fail(Hold(), path=f"/chat/{chat}")
    harness.alice.post(chat, "ping")
    held.wait()
    health = harness.wait_for_health(lambda health: health)
    assert (health.healthy, health.room_count) == (True, 2)


def test_a_message_from_before_a_rooms_notifications_were_on_is_answered(harness, ops):
    without_polls(harness)
    held = harness.proxy.fail(Hold(), path="/notify")
    harness.start(ops.agent)
    held.wait()
    assert ping(harness, harness.room) == "You said ping"


def test_an_idle_bridge_asks_for_the_room_list_only_every_few_seconds(harness, ops):
    add_rooms(harness, 4)
    harness.start(ops.agent)
    come_to_rest(harness)
    lists, started = requests(harness, "rooms"), harness.clock.monotonic()
    wait_for_more(harness, "notifications", 12)
    assert requests(harness, "rooms") - lists <= 2 + (harness.clock.monotonic() - started) / 5


def test_a_refusal_to_turn_on_notifications_hurries_no_room_list(harness, ops):
    without_polls(harness)
    harness.simulator.set_call(harness.room, True)  # so every list shows it
    refused = harness.proxy.fail(Answer(403), path="/notify", times=None)
    harness.start(ops.agent)
    refused.wait()
    started = harness.clock.monotonic()

    def step_if_quiet(bridge):
        """While a refusal is on its way, the room list rightly stands in at its urgent pace."""
        if is_quiet := has_finished_listing(bridge) and watcher_of(harness)._subscriptions.are_complete:
            harness.clock.advance(1)
        return is_quiet

    for _ in range(12):
        before = requests(harness, "notifications")
        harness.bridge.wait_until(step_if_quiet)
        harness.simulator.wait_until(lambda before=before: requests(harness, "notifications") > before)
    assert refused.hits <= 2 + (harness.clock.monotonic() - started) / 4
