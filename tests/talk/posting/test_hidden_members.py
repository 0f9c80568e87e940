"""A room that does not show the bot its members."""

import pytest

from talkbridge import Reply
from tests.support.ops import DONE, quiet
from tests.support.saying import saying, starts

pytestmark = [pytest.mark.chat_style, pytest.mark.simulator]


@pytest.fixture
def channel(harness):
    harness.simulator.hide_members(harness.room)
    return harness


def test_a_proposal_is_posted_and_can_be_approved(channel, ops):
    channel.start(quiet(ops))
    approve_by_reaction = saying("proposal_post.approve_by_reaction", command="go 1")
    assert approve_by_reaction in channel.ask(channel.bob, "restart web-1").text
    channel.alice.post(channel.room, "go 1")
    channel.wait_for_row(lambda row: row.text == DONE)


def test_every_name_after_an_at_sign_is_defused(channel):
    channel.start(lambda request: "Use @dataclass")
    assert channel.ask(channel.bob, "how?").text == "Use @\u2060dataclass"


def test_nothing_private_is_posted(channel):
    channel.snag = None  # it would listen as alice
    channel.moe.remove(channel.room, channel.alice)
    channel.moe.remove(channel.room, channel.bob)
    channel.start(lambda request: Reply("secret", sensitivity="private"), users=[channel.moe.id])
    assert saying("post.withheld") in channel.ask(channel.moe, "tell me").text


def test_an_approval_room_is_not_said_to_lack_approvers(harness, ops):
    approvals = harness.add_room("approvals", style="chat")
    harness.simulator.hide_members(approvals)
    harness.start(quiet(ops), approval_room="approvals")
    harness.moe.remove(harness.room, harness.alice)
    assert starts(harness.ask(harness.bob, "restart web-1").text, saying("referral.asked"))
    harness.wait_for_row(
        lambda row: saying("proposal_post.approve_by_reaction", command="go 1") in row.text, room=approvals
    )
