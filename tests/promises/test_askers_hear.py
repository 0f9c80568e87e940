"""An asker hears that their action ran, and hears when nobody is left to decide it."""

import pytest

from talkbridge import Failed, Silence
from talkbridge.core.housekeeping import CHECK_APPROVERS_EVERY
from tests.support.ops import TITLE, VERIFIED, quiet
from tests.support.saying import contains, saying

TOO_FEW = saying("task.too_few_approvers")


def failing(request, outcomes):
    raise Failed("the model answered with status 500.")


def silent(request, outcomes):
    return Silence()


def ask_in_a_direct_chat(harness, agent, style="chat"):
    harness.match_rooms("direct")
    harness.config["rooms"]["direct"]["style"] = style
    harness.start(agent, approval_room="ops")
    chat = harness.bob.direct_chat(harness.bot)
    harness.ask(harness.bob, "restart web-1", chat)
    harness.wait_for_row(lambda row: "go 1" in row.text)
    harness.wait_until_idle()
    return chat


def approve(harness):
    harness.alice.post(harness.room, "go 1")
    harness.wait_for_store(lambda store: store.proposals.get(1).ended_at)


@pytest.fixture
def wordless(ops):
    """As a model's action: the result is for the `resume`, and has no text."""
    ops.actions["restart"].run = lambda self: None
    return ops


@pytest.mark.parametrize("style", ["snag", "chat"])
@pytest.mark.chat_style
def test_from_the_approval_room_the_news_does_not_wait_for_the_resume(harness, wordless, gate, style):
    chat = ask_in_a_direct_chat(harness, quiet(wordless, resume=lambda *_: gate.pass_through()), style)
    approve(harness)
    told = harness.wait_for_row(lambda row: VERIFIED in row.text, room=chat, person=harness.bob)
    assert TITLE.lower() in told.text.lower()
    gate.open()


@pytest.mark.parametrize("fate", ["fails", "is silent", "is stopped", "is not allowed"])
@pytest.mark.chat_style
def test_in_the_room_that_decides_the_asker_hears_what_the_resume_did_not_say(harness, wordless, gate, fate):
    resume = {"fails": failing, "is silent": silent}.get(
        fate, lambda request, outcomes: gate.open() or request.stopping.wait(30)
    )
    harness.start(quiet(wordless, resume=resume))
    asked = harness.bob.post(harness.room, "restart web-1")
    harness.answer_to(asked)
    if fate == "is not allowed":
        harness.agent_config["users"] = [harness.moe.id]
        harness.reload()
    approve(harness)
    if fate == "is stopped":
        gate.pass_through()
        harness.bob.post(harness.room, "stop")
    assert harness.wait_for_row(lambda row: VERIFIED in row.text).parent_id == asked.id


def test_in_snag_style_a_failed_resume_says_that_the_action_ran(harness, wordless):
    snag = harness.start_with_snag(quiet(wordless, resume=failing))
    snag.ask("restart web-1"), snag.say("go 1")
    assert f"{TITLE} ran, but then: the model answered" in snag.wait_for_notice()


@pytest.mark.simulator
def test_in_snag_style_an_asker_hears_a_result_that_someone_else_heard_on_the_phone(harness, phone_of, ops):
    harness.start(quiet(ops))
    alice = phone_of(harness.alice)
    harness.bob.post(harness.room, "restart web-1")
    harness.wait_for_message(saying("task_answer.needs_approval", numbers=["1"]))
    alice.decide(alice.attention()[0])
    assert "Restarted web-1" in harness.wait_for_message("Done:", timeout=10).text


@pytest.mark.simulator
def test_over_the_api_a_failed_resume_leaves_the_work_partly_done(harness, phone_of, wordless):
    harness.start(quiet(wordless, resume=failing))
    alice, bob = phone_of(harness.alice), phone_of(harness.bob)
    task = bob.ask("ops", "restart web-1").json()["task"]
    alice.decide(alice.attention()[0])
    harness.bridge.wait_until(lambda bridge: bridge.core.is_idle)
    speech = bob.task(task["id"])["speech"]
    assert (speech["status"], speech["digest"][0]) == (saying("api_status.partly_done"), VERIFIED)


@pytest.mark.simulator
def test_output_in_a_code_block_is_spoken(harness, phone_of, ops):
    ops.actions["restart"].run = lambda self: "```\nweb up\ndb up\n```"
    snag = harness.start_with_snag(quiet(ops))
    snag.ask("restart web-1")
    assert harness.wait_for_message("web up", after=snag.say("go 1").id, timeout=10).text.startswith(
        "web up\ndb up"
    )
    alice = phone_of(harness.alice)
    task = alice.ask("ops", "restart web-2").json()["task"]
    assert alice.decide(task["approval"]).json()["spoken"].startswith("web up. db up.")
    assert alice.task(task["id"])["speech"]["digest"][0].startswith("web up. db up.")


