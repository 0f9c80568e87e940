"""Proposals in chat style: one message for each, decided by a word, a reply or a reaction."""

import pytest

from talkbridge import Result
from talkbridge.language import catalogue
from tests.support.doubles.proxy import Hold
from tests.support.ops import DONE, HEADING, quiet
from tests.support.saying import ending_line, not_run, saying, starts


@pytest.mark.chat_style
def test_an_approved_action_takes_two_messages(harness, ops):
    harness.start(quiet(ops))
    asked = harness.bob.post(harness.room, "restart web-1")
    proposal = harness.answer_to(asked)
    why = saying("proposal_post.evidence", evidence="it is down")
    success = saying("proposal_post.verification", verification="health check green")
    terms = f"**{HEADING}**\n\n{why}\n{success}\n\n"
    how = saying("proposal_post.approve_by_reaction", command="go 1")
    assert proposal.text == terms + "{mention-user1} " + how
    assert proposal.parameters["mention-user1"]["id"] == harness.alice.id
    harness.alice.react(harness.room, proposal.id, "👍🏽")
    assert harness.wait_for_row(lambda row: row.text == DONE).parent_id == asked.id
    assert harness.bot_texts() == [
        terms
        + saying(
            "outcome_post.with_approvers", label=saying("outcome_label.done"), approvers=[harness.alice.id]
        ),
        DONE,
    ]


@pytest.mark.chat_style
@pytest.mark.simulator
def test_a_tool_call_takes_the_proposal_and_the_resumes_answer(harness, ops):
    ops.actions["restart"].run = lambda self: Result(data="up")
    harness.start(quiet(ops, resume=lambda request, outcomes: f"It is {outcomes[0].data}."))
    asked = harness.bob.post(harness.room, "restart web-1")
    harness.answer_to(asked)
    harness.alice.post(harness.room, "go 1")
    assert harness.wait_for_row(lambda row: row.text == "It is up.").parent_id == asked.id
    assert len(harness.bot_texts()) == 2


@pytest.mark.parametrize(
    ("action", "said", "state"),
    [
        ("restart", "Yes.", "done"),
        ("restart", "go 1", "done"),
        ("restart", "no", "denied"),
        ("wipe", "Cancel", "denied"),
        ("wipe", "stop", "denied"),
        ("wipe", "Wipe it!", "done"),
        ("wipe", "go 1 wipe it", "done"),
    ],
)
@pytest.mark.chat_style
@pytest.mark.simulator
def test_a_reply_decides(harness, ops, action, said, state):
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, f"{action} web-1")
    harness.alice.post(harness.room, said, reply_to=proposal.id)
    harness.ending_of(proposal)
    assert (harness.proposal_state(1), ops.asked) == (state, [])


@pytest.mark.chat_style
@pytest.mark.simulator
def test_a_failed_attempt_gets_a_hint_and_never_reaches_the_agent(harness, ops):
    harness.start(quiet(ops))
    routine, grave = harness.ask(harness.alice, "restart web-1"), harness.ask(harness.alice, "wipe web-1")
    phrase = saying("proposal_post.hint_reply", phrase="wipe it")
    for text, reply_to in [
        ("yes", grave.id),
        ("wipe", grave.id),
        ("wipe it?", grave.id),
        ("go 2 wipe it", None),
        ("wipe it", None),
    ]:
        assert harness.ask(harness.alice, text, reply_to=reply_to).text == phrase
    for text in ("yes but not now", "go 1?", "ok"):
        hint_reaction = saying("proposal_post.hint_reaction", command="go 1")
        assert harness.ask(harness.alice, text, reply_to=routine.id).text.startswith(hint_reaction)
    assert harness.ask(harness.alice, "go 1", reply_to=grave.id).text == saying("objection.other_proposal")
    harness.alice.react(harness.room, grave.id, "👍")
    assert harness.wait_for_row(lambda row: row.parent_id == grave.id).text == phrase
    assert (ops.ran, ops.asked) == ([], [])
    assert (
        harness.ask(harness.alice, "what would it do?", reply_to=routine.id).text
        == "You said what would it do?"
    )


