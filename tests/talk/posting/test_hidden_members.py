"""A room that does not show the bot its members."""

import pytest

from talkbridge import Reply
from tests.support.team import DONE, quiet


@pytest.fixture
def channel(sim_team):
    sim_team.stage.simulator.hide_members(sim_team.room)
    return sim_team


def test_a_proposal_is_posted_and_can_be_approved(channel, ops):
    channel.start(quiet(ops))
    assert "To approve, react with 👍" in channel.ask(channel.bob, "restart web-1").text
    channel.alice.post(channel.room, "go 1")
    channel.row(lambda row: row.text == DONE)


def test_every_name_after_an_at_sign_is_defused(channel):
    channel.start(lambda request: "Use @dataclass")
    assert channel.ask(channel.bob, "how?").text == "Use @\u2060dataclass"


def test_nothing_private_is_posted(channel):
    channel.stage.snag = None  # it would listen as alice
    channel.moe.remove(channel.room, channel.alice)
    channel.moe.remove(channel.room, channel.bob)
    channel.start(lambda request: Reply("secret", sensitivity="private"), users=[channel.moe.id])
    assert "withheld" in channel.ask(channel.moe, "tell me").text


def test_an_approval_room_is_not_said_to_lack_approvers(sim_team, ops):
    team = sim_team
    approvals = team.stage.add_room("approvals", style="chat")
    team.stage.simulator.hide_members(approvals)
    team.start(quiet(ops), approval_room="approvals")
    team.moe.remove(team.room, team.alice)
    assert team.ask(team.bob, "restart web-1").text.startswith("I have asked for approval")
    team.row(lambda row: "To approve" in row.text, room=approvals)
