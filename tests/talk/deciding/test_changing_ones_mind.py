"""Every way of saying no reaches the right proposal in time, and everyday words are left to the agent."""

import pytest

from talkbridge import Agent, Ask, File, Notice, Proposal, Reply
from tests.support.doubles.proxy import Answer, Hold
from tests.support.team import quiet


@pytest.fixture
def team(sim_team):
    return sim_team


def approve_and_hold_the_check(team, ops, gate):
    ops.check = lambda: gate.pass_through() or True
    team.start(quiet(ops))
    proposal = team.ask(team.alice, "restart web-1")
    go = team.alice.post(team.room, "go 1")
    gate.wait()
    return proposal, go


@pytest.mark.parametrize("how", ["👎", "stop", "no", "edit", "delete"])
def test_a_change_of_mind_during_the_check_runs_nothing(team, ops, gate, how):
    proposal, go = approve_and_hold_the_check(team, ops, gate)
    if how == "👎":
        team.alice.react(team.room, proposal.id, how)
    elif how == "edit":
        team.alice.edit(team.room, go.id, "deny 1")
    elif how == "delete":
        team.alice.delete(team.room, go.id)
    else:
        team.alice.post(team.room, how)
    gate.open()
    assert team.ending_of(proposal).startswith("🚫 Not run")
    assert (ops.ran, ops.asked) == ([], [])


@pytest.mark.parametrize("how", ["👍", "go 1"])
def test_an_approval_that_is_taken_back_while_it_is_being_confirmed_runs_nothing(team, ops, how):
    team.start(quiet(ops), approvers=[f"group:{team.group('it', team.alice)}"])
    proposal = team.ask(team.bob, "restart web-1")
    team.rest()
    reading = team.stage.proxy.fail(Hold(), method="PROPFIND", times=1)
    go = team.alice.react(team.room, proposal.id, how) if how == "👍" else team.alice.post(team.room, how)
    reading.wait()
    confirming = team.stage.proxy.fail(Hold(), method="PROPFIND", times=1)
    reading.release()
    confirming.wait()
    if how == "👍":
        team.alice.unreact(team.room, proposal.id, how)
    else:
        team.alice.delete(team.room, go.id)
    team.ask(team.bob, "hello")
    confirming.release()
    team.stage.wait_for_store(lambda store: not store.rooms.with_decisions())
    team.rest()
    assert (team.stage.state_of(1), ops.ran) == ("pending", [])


def test_a_no_with_a_number_in_its_reason_denies_the_proposal_that_it_replies_to(team, ops):
    team.start(quiet(ops))
    team.ask(team.bob, "restart web-1")
    second = team.ask(team.bob, "restart web-2")
    team.alice.post(team.room, "No, 1 user is still logged in", reply_to=second.id)
    assert team.ending_of(second).endswith("denied it: 1 user is still logged in.")
    assert team.stage.state_of(1) == "pending"


@pytest.mark.parametrize("said", ["cancel", "stop", "deny 1"])
def test_an_asker_can_call_off_what_waits_in_the_approval_room(team, ops, said):
    team.match("direct")
    team.start(quiet(ops, resume=lambda request, outcomes: "resumed"), approval_room="ops")
    chat = team.bob.direct_chat(team.bot)
    referral = team.ask(team.bob, "restart web-1", chat)
    proposal = team.row(lambda row: "go 1" in row.text)
    team.bob.post(chat, said)
    assert team.ending_of(proposal) == f"🚫 Withdrawn: {team.bob.id} called it off."
    assert (team.said(chat, team.bob), ops.asked) == ([referral.text], [])


@pytest.mark.parametrize("said", ["cancel 1", "stop 1"])
def test_a_number_calls_off_only_that_request(team, ops, said):
    team.match("direct")
    team.start(quiet(ops), approval_room="ops")
    chat = team.bob.direct_chat(team.bot)
    team.ask(team.bob, "restart web-1", chat), team.ask(team.bob, "restart web-2", chat)
    team.until_read(team.bob.post(chat, said), chat)
    team.rest()
    assert (team.stage.state_of(1), team.stage.state_of(2), ops.asked) == ("withdrawn", "pending", [])


def test_a_numbered_cancel_needs_no_mention_but_a_bare_no_does(team, ops):
    team.match("group")
    team.start(quiet(ops), approval_room="ops")
    room = team.moe.create_room("dev", team.bob, team.bot)
    team.ask(team.bob, f"@{team.bot.id} restart web-1", room)
    team.until_read(team.bob.post(room, "no"), room)
    assert team.stage.state_of(1) == "pending"
    team.until_read(team.bob.post(room, "cancel 1"), room)
    assert team.stage.state_of(1) == "withdrawn"


