"""A room that awaits a decision is read by itself, often at first and then rarely."""

from itertools import pairwise
from types import SimpleNamespace

import anyio
import pytest

from talkbridge.common.clock import HOUR, MINUTE
from talkbridge.talk.watching.proposals import LONGEST_GAP, OpenProposals
from tests.talk.watching.watched import (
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


def test_ten_busy_rooms_do_not_starve_a_quiet_one():
    now, looks = 0.0, []

    async def sleep(seconds):
        nonlocal now
        now += seconds
        if now > 5 * MINUTE:
            raise TimeoutError

    def reader(token, active_at, nudge=lambda: None):
        return SimpleNamespace(token=token, active_at=active_at, nudge=nudge, read_at=1, error=None)

    readers = {token: reader(token, 5 * MINUTE) for token in "abcdefghij"}
    readers["quiet"] = reader("quiet", -HOUR, lambda: looks.append(now))
    core = SimpleNamespace(store=None, clock=SimpleNamespace(sleep=sleep, monotonic=lambda: now))
    proposals = OpenProposals(core, readers, SimpleNamespace(repost=lambda token: None))
    proposals.rooms = readers.keys
    with pytest.raises(TimeoutError):
        anyio.run(proposals.run)
    assert max(later - earlier for earlier, later in pairwise(looks)) <= LONGEST_GAP + 1
