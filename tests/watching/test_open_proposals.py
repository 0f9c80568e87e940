"""A room that awaits a decision is read by itself, often at first and then rarely."""

from types import SimpleNamespace

from talkbridge.clock import HOUR, MINUTE
from talkbridge.talk.watching.proposals import LONGEST_GAP, OpenProposals
from tests.watching.watched import (
    come_to_rest,
    hold_the_room_list,
    pass_time,
    polled_rooms,
    requests,
    wait_for_more,
    without_polls,
)


def test_an_edit_in_a_room_without_a_poll_is_noticed(sim, ops):
    without_polls(sim)
    snag = sim.start(ops.agent)
    snag.ask("restart web-1")
    sim.settle()
    sim.moe.edit(sim.room, snag.wait_for_proposal().message_id, "hello")
    sim.clock.advance(2)
    sim.wait_for("1: withdrawn")


def propose(sim, ops):
    sim.config["rooms"]["ops"]["style"] = "chat"
    sim.start(ops.agent)
    sim.alice.post(sim.room, "restart web-1")
    return sim.wait_for("**Restart the web container")


def test_a_reaction_is_noticed_in_a_polled_room_although_it_ends_no_poll(sim, ops):
    sim.simulator.settings.notifications = False
    proposal = propose(sim, ops)
    sim.wait_for("I proposed it")
    come_to_rest(sim)
    sim.proxy.wait_until(lambda: polled_rooms(sim))
    sim.alice.react(sim.room, proposal.id, "👍")
    sim.wait_for("Restarted web-1")


def test_an_old_proposal_costs_little_and_a_silent_go_needs_no_room_list(sim, ops):
    without_polls(sim)
    propose(sim, ops)
    sim.wait_for("I proposed it")
    come_to_rest(sim)
    sim.clock.advance(15 * MINUTE)
    hold_the_room_list(sim)
    reads, started = requests(sim, "read"), sim.clock.monotonic()
    wait_for_more(sim, "notifications", 15)
    assert requests(sim, "read") - reads <= 3 + (sim.clock.monotonic() - started) / 10
    sim.alice.post(sim.room, "go 1", silent=True)
    pass_time(sim, lambda: ops.ran, step=5)


def test_a_room_that_has_waited_the_longest_gap_goes_before_busy_ones(clock):
    busy, quiet = (SimpleNamespace(token=at, active_at=clock.monotonic() - at) for at in (1, HOUR))
    proposals = OpenProposals(SimpleNamespace(store=None, clock=clock), {}, None)
    proposals._looked_at = {busy.token: clock.monotonic() - 5, quiet.token: clock.monotonic() - 10}
    assert max(busy, quiet, key=proposals._urgency) is busy
    clock.advance(LONGEST_GAP - 9)
    assert max(busy, quiet, key=proposals._urgency) is quiet
