"""The room list as the safety net, and the sweep behind it."""

import pytest

from talkbridge.common.clock import HOUR
from talkbridge.talk.watching.intervals import Cost, Cover, full_list_gap, safety_net_gap, urgent_list_gap
from tests.support.doubles.proxy import Answer
from tests.talk.watching.watched import (
    answer_to,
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
    cost = Cost()
    cost.note(seconds)
    cost.note(60)
    gaps = safety_net_gap(Cover.NOTHING, cost), safety_net_gap(Cover.WAKEUPS, cost)
    assert (*gaps, urgent_list_gap(cost), full_list_gap(cost)) == pytest.approx(
        (safety_net, with_wakeups, urgent, full)
    )


def test_a_failed_room_list_drops_no_room(sim, ops):
    without_polls(sim)
    sim.start(ops.agent)
    failed = sim.proxy.fail(Answer(502), path="/v4/room?")
    question = sim.alice.post(sim.room, "ping", silent=True)
    sim.clock.advance(5)
    failed.wait()
    assert answer_to(sim, question, sim.room) == "You said ping"


def test_a_room_list_that_keeps_failing_shows_in_health(sim, ops):
    without_polls(sim)
    sim.start(ops.agent)
    failing = sim.proxy.fail(Answer(500), path="/v4/room?", times=None)
    sim.clock.advance(5)
    failing.wait(2)
    sim.clock.advance(80)
    assert sim.wait_for_health(lambda health: "cannot list rooms" in str(health.rooms["ops"].error))


def test_a_message_stamped_just_before_the_last_list_is_found(sim, ops):
    without_polls(sim)
    sim.simulator.settings.notifications = False
    sim.start(ops.agent)
    sim.clock.advance(10)
    wait_for_more(sim, "rooms", 2)
    sim.simulator.add_message(sim.room, sim.alice.id, "slow insert", timestamp=sim.clock.now() - 3)
    sim.wait_for("You said slow insert")


def test_a_room_in_a_call_with_no_last_message_is_read_only_when_it_has_news(sim, ops):
    without_polls(sim)
    sim.moe.talk("POST", f"/v4/room/{sim.room}/message-expiration", seconds=60)
    sim.moe.post(sim.room, "soon gone")
    sim.simulator.set_call(sim.room, True)
    sim.clock.advance(70)
    assert "lastMessage" not in sim.bot.talk("GET", f"/v4/room/{sim.room}")
    sim.start(ops.agent)
    come_to_rest(sim)
    before = reads_onward(sim)
    wait_for_more(sim, "rooms", 2, step=5)
    assert reads_onward(sim) == before
    question = sim.alice.post(sim.room, "ping", silent=True)
    pass_time(sim, lambda: reads_onward(sim) > before, step=5)
    assert answer_to(sim, question, sim.room) == "You said ping"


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
