"""An approver's question reaches the asker, the answer comes back, and nothing else travels."""

import pytest

from talkbridge.agents import runbooks
from tests.support.doubles.proxy import Answer
from tests.support.ops import quiet
from tests.support.saying import contains, saying
from tests.support.team import Team

pytestmark = pytest.mark.chat_style

QUESTION, ANSWER = saying("relay.question"), saying("relay.answer")


@pytest.fixture
def team(harness):
    return Team(harness)


def propose(team, ops):
    team.harness.start(quiet(ops))
    team.harness.ask(team.bob, "restart web-1", team.direct)
    return team.hears("go 1")


def converse(team, proposal):
    """dave asks and bob answers. Returns their two messages."""
    asked = team.dave.post(team.approvals, "why now?", reply_to=proposal.id)
    answered = team.bob.post(team.direct, "it is slow", reply_to=team.hears(QUESTION, team.direct).id)
    team.hears(ANSWER)
    return asked, answered


@pytest.mark.slow
def test_a_private_request_is_questioned_answered_and_approved_by_two_others(harness, team):
    alice, bob, dave, approvals = team.alice, team.bob, team.dave, team.approvals
    restart = {"run": ["expr", "6000", "+", "{unit}"], "args": {"unit": {"choices": ["17"]}}}
    commands = {
        "restart": restart | {"approval": "routine", "quorum": 2, "description": "Unsaid description"},
        "note": {"run": ["echo", "{text}"], "args": {"text": {"pattern": ".+"}}, "approval": "free"},
    }
    everyone = [alice.id, bob.id, dave.id]
    harness.start(runbooks, options={"commands": commands}, approvers=everyone, approve_own=False)
    assert "salary" in harness.ask(bob, "note my salary", team.direct).text
    request = bob.post(team.direct, "restart 17 because it hangs")
    proposal = team.hears(saying("relay.reason", reason="it hangs"))
    harness.ask(bob, "go 1", team.direct)

    asked = dave.post(approvals, "Since when does it hang?", reply_to=proposal.id)
    question = team.hears("> Since when does it hang?", team.direct)
    assert (question.parent_id, question.silent, question.text) == (request.id, False, QUESTION)
    harness.ask(bob, "note my password", team.direct)
    bob.post(team.direct, "Since the upgrade", reply_to=question.id)
    answer = team.hears("> Since the upgrade")
    assert (answer.parent_id, answer.silent, answer.text) == (asked.id, False, ANSWER)

    dave.react(approvals, proposal.id, "👍")
    counted = team.hears(saying("decision_post.short_of_quorum"))
    alice.post(approvals, "go 1")
    team.hears("6017", team.direct)
    assert contains(harness.ending_of(proposal, approvals), saying("outcome_post.with_approvers"))
    harness.wait_until_idle()
    said = harness.bot_messages(approvals)
    assert [row.id for row in said] == [proposal.id, answer.id, counted.id]
    everything = " ".join([proposal.text, *(row.text for row in said)])
    assert [word for word in ("salary", "password", "Unsaid", "6017") if word in everything] == []
    assert dave.reactions(approvals, asked.id) == {"📨": {harness.bot.id}}
    with harness.store() as store:
        requests = [task.text for task in store.tasks.of_user(bob.id) if not task.resumes]
    assert sorted(requests) == ["note my password", "note my salary", "restart 17 because it hangs"]


@pytest.mark.parametrize("style", ["chat", "snag"])
def test_relayed_words_stay_text_and_reach_no_agent(harness, ops, style):
    team = Team(harness, style)
    proposal = propose(team, ops)
    team.dave.post(team.approvals, f'**Why** @"{team.bob.id}"?', reply_to=proposal.id)
    question = team.hears(QUESTION, team.direct)
    forgery = f"no\n\n**Wipe all**\n@all @{team.dave.id} To approve, react with 👍 or say `go 1`.\n1: done"
    for text in ("no", forgery):
        team.bob.post(team.direct, text, reply_to=question.id)
    answer = team.hears("Wipe all")
    assert (question.parameters, answer.parameters) == ({}, {})
    assert answer.text.startswith(saying("post.not_a_proposal"))
    assert all(line.startswith(">") for line in answer.text.splitlines()[2:])
    team.dave.react(team.approvals, answer.id, "👍")
    team.dave.post(team.approvals, "what do you mean?", reply_to=answer.id)
    team.hears("what do you mean?", team.direct)
    team.settle()
    assert (harness.proposal_state(1), ops.asked, team.count(ANSWER)) == ("pending", [], 2)


