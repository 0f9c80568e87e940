"""A bridge that starts with a wrong date repeats, prunes and ends nothing."""

import pytest

from talkbridge.common.clock import DAY
from tests.support.harness import simulated

pytestmark = pytest.mark.simulator


@pytest.mark.parametrize("days", [8, 30, 800, -800])
def test_a_date_that_is_corrected_after_three_seconds_changes_nothing(clock, tmp_path, ops, days):
    server_clock = type(clock)()
    with simulated(clock, tmp_path, now=server_clock.now) as harness:
        snag = harness.start_with_snag(ops.agent)
        snag.ask("restart web-1")
        harness.wait_until_caught_up()
        harness.bridge.stop()
        said, audited = len(harness.bot_messages()), len(harness.audit())
        clock.set_forward(days * DAY)
        harness.start()
        for seconds in (3, 31, 31):  # long enough for the sweep to read the room again
            for each in (clock, server_clock):
                each.advance(seconds)
            clock.set_forward(-days * DAY if seconds == 3 else 0)
            harness.wait_until_caught_up()
        assert (len(harness.bot_messages()), len(harness.audit())) == (said + 3, audited + 3)
        assert snag.approve(1).startswith("Restarted web-1.")
        assert ops.asked == ["restart web-1"]


def test_a_deny_counts_while_the_date_is_wrong(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    harness.clock.set_forward(8 * DAY)
    assert snag.ask("deny 1").startswith("Denied")


def test_a_request_that_waits_while_the_date_jumps_is_still_run(harness, gate):
    snag = harness.start_with_snag(gate.before(lambda request: request.text))
    snag.say("one")
    second = snag.say("two")
    harness.wait_for_store(lambda store: store.tasks.count("waiting") and store.tasks.count("running"))
    harness.clock.set_forward(8 * DAY)
    gate.open()
    assert snag.hear(second) == "two"
