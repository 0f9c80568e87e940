"""Many rooms on few PHP workers: who gets a long poll, and what happens when one is lost."""

import math
import re

import pytest

from talkbridge.common.clock import HOUR, MINUTE
from tests.support.doubles.proxy import Answer, Cut, Hold, Reset
from tests.support.doubles.snag import Snag
from tests.support.ops import Gate
from tests.talk.watching.watched import (
    add_rooms,
    ask,
    come_to_rest,
    pass_time,
    polled_rooms,
    requests,
    watcher_of,
)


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


def test_behind_a_proxy_that_cuts_requests_at_20_s_polls_are_shorter_and_health_holds(sim, ops):
    cut = sim.proxy.fail(Cut(), path="timeout=30")
    sim.start(ops.agent)
    cut.wait()
    sim.clock.advance(20)
    cut.release()
    errors = set()

    def is_polling_again(health):
        errors.add(health.rooms["ops"].error)
        return any(re.search("timeout=[12][0-9]", call.path) for call in sim.proxy.calls)

    sim.wait_for_health(is_polling_again)
    assert errors == {None}


def test_one_cut_shortens_polls_for_minutes_and_a_second_for_hours(sim, ops):
    def cut_after_ten_seconds(cut):
        cut.wait()
        sim.clock.advance(10)
        cut.release()
        sim.bridge.wait_until(lambda _: polls._short_until > sim.clock.monotonic())
        return polls._short_until - sim.clock.monotonic()

    first = sim.proxy.fail(Cut(), path="timeout=30")
    sim.start(ops.agent)
    polls = watcher_of(sim).polls
    assert cut_after_ten_seconds(first) < 5 * MINUTE
    second = sim.proxy.fail(Cut(), path="timeout=30")
    sim.clock.advance(5 * MINUTE)
    sim.simulator.add_message(sim.room, sim.moe.id, "ends any short poll")
    assert cut_after_ten_seconds(second) > 5 * HOUR


def test_an_outage_fails_only_the_polled_rooms_and_a_message_after_it_is_read_at_once(sim, ops):
    add_rooms(sim, 9)
    sim.start(ops.agent)
    come_to_rest(sim)
    sim.proxy.wait_until(lambda: len(polled_rooms(sim)) == 2)
    outage = sim.proxy.fail(Answer(503), times=None)
    for room in polled_rooms(sim):
        sim.simulator.add_message(room, sim.moe.id, "ends its poll")
    pass_time(sim, lambda: outage.hits >= 30, step=10)
    failing = sim.bridge.call(lambda _: [each for each in watcher_of(sim).readers.all if each.status.error])
    assert 1 <= len(failing) <= 4
    sim.bridge.wait_until(lambda _: failing[0]._resting_until > sim.clock.monotonic() + 1)
    sim.bridge.call(lambda _: setattr(failing[0], "_resting_until", math.inf))
    sim.proxy.fail(Hold(), path="/v4/room?", times=None)  # so only a notification can end its rest
    outage.lift()
    pass_time(sim, lambda: watcher_of(sim)._notifications.are_working, step=10)
    assert ask(sim, failing[0].token) == "You said ping"
