"""A store that is older than its rooms repeats nothing, however it came back."""

import shutil
from contextlib import contextmanager

import pytest

from talkbridge import File
from talkbridge.core import Decision
from talkbridge.store.folder import DATABASE
from talkbridge.store.sentinel import SentinelFile
from tests.support.desk import Desk, propose
from tests.support.doubles.proxy import Answer
from tests.support.doubles.snag import Snag
from tests.support.team import DONE, quiet


@contextmanager
def forgotten(stage):
    """What happens inside is lost to the store, and the bridge is started again."""
    copy, state = stage.folder / "copy.db", stage.folder / "state"
    with stage.store() as store:
        store.database.run("VACUUM INTO ?", str(copy))
    yield
    stage.bridge.kill()
    for file in state.glob(f"{DATABASE}*"):
        file.unlink()
    shutil.move(copy, state / DATABASE)
    stage.restart() if isinstance(stage, Desk) else stage.start()


@pytest.fixture(params=["a file put back", "a disk snapshot"])
def either_way(request, monkeypatch):
    if request.param == "a disk snapshot":  # it brings the seal back too, so only the room can tell
        opened = SentinelFile.__init__
        monkeypatch.setattr(
            SentinelFile,
            "__init__",
            lambda self, *rest: opened(self, *rest) or setattr(self, "shows_restore", False),
        )


def test_what_the_room_shows_is_left_alone_and_no_number_is_reused(stage, ops, either_way):
    snag = stage.start(ops.agent)
    snag.ask("restart web-1")
    with forgotten(stage):
        snag.ask("hello"), snag.approve(1), snag.ask("restart web-2"), snag.ask("deny 2")
        snag.ask("restart web-3"), snag.approve(3), snag.ask("restart web-4")
        stage.wait_for_store(lambda store: not store.posts.rooms_waiting())
        before, asked = stage.said(), list(ops.asked)
    snag.ask("restart web-5")
    assert [message.text[:10] for message in stage.said()[len(before) :]] == [
        "4: withdra",
        "5: restart",
        "I proposed",
    ]
    assert (ops.ran, ops.asked) == (["web-1", "web-3"], [*asked, "restart web-5"])
    assert snag.approve(1) == "Not run: That one is already decided."
    assert "proposals already begun: 1, 3" in stage.audit(event="restored")[-1].detail


@pytest.mark.parametrize("style", ["snag", "chat"])
def test_an_approval_that_was_in_its_check_at_the_backup_runs_once(team, ops, gate, style, either_way):
    team.config["rooms"]["ops"]["style"] = style
    ops.check = lambda: gate.pass_through() or True
    team.start(quiet(ops, resume=lambda request, outcomes: ops.asked.append("resumed")))
    team.ask(team.bob, "restart web-1")
    team.alice.post(team.room, "go 1")
    gate.wait()
    with forgotten(team.stage):
        gate.open()
        team.row(lambda row: row.text == DONE)
        before = team.said()
    assert (team.said(), ops.ran, ops.asked) == (before, ["web-1"], ["resumed"])


def test_an_action_that_was_running_when_the_bridge_ended_is_not_run_again(team, ops, gate):
    ops.run = gate.pass_through
    team.start(quiet(ops))
    proposal = team.ask(team.bob, "restart web-1")
    with forgotten(team.stage):
        team.alice.react(team.room, proposal.id, "👍")
        gate.wait()
    assert team.ending_of(proposal).startswith("❓ Outcome unknown")
    assert ops.ran == ["web-1"]


def test_a_request_that_may_have_begun_is_not_run_and_one_from_the_downtime_is(stage, gate):
    asked = []
    snag = stage.start(
        lambda request: asked.append(request.text) or (request.text == "slow" and gate.pass_through()) or "ok"
    )
    with forgotten(stage):
        slow = snag.say("slow")
        gate.wait()
        Snag(stage.bob, stage.room).ask("quick")
        stage.bridge.kill()
        later = snag.say("later")
    assert "restored from an older copy" in snag.hear(slow)
    assert (snag.hear(later), asked) == ("ok", ["slow", "quick", "later"])


