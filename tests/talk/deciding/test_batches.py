"""Several proposals of one task: one message, one decision, and one action after another."""

import pytest

from talkbridge import Agent, Proposal
from talkbridge.talk.deciding.marks import MARKS
from talkbridge.talk.styles.batch_formats import ended_in
from talkbridge.talk.styles.chat import NEXT_PROPOSAL_WITHIN, SLOW_ACTION
from talkbridge.talk.styles.escaping import LONGEST_MESSAGE
from tests.support.ops import Gate, several
from tests.support.saying import contains, not_run, saying

pytestmark = pytest.mark.chat_style

THREE = "restart a, restart b, restart c"


def states(harness, count):
    harness.wait_for_store(lambda store: not store.rooms.with_decisions())
    harness.wait_until_idle()
    return [harness.proposal_state(number) for number in range(1, count + 1)]


def about(text, numbers, count):
    return saying("decision_post.about", text=text, numbers=numbers, count=count)


def test_ten_calls_take_one_message_and_one_thumb_and_run_in_order(harness, ops):
    targets, running = [f"web-{number}" for number in range(10)], []
    ops.check = lambda: running.append("check") or True
    ops.verify = lambda: running.append("verify") or True
    harness.start(several(ops))
    asked = harness.bob.post(harness.room, ", ".join(f"restart {target}" for target in targets))
    batch = harness.answer_to(asked)
    assert contains(batch.text, saying("proposal_post.approve_by_reaction", command="go 1-10"))
    harness.alice.react(harness.room, batch.id, "👍")
    results = harness.wait_for_row(lambda row: "Restarted" in row.text, timeout=120)
    assert (ops.ran, running) == (targets, ["check", "verify"] * 10)
    assert all(f"Restarted {target}." in results.text for target in targets)
    shown, _ = harness.bot_texts()
    assert all(target in shown for target in targets)
    assert ended_in(shown) == set(range(1, 11))
    rows = harness.moe.history(harness.room)
    marks = [row.text for row in rows if row.system == "reaction" and row.parent_id == batch.id]
    assert marks == ["👍", *MARKS[:10]]
    assert [entry.proposal for entry in harness.audit(event="approved")] == list(range(1, 11))


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("said", "is_reply", "expected"),
    [
        ("go all", True, "done done done"),
        ("Approve all.", True, "done done done"),
        ("go 1, 3", False, "done pending done"),
        ("go 2-3", True, "pending done done"),
        ("deny all", True, "denied denied denied"),
        ("deny 2", True, "pending denied pending"),
        ("no, 2 users are on", True, "denied denied denied"),
        ("approve all but 2", True, "pending pending pending"),
        ("confirm", True, "pending pending pending"),
        ("approve all", False, "pending pending pending"),
    ],
)
def test_what_words_decide(harness, ops, said, is_reply, expected):
    harness.start(several(ops))
    batch = harness.ask(harness.bob, THREE)
    decision = harness.alice.post(harness.room, said, reply_to=batch.id if is_reply else None)
    harness.wait_until_read(decision)
    assert (states(harness, 3), ops.asked) == (expected.split(), [])
    assert len(harness.bot_texts()) == 2 or said.startswith("deny 2")
    if said == "approve all":
        assert harness.replies_to(decision) == [
            saying("room_command.all_needs_a_reply", go="go 1-3", deny="deny 1-3")
        ]


@pytest.mark.simulator
def test_a_thumb_approves_nothing_while_one_is_not_routine(harness, ops):
    harness.start(several(ops))
    batch = harness.ask(harness.bob, "restart a, wipe b, restart c")
    harness.alice.react(harness.room, batch.id, "👍")
    assert harness.answer_to(batch).text == saying("batch_post.hint_mixed")
    hint = saying("proposal_post.hint_reply", phrase="wipe it")
    lines = harness.ask(harness.alice, "go 1-3").text.splitlines()
    assert lines == [about(hint, "2", 1), about(saying("batch_post.out_of_turn", first=2), "3", 1)]
    harness.wait_until_read(harness.alice.post(harness.room, "go 3"))
    assert states(harness, 3) == ["done", "pending", "done"]
    harness.wait_until_read(harness.alice.post(harness.room, "go 2 wipe it", reply_to=batch.id))
    assert (states(harness, 3), ops.ran) == (["done"] * 3, ["a", "c", "b"])