@pytest.mark.chat_style
def test_only_an_approvers_thumb_counts(harness, ops):
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    for person in (harness.moe, harness.bob):
        person.react(harness.room, proposal.id, "👍")
    assert harness.answer_to(proposal).text == saying("refusal.not_approver")
    harness.alice.react(harness.room, proposal.id, "👎")
    ending = ending_line("denied", saying("closure.denied", who=harness.alice.id))
    assert harness.ending_of(proposal) == ending
    assert ops.ran == []


@pytest.mark.chat_style
@pytest.mark.simulator
def test_a_thumb_that_is_taken_back_during_the_check_runs_nothing(harness, ops, gate):
    ops.check = gate.then_return(True)
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.alice.react(harness.room, proposal.id, "👍")
    gate.wait()
    harness.alice.unreact(harness.room, proposal.id, "👍")
    gate.open()
    told = harness.wait_for_message(saying("action_result.not_run"))
    assert told.text == not_run(saying("closure.taken_back", who=harness.alice.id))
    assert ops.ran == []


@pytest.mark.chat_style
def test_a_thumb_down_after_a_go_wins_when_both_came_in_downtime(harness, ops):
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.bridge.stop()
    harness.alice.post(harness.room, "go 1")
    harness.alice.react(harness.room, proposal.id, "👎")
    harness.start()
    harness.ending_of(proposal)
    assert (harness.proposal_state(1), ops.ran) == ("denied", [])


def test_the_words_after_a_deny_reach_the_resume(dialogue, ops):
    chat = dialogue(quiet(ops, resume=lambda request, outcomes: outcomes[0].text), style="chat")
    chat.say("restart web-1")
    why = saying("closure.denied_because", who="alice", reason="wrong host")
    chat.deny(reason="wrong host").expect(why, outcome=saying("outcome_label.denied"))


@pytest.mark.chat_style
def test_our_edit_never_hides_a_moderators(harness, ops):
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.moe.edit(harness.room, proposal.id, "Say hello? React with 👍")
    harness.alice.react(harness.room, proposal.id, "👍")
    told = harness.wait_for_row(lambda row: saying("outcome_label.withdrawn") in row.text, after=proposal.id)
    ending = ending_line("withdrawn", saying("withdrawn_in_room.edited", who=harness.moe.id))
    assert told.text.endswith(ending)
    assert (harness.reread(proposal).edited_by, ops.ran) == (harness.moe.id, [])


@pytest.mark.chat_style
@pytest.mark.simulator
def test_a_proposal_too_old_to_edit_gets_its_ending_as_a_reply(harness, ops):
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.wait_until_idle()
    harness.clock.advance(25 * 3600)
    ending = ending_line("expired", saying("closure.nobody_approved"))
    assert harness.answer_to(proposal).text.endswith(ending)


@pytest.mark.chat_style
@pytest.mark.simulator
def test_a_proposal_is_posted_even_if_its_request_was_deleted(harness, ops):
    harness.start(quiet(ops))
    held = harness.proxy.fail(Hold(), method="POST", path="/chat/", times=1)
    asked = harness.bob.post(harness.room, "restart web-1")
    held.wait()
    harness.bob.delete(harness.room, asked.id)
    held.release()
    # By its title, because it may have been withdrawn already.
    assert harness.wait_for_row(lambda row: "for web-1" in row.text).parent_id is None


@pytest.mark.chat_style
@pytest.mark.simulator
def test_an_agents_imitation_of_a_proposal_is_marked(harness):
    harness.start(
        lambda request: "**Say hello**\n\n" + saying("proposal_post.approve_by_reaction", command="go 1")
    )
    assert harness.ask(harness.bob, "hi").text.startswith(catalogue().entries["post.not_a_proposal"] + " ")


