"""Every way of saying no reaches the right proposal in time, and everyday words are left to the agent."""

import pytest

from talkbridge import Agent, Ask, File, Notice, Proposal, Reply
from tests.support.doubles.proxy import Answer, Hold
from tests.support.ops import HEADING, VERIFIED, quiet
from tests.support.saying import contains, ending_line, not_run, saying, starts
from tests.talk.watching.steps import watcher_of

pytestmark = [pytest.mark.simulator, pytest.mark.chat_style]


def approve_and_hold_the_check(harness, ops, gate):
    """No poll or hint reads the room after this, so only the executor's last catch-up sees a change."""
    ops.check = gate.then_return(True)
    harness.config["nextcloud"]["max_long_polls"] = 0
    harness.start(quiet(ops))
    proposal = harness.ask(harness.alice, "restart web-1")
    go = harness.alice.post(harness.room, "go 1")
    gate.wait()
    harness.bridge.call(lambda _: watcher_of(harness).readers[harness.room].close())
    return proposal, go


@pytest.mark.parametrize("how", ["👎", "stop", "no", "edit", "delete"])
def test_a_change_of_mind_during_the_check_runs_nothing(harness, ops, gate, how):
    proposal, go = approve_and_hold_the_check(harness, ops, gate)
    if how == "👎":
        harness.alice.react(harness.room, proposal.id, how)
    elif how == "edit":
        harness.alice.edit(harness.room, go.id, "deny 1")
    elif how == "delete":
        harness.alice.delete(harness.room, go.id)
    else:
        harness.alice.post(harness.room, how)
    gate.open()
    state = "denied" if how in ("👎", "no") else "stale"
    assert harness.ending_of(proposal).startswith(saying(f"outcome_label.{state}"))
    assert (ops.ran, ops.asked) == ([], [])


@pytest.mark.parametrize("how", ["👍", "go 1"])
def test_an_approval_that_is_taken_back_while_it_is_being_confirmed_runs_nothing(harness, ops, how):
    harness.start(quiet(ops), approvers=[f"group:{harness.add_group('it', harness.alice)}"])
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.wait_until_idle()
    reading = harness.proxy.fail(Hold(), method="PROPFIND", times=1)
    go = (
        harness.alice.react(harness.room, proposal.id, how)
        if how == "👍"
        else harness.alice.post(harness.room, how)
    )
    reading.wait()
    confirming = harness.proxy.fail(Hold(), method="PROPFIND", times=1)
    reading.release()
    confirming.wait()
    if how == "👍":
        harness.alice.unreact(harness.room, proposal.id, how)
    else:
        harness.alice.delete(harness.room, go.id)
    harness.ask(harness.bob, "hello")
    confirming.release()
    harness.wait_for_store(lambda store: not store.rooms.with_decisions())
    harness.wait_until_idle()
    assert (harness.proposal_state(1), ops.ran) == ("pending", [])


def test_a_no_with_a_number_in_its_reason_denies_the_proposal_that_it_replies_to(harness, ops):
    harness.start(quiet(ops))
    harness.ask(harness.bob, "restart web-1")
    second = harness.ask(harness.bob, "restart web-2")
    harness.alice.post(harness.room, "No, 1 user is still logged in", reply_to=second.id)
    why = saying("closure.denied_because", who=harness.alice.id, reason="1 user is still logged in")
    assert harness.ending_of(second) == ending_line("denied", why)
    assert harness.proposal_state(1) == "pending"


@pytest.mark.parametrize("said", ["cancel", "stop", "deny 1"])
def test_an_asker_can_call_off_what_waits_in_the_approval_room(harness, ops, said):
    harness.match_rooms("direct")
    harness.start(quiet(ops, resume=lambda request, outcomes: "resumed"), approval_room="ops")
    chat = harness.bob.direct_chat(harness.bot)
    referral = harness.ask(harness.bob, "restart web-1", chat)
    proposal = harness.wait_for_row(lambda row: "go 1" in row.text)
    harness.bob.post(chat, said)
    ending = ending_line("withdrawn", saying("closure.called_off", who=harness.bob.id))
    assert harness.ending_of(proposal) == ending
    assert (harness.bot_texts(chat, harness.bob), ops.asked) == ([referral.text], [])