def test_a_matched_room_that_the_store_has_forgotten_is_not_answered_again(team):
    team.match("direct")
    team.start(lambda request: request.text)
    with forgotten(team.stage):
        chat = team.bob.direct_chat(team.bot)
        team.ask(team.bob, "one", chat)
    team.ask(team.bob, "two", chat)
    assert team.said(chat, team.bob) == ["one", "two"]


def test_a_proposal_that_the_store_has_forgotten_is_closed_and_a_yes_to_it_is_refused(team, ops):
    team.start(quiet(ops))
    with forgotten(team.stage):
        proposal = team.ask(team.bob, "restart web-1")
    assert team.answer_to(proposal).text.startswith(
        "Proposal 1\n🚫 Withdrawn: the bridge's state was restored"
    )
    assert team.ask(team.alice, "yes", reply_to=proposal.id).text == "That one was withdrawn."
    assert (ops.asked, team.reread(proposal).text) == ([], proposal.text)


def test_a_request_whose_only_trace_is_in_another_room_is_not_run_again(sim_team, ops):
    team = sim_team
    team.match("direct")
    team.start(quiet(ops), approval_room="ops")
    chat = team.bob.direct_chat(team.bot)
    team.ask(team.bob, "hello", chat)
    with forgotten(team.stage):
        silenced = team.stage.proxy.fail(Answer(503), method="POST", path=f"/chat/{chat}", times=None)
        asked = team.bob.post(chat, "restart web-1")
        team.row(lambda row: "go 1" in row.text)
        team.stage.bridge.kill()
        silenced.lift()
    assert "restored from an older copy" in team.answer_to(asked, team.bob, chat).text
    assert not any("go 2" in text for text in team.said())


def test_an_asker_who_has_had_the_result_is_not_told_that_it_is_unknown(sim_team, ops):
    team = sim_team
    team.match("direct")
    team.start(quiet(ops), approval_room="ops")
    chat = team.bob.direct_chat(team.bot)
    team.ask(team.bob, "restart web-1", chat)
    proposal = team.row(lambda row: "go 1" in row.text)
    team.rest()
    with forgotten(team.stage):
        unedited = team.stage.proxy.fail(Answer(503), method="PUT", path=f"/chat/{team.room}", times=None)
        team.alice.post(team.room, "go 1")
        team.bob.wait_for(chat, lambda row: row.text == DONE)
        team.stage.bridge.kill()
        unedited.lift()
    assert team.ending_of(proposal).startswith("❓ Outcome unknown")
    assert (team.said(chat, team.bob)[1:], ops.ran) == ([DONE], ["web-1"])


@pytest.mark.parametrize("asked", ["before the copy", "after the copy", "in another room"])
def test_an_asker_whose_result_was_lost_is_told_so(sim_team, ops, asked):
    team = sim_team
    team.match("direct")
    team.start(quiet(ops), approval_room="ops")
    room = team.bob.direct_chat(team.bot) if asked == "in another room" else team.room

    def propose():
        request = team.bob.post(room, "restart web-1")
        proposal = team.row(lambda row: "go 1" in row.text)
        team.answer_to(request, team.bob, room)
        team.rest()
        return request, proposal

    made = None if asked == "after the copy" else propose()
    with forgotten(team.stage):
        request, proposal = made or propose()
        unsent = team.stage.proxy.fail(Answer(503), method="POST", body=DONE, times=None)
        team.alice.post(team.room, "go 1")
        team.ending_of(proposal)
        team.stage.bridge.kill()
        unsent.lift()
    told = team.row(lambda row: "its result was lost" in row.text, room=room, person=team.bob)
    assert (told.parent_id, ops.ran) == (request.id, ["web-1"])