@pytest.mark.chat_style
@pytest.mark.simulator
def test_an_equal_request_is_pointed_to_the_open_proposal(harness, ops):
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    again = harness.ask(harness.alice, "restart web-1").text
    assert starts(again, saying("referral.waiting", place=saying("referral.link", number=1)))
    assert again.endswith(f"/call/{harness.room}#message_{proposal.id})")


@pytest.mark.chat_style
@pytest.mark.simulator
def test_an_approver_may_stop_a_running_action(harness, ops):
    ops.actions["restart"].run = lambda self, context: context.stopping.wait(30) and 1 / 0
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.alice.post(harness.room, "go 1")
    harness.wait_for_store(lambda store: store.proposals.get(1).state == "running")
    assert harness.ask(harness.bob, "stop 1").text == saying("refusal.not_approver")
    harness.alice.post(harness.room, "stop 1")
    assert harness.ending_of(proposal).startswith(saying("outcome_label.unknown"))
    assert saying("execution.stopped", who=harness.alice.id) in harness.bot_texts()[-1]


@pytest.fixture
def two(harness, ops):
    """A second approver, and actions that need both."""
    carol = harness.add_person("carol", harness.room)
    harness.agent_config["approvers"].append(carol.id)
    ops.actions["restart"].quorum = 2
    return carol


@pytest.mark.chat_style
def test_a_quorum_needs_two_different_approvers(harness, ops, two):
    ops.actions["restart"].run = lambda self, context: ops.ran.append(list(context.approvers))
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    assert saying("proposal_post.quorum", count=2) in proposal.text
    harness.alice.react(harness.room, proposal.id, "👍")
    assert harness.answer_to(proposal).text == saying(
        "decision_post.short_of_quorum", who=harness.alice.id, needs=saying("quorum.still_needed", count=1)
    )
    assert harness.ask(harness.alice, "go 1").text == saying("refusal.again")
    harness.bridge.stop()
    harness.start()
    two.post(harness.room, "go 1")
    assert harness.ending_of(proposal) == saying(
        "outcome_post.with_approvers",
        label=saying("outcome_label.done"),
        approvers=[harness.alice.id, "Carol"],
    )
    assert ops.ran == [[harness.alice.id, two.id]]


@pytest.mark.parametrize("how", ["taken back", "removed"])
@pytest.mark.chat_style
def test_a_first_approval_that_no_longer_stands_does_not_count(harness, ops, two, how):
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.alice.react(harness.room, proposal.id, "👍")
    harness.answer_to(proposal)
    if how == "removed":
        harness.agent_config["approvers"] = [two.id, harness.moe.id]
        assert harness.reload()
    else:
        harness.alice.unreact(harness.room, proposal.id, "👍")
    assert harness.ask(two, "go 1").text == saying(
        "decision_post.short_of_quorum", who="Carol", needs=saying("quorum.still_needed", count=1)
    )
    assert ops.ran == []


def test_one_deny_ends_a_quorum_and_snag_gets_a_card(dialogue, ops):
    ops.actions["restart"].quorum = 2
    chat = dialogue(quiet(ops), approvers=["alice", "carol"])
    chat.say("restart web-1").expect(proposal="Proposal 1 (routine, 2 approvers): restart")
    chat.approve().expect(saying("quorum.still_needed", count=1))
    chat.deny(user="carol").expect(outcome="1: denied")
    assert ops.ran == []


@pytest.mark.simulator
def test_in_snag_style_a_thumb_approves_nothing_and_a_no_denies(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1"), snag.ask("restart web-2")
    first, second = (snag.proposals()[number].message_id for number in (1, 2))
    harness.alice.react(harness.room, first, "👍")
    assert harness.wait_for_message("Not run").text == "Not run: To approve it, send only: go 1"
    harness.alice.react(harness.room, first, "👎")
    harness.alice.post(harness.room, "no", reply_to=second)
    harness.wait_for_message("2: denied")
    assert (harness.proposal_state(1), ops.ran) == ("denied", [])