@pytest.mark.parametrize("said", ["cancel 1", "stop 1"])
def test_a_number_calls_off_only_that_request(harness, ops, said):
    harness.match_rooms("direct")
    harness.start(quiet(ops), approval_room="ops")
    chat = harness.bob.direct_chat(harness.bot)
    harness.ask(harness.bob, "restart web-1", chat), harness.ask(harness.bob, "restart web-2", chat)
    harness.wait_until_read(harness.bob.post(chat, said), chat)
    harness.wait_until_idle()
    assert (harness.proposal_state(1), harness.proposal_state(2), ops.asked) == ("withdrawn", "pending", [])


def test_a_numbered_cancel_needs_no_mention_but_a_bare_no_does(harness, ops):
    harness.match_rooms("group")
    harness.start(quiet(ops), approval_room="ops")
    room = harness.moe.create_room("dev", harness.bob, harness.bot)
    harness.ask(harness.bob, f"@{harness.bot.id} restart web-1", room)
    harness.wait_until_read(harness.bob.post(room, "no"), room)
    assert harness.proposal_state(1) == "pending"
    harness.wait_until_read(harness.bob.post(room, "cancel 1"), room)
    assert harness.proposal_state(1) == "withdrawn"


def test_an_asker_is_told_where_a_running_action_can_be_stopped(harness, ops, gate):
    ops.run = gate.pass_through
    harness.match_rooms("direct")
    harness.start(quiet(ops), approval_room="ops")
    chat = harness.bob.direct_chat(harness.bot)
    harness.ask(harness.bob, "restart web-1", chat)
    harness.alice.react(harness.room, harness.wait_for_row(lambda row: "go 1" in row.text).id, "👍")
    gate.wait()
    begun_in = saying("room_command.begun_in", number=1, room="ops")
    assert harness.ask(harness.bob, "stop 1", chat).text.endswith(begun_in)
    gate.open()


def test_a_stop_that_calls_off_one_proposal_says_that_another_runs_on(harness, ops, gate):
    ops.run = gate.pass_through
    harness.start(quiet(ops))
    harness.ask(harness.alice, "restart web-1")
    harness.ask(harness.alice, "restart web-2")
    harness.alice.post(harness.room, "go 2")
    gate.wait()
    assert harness.ask(harness.alice, "stop").text == saying("room_command.begun", number=2)
    assert harness.proposal_state(1) == "withdrawn"
    gate.open()


def test_a_stop_calls_off_only_the_askers_own_proposal_and_no_resume_follows(harness, ops):
    carol = harness.add_person("carol")
    harness.agent_config["users"].append(carol.id)
    harness.match_rooms("direct")
    harness.start(quiet(ops, resume=lambda request, outcomes: "resumed"), approval_room="ops")
    bobs, carols = harness.bob.direct_chat(harness.bot), carol.direct_chat(harness.bot)
    harness.ask(harness.bob, "restart web-1", bobs)
    harness.ask(carol, "restart web-1", carols), harness.ask(carol, "restart web-1", carols)
    harness.wait_until_read(harness.bob.post(bobs, "stop"), bobs)
    assert (harness.proposal_state(1), harness.proposal_state(2)) == ("withdrawn", "pending")
    harness.wait_until_read(carol.post(carols, "stop"), carols)
    assert harness.proposal_state(2) == "withdrawn"
    assert (harness.bot_texts(bobs, harness.bob)[1:], harness.bot_texts(carols, carol)[2:]) == ([], [])


