"""An asker hears that their action ran, and hears when nobody is left to decide it."""

import pytest

from talkbridge import Failed, Silence
from tests.support.team import quiet

TITLE = "estart the web container for web-1"
TOO_FEW = "too few people may give it"


def failing(request, outcomes):
    raise Failed("the model answered with status 500.")


def silent(request, outcomes):
    return Silence()


def ask_in_a_direct_chat(team, agent, style="chat"):
    team.match("direct")
    team.config["rooms"]["direct"]["style"] = style
    team.start(agent, approval_room="ops")
    chat = team.bob.direct_chat(team.bot)
    team.ask(team.bob, "restart web-1", chat)
    team.row(lambda row: "go 1" in row.text)
    team.rest()
    return chat


def approve(team):
    team.alice.post(team.room, "go 1")
    team.stage.wait_for_store(lambda store: store.proposals.get(1).ended_at)


@pytest.fixture
def wordless(ops):
    """As a model's action: the result is for the `resume`, and has no text."""
    ops.actions["restart"].run = lambda self: None
    return ops


@pytest.mark.parametrize("style", ["snag", "chat"])
def test_from_the_approval_room_the_news_does_not_wait_for_the_resume(team, wordless, gate, style):
    chat = ask_in_a_direct_chat(team, quiet(wordless, resume=lambda *_: gate.pass_through()), style)
    approve(team)
    assert TITLE in team.row(lambda row: "Verified" in row.text, room=chat, person=team.bob).text
    gate.open()


@pytest.mark.parametrize("fate", ["fails", "is silent", "is stopped", "is not allowed"])
def test_in_the_room_that_decides_the_asker_hears_what_the_resume_did_not_say(team, wordless, gate, fate):
    resume = {"fails": failing, "is silent": silent}.get(
        fate, lambda request, outcomes: gate.open() or request.stopping.wait(30)
    )
    team.start(quiet(wordless, resume=resume))
    asked = team.bob.post(team.room, "restart web-1")
    team.answer_to(asked)
    if fate == "is not allowed":
        team.agent["users"] = [team.moe.id]
        team.stage.reload()
    approve(team)
    if fate == "is stopped":
        gate.pass_through()
        team.bob.post(team.room, "stop")
    assert team.row(lambda row: "Verified" in row.text).parent_id == asked.id


def test_in_snag_style_a_failed_resume_says_that_the_action_ran(stage, wordless):
    snag = stage.start(quiet(wordless, resume=failing))
    snag.ask("restart web-1"), snag.say("go 1")
    assert f"{TITLE} ran, but then: the model answered" in snag.wait_for_notice()


def test_in_snag_style_an_asker_hears_a_result_that_someone_else_heard_on_the_phone(sim, phone_of, ops):
    sim.start(quiet(ops))
    alice = phone_of(sim.alice)
    sim.bob.post(sim.room, "restart web-1")
    sim.wait_for("That needs approval")
    alice.decide(alice.attention()[0])
    assert "Restarted web-1" in sim.wait_for("Done:", timeout=10).text


def test_over_the_api_a_failed_resume_leaves_the_work_partly_done(sim, phone_of, wordless):
    sim.start(quiet(wordless, resume=failing))
    alice, bob = phone_of(sim.alice), phone_of(sim.bob)
    task = bob.ask("ops", "restart web-1").json()["task"]
    alice.decide(alice.attention()[0])
    sim.bridge.wait_until(lambda bridge: bridge.core.is_idle)
    speech = bob.task(task["id"])["speech"]
    assert (speech["status"], speech["digest"][0]) == ("Partly done.", "Verified: health check green.")


def test_output_in_a_code_block_is_spoken(sim, phone_of, ops):
    ops.actions["restart"].run = lambda self: "```\nweb up\ndb up\n```"
    snag = sim.start(quiet(ops))
    snag.ask("restart web-1")
    assert sim.wait_for("web up", after=snag.say("go 1").id, timeout=10).text.startswith("web up\ndb up")
    alice = phone_of(sim.alice)
    task = alice.ask("ops", "restart web-2").json()["task"]
    assert alice.decide(task["approval"]).json()["spoken"].startswith("web up. db up.")
    assert alice.task(task["id"])["speech"]["digest"][0].startswith("web up. db up.")


def test_in_chat_style_the_bridges_words_stay_out_of_a_code_block(team, ops):
    ops.actions["restart"].run = lambda self: "```\nweb up\n```"
    team.start(quiet(ops))
    team.ask(team.bob, "restart web-1")
    approve(team)
    assert team.said()[-1] == "```\nweb up\n```\nVerified: health check green."


def move_the_approval_room(team):
    team.stage.add_room("new")
    team.agent["approval_room"] = "new"
    del team.config["rooms"]["ops"]


def give_the_room_to_another_agent(team):
    team.config["agents"]["other"] = dict(team.agent)
    team.stage.agents["other"] = team.stage.agents["ops"]
    team.config["rooms"]["ops"]["agent"] = "other"
    del team.agent["approval_room"]


def remove_the_agent(team):
    give_the_room_to_another_agent(team)
    team.config["rooms"]["direct"]["agent"] = "other"
    del team.config["agents"]["ops"], team.stage.agents["ops"]


def remove_the_approvers(team):
    team.agent["approvers"] = []


def name_an_approver_who_is_not_in_the_room(team):
    team.agent["approvers"] = [team.person("dana").id]


def remove_the_bot(team):
    team.moe.remove(team.room, team.bot)


@pytest.mark.parametrize(
    ("change", "by_restart"),
    [
        (move_the_approval_room, False),
        (move_the_approval_room, True),
        (give_the_room_to_another_agent, True),
        (remove_the_agent, True),
        (remove_the_approvers, False),
        (name_an_approver_who_is_not_in_the_room, False),
        (name_an_approver_who_is_not_in_the_room, True),
        (remove_the_bot, False),
        (remove_the_bot, True),
    ],
)
def test_a_proposal_that_nobody_can_decide_is_withdrawn_aloud(team, ops, change, by_restart):
    chat = ask_in_a_direct_chat(team, quiet(ops))
    if by_restart:
        team.stage.bridge.stop()
    change(team)
    team.stage.restart() if by_restart else team.stage.reload()
    told = team.row(lambda row: "Not run" in row.text, room=chat, person=team.bob)
    assert (team.stage.state_of(1), team.stage.audit()[-1].detail in told.text) == ("withdrawn", True)


def test_a_reload_leaves_a_proposal_that_can_still_be_decided(team, ops):
    ask_in_a_direct_chat(team, quiet(ops))
    team.stage.add_room("new")
    team.agent["approval_room"] = "new"
    team.stage.reload()
    team.clock.advance(2)
    approve(team)
    assert ops.ran == ["web-1"]


def test_an_api_request_fails_if_no_approver_has_a_key(sim, phone_of, ops):
    sim.start(quiet(ops))
    assert TOO_FEW in phone_of(sim.bob).ask("ops", "restart web-1").text


def test_an_api_request_fails_if_no_approver_is_in_the_approval_room(sim, phone_of, ops):
    sim.moe.remove(sim.room, sim.alice)
    sim.snag = None
    sim.start(quiet(ops), approval_room="ops")
    assert TOO_FEW in phone_of(sim.bob).ask("ops", "restart web-1").text