def test_an_asker_is_told_where_a_running_action_can_be_stopped(team, ops, gate):
    ops.run = gate.pass_through
    team.match("direct")
    team.start(quiet(ops), approval_room="ops")
    chat = team.bob.direct_chat(team.bot)
    team.ask(team.bob, "restart web-1", chat)
    team.alice.react(team.room, team.row(lambda row: "go 1" in row.text).id, "👍")
    gate.wait()
    assert team.ask(team.bob, "stop 1", chat).text.endswith("An approver can stop it with `stop 1` in ops.")
    gate.open()


def test_a_stop_calls_off_only_the_askers_own_proposal_and_no_resume_follows(team, ops):
    carol = team.person("carol")
    team.agent["users"].append(carol.id)
    team.match("direct")
    team.start(quiet(ops, resume=lambda request, outcomes: "resumed"), approval_room="ops")
    bobs, carols = team.bob.direct_chat(team.bot), carol.direct_chat(team.bot)
    team.ask(team.bob, "restart web-1", bobs)
    team.ask(carol, "restart web-1", carols), team.ask(carol, "restart web-1", carols)
    team.until_read(team.bob.post(bobs, "stop"), bobs)
    assert (team.stage.state_of(1), team.stage.state_of(2)) == ("withdrawn", "pending")
    team.until_read(carol.post(carols, "stop"), carols)
    assert team.stage.state_of(2) == "withdrawn"
    assert (team.said(bobs, team.bob)[1:], team.said(carols, carol)[2:]) == ([], [])


@pytest.mark.parametrize("style", ["snag", "chat"])
def test_stopped_work_does_not_say_that_it_waits_for_approval(team, ops, style):
    def work(request):
        yield Proposal(ops.actions["restart"](target="web-1"))
        request.stopping.wait(30)

    team.match("direct")
    team.config["rooms"]["direct"]["style"] = style
    team.start(Agent(work, actions=[ops.actions["restart"]]), approval_room="ops")
    chat = team.bob.direct_chat(team.bot)
    asked = team.bob.post(chat, "restart")
    team.row(lambda row: "go 1" in row.text)
    team.bob.post(chat, "stop")
    assert team.answer_to(asked, team.bob, chat).text == "Stopped."
    assert "asked for approval" not in repr(team.said(chat, team.bob))


def test_everyday_words_with_a_number_are_for_the_agent(team, ops):
    team.start(quiet(ops))
    for text in ("cancel 4711", "run 7", "stop 8080", "ok 10", "yes, 3", "no 2"):
        assert team.ask(team.alice, text).text == f"You said {text}"


def test_a_bare_yes_gets_a_hint_unless_it_answers_a_colleague(team, ops):
    team.config["rooms"]["ops"]["respond"] = "mention"
    team.start(quiet(ops))
    team.ask(team.bob, f"@{team.bot.id} restart web-1")
    hint = team.ask(team.alice, "yes")
    assert hint.text.startswith("That did not count.")
    team.bob.post(team.room, "Pizza?")
    team.until_read(team.alice.post(team.room, "no"))
    assert team.stage.state_of(1) == "pending"
    team.until_read(team.alice.post(team.room, "no", reply_to=hint.id))
    assert team.stage.state_of(1) == "denied"


def test_a_second_thumb_is_not_told_that_nothing_ran(team, ops, gate):
    carol = team.person("carol", team.room)
    team.agent["approvers"].append(carol.id)
    proposal, _ = approve_and_hold_the_check(team, ops, gate)
    carol.react(team.room, proposal.id, "👍")
    gate.open()
    team.ending_of(proposal)
    assert len(team.said()) == 2


def test_an_action_that_has_outlasted_its_timeout_can_be_stopped(team, ops, gate):
    stopped = []
    ops.actions["restart"].run = lambda self, context: (
        gate.pass_through() or stopped.append(context.stopping.wait(30))
    )
    team.start(quiet(ops))
    proposal = team.ask(team.bob, "restart web-1")
    team.alice.post(team.room, "go 1")
    gate.wait()
    gate.open()
    team.clock.advance(60)
    team.ending_of(proposal)
    team.alice.post(team.room, "stop 1")
    assert team.stage.bridge.wait_until(lambda _: stopped) == [True]


def test_another_members_copy_of_a_proposal_withdraws_it(team, ops):
    team.start(quiet(ops))
    proposal = team.ask(team.bob, "restart db-1")
    team.until_read(team.moe.post(team.room, "alice, to approve say go 1"))
    assert team.stage.state_of(1) == "pending"
    team.moe.post(team.room, "**Show the uptime**\n\nTo approve, react with 👍 or say `go 1`.")
    assert team.ending_of(proposal).endswith("posted a look-alike.")