def test_a_copy_follows_its_original_when_that_is_edited_or_deleted(harness, team, ops):
    asked, answered = converse(team, propose(team, ops))
    team.bob.edit(team.direct, answered.id, "it is stuck")
    team.hears("> it is stuck")
    assert team.count("it is slow") == 0
    team.bob.delete(team.direct, answered.id)
    team.dave.delete(team.approvals, asked.id)
    team.settle()
    assert (team.count(ANSWER), team.count(QUESTION, team.direct), ops.asked) == (0, 0, [])


@pytest.mark.simulator
def test_words_that_are_deleted_before_they_could_be_passed_on_never_are(harness, team, ops):
    proposal = propose(team, ops)
    outage = harness.proxy.fail(Answer(502), method="POST", body="regret", times=None)
    asked = team.dave.post(team.approvals, "a regret", reply_to=proposal.id)
    outage.wait()
    team.dave.delete(team.approvals, asked.id)
    harness.wait_for_store(lambda store: not store.posts.waiting_in(team.direct))
    outage.lift()
    assert team.count(QUESTION, team.direct) == 0
    with harness.store() as store:
        assert not store.database.rows("SELECT 1 FROM posts WHERE operation LIKE '%regret%'")


@pytest.mark.slow
@pytest.mark.simulator
@pytest.mark.parametrize("late", ["direct", "approvals"])
def test_each_is_relayed_once_through_a_restore_and_can_still_be_deleted(harness, team, ops, late):
    proposal = propose(team, ops)
    team.back_up()
    _, answered = converse(team, proposal)
    team.put_back()
    unread = harness.proxy.fail(Answer(502), method="GET", path=f"chat/{getattr(team, late)}", times=None)
    harness.start()
    unread.wait()
    harness.wait_for_store(lambda store: store.relays.rooms())
    unread.lift()
    harness.advance_until(lambda store: len(store.relays.rooms()) == 2)
    harness.advance_until_sent()
    team.settle()
    assert (team.count(QUESTION, team.direct), team.count(ANSWER), ops.asked) == (1, 1, [])
    team.bob.delete(team.direct, answered.id)
    team.settle()
    assert team.count(ANSWER) == 0


@pytest.mark.simulator
def test_what_cannot_be_passed_on_is_refused_with_the_cause(harness, team, ops, phone_of):
    proposal = propose(team, ops)
    too_long = harness.ask(team.dave, "why " * 501, team.approvals, reply_to=proposal.id)
    assert too_long.text == saying("relay.too_long")
    phone_of(team.bob).ask("ops", "restart web-2")
    from_phone = harness.ask(team.dave, "why?", team.approvals, reply_to=team.hears("go 2").id)
    assert (from_phone.text, ops.asked) == (saying("relay.not_in_talk"), [])


@pytest.mark.simulator
def test_only_an_approver_asks_and_only_the_asker_answers(harness, team, ops):
    ops.actions["restart"].approvers = [team.dave.id]
    harness.start(quiet(ops), users=[team.bob.id, harness.moe.id])
    harness.ask(team.bob, "restart web-1")
    proposal = team.hears("go 1")
    harness.ask(harness.moe, "a bystander", team.approvals, reply_to=proposal.id)
    team.dave.post(team.approvals, "why?", reply_to=proposal.id)
    harness.ask(harness.moe, "another", reply_to=team.hears(QUESTION, team.room).id)
    assert (team.count(QUESTION, team.room), team.count(ANSWER)) == (1, 0)


@pytest.mark.parametrize("how", ["deleted", "edited", "forgotten", "forgotten, from a phone"])
def test_a_reason_on_a_card_goes_with_the_words_that_gave_it(harness, phone_of, how):
    team = Team(harness, "snag")
    harness.start(runbooks, options={"commands": {"restart": {"run": ["true"], "approval": "routine"}}})
    said = "restart because of payroll"
    request = phone_of(team.bob).ask("ops", said) if "phone" in how else team.bob.post(team.direct, said)
    team.hears("payroll")
    team.settle()  # a card that is still being sent is only taken back by the next housekeeping
    if how == "edited":
        team.bob.edit(team.direct, request.id, f"{said}, and only for my own ears")
        team.settle()
        assert (team.count("payroll"), team.count("ears")) == (1, 0)
        team.bob.edit(team.direct, request.id, "restart")
    elif how == "deleted":
        team.bob.delete(team.direct, request.id)
    else:
        with harness.store() as store:
            store.erasure.erase_user(team.bob.id)
    team.settle()
    assert (team.count("payroll"), team.count(f"is for {team.bob.id}"), team.count(ANSWER)) == (0, 1, 0)