@pytest.mark.parametrize("style", ["snag", "chat"])
def test_stopped_work_does_not_say_that_it_waits_for_approval(harness, ops, style):
    def work(request):
        yield Proposal(ops.actions["restart"](target="web-1"))
        request.stopping.wait(30)

    harness.match_rooms("direct")
    harness.config["rooms"]["direct"]["style"] = style
    harness.start(Agent(work, actions=[ops.actions["restart"]]), approval_room="ops")
    chat = harness.bob.direct_chat(harness.bot)
    asked = harness.bob.post(chat, "restart")
    harness.wait_for_row(lambda row: "go 1" in row.text)
    harness.bob.post(chat, "stop")
    assert harness.answer_to(asked, harness.bob, chat).text == saying("task_answer.stopped")
    assert not any(contains(text, saying("referral.asked")) for text in harness.bot_texts(chat, harness.bob))


def test_everyday_words_with_a_number_are_for_the_agent(harness, ops):
    harness.start(quiet(ops))
    for text in ("cancel 4711", "run 7", "stop 8080", "ok 10", "yes, 3", "no 2"):
        assert harness.ask(harness.alice, text).text == f"You said {text}"


def test_a_bare_yes_gets_a_hint_unless_it_answers_a_colleague(harness, ops):
    harness.config["rooms"]["ops"]["respond"] = "mention"
    harness.start(quiet(ops))
    harness.ask(harness.bob, f"@{harness.bot.id} restart web-1")
    hint = harness.ask(harness.alice, "yes")
    assert hint.text.startswith(saying("proposal_post.hint_reaction", command="go 1"))
    harness.bob.post(harness.room, "Pizza?")
    harness.wait_until_read(harness.alice.post(harness.room, "no"))
    assert harness.proposal_state(1) == "pending"
    harness.wait_until_read(harness.alice.post(harness.room, "no", reply_to=hint.id))
    assert harness.proposal_state(1) == "denied"


def test_a_second_thumb_is_not_told_that_nothing_ran(harness, ops, gate):
    carol = harness.add_person("carol", harness.room)
    harness.agent_config["approvers"].append(carol.id)
    proposal, _ = approve_and_hold_the_check(harness, ops, gate)
    carol.react(harness.room, proposal.id, "👍")
    gate.open()
    harness.ending_of(proposal)
    assert len(harness.bot_texts()) == 2


def test_an_action_that_has_outlasted_its_timeout_can_be_stopped(harness, ops, gate):
    stopped = []

    def run(self, context):
        gate.pass_through()
        stopped.append(context.stopping.wait(30))

    ops.actions["restart"].run = run
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.alice.post(harness.room, "go 1")
    gate.wait()
    gate.open()
    harness.clock.advance(60)
    harness.ending_of(proposal)
    harness.alice.post(harness.room, "stop 1")
    assert harness.bridge.wait_until(lambda _: stopped) == [True]


def test_another_members_copy_of_a_proposal_withdraws_it(harness, ops):
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart db-1")
    harness.wait_until_read(harness.moe.post(harness.room, "alice, to approve say go 1"))
    assert harness.proposal_state(1) == "pending"
    harness.moe.post(
        harness.room, "**Show the uptime**\n\n" + saying("proposal_post.approve_by_reaction", command="go 1")
    )
    ending = ending_line("withdrawn", saying("withdrawn_in_room.imitated", who=harness.moe.id))
    assert harness.ending_of(proposal) == ending


def test_evidence_stays_with_the_chat_that_gave_it_when_an_older_task_joins(harness, ops, gate):
    def propose(request):
        if request.text == "slow":
            gate.pass_through()
        return Proposal(ops.actions["restart"](target="web-1"), request.text)

    harness.match_rooms("direct")
    harness.start(Agent(propose, actions=[ops.actions["restart"]]), approval_room="ops")
    slow = harness.alice.post(harness.room, "slow")
    gate.wait()
    harness.ask(harness.bob, "s3cret", harness.bob.direct_chat(harness.bot))
    proposal = harness.wait_for_row(lambda row: "go 1" in row.text)
    gate.open()
    harness.answer_to(slow)
    harness.alice.post(harness.room, "go 1")
    harness.ending_of(proposal)
    assert "s3cret" not in repr(harness.bot_texts())