@pytest.mark.simulator
def test_a_decision_on_many_gets_one_answer(harness, ops):
    carol = harness.add_person("carol", harness.room)
    ops.actions["restart"].quorum = 2
    harness.start(several(ops), approvers=[harness.alice.id, carol.id])
    batch = harness.ask(harness.bob, THREE)
    assert harness.ask(harness.bob, "go 1-3").text == about(saying("refusal.not_approver"), "1-3", 3)
    counted = saying("decision_post.short_of_quorum")
    lines = harness.ask(harness.alice, "go 1-4").text.splitlines()
    assert lines == [about(counted, "1-3", 3), about(saying("refusal.unknown"), "4", 1)]
    carol.react(harness.room, batch.id, "👍")
    harness.wait_for_row(lambda row: "Restarted" in row.text)
    assert (ops.ran, len(harness.bot_texts())) == (["a", "b", "c"], 4)


@pytest.mark.simulator
def test_a_thumb_does_not_cover_what_the_task_proposed_later(harness, ops, gate):
    harness.start(several(ops, gate.pass_through))
    asked = harness.bob.post(harness.room, THREE)
    gate.wait()
    harness.clock.advance(NEXT_PROPOSAL_WITHIN)
    first = harness.answer_to(asked)
    gate.open()
    later = harness.wait_for_row(lambda row: "go 2, 3" in row.text)
    harness.alice.react(harness.room, first.id, "👍")
    harness.ending_of(first)
    assert states(harness, 3) == ["done", "pending", "pending"]
    harness.alice.react(harness.room, later.id, "👎")
    harness.ending_of(later)
    assert states(harness, 3) == ["done", "denied", "denied"]


@pytest.mark.slow
@pytest.mark.parametrize(("count", "padding", "messages"), [(25, "", 2), (8, "x" * 6000, 2)])
def test_what_is_too_much_for_one_message_takes_more(dialogue, ops, count, padding, messages):
    class Note(ops.actions["restart"]):
        text: str

    def propose(request):
        for number in range(count):
            yield Proposal(Note(target=f"n{number}", text=padding))

    chat = dialogue(Agent(propose, actions=[Note]), style="chat", patience=60)
    shown = chat.say("notes").proposals
    assert [each.number for each in shown] == list(range(1, count + 1))
    assert len({each.text for each in shown}) == messages
    assert all(len(each.text) < LONGEST_MESSAGE for each in shown)
    chat.approve_all()
    assert ops.ran == [f"n{number}" for number in range(count)]


@pytest.mark.parametrize("style", ["chat", "snag"])
def test_a_failure_stops_the_rest(dialogue, ops, style):
    seen = []
    ops.verify = lambda: ops.ran != ["a", "b"]
    chat = dialogue(several(ops, resume=lambda _, outcomes: seen.extend(outcomes)), style=style)
    chat.say(THREE)
    chat.approve_all()
    assert [(each.status, each.order) for each in seen] == [("done", 1), ("failed", 2), ("stale", None)]
    assert seen[2].text == saying("closure.earlier_setback", number=2)


def test_one_that_is_approved_alone_runs_at_once_and_the_resume_hears_the_order(dialogue, ops):
    seen = []
    chat = dialogue(several(ops, resume=lambda _, outcomes: seen.extend(outcomes)), style="chat")
    chat.say(THREE)
    chat.approve(3).expect("Restarted c.")
    chat.approve_all().expect("Restarted b.")
    assert [each.order for each in seen] == [2, 3, 1]


@pytest.mark.simulator
def test_the_time_that_earlier_ones_take_does_not_make_an_approval_too_old(harness, ops):
    ops.actions["restart"].timeout = 3600
    ops.run = lambda: harness.clock.advance(700) if ops.ran == ["a"] else None
    harness.start(several(ops))
    harness.ask(harness.bob, THREE)
    harness.wait_until_read(harness.alice.post(harness.room, "go 1-3"))
    assert states(harness, 3) == ["done"] * 3


@pytest.fixture
def half_way(harness, ops, gate):
    """The message of three proposals that were approved together, of which the second is running."""
    ops.run = lambda: gate.pass_through() if ops.ran == ["a", "b"] else None
    harness.start(several(ops))
    batch = harness.ask(harness.bob, THREE)
    harness.alice.react(harness.room, batch.id, "👍")
    gate.wait()
    return batch


