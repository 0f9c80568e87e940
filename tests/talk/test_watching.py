"""Many rooms on few PHP workers: the poll budget, the scan, the sweep and wake-ups."""

import hashlib
import hmac
import json

import pytest

from tests.doubles.proxy import Answer, Hold, Reset
from tests.doubles.snag import Snag
from tests.ops import Gate

SECRET = "a wake-up secret that is at least forty characters long"


def add_rooms(sim, count):
    members = [sim.moe.id, sim.alice.id, sim.bob.id, sim.bot.id]
    tokens = [sim.simulator.add_room(f"room {index}", members) for index in range(count)]
    sim.config["rooms"] |= {
        f"room-{index}": {"token": token, "agent": "ops"} for index, token in enumerate(tokens)
    }
    return tokens


def requests(sim, kind):
    return sim.simulator.request_count(sim.bot.id, kind)


def wait_for_scans(sim, count):
    goal = requests(sim, "rooms") + count
    sim.simulator.wait_until(lambda: requests(sim, "rooms") >= goal)


def polled_rooms(sim):
    waiting = [call for call in sim.proxy.calls if "timeout=30" in call.path and call.status is None]
    return {call.path.partition("/chat/")[2].partition("?")[0] for call in waiting}


def wake(sim, token, secret=SECRET):
    body = json.dumps({"target": {"id": token}, "object": {"content": "go 1"}}).encode()
    signature = hmac.new(secret.encode(), b"random" + body, hashlib.sha256).hexdigest()
    return sim.bridge.call(lambda bridge: bridge.talk.wake("random", signature, body))


@pytest.fixture
def wakeable(sim):
    sim.config["nextcloud"]["wake_secret"] = SECRET
    sim.config["api"] = {"listen": "127.0.0.1:0"}
    return sim


@pytest.mark.parametrize("budget", [0, 2])
def test_every_room_is_answered_within_the_poll_budget(sim, ops, budget):
    sim.config["nextcloud"]["max_long_polls"] = budget
    snags = [Snag(sim.alice, token) for token in add_rooms(sim, 12)]
    sim.start(ops.agent)
    questions = [snag.say(snag.token) for snag in snags]
    assert [snag.hear(question) for snag, question in zip(snags, questions, strict=True)] == [
        f"You said {snag.token}" for snag in snags
    ]
    assert sim.simulator.peak_waiting_polls(sim.bot.id) == budget


def test_a_real_room_without_a_poll_is_answered_and_approved_in(stage, ops):
    stage.config["nextcloud"]["max_long_polls"] = 0
    snag = stage.start(ops.agent)
    snag.ask("restart web-1")
    assert snag.approve(1).startswith("Restarted web-1.")


def test_no_more_rooms_than_the_budget_need_no_scan(sim, ops):
    other = Snag(sim.alice, sim.add_room("other"))
    snag = sim.start(ops.agent)
    snag.ask("one"), other.ask("two")
    sim.clock.advance(5)
    sim.settle()
    assert requests(sim, "rooms") == 1  # the list at the start


def test_a_poll_goes_to_the_most_recently_active_room(sim, ops):
    sim.config["nextcloud"]["max_long_polls"] = 1
    tokens = [sim.room, *add_rooms(sim, 3)]
    sim.start(ops.agent)
    (polled,) = sim.proxy.wait_until(lambda: polled_rooms(sim))
    active = next(token for token in tokens if token != polled)
    sim.clock.advance(5)
    Snag(sim.alice, active).ask("ping")
    sim.simulator.add_message(polled, sim.moe.id, "ends its poll", timestamp=sim.clock.now() - 4)
    assert sim.proxy.wait_until(lambda: polled_rooms(sim) == {active})


def test_the_polls_of_a_killed_bridge_still_count(sim, ops):
    add_rooms(sim, 3)
    sim.start(ops.agent)
    sim.simulator.wait_until(lambda: sim.simulator.waiting_polls(sim.bot.id) == 2)
    sim.bridge.kill()
    snag = sim.start()
    assert snag.ask("ping") == "You said ping"
    assert sim.simulator.peak_waiting_polls(sim.bot.id) == 2


def test_a_lost_poll_counts_until_the_server_would_have_ended_it_and_the_scan_stands_in(sim, ops):
    sim.config["nextcloud"]["max_long_polls"] = 1
    reset = sim.proxy.fail(Reset(), path="timeout=30")
    snag = sim.start(ops.agent)
    reset.wait()
    assert snag.ask("ping") == "You said ping"
    assert sum("timeout=30" in call.path for call in sim.proxy.calls) == 1
    sim.clock.advance(32)
    sim.simulator.wait_until(lambda: sim.simulator.waiting_polls(sim.bot.id) == 1)


def test_idle_rooms_are_not_read_even_after_a_restart(sim, ops):
    sim.config["nextcloud"]["max_long_polls"] = 0
    add_rooms(sim, 30)
    sim.start(ops.agent)
    sim.bridge.stop()
    reads = requests(sim, "read")
    sim.start()
    wait_for_scans(sim, 1)
    assert requests(sim, "read") == reads
    assert sim.wait_for_health(lambda health: health).healthy


