"""The room list as the safety net, and the sweep behind it."""

import pytest

from talkbridge.common.clock import HOUR
from talkbridge.talk.watching.intervals import (
    Coverage,
    RequestTime,
    full_list_gap,
    safety_net_gap,
    urgent_list_gap,
)
from tests.support.doubles.proxy import Answer
from tests.support.saying import snag_refusal
from tests.talk.watching.steps import (
    come_to_rest,
    pass_time,
    reads_onward,
    wait_for_more,
    without_polls,
)


@pytest.mark.parametrize(
    ("seconds", "safety_net", "with_wakeups", "urgent", "full"),
    [(0.05, 5, 15, 0.92, 300), (0.8, 40, 200, 3.2, 800), (30, 300, 600, 60, 6 * HOUR)],
)
def test_the_pace_follows_the_cost_and_not_one_slow_moment(seconds, safety_net, with_wakeups, urgent, full):
    cost = RequestTime()
    cost.note(seconds)
    cost.note(60)
    gaps = safety_net_gap(Coverage.NONE, cost), safety_net_gap(Coverage.WAKEUPS, cost)
    assert (*gaps, urgent_list_gap(cost), full_list_gap(cost)) == pytest.approx(
        (safety_net, with_wakeups, urgent, full)
    )


def test_a_failed_room_list_drops_no_room(harness, ops):
    without_polls(harness)
    harness.start(ops.agent)
    failed = harness.proxy.fail(Answer(502), path="/v4/room?")
    question = harness.alice.post(harness.room, "ping", silent=True)
    harness.clock.advance(5)
    failed.wait()
    assert harness.answer_to(question, harness.alice, harness.room).text == "You said ping"


def test_a_room_list_that_keeps_failing_shows_in_health(harness, ops):
    without_polls(harness)
    harness.start(ops.agent)
    failing = harness.proxy.fail(Answer(500), path="/v4/room?", times=None)
    harness.clock.advance(5)
    failing.wait(2)
    harness.clock.advance(80)
    assert harness.wait_for_health(lambda health: "cannot list rooms" in str(health.rooms["ops"].error))


def test_a_message_stamped_just_before_the_last_list_is_found(harness, ops):
    without_polls(harness)
    harness.simulator.settings.notifications = False
    harness.start(ops.agent)
    harness.clock.advance(10)
    wait_for_more(harness, "rooms", 2)
    harness.simulator.add_message(
        harness.room, harness.alice.id, "slow insert", timestamp=harness.clock.now() - 3
    )
    harness.wait_for_message("You said slow insert")


def test_a_room_in_a_call_with_no_last_message_is_read_only_when_it_has_news(harness, ops):
    without_polls(harness)
    harness.moe.talk("POST", f"/v4/room/{harness.room}/message-expiration", seconds=60)
    harness.moe.post(harness.room, "soon gone")
    harness.simulator.set_call(harness.room, True)
    harness.clock.advance(70)
    assert "lastMessage" not in harness.bot.talk("GET", f"/v4/room/{harness.room}")
    harness.start(ops.agent)
    come_to_rest(harness)
    before = reads_onward(harness)
    wait_for_more(harness, "rooms", 2, step=5)
    assert reads_onward(harness) == before
    question = harness.alice.post(harness.room, "ping", silent=True)
    pass_time(harness, lambda: reads_onward(harness) > before, step=5)
    assert harness.answer_to(question, harness.alice, harness.room).text == "You said ping"


def test_the_sweep_finds_rows_behind_the_cursor_and_refuses_a_go_among_them(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    behind = harness.clock.now() + 5
    harness.clock.advance(10)
    harness.wait_until_caught_up()
    # A read may start one row early, so the cursor has to be past bob's marker, on its answer.
    harness.wait_until_read(max(harness.moe.history(harness.room), key=lambda row: row.id))
    harness.simulator.add_message(harness.room, harness.alice.id, "skipped", timestamp=behind)
    go = harness.simulator.add_message(harness.room, harness.alice.id, "go 1", timestamp=behind)
    harness.clock.advance(20)
    harness.wait_for_message("You said skipped")
    assert harness.wait_for_message(snag_refusal("objection.out_of_order")).parent_id == go
    assert (ops.asked, ops.ran) == (["restart web-1", "skipped"], [])