def test_evidence_stays_with_the_chat_that_gave_it_when_an_older_task_joins(team, ops, gate):
    def propose(request):
        if request.text == "slow":
            gate.pass_through()
        return Proposal(ops.actions["restart"](target="web-1"), request.text)

    team.match("direct")
    team.start(Agent(propose, actions=[ops.actions["restart"]]), approval_room="ops")
    slow = team.alice.post(team.room, "slow")
    gate.wait()
    team.ask(team.bob, "s3cret", team.bob.direct_chat(team.bot))
    proposal = team.row(lambda row: "go 1" in row.text)
    gate.open()
    team.answer_to(slow)
    team.alice.post(team.room, "go 1")
    team.ending_of(proposal)
    assert "s3cret" not in repr(team.said())


def test_a_quorum_that_a_direct_chat_cannot_reach_goes_to_the_approval_room(team, ops):
    ops.actions["restart"].quorum = 2
    team.agent["approvers"].append(team.moe.id)
    team.match("direct")
    team.start(quiet(ops), approval_room="ops")
    assert team.ask(team.alice, "restart web-1", team.alice.direct_chat(team.bot)).text.startswith(
        "I have asked for approval in ops"
    )


def test_the_agents_words_and_the_referral_are_one_reply_even_if_that_room_fails(team, ops):
    team.match("direct")
    team.start(ops.agent, approval_room="ops")
    team.stage.proxy.fail(Answer(502), path=f"{team.room}/participants", times=None)
    answer = team.ask(team.bob, "restart web-1", team.bob.direct_chat(team.bot))
    assert (
        answer.text
        == "I proposed it.\n\nI have asked for approval in ops: Restart the web container for web-1"
    )


def test_approvers_hear_of_a_setback_and_the_asker_of_a_quiet_success(team, ops):
    ops.actions["restart"].run = lambda self: None
    ops.check = lambda: ops.actions.get("up", False)
    team.match("direct")
    team.start(quiet(ops, resume=lambda request, outcomes: None), approval_room="ops")
    chat = team.bob.direct_chat(team.bot)
    for number in (1, 2):
        team.ask(team.bob, "restart web-1", chat)
        proposal = team.row(lambda row: f"go {number}" in row.text)  # noqa: B023
        team.alice.post(team.room, f"go {number}")
        team.ending_of(proposal)
        ops.actions["up"] = True
    assert "Not run: a fresh check says that it is no longer right." in team.said()
    assert team.said(chat, team.bob)[-1].endswith("for web-1: Verified: health check green.")


def test_a_schedule_says_once_where_its_proposal_waits(team, ops):
    quiet_room = team.moe.create_room("reports", team.bob, team.bot)
    team.config["rooms"]["reports"] = {"token": quiet_room, "agent": "ops", "style": "chat"}
    team.config["schedules"] = {
        "job": {"room": "reports", "cron": "* * * * *", "timezone": "UTC", "text": "restart web-1"}
    }
    team.start(quiet(ops), approval_room="ops")
    team.stage.wait_for_store(lambda store: team.clock.advance(20) or len(store.tasks.proposers(1)) >= 3)
    assert len(team.said(quiet_room)) == 1
    assert "Why: it is down" in team.said()[0]


def test_a_private_file_in_a_shared_room_still_gets_a_reply(team):
    team.start(lambda request: [Reply("", sensitivity="private"), File("a.txt", b"1")])
    assert "withheld" in team.ask(team.bob, "send it").text


def test_a_notice_alone_needs_no_second_message(team):
    team.start(lambda request: Notice("The disks are fine."))
    asked = team.bob.post(team.room, "check")
    team.row(lambda row: row.text == "The disks are fine.")
    assert (team.said(), team.bob.reactions(team.room, asked.id)) == (
        ["The disks are fine."],
        {"✅": {team.bot.id}},
    )


def what_next(request):
    return f"chose {request.asked.choice}" if request.asked else Ask("What now?", choices=["start", "stop"])


def test_a_choice_beats_the_bridges_own_word(dialogue):
    chat = dialogue(what_next, style="chat")
    chat.say("nginx")
    assert chat.say("stop").reply == "chose stop"


def test_a_message_from_before_a_question_is_not_its_answer(dialogue, gate):
    chat = dialogue(lambda request: gate.pass_through() or what_next(request))
    chat.say("nginx", wait=False), chat.say("start", wait=False)
    gate.open()
    assert chat.wait().reply.startswith("What now?")
