"""Starting and reloading read only what changed, and answer new messages first."""

import pytest

from talkbridge.talk.watching import checkpoint, room_list
from tests.support.doubles.proxy import Answer, Hold, Stall
from tests.talk.watching.steps import (
    add_rooms,
    come_to_rest,
    hold_the_room_list,
    match,
    ping,
    requests,
    wait_for_more,
    without_polls,
)

MANY_ROOMS = 10


@pytest.fixture(autouse=True)
def _few_rooms_are_many(monkeypatch):
    for module in (checkpoint, room_list):
        monkeypatch.setattr(module, "MANY_ROOMS", MANY_ROOMS)


def full_lists(harness):
    return sum(call.path.endswith("modifiedSince=0") for call in harness.proxy.calls)


def test_a_first_start_reads_each_room_once_and_a_restart_reads_none(harness, ops):
    without_polls(harness)
    add_rooms(harness, 9)
    harness.start(ops.agent)
    come_to_rest(harness)
    harness.bridge.stop()
    harness.start()
    wait_for_more(harness, "rooms")
    assert (requests(harness, "read"), requests(harness, "notify")) == (10, 10)
    assert harness.wait_for_health(lambda health: health).healthy


def test_while_rooms_are_unread_health_says_so_and_a_new_message_goes_first(harness, ops):
    without_polls(harness)
    last, *others = add_rooms(harness, 30)
    harness.clock.advance(5)
    for room in [harness.room, *others[:19]]:
        harness.simulator.add_message(room, harness.moe.id, "recent")
    held = [harness.proxy.fail(Hold(), path=f"/chat/{room}", times=None) for room in others[19:]]
    harness.start(ops.agent)
    assert ping(harness, last) == "You said ping"
    assert not harness.wait_for_health(lambda health: health).healthy
    assert sum(rule.hits for rule in held) < len(held)
    for rule in held:
        rule.release()
    harness.wait_for_health(lambda health: health.summary == "31 of 31 rooms healthy")


@pytest.mark.parametrize("has_last_message", [True, False])
def test_what_is_said_while_a_room_waits_for_its_first_read_is_answered(harness, ops, has_last_message):
    harness.start(ops.agent)
    [room] = add_rooms(harness, 1)
    harness.alice.post(room, "history")
    if not has_last_message:
        harness.moe.talk("POST", f"/v4/room/{room}/message-expiration", seconds=60)
        harness.moe.post(room, "soon gone")
        harness.clock.advance(70)
    held = harness.proxy.fail(Hold(), path=f"/chat/{room}")
    harness.reload()
    held.wait()
    question = harness.alice.post(room, "news")
    held.release()
    harness.answer_to(question, harness.alice, room)
    assert ops.asked == ["news"]


def test_a_reload_that_changes_no_room_asks_for_no_full_list(harness, ops):
    without_polls(harness)
    harness.start(ops.agent)
    harness.reload()
    wait_for_more(harness, "rooms")
    assert full_lists(harness) == 1


def test_with_many_rooms_a_restart_asks_only_for_what_changed(harness, ops):
    without_polls(harness)
    match(harness, "direct")
    harness.config["agents"]["ops"]["users"] = "everyone"
    for number in range(MANY_ROOMS):
        harness.simulator.add_user(f"user-{number}")
        chat = harness.simulator.add_direct_chat(f"user-{number}", harness.bot.id)
        harness.simulator.add_message(chat, f"user-{number}", "long ago")
    stuck, federated = add_rooms(harness, 2)
    harness.simulator.make_federated(federated)
    harness.start(ops.agent)
    come_to_rest(harness)
    failing = harness.proxy.fail(Answer(500), path=f"/chat/{stuck}", times=None)
    unread = harness.alice.post(stuck, "could not be read")
    failing.wait()
    harness.clock.advance(10)
    harness.simulator.set_call(harness.room, True)  # so that the list has something to show
    moved_past = harness.clock.now() - 1
    harness.clock.advance(5)
    harness.wait_for_store(lambda store: store.fact("room list")["since"] > moved_past)
    harness.bridge.stop()
    failing.lift()
    harness.simulator.settings.notifications = False
    harness.simulator.add_message(chat, f"user-{MANY_ROOMS - 1}", "while it was down")
    reads = requests(harness, "read")
    harness.start()
    harness.answer_to(unread, harness.alice, stuck)
    harness.simulator.wait_until(lambda: requests(harness, "post") == 2)
    assert sorted(ops.asked) == ["could not be read", "while it was down"]
    assert full_lists(harness) == 1
    assert requests(harness, "read") - reads <= 6
    assert [call.path for call in harness.proxy.calls if federated in call.path] == []

    harness.bridge.stop()
    add_rooms(harness, 1)
    harness.start()
    assert full_lists(harness) == 2


def test_with_many_rooms_a_restart_still_knows_which_chats_are_direct(harness):
    match(harness, "direct")
    listed, matched = (person.direct_chat(harness.bot) for person in (harness.bob, harness.alice))
    harness.bob.post(listed, "long ago"), harness.alice.post(matched, "long ago")
    harness.config["rooms"]["bob"] = {"token": listed, "agent": "ops"}
    add_rooms(harness, MANY_ROOMS)
    harness.start(lambda request: f"direct: {request.direct}")
    come_to_rest(harness)
    harness.clock.advance(60)
    harness.simulator.set_call(harness.room, True)  # so that the list has something to show
    moved_past = harness.clock.now() - 1
    harness.bridge.call(lambda bridge: bridge.talk._watcher.room_list.list_soon())
    harness.wait_for_store(lambda store: (store.fact("room list") or {"since": 0})["since"] > moved_past)
    harness.bridge.stop()
    harness.start()
    hold_the_room_list(harness)
    assert ping(harness, matched) == "direct: True"
    assert harness.ask(harness.bob, "ping", listed).text == "direct: True"
    assert full_lists(harness) == 1


def test_a_restart_goes_on_turning_on_notifications(harness, ops):
    add_rooms(harness, MANY_ROOMS)
    harness.clock.advance(60)
    stalled = harness.proxy.fail(Stall(), path="/notify", times=None)
    harness.start(ops.agent)
    stalled.wait()
    harness.bridge.stop()
    stalled.lift()
    harness.start()
    come_to_rest(harness)
    assert requests(harness, "notify") == MANY_ROOMS + 1


def test_reloading_again_and_again_tries_a_refused_password_once_more(harness, ops):
    harness.config["nextcloud"]["app_password"] = "refused"
    harness.start(ops.agent)
    for _ in range(15):
        harness.reload()
        harness.simulator.wait_until(lambda: harness.simulator.failed_logins >= 2)
    assert harness.simulator.failed_logins == 2
    harness.config["nextcloud"]["app_password"] = harness.bot.app_password
    harness.reload()
    harness.wait_for_health(lambda health: health.healthy)
