"""Starting and reloading read only what changed, and answer new messages first."""

import pytest

from talkbridge.talk.watching import bookmark, room_list
from tests.support.doubles.proxy import Answer, Hold, Stall
from tests.talk.watching.watched import (
    add_rooms,
    answer_to,
    ask,
    come_to_rest,
    hold_the_room_list,
    match,
    requests,
    wait_for_more,
    without_polls,
)

MANY_ROOMS = 10


@pytest.fixture(autouse=True)
def _few_rooms_are_many(monkeypatch):
    for module in (bookmark, room_list):
        monkeypatch.setattr(module, "MANY_ROOMS", MANY_ROOMS)


def full_lists(sim):
    return sum(call.path.endswith("modifiedSince=0") for call in sim.proxy.calls)


def test_a_first_start_reads_each_room_once_and_a_restart_reads_none(sim, ops):
    without_polls(sim)
    add_rooms(sim, 9)
    sim.start(ops.agent)
    come_to_rest(sim)
    sim.bridge.stop()
    sim.start()
    wait_for_more(sim, "rooms")
    assert (requests(sim, "read"), requests(sim, "notify")) == (10, 10)
    assert sim.wait_for_health(lambda health: health).healthy


def test_while_rooms_are_unread_health_says_so_and_a_new_message_goes_first(sim, ops):
    without_polls(sim)
    last, *others = add_rooms(sim, 30)
    sim.clock.advance(5)
    for room in [sim.room, *others[:19]]:
        sim.simulator.add_message(room, sim.moe.id, "recent")
    held = [sim.proxy.fail(Hold(), path=f"/chat/{room}", times=None) for room in others[19:]]
    sim.start(ops.agent)
    assert ask(sim, last) == "You said ping"
    assert not sim.wait_for_health(lambda health: health).healthy
    assert sum(rule.hits for rule in held) < len(held)
    for rule in held:
        rule.release()
    sim.wait_for_health(lambda health: health.summary == "31 of 31 rooms healthy")


@pytest.mark.parametrize("has_last_message", [True, False])
def test_what_is_said_while_a_room_waits_for_its_first_read_is_answered(sim, ops, has_last_message):
    sim.start(ops.agent)
    [room] = add_rooms(sim, 1)
    sim.alice.post(room, "history")
    if not has_last_message:
        sim.moe.talk("POST", f"/v4/room/{room}/message-expiration", seconds=60)
        sim.moe.post(room, "soon gone")
        sim.clock.advance(70)
    held = sim.proxy.fail(Hold(), path=f"/chat/{room}")
    sim.reload()
    held.wait()
    question = sim.alice.post(room, "news")
    held.release()
    answer_to(sim, question, room)
    assert ops.asked == ["news"]


def test_a_reload_that_changes_no_room_asks_for_no_full_list(sim, ops):
    without_polls(sim)
    sim.start(ops.agent)
    sim.reload()
    wait_for_more(sim, "rooms")
    assert full_lists(sim) == 1


def test_with_many_rooms_a_restart_asks_only_for_what_changed(sim, ops):
    without_polls(sim)
    match(sim, "direct")
    sim.config["agents"]["ops"]["users"] = "everyone"
    for number in range(MANY_ROOMS):
        sim.simulator.add_user(f"user-{number}")
        chat = sim.simulator.add_direct_chat(f"user-{number}", sim.bot.id)
        sim.simulator.add_message(chat, f"user-{number}", "long ago")
    stuck, federated = add_rooms(sim, 2)
    sim.simulator.make_federated(federated)
    sim.start(ops.agent)
    come_to_rest(sim)
    failing = sim.proxy.fail(Answer(500), path=f"/chat/{stuck}", times=None)
    unread = sim.alice.post(stuck, "could not be read")
    failing.wait()
    sim.clock.advance(10)
    sim.simulator.set_call(sim.room, True)  # so that the list has something to show
    moved_past = sim.clock.now() - 1
    sim.clock.advance(5)
    sim.wait_for_store(lambda store: store.fact("room list")["since"] > moved_past)
    sim.bridge.stop()
    failing.lift()
    sim.simulator.settings.notifications = False
    sim.simulator.add_message(chat, f"user-{MANY_ROOMS - 1}", "while it was down")
    reads = requests(sim, "read")
    sim.start()
    answer_to(sim, unread, stuck)
    sim.simulator.wait_until(lambda: requests(sim, "post") == 2)
    assert sorted(ops.asked) == ["could not be read", "while it was down"]
    assert full_lists(sim) == 1
    assert requests(sim, "read") - reads <= 6
    assert [call.path for call in sim.proxy.calls if federated in call.path] == []

    sim.bridge.stop()
    add_rooms(sim, 1)
    sim.start()
    assert full_lists(sim) == 2


def test_with_many_rooms_a_restart_still_knows_which_chats_are_direct(sim):
    match(sim, "direct")
    listed, matched = (person.direct_chat(sim.bot) for person in (sim.bob, sim.alice))
    sim.bob.post(listed, "long ago"), sim.alice.post(matched, "long ago")
    sim.config["rooms"]["bob"] = {"token": listed, "agent": "ops"}
    add_rooms(sim, MANY_ROOMS)
    sim.start(lambda request: f"direct: {request.direct}")
    come_to_rest(sim)
    sim.clock.advance(60)
    sim.simulator.set_call(sim.room, True)  # so that the list has something to show
    moved_past = sim.clock.now() - 1
    sim.bridge.call(lambda bridge: bridge.talk._watcher.room_list.hurry())
    sim.wait_for_store(lambda store: (store.fact("room list") or {"since": 0})["since"] > moved_past)
    sim.bridge.stop()
    sim.start()
    hold_the_room_list(sim)
    assert ask(sim, matched) == "direct: True"
    assert answer_to(sim, sim.bob.post(listed, "ping"), listed, sim.bob) == "direct: True"
    assert full_lists(sim) == 1


def test_a_restart_goes_on_turning_on_notifications(sim, ops):
    add_rooms(sim, MANY_ROOMS)
    sim.clock.advance(60)
    stalled = sim.proxy.fail(Stall(), path="/notify", times=None)
    sim.start(ops.agent)
    stalled.wait()
    sim.bridge.stop()
    stalled.lift()
    sim.start()
    come_to_rest(sim)
    assert requests(sim, "notify") == MANY_ROOMS + 1


def test_reloading_again_and_again_tries_a_refused_password_once_more(sim, ops):
    sim.config["nextcloud"]["app_password"] = "refused"
    sim.start(ops.agent)
    for _ in range(15):
        sim.reload()
        sim.simulator.wait_until(lambda: sim.simulator.failed_logins >= 2)
    assert sim.simulator.failed_logins == 2
    sim.config["nextcloud"]["app_password"] = sim.bot.app_password
    sim.reload()
    sim.wait_for_health(lambda health: health.healthy)