@pytest.mark.parametrize("was_shared", [False, True])
def test_a_file_that_was_queued_in_the_copy_arrives_once(sim_team, gate, was_shared):
    def export(request):
        yield File("a.txt", b"a", caption="Your file")
        gate.pass_through()
        yield "Done."

    team = sim_team
    refused = team.stage.proxy.fail(Answer(503), method="PUT", path="/dav/", times=None)
    team.start(export)
    request = team.bob.post(team.room, "export")
    gate.wait()
    with forgotten(team.stage):
        gate.open()
        if was_shared:
            refused.lift()
            team.row(lambda row: row.text == "Your file")
        team.answer_to(request)
        team.stage.bridge.kill()
        refused.lift()
    team.row(lambda row: row.text == "Your file")
    assert sorted(team.said()) == ["Done.", "Your file"]


def test_a_thumb_that_nothing_shows_as_used_counts_after_a_restore(sim_team, ops):
    team = sim_team
    team.start(quiet(ops))
    proposal = team.ask(team.bob, "restart web-1")
    team.rest()
    with forgotten(team.stage):
        unmarked = team.stage.proxy.fail(Answer(503), method="POST", path="/reaction/", times=None)
        team.alice.react(team.room, proposal.id, "👍")
        team.ask(team.bob, "hello")
        team.stage.bridge.kill()
        unmarked.lift()
    assert (team.ending_of(proposal).startswith("✅"), ops.ran) == (True, ["web-1"])


def test_a_plain_restart_finds_nothing(stage, ops):
    snag = stage.start(ops.agent)
    snag.ask("restart web-1"), snag.approve(1)
    stage.bridge.kill()
    stage.start()
    assert (snag.ask("hello"), stage.audit(event="restored")) == ("You said hello", [])


def test_an_action_that_cannot_leave_its_mark_does_not_run(sim, ops):
    snag = sim.start(ops.agent)
    snag.ask("restart web-1")
    sim.proxy.fail(Answer(403), method="POST", path="/reaction/")
    assert snag.approve(1).startswith("Not run: I have to react")
    assert ops.ran == []


def test_an_approval_from_the_api_that_cannot_be_proved_unused_does_not_run(
    clock, tmp_path, ops, gate, either_way
):
    ops.check = lambda: gate.pass_through() or True
    with Desk(clock, tmp_path) as desk:
        phone = desk.start(ops.agent)
        approval = propose(phone)
        desk.bridge.call(lambda bridge: bridge.core.proposals.decide(approve(1, clock)))
        gate.wait()
        with forgotten(desk):
            gate.open()
            desk.settle()
        desk.settle()
        assert (phone.task(approval["task_id"])["speech"]["status"], ops.ran) == (
            "Outcome unknown.",
            ["web-1"],
        )


def test_a_proposal_of_the_api_that_was_open_at_the_backup_cannot_be_approved_again(clock, tmp_path, ops):
    with Desk(clock, tmp_path) as desk:
        phone = desk.start(ops.agent)
        approval = propose(phone)
        with forgotten(desk):
            phone.decide(approval)
        assert (phone.decide(approval).status_code, ops.ran) == (409, ["web-1"])


def approve(number, clock):
    return Decision(number=number, verb="approve", user="alice", channel="api", at=clock.now())


def test_a_number_is_not_used_again_because_its_room_failed_once_at_the_start(sim_team, ops, either_way):
    team, stage = sim_team, sim_team.stage
    other = stage.add_room("other", style="chat")
    team.start(quiet(ops))
    with forgotten(stage):
        team.ask(team.bob, "restart web-1")
        stage.bridge.kill()
        asked = team.bob.post(other, "restart web-2")
        stage.proxy.fail(Answer(502), method="GET", path=f"/chat/{team.room}")
    assert "go 2" in team.answer_to(asked, room=other).text


def test_an_asker_whose_waiting_file_was_forgotten_is_told_so(sim_team):
    team = sim_team
    team.start(lambda request: [File("a.txt", b"1"), "Here."])
    team.stage.proxy.fail(Answer(429), "POST", "shares", times=None)
    with forgotten(team.stage):
        request = team.bob.post(team.room, "send it")
        team.row(lambda row: "have to wait" in row.text)
    assert team.row(lambda row: "If a file is still missing" in row.text).parent_id == request.id
