"""A room that awaits a decision is read by itself, often at first and then rarely."""

from itertools import pairwise
from types import SimpleNamespace

import anyio
import pytest

from talkbridge.common.clock import HOUR, MINUTE
from talkbridge.talk.reading.status import ReadStatus
from talkbridge.talk.watching.proposals import LONGEST_GAP, ProposalWatcher
from tests.talk.watching.steps import (
    come_to_rest,
    hold_the_room_list,
    pass_time,
    polled_rooms,
    requests,
    wait_for_more,
    without_polls,
)


def test_an_edit_in_a_room_without_a_poll_is_noticed(harness, ops):
    without_polls(harness)
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    harness.wait_until_caught_up()
    harness.moe.edit(harness.room, snag.wait_for_proposal().message_id, "hello")
    harness.clock.advance(2)
    harness.wait_for_message("1: withdrawn")


def propose(harness, ops):
    harness.config["rooms"]["ops"]["style"] = "chat"
    harness.start(ops.agent)
    harness.alice.post(harness.room, "restart web-1")
    return harness.wait_for_message("**Restart the web container")


def test_a_reaction_is_noticed_in_a_polled_room_although_it_ends_no_poll(harness, ops):
    harness.simulator.settings.notifications = False
    proposal = propose(harness, ops)
    harness.wait_for_message("I proposed it")
    come_to_rest(harness)
    harness.proxy.wait_until(lambda: polled_rooms(harness))
    harness.alice.react(harness.room, proposal.id, "👍")
    harness.wait_for_message("Restarted web-1")


def test_an_old_proposal_costs_little_and_a_silent_go_needs_no_room_list(harness, ops):
    without_polls(harness)
    propose(harness, ops)
    harness.wait_for_message("I proposed it")
    come_to_rest(harness)
    harness.clock.advance(15 * MINUTE)
    hold_the_room_list(harness)
    reads, started = requests(harness, "read"), harness.clock.monotonic()
    wait_for_more(harness, "notifications", 15)
    assert requests(harness, "read") - reads <= 3 + (harness.clock.monotonic() - started) / 10
    harness.alice.post(harness.room, "go 1", silent=True)
    pass_time(harness, lambda: ops.ran, step=5)


def test_ten_busy_rooms_do_not_starve_a_quiet_one():
    now, looks = 0.0, []

    async def sleep(seconds):
        nonlocal now
        now += seconds
        if now > 5 * MINUTE:
            raise TimeoutError

    def reader(token, active_at, request_read=lambda: None):
        return SimpleNamespace(
            token=token, request_read=request_read, status=ReadStatus(read_at=1, active_at=active_at)
        )

    readers = {token: reader(token, 5 * MINUTE) for token in "abcdefghij"}
    readers["quiet"] = reader("quiet", -HOUR, lambda: looks.append(now))
    clock = SimpleNamespace(sleep=sleep, monotonic=lambda: now)
    proposals = ProposalWatcher(None, clock, readers, SimpleNamespace(repost=lambda token: None))
    proposals.rooms = readers.keys
    with pytest.raises(TimeoutError):
        anyio.run(proposals.run)
    assert max(later - earlier for earlier, later in pairwise(looks)) <= LONGEST_GAP + 1