def test_a_quorum_that_a_direct_chat_cannot_reach_goes_to_the_approval_room(harness, ops):
    ops.actions["restart"].quorum = 2
    harness.agent_config["approvers"].append(harness.moe.id)
    harness.match_rooms("direct")
    harness.start(quiet(ops), approval_room="ops")
    assert starts(
        harness.ask(harness.alice, "restart web-1", harness.alice.direct_chat(harness.bot)).text,
        saying("referral.asked", place="ops"),
    )


def test_the_agents_words_and_the_referral_are_one_reply_even_if_that_room_fails(harness, ops):
    harness.match_rooms("direct")
    harness.start(ops.agent, approval_room="ops")
    harness.proxy.fail(Answer(502), path=f"{harness.room}/participants", times=None)
    answer = harness.ask(harness.bob, "restart web-1", harness.bob.direct_chat(harness.bot))
    assert answer.text == "I proposed it.\n\n" + saying("referral.asked", place="ops", action=HEADING)


def test_approvers_hear_of_a_setback_and_the_asker_of_a_quiet_success(harness, ops):
    ops.actions["restart"].run = lambda self: None
    ops.check = lambda: ops.actions.get("up", False)
    harness.match_rooms("direct")
    harness.start(quiet(ops, resume=lambda request, outcomes: None), approval_room="ops")
    chat = harness.bob.direct_chat(harness.bot)
    for number in (1, 2):
        harness.ask(harness.bob, "restart web-1", chat)
        proposal = harness.wait_for_row(lambda row: f"go {number}" in row.text)  # noqa: B023
        harness.alice.post(harness.room, f"go {number}")
        harness.ending_of(proposal)
        ops.actions["up"] = True
    assert not_run(saying("closure.check_failed")) in harness.bot_texts()
    assert harness.bot_texts(chat, harness.bob)[-1].endswith(f"{HEADING}: {VERIFIED}")


def test_a_schedule_says_once_where_its_proposal_waits(harness, ops):
    quiet_room = harness.moe.create_room("reports", harness.bob, harness.bot)
    harness.config["rooms"]["reports"] = {"token": quiet_room, "agent": "ops", "style": "chat"}
    harness.config["schedules"] = {
        "job": {"room": "reports", "cron": "* * * * *", "timezone": "UTC", "text": "restart web-1"}
    }
    harness.start(quiet(ops), approval_room="ops")
    harness.advance_until(lambda store: len(store.tasks.proposers(1)) >= 3, step=20)
    assert len(harness.bot_texts(quiet_room)) == 1
    assert saying("proposal_post.evidence", evidence="it is down") in harness.bot_texts()[0]


def test_a_private_file_in_a_shared_room_still_gets_a_reply(harness):
    harness.start(lambda request: [Reply("", sensitivity="private"), File("a.txt", b"1")])
    assert saying("post.withheld") in harness.ask(harness.bob, "send it").text


def test_a_notice_alone_needs_no_second_message(harness):
    harness.start(lambda request: Notice("The disks are fine."))
    asked = harness.bob.post(harness.room, "check")
    harness.wait_for_row(lambda row: row.text == "The disks are fine.")
    assert (harness.bot_texts(), harness.bob.reactions(harness.room, asked.id)) == (
        ["The disks are fine."],
        {"✅": {harness.bot.id}},
    )


def what_next(request):
    return f"chose {request.asked.choice}" if request.asked else Ask("What now?", choices=["start", "stop"])


def test_a_choice_beats_the_bridges_own_word(dialogue):
    chat = dialogue(what_next, style="chat")
    chat.say("nginx")
    assert chat.say("stop").reply == "chose stop"


def test_a_message_from_before_a_question_is_not_its_answer(dialogue, gate):
    chat = dialogue(gate.before(what_next))
    chat.say("nginx", wait=False), chat.say("start", wait=False)
    gate.open()
    assert chat.wait().reply.startswith("What now?")
