"""The bot's notifications as the hint, and every case in which they say nothing."""

from tests.support.doubles.proxy import Answer, Hold
from tests.talk.watching.watched import (
    add_rooms,
    answer_to,
    ask,
    come_to_rest,
    has_finished_listing,
    hold_the_room_list,
    make_rooms,
    match,
    pass_time,
    requests,
    wait_for_more,
    watcher_of,
    without_polls,
)


def test_a_quiet_room_is_answered_without_the_room_list_and_nothing_piles_up(sim, ops):
    without_polls(sim)
    [unserved] = make_rooms(sim, 1)
    sim.start(ops.agent)
    hold_the_room_list(sim)
    sim.bob.post(unserved, f"@{sim.bot.id} not for this bridge")
    assert ask(sim, sim.room) == "You said ping"
    pass_time(sim, lambda: sim.simulator.notification_count(sim.bot.id) == 0, step=3)


def test_nobody_elses_settings_or_notifications_change(sim, ops):
    def level(person):
        return person.talk("GET", f"/v4/room/{sim.room}")["notificationLevel"]

    sim.moe.post(sim.room, f"@{sim.bob.id} for you")
    before = level(sim.bob), sim.bob.notifications()
    sim.start(ops.agent)
    ask(sim, sim.room)
    come_to_rest(sim)
    assert (level(sim.bob), sim.bob.notifications()) == before
    assert level(sim.bot) == 1


def test_a_silent_message_is_found_by_the_safety_net(sim, ops):
    without_polls(sim)
    sim.start(ops.agent)
    come_to_rest(sim)
    question = sim.alice.post(sim.room, "ping", silent=True)
    sim.clock.advance(5)
    assert answer_to(sim, question, sim.room) == "You said ping"


def test_more_messages_at_once_than_the_list_shows_are_all_answered(sim, ops):
    without_polls(sim)
    rooms = add_rooms(sim, 30)
    sim.start(ops.agent)
    come_to_rest(sim)
    held = sim.proxy.fail(Hold(), path="/v2/notifications", times=None)
    held.wait()
    for room in rooms:
        sim.simulator.add_message(room, sim.alice.id, room)
    held.release()
    sim.simulator.wait_until(lambda: requests(sim, "post") == len(rooms))
    assert sorted(ops.asked) == sorted(rooms)
    assert sim.simulator.notification_count(sim.bot.id) == 0


def test_with_the_app_off_the_room_list_stands_in(sim, ops):
    sim.simulator.settings.notifications = False
    without_polls(sim)
    sim.start(ops.agent)
    assert [ask(sim, sim.room, text) for text in "ab"] == ["You said a", "You said b"]
    assert requests(sim, "notifications") == 1
    assert sim.wait_for_health(lambda health: health).healthy


def test_a_new_direct_chat_is_answered_without_the_room_list(sim, ops):
    match(sim, "direct")
    sim.start(ops.agent)
    hold_the_room_list(sim)
    assert ask(sim, sim.alice.direct_chat(sim.bot)) == "You said ping"


def test_a_new_direct_chat_is_answered_after_one_read(sim, ops):
    match(sim, "direct")
    sim.start(ops.agent)
    hold_the_room_list(sim)
    chat = sim.alice.direct_chat(sim.bot)
    reply = sim.proxy.fail(Hold(), method="POST", path=f"/chat/{chat}")
    reads = sim.proxy.fail(Hold(), method="GET", path=f"/chat/{chat}")
    sim.alice.post(chat, "ping")
    reads.wait()
    sim.proxy.fail(Hold(), method="GET", path=f"/chat/{chat}", times=None)
    reads.release()
    reply.wait()
    assert ops.asked == ["ping"]


def test_a_direct_chat_that_is_too_long_for_one_read_runs_only_what_is_new(sim, ops):
    match(sim, "direct")
    chat = sim.alice.direct_chat(sim.bot)
    for _ in range(210):
        sim.simulator.add_message(chat, sim.alice.id, "history")
    sim.start(ops.agent)
    come_to_rest(sim)
    sim.bridge.stop()
    with sim.store() as store:  # as if it had not been taken in yet
        store.rooms.remove_matched(chat)
    question = sim.alice.post(chat, "ping")
    sim.start()
    answer_to(sim, question, chat)
    assert ops.asked == ["ping"]


def test_a_new_direct_chat_that_is_still_being_read_is_no_fault(sim, ops):
    match(sim, "direct")
    sim.start(ops.agent)
    chat = sim.alice.direct_chat(sim.bot)
    held = sim.proxy.fail(Hold(), path=f"/chat/{chat}")
    sim.alice.post(chat, "ping")
    held.wait()
    health = sim.wait_for_health(lambda health: health)
    assert (health.healthy, health.room_count) == (True, 2)


def test_a_message_from_before_a_rooms_notifications_were_on_is_answered(sim, ops):
    without_polls(sim)
    held = sim.proxy.fail(Hold(), path="/notify")
    sim.start(ops.agent)
    held.wait()
    assert ask(sim, sim.room) == "You said ping"


def test_an_idle_bridge_asks_for_the_room_list_only_every_few_seconds(sim, ops):
    add_rooms(sim, 4)
    sim.start(ops.agent)
    come_to_rest(sim)
    lists, started = requests(sim, "rooms"), sim.clock.monotonic()
    wait_for_more(sim, "notifications", 12)
    assert requests(sim, "rooms") - lists <= 2 + (sim.clock.monotonic() - started) / 5


def test_a_refusal_to_turn_on_notifications_hurries_no_room_list(sim, ops):
    without_polls(sim)
    sim.simulator.set_call(sim.room, True)  # so every list shows it
    refused = sim.proxy.fail(Answer(403), path="/notify", times=None)
    sim.start(ops.agent)
    refused.wait()
    started = sim.clock.monotonic()

    def step_if_quiet(bridge):
        """While a refusal is on its way, the room list rightly stands in at its urgent pace."""
        if is_quiet := has_finished_listing(bridge) and watcher_of(sim)._subscriptions.are_complete:
            sim.clock.advance(1)
        return is_quiet

    for _ in range(12):
        before = requests(sim, "notifications")
        sim.bridge.wait_until(step_if_quiet)
        sim.simulator.wait_until(lambda before=before: requests(sim, "notifications") > before)
    assert refused.hits <= 2 + (sim.clock.monotonic() - started) / 4
