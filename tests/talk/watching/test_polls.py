"""Many rooms on few PHP workers: who gets a long poll, and what happens when one is lost."""

import math
import re

import pytest

from talkbridge.common.clock import HOUR, MINUTE
from tests.support.doubles.proxy import Answer, Cut, Hold, Reset
from tests.support.doubles.snag import Snag
from tests.support.ops import Gate, recording
from tests.talk.watching.steps import (
    add_rooms,
    come_to_rest,
    pass_time,
    ping,
    polled_rooms,
    requests,
    watcher_of,
)


@pytest.mark.parametrize("budget", [0, 2])
def test_every_room_is_answered_within_the_poll_budget(harness, ops, budget):
    harness.config["nextcloud"]["max_long_polls"] = budget
    snags = [Snag(harness.alice, token) for token in add_rooms(harness, 12)]
    harness.start(ops.agent)
    questions = [snag.say(snag.token) for snag in snags]
    assert [snag.hear(question) for snag, question in zip(snags, questions, strict=True)] == [
        f"You said {snag.token}" for snag in snags
    ]
    assert harness.simulator.peak_waiting_polls(harness.bot.id) == budget


def test_a_real_room_without_a_poll_is_answered_and_approved_in(harness, ops):
    harness.config["nextcloud"]["max_long_polls"] = 0
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    assert snag.approve(1).startswith("Restarted web-1.")


def test_no_more_rooms_than_the_budget_need_no_scan(harness, ops):
    other = Snag(harness.alice, harness.add_room("other"))
    snag = harness.start_with_snag(ops.agent)
    snag.ask("one"), other.ask("two")
    harness.clock.advance(5)
    harness.wait_until_caught_up()
    assert requests(harness, "rooms") == 1  # the list at the start


def test_a_poll_goes_to_the_most_recently_active_room(harness, ops):
    harness.config["nextcloud"]["max_long_polls"] = 1
    tokens = [harness.room, *add_rooms(harness, 3)]
    harness.start(ops.agent)
    (polled,) = harness.proxy.wait_until(lambda: polled_rooms(harness))
    active = next(token for token in tokens if token != polled)
    harness.clock.advance(5)
    Snag(harness.alice, active).ask("ping")
    harness.simulator.add_message(polled, harness.moe.id, "ends its poll", timestamp=harness.clock.now() - 4)
    assert harness.proxy.wait_until(lambda: polled_rooms(harness) == {active})


def test_the_polls_of_a_killed_bridge_still_count(harness, ops):
    add_rooms(harness, 3)
    harness.start(ops.agent)
    harness.simulator.wait_until(lambda: harness.simulator.waiting_polls(harness.bot.id) == 2)
    harness.bridge.kill()
    snag = harness.start_with_snag()
    assert snag.ask("ping") == "You said ping"
    assert harness.simulator.peak_waiting_polls(harness.bot.id) == 2


def test_a_lost_poll_counts_until_the_server_would_have_ended_it_and_the_scan_stands_in(harness, ops):
    harness.config["nextcloud"]["max_long_polls"] = 1
    reset = harness.proxy.fail(Reset(), path="timeout=30")
    snag = harness.start_with_snag(ops.agent)
    reset.wait()
    assert snag.ask("ping") == "You said ping"
    assert sum("timeout=30" in call.path for call in harness.proxy.calls) == 1
    harness.clock.advance(32)
    harness.simulator.wait_until(lambda: harness.simulator.waiting_polls(harness.bot.id) == 1)


def test_a_flooded_room_does_not_starve_another(harness):
    gate, asked = Gate(), []
    quiet = Snag(harness.alice, harness.add_room("quiet"))
    harness.start(recording(asked, gate.then_return(None)), concurrency=1)
    for _ in range(50):
        harness.simulator.add_message(harness.room, harness.bob.id, "flood")
    question = quiet.say("ping")
    harness.wait_for_store(lambda store: store.tasks.count("waiting") == 50)
    gate.open()
    quiet.hear(question)
    assert [request.room for request in asked].index("quiet") <= 2


def test_behind_a_proxy_that_cuts_requests_at_20_s_polls_are_shorter_and_health_holds(harness, ops):
    cut = harness.proxy.fail(Cut(), path="timeout=30")
    harness.start(ops.agent)
    cut.wait()
    harness.clock.advance(20)
    cut.release()
    errors = set()

    def is_polling_again(health):
        errors.add(health.rooms["ops"].error)
        return any(re.search("timeout=[12][0-9]", call.path) for call in harness.proxy.calls)

    harness.wait_for_health(is_polling_again)
    assert errors == {None}


def test_one_cut_shortens_polls_for_minutes_and_a_second_for_hours(harness, ops):
    def cut_after_ten_seconds(cut):
        cut.wait()
        harness.clock.advance(10)
        cut.release()
        harness.bridge.wait_until(lambda _: polls._short_until > harness.clock.monotonic())
        return polls._short_until - harness.clock.monotonic()

    first = harness.proxy.fail(Cut(), path="timeout=30")
    harness.start(ops.agent)
    polls = watcher_of(harness).polls
    assert cut_after_ten_seconds(first) < 5 * MINUTE
    second = harness.proxy.fail(Cut(), path="timeout=30")
    harness.clock.advance(5 * MINUTE)
    harness.simulator.add_message(harness.room, harness.moe.id, "ends any short poll")
    assert cut_after_ten_seconds(second) > 5 * HOUR


def test_an_outage_fails_only_the_polled_rooms_and_a_message_after_it_is_read_at_once(harness, ops):
    add_rooms(harness, 9)
    harness.start(ops.agent)
    come_to_rest(harness)
    harness.proxy.wait_until(lambda: len(polled_rooms(harness)) == 2)
    outage = harness.proxy.fail(Answer(503), times=None)
    for room in polled_rooms(harness):
        harness.simulator.add_message(room, harness.moe.id, "ends its poll")
    pass_time(harness, lambda: outage.hits >= 30, step=10)
    failing = harness.bridge.call(
        lambda _: [each for each in watcher_of(harness).readers.all if each.status.error]
    )
    assert 1 <= len(failing) <= 4
    harness.bridge.wait_until(lambda _: failing[0].status.backoff_until > harness.clock.monotonic() + 1)
    harness.bridge.call(lambda _: setattr(failing[0].status, "backoff_until", math.inf))
    harness.proxy.fail(Hold(), path="/v4/room?", times=None)  # so only a notification can end its rest
    outage.lift()
    pass_time(harness, lambda: watcher_of(harness)._notifications.are_working, step=10)
    assert ping(harness, failing[0].token) == "You said ping"
