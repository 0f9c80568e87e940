"""Talk answers 400 for any exception, so a refusal is final only when its cause is known."""

import pytest

from talkbridge import Step
from tests.support.doubles.proxy import PASSING_400, Answer, FailAfterwards
from tests.support.stage import simulated
from tests.support.team import DONE, Team, quiet
from tests.talk.posting.waiting import hurry_until, hurry_until_sent, lost

TALK_19 = Answer(400, '{"ocs": {"data": []}}')
FAULTS = pytest.mark.parametrize(
    "fault", [PASSING_400, TALK_19, FailAfterwards()], ids=["Talk 22", "Talk 19", "once stored"]
)


@FAULTS
def test_a_reply_and_a_proposal_arrive_once_after_a_400(team, ops, fault):
    team.start(quiet(ops))
    rules = [team.stage.proxy.fail(fault, "POST", "/chat/", body) for body in ("You said", "To approve")]
    team.ask(team.bob, "ping")
    proposal = team.ask(team.bob, "restart web-1")
    assert team.said() == ["You said ping", proposal.text]
    assert [rule.hits for rule in rules] == [1, 1]


@FAULTS
def test_the_mark_and_the_ending_are_tried_again_after_a_400(team, ops, fault):
    team.start(quiet(ops))
    proposal = team.ask(team.bob, "restart web-1")
    team.stage.proxy.fail(fault, "POST", "/reaction/", "🚀")
    team.stage.proxy.fail(fault, "PUT", "/chat/")
    team.alice.post(team.room, "go 1")
    assert team.ending_of(proposal).startswith("✅ Done")
    assert team.said()[1:] == [DONE]


@FAULTS
def test_a_reaction_is_added_and_removed_after_a_400(team, gate, fault):
    team.start(lambda request: gate.pass_through() or "pong")
    team.stage.proxy.fail(fault, "POST", "/reaction/")
    removal = team.stage.proxy.fail(fault, "DELETE", "/reaction/")
    asked = team.bob.post(team.room, "ping")
    team.until_posted(1)
    gate.open()
    removal.wait()
    assert (team.said(), team.bob.reactions(team.room, asked.id)) == (["pong"], {})


def test_a_delete_is_tried_again_after_a_400(team, ops):
    team.start(quiet(ops))
    reply = team.ask(team.bob, "ping")
    team.stage.proxy.fail(PASSING_400, "DELETE", "/chat/")
    with team.stage.store() as store:
        store.posts.add(team.room, "retraction", reply_to=reply.id)
    assert team.row(lambda row: row.system == "message_deleted").parent_id == reply.id


def test_a_reaction_that_keeps_failing_is_not_added_after_its_removal(sim_team, gate):
    team = sim_team
    team.start(lambda request: gate.pass_through() or "pong")
    refused = team.stage.proxy.fail(PASSING_400, "POST", "/reaction/", times=None)
    asked = team.bob.post(team.room, "ping")
    refused.wait()
    gate.open()
    team.answer_to(asked)
    team.stage.proxy.wait_until(lambda: any(call.method == "DELETE" for call in team.stage.proxy.calls))
    refused.lift()
    hurry_until_sent(team)
    assert team.bob.reactions(team.room, asked.id) == {}


@pytest.mark.parametrize("version", [19, 22])
def test_a_deleted_request_is_told_from_a_passing_400(clock, tmp_path, gate, version):
    with simulated(clock, tmp_path, now=clock.now, version=version) as stage:
        team = Team(stage)
        team.config["rooms"]["ops"]["style"] = "snag"
        team.start(lambda request: gate.pass_through() or "pong")
        asked = team.bob.post(team.room, "ping")
        gate.wait()
        team.bob.delete(team.room, asked.id)
        gate.open()
        assert [kind for kind, _ in lost(team)] == ["reply"]


@pytest.mark.parametrize("style", ["chat", "snag"])
def test_a_proposal_that_cannot_be_shown_is_withdrawn_and_can_be_asked_for_again(sim_team, ops, style):
    team = sim_team
    team.config["rooms"]["ops"]["style"] = style
    team.start(quiet(ops))
    refused = team.stage.proxy.fail(PASSING_400, "POST", "/chat/", "go 1", times=None)
    team.bob.post(team.room, "restart web-1")
    refused.wait()
    hurry_until_sent(team, step=10)
    assert team.stage.state_of(1) == "withdrawn"
    told = team.row(lambda row: "it could not be shown in its room" in row.text and not row.silent)
    team.bob.post(team.room, "restart web-1")
    team.row(lambda row: "go 2" in row.text, after=told.id)


def test_the_asker_hears_when_the_approval_room_will_not_take_the_proposal(sim_team, ops):
    team = sim_team
    approvals = team.stage.add_room("approvals", style="chat")
    team.start(quiet(ops), approval_room="approvals")
    team.moe.remove(team.room, team.alice)
    team.moe.set_read_only(approvals, True)
    team.ask(team.bob, "restart web-1")
    hurry_until(team, lambda store: store.proposals.get(1).state == "withdrawn", step=10)
    team.row(lambda row: row.text == "Not run: it could not be shown in its room.")


def test_a_mark_that_talk_never_takes_ends_the_proposal_aloud(sim_team, ops):
    team = sim_team
    team.start(quiet(ops))
    team.ask(team.bob, "restart web-1")
    refused = team.stage.proxy.fail(PASSING_400, "POST", "/reaction/", "🚀", times=None)
    team.alice.post(team.room, "go 1")
    refused.wait()
    hurry_until(team, lambda store: store.proposals.get(1).state == "stale", step=10)
    team.row(lambda row: row.text.startswith("Not run: I have to react"))


def test_an_answer_that_the_server_finds_too_large_is_named_to_its_asker(team):
    team.start(lambda request: "enormous")
    team.stage.proxy.fail(Answer(413), "POST", "/chat/", "enormous")
    assert team.ask(team.bob, "ping").text.startswith("Failed: Talk would not take my answer")
    assert [kind for kind, _ in lost(team)] == ["reply"]


def test_a_step_is_brought_up_to_date_once_its_room_is_unlocked(sim_team, gate):
    def work(request):
        yield Step("counting")
        gate.pass_through()
        yield "pong"

    team = sim_team
    team.start(work)
    team.bob.post(team.room, "ping")
    gate.wait()
    hurry_until(team, lambda store: any(post.message_id for post in store.posts.of_task(1)))
    refused = team.stage.proxy.fail(Answer(403), "PUT", "/chat/")
    gate.open()
    refused.wait()
    assert team.said() == ["✓ Counting", "pong"]