def test_start_up_reads_a_few_rooms_at_a_time(sim, ops):
    sim.start(ops.agent)
    add_rooms(sim, 30)
    held = sim.proxy.fail(Hold(), path="lookIntoFuture=0", times=None)
    sim.reload()
    held.wait(2)
    wait_for_scans(sim, 1)
    assert held.hits <= 4
    held.release()
    sim.wait_for_health(lambda health: health.healthy and len(health.rooms) == 31)


def test_a_failed_room_list_drops_no_room(sim, ops):
    sim.config["nextcloud"]["max_long_polls"] = 0
    snag = sim.start(ops.agent)
    failed = sim.proxy.fail(Answer(502), path="/v4/room")
    question = snag.say("ping")
    failed.wait()
    assert snag.hear(question) == "You said ping"


def test_a_room_list_that_keeps_failing_shows_in_health(sim, ops):
    sim.config["nextcloud"]["max_long_polls"] = 0
    sim.start(ops.agent)
    sim.proxy.fail(Answer(500), path="/v4/room", times=None).wait(2)
    sim.clock.advance(80)
    assert sim.wait_for_health(lambda health: "cannot list rooms" in str(health.rooms["ops"].error))


def test_a_message_stamped_just_before_the_last_scan_is_found(sim, ops):
    sim.config["nextcloud"]["max_long_polls"] = 0
    sim.start(ops.agent)
    sim.clock.advance(10)
    wait_for_scans(sim, 2)
    sim.simulator.add_message(sim.room, sim.alice.id, "slow insert", timestamp=sim.clock.now() - 3)
    sim.wait_for("You said slow insert")


def test_the_full_list_reveals_a_room_that_the_bridge_was_removed_from(sim, ops):
    sim.config["nextcloud"]["max_long_polls"] = 0
    sim.start(ops.agent)
    sim.moe.remove(sim.room, sim.bot)
    sim.clock.advance(301)
    assert sim.wait_for_health(lambda health: "404" in str(health.rooms["ops"].error))


def test_the_sweep_finds_rows_behind_the_cursor_and_refuses_a_go_among_them(sim, ops):
    snag = sim.start(ops.agent)
    snag.ask("restart web-1")
    sim.clock.advance(10)
    sim.settle()
    behind = sim.clock.now() - 5
    sim.simulator.add_message(sim.room, sim.alice.id, "skipped", timestamp=behind)
    go = sim.simulator.add_message(sim.room, sim.alice.id, "go 1", timestamp=behind)
    sim.clock.advance(20)
    sim.wait_for("You said skipped")
    assert sim.wait_for("Not run: That reached me out of order.").parent_id == go
    assert (ops.asked, ops.ran) == (["restart web-1", "skipped"], [])


def test_an_edit_in_a_room_without_a_poll_is_noticed(sim, ops):
    sim.config["nextcloud"]["max_long_polls"] = 0
    snag = sim.start(ops.agent)
    snag.ask("restart web-1")
    sim.settle()
    wait_for_scans(sim, 2)
    sim.moe.edit(sim.room, snag.wait_for_proposal().message_id, "hello")
    sim.clock.advance(30)
    sim.wait_for("1: withdrawn")


def test_a_flooded_room_does_not_starve_another(sim):
    gate, asked = Gate(), []
    quiet = Snag(sim.alice, sim.add_room("quiet"))
    sim.start(lambda request: asked.append(request.room) or gate.pass_through(), concurrency=1)
    for _ in range(50):
        sim.simulator.add_message(sim.room, sim.bob.id, "flood")
    question = quiet.say("ping")
    sim.wait_for_store(lambda store: store.tasks.count("waiting") == 50)
    gate.open()
    quiet.hear(question)
    assert asked.index("quiet") <= 2


def test_a_wake_up_needs_the_signature_and_only_causes_a_read(wakeable, ops):
    snag = wakeable.start(ops.agent)
    snag.ask("restart web-1")
    assert not wake(wakeable, wakeable.room, secret="another secret")
    assert not wakeable.wait_for_health(lambda health: health).wakeups
    assert wake(wakeable, wakeable.room)
    wakeable.settle()
    assert ops.ran == []


def test_while_wake_ups_arrive_no_poll_is_held_and_when_they_stop_polling_resumes(wakeable, ops):
    sim = wakeable
    snag = sim.start(ops.agent)
    wake(sim, sim.room)
    for text in ("ends the poll", "woken"):
        question = snag.say(text)
        wake(sim, sim.room)
        assert snag.hear(question) == f"You said {text}"
        assert sim.wait_for_health(lambda health: health.wakeups and not health.polls)
    sim.clock.advance(10)
    unannounced = snag.say("unannounced")
    sim.clock.advance(10)
    assert snag.hear(unannounced) == "You said unannounced"
    sim.simulator.wait_until(lambda: sim.simulator.waiting_polls(sim.bot.id) == 1)
    assert not sim.wait_for_health(lambda health: health).wakeups


def test_a_room_where_the_bot_is_not_enabled_keeps_its_poll(wakeable, ops):
    sim = wakeable
    enabled = sim.add_room("enabled")
    snag = sim.start(ops.agent)
    wake(sim, enabled)
    sim.clock.advance(5)
    snag.ask("unannounced")
    sim.clock.advance(6)
    sim.wait_for_health(lambda health: not health.wakeups)
    wake(sim, enabled)
    sim.moe.post(enabled, "ends its poll")
    assert sim.proxy.wait_until(lambda: polled_rooms(sim) == {sim.room})
    assert snag.ask("ping") == "You said ping"
