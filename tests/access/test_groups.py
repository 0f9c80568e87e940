"""How long the bridge goes by the groups that it last read."""

import pytest

pytestmark = [pytest.mark.chat_style, pytest.mark.simulator]


def test_someone_who_was_just_added_to_the_group_is_answered_at_once(harness, ops):
    staff = harness.add_group("staff")
    harness.start(ops.agent, users=[f"group:{staff}"])
    harness.wait_until_read(harness.bob.post(harness.room, "too early"))
    harness.nextcloud.add_to_group(staff, harness.bob)
    assert harness.ask(harness.bob, "hello").text == "You said hello"


def test_groups_are_read_once_for_a_members_requests_and_once_for_a_strangers_burst(harness, ops):
    harness.start(ops.agent, users=[f"group:{harness.add_group('staff', harness.bob)}"])
    harness.bridge.stop()
    burst = [harness.moe.post(harness.room, f"hello {n}") for n in range(10)]
    before = harness.simulator.request_count(kind="groups")
    harness.start()
    harness.wait_until_read(burst[-1])
    for text in ("one", "two", "three"):
        harness.ask(harness.bob, text)
    assert harness.simulator.request_count(kind="groups") - before == 2 + 2  # and each one's language