@pytest.mark.simulator
def test_what_is_running_is_shown_with_how_to_stop_it(harness, ops, gate, half_way):
    harness.clock.advance(SLOW_ACTION)
    running = saying("status_post.running", approvers=[harness.alice.id], command="stop 2")
    harness.wait_for_row(
        lambda row: row.system == "message_edited" and contains(harness.reread(half_way).text, running)
    )
    *_, first, second = harness.ask(harness.alice, "pending").text.splitlines()
    line = "pending.running_line_with_asker"
    assert first == saying(line, who=harness.bob.id, age=saying("pending.seconds"))
    assert second == saying(line, age=saying("pending.not_begun"))
    assert contains(
        harness.ask(harness.alice, "stop").text, saying("room_command.running_line", command="stop 2")
    )
    harness.wait_until_read(harness.alice.post(harness.room, "deny 3"))
    gate.open()
    assert states(harness, 3) == ["done", "done", "denied"]


@pytest.mark.simulator
def test_after_a_kill_the_rest_do_not_run(harness, ops, gate, half_way):
    harness.clock.advance(SLOW_ACTION)
    harness.wait_for_row(lambda row: row.system == "message_edited")
    harness.restart()
    assert (states(harness, 3), ops.ran) == (["done", "unknown", "stale"], ["a", "b"])
    assert contains(harness.bot_texts()[-1], not_run(saying("closure.earlier_setback", number=2)))
    assert harness.audit(event="restored") == []


@pytest.mark.simulator
def test_after_a_kill_between_two_the_rest_run_in_order(harness, ops, gate):
    ops.check = lambda: gate.pass_through() or True if ops.ran == ["a"] else True
    harness.start(several(ops))
    harness.alice.react(harness.room, harness.ask(harness.bob, THREE).id, "👍")
    gate.wait()
    ops.check = lambda: True
    harness.restart()
    assert (states(harness, 3), ops.ran) == (["done"] * 3, ["a", "b", "c"])


@pytest.mark.simulator
@pytest.mark.parametrize("copied", ["before the request", "while open", "after the first"])
def test_a_rollback_half_way_runs_nothing_again_and_nothing_out_of_turn(harness, ops, gate, copied):
    checking, backup = Gate(), harness.folder / "backup.db"

    def copy_if(moment):
        if copied == moment:
            harness.wait_for_store(lambda store: store.database.run("VACUUM INTO ?", str(backup)) or True)

    ops.check = lambda: checking.pass_through() or True if ops.ran == ["a"] else True
    ops.run = lambda: gate.pass_through() if ops.ran == ["a", "b"] else None
    harness.start(several(ops))
    harness.ask(harness.bob, "hello")
    copy_if("before the request")
    batch = harness.ask(harness.bob, THREE)
    harness.wait_until_idle()
    copy_if("while open")
    harness.alice.react(harness.room, batch.id, "👍")
    checking.wait()
    copy_if("after the first")
    checking.open()
    gate.wait()
    harness.bridge.kill()
    for file in (harness.folder / "state").glob("talkbridge.db*"):
        file.unlink()
    backup.rename(harness.folder / "state" / "talkbridge.db")
    harness.start()
    harness.ask(harness.bob, "hello")
    rest = {"before the request": "withdrawn", "while open": "pending", "after the first": "stale"}[copied]
    assert (states(harness, 3)[1:], ops.ran) == (["unknown", rest], ["a", "b"])
    assert "go 4" in harness.ask(harness.bob, "restart d").text


@pytest.mark.simulator
def test_a_moderators_edit_withdraws_all_that_are_open_and_the_bots_own_does_not(harness, ops):
    harness.start(several(ops))
    batch = harness.ask(harness.bob, THREE)
    for number in (1, 2):
        harness.wait_until_read(harness.alice.post(harness.room, f"go {number}"))
        harness.wait_for_row(lambda _, number=number: number in ended_in(harness.reread(batch).text))
    harness.moe.edit(harness.room, batch.id, "something harmless")
    harness.wait_until_read(harness.alice.post(harness.room, "go all", reply_to=batch.id))
    assert states(harness, 3) == ["done", "done", "withdrawn"]


@pytest.mark.simulator
def test_a_batch_for_the_approval_room_is_one_message_there_and_one_for_its_asker(harness, ops):
    approvals = harness.add_room("approvals", style="chat")
    carol = harness.add_person("carol", approvals)
    harness.start(several(ops), approval_room="approvals", approvers=[carol.id])
    assert harness.ask(harness.bob, THREE).text == saying("referral.asked_for_several")
    assert harness.ask(harness.bob, "go 2").text == saying("decision_post.decided_in")
    batch = harness.wait_for_row(lambda row: "go 1-3" in row.text, room=approvals)
    carol.react(approvals, batch.id, "👍")
    harness.wait_for_row(lambda row: "Restarted c." in row.text)
    assert (len(harness.bot_texts()), len(harness.bot_texts(approvals))) == (3, 1)