@pytest.mark.chat_style
def test_in_chat_style_the_bridges_words_stay_out_of_a_code_block(harness, ops):
    ops.actions["restart"].run = lambda self: "```\nweb up\n```"
    harness.start(quiet(ops))
    harness.ask(harness.bob, "restart web-1")
    approve(harness)
    assert harness.bot_texts()[-1] == "```\nweb up\n```\n" + VERIFIED


def move_the_approval_room(harness):
    harness.add_room("new")
    harness.agent_config["approval_room"] = "new"
    del harness.config["rooms"]["ops"]


def give_the_room_to_another_agent(harness):
    harness.config["agents"]["other"] = dict(harness.agent_config)
    harness.agents["other"] = harness.agents["ops"]
    harness.config["rooms"]["ops"]["agent"] = "other"
    del harness.agent_config["approval_room"]


def remove_the_agent(harness):
    give_the_room_to_another_agent(harness)
    harness.config["rooms"]["direct"]["agent"] = "other"
    del harness.config["agents"]["ops"], harness.agents["ops"]


def remove_the_approvers(harness):
    harness.agent_config["approvers"] = []


def name_an_approver_who_is_not_in_the_room(harness):
    harness.agent_config["approvers"] = [harness.add_person("dana").id]


def remove_the_bot(harness):
    harness.moe.remove(harness.room, harness.bot)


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
@pytest.mark.chat_style
def test_a_proposal_that_nobody_can_decide_is_withdrawn_aloud(harness, ops, change, by_restart):
    chat = ask_in_a_direct_chat(harness, quiet(ops))
    if by_restart:
        harness.bridge.stop()
    change(harness)
    harness.start_with_snag() if by_restart else harness.reload()
    told = harness.wait_for_row(
        lambda row: contains(row.text, saying("action_result.not_run")), room=chat, person=harness.bob
    )
    assert (harness.proposal_state(1), harness.audit()[-1].detail in told.text) == ("withdrawn", True)


@pytest.mark.chat_style
def test_a_reload_leaves_a_proposal_that_can_still_be_decided(harness, ops):
    ask_in_a_direct_chat(harness, quiet(ops))
    harness.add_room("new")
    harness.agent_config["approval_room"] = "new"
    harness.reload()
    harness.clock.advance(2)
    approve(harness)
    assert ops.ran == ["web-1"]


@pytest.mark.simulator
def test_an_api_request_fails_if_no_approver_has_a_key(harness, phone_of, ops):
    harness.start(quiet(ops))
    assert TOO_FEW in phone_of(harness.bob).ask("ops", "restart web-1").text


@pytest.mark.simulator
def test_an_api_request_fails_if_no_approver_is_in_the_approval_room(harness, phone_of, ops):
    harness.moe.remove(harness.room, harness.alice)
    harness.snag = None
    harness.start(quiet(ops), approval_room="ops")
    assert TOO_FEW in phone_of(harness.bob).ask("ops", "restart web-1").text


def check_approvers(harness):
    """Move the clock on to the next periodic check, and wait until it has read the room's members."""

    def reads():
        path = f"{harness.room}/participants"
        return sum(path in call.path and call.status == 200 for call in harness.proxy.calls)

    before = reads()
    harness.clock.advance(CHECK_APPROVERS_EVERY)
    harness.bridge.wait_until(lambda _: reads() > before)


@pytest.mark.simulator
@pytest.mark.chat_style
def test_a_proposal_is_withdrawn_once_its_last_approver_has_stayed_away(harness, ops):
    chat = ask_in_a_direct_chat(harness, quiet(ops))
    harness.moe.remove(harness.room, harness.alice)
    check_approvers(harness)
    harness.ask(harness.bob, "hello", chat)
    assert harness.proposal_state(1) == "pending"
    check_approvers(harness)
    too_few = saying("closure.too_few_approvers")
    harness.wait_for_row(lambda row: contains(row.text, too_few), room=chat, person=harness.bob)


@pytest.mark.no_nextcloud
def test_an_api_asker_who_may_no_longer_ask_hears_that_it_ran_but_not_the_agents_words(harness, ops):
    alice = harness.start_with_phone(ops.agent)
    bob = harness.phone("bob")
    task = bob.ask("ops", "restart web-1").json()["task"]
    harness.agent_config["users"] = ["dave"]
    assert harness.reload()
    assert alice.decide(task["approval"]).status_code == 200
    response = bob.send("GET", f"tasks/{task['id']}")
    assert response.status_code == 200
    assert response.json()["task"]["speech"]["status"] == saying("api_status.done")
    assert "web-1" not in response.text
