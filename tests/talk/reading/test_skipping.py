"""A person's request is answered. Whatever is not run, a person or `status` hears of it."""

import pytest

from talkbridge import Notice
from talkbridge.cli.status import _lines, _report
from talkbridge.talk.reading import bot_loops
from talkbridge.talk.reading.bot_loops import MOST_QUICK_TURNS, MOST_TURNS, BotLoops
from tests.support.ops import quiet
from tests.support.saying import ending_line, saying

pytestmark = pytest.mark.chat_style


def skipped(harness):
    """What the line of `status` says."""

    def line(bridge):
        lines = _lines(_report(bridge.core.access.config, bridge.core.store), harness.clock.now())
        return next((line for line in lines if line.startswith("messages skipped")), None)

    return harness.bridge.wait_until(line).partition(": ")[2]


@pytest.mark.slow
@pytest.mark.simulator
def test_a_person_who_writes_soon_after_each_answer_is_answered_each_time(harness):
    harness.start(lambda request: "ok", users=[f"group:{harness.add_group('staff', harness.moe)}"])
    for _ in range(22):
        assert harness.ask(harness.moe, "and then?").text == "ok"
        harness.clock.advance(6)


@pytest.mark.simulator
def test_a_persons_burst_after_five_answers_is_answered_in_full(harness):
    harness.start(lambda request: "ok", users="everyone")
    for _ in range(5):
        harness.ask(harness.moe, "hi")
    for count in range(25):
        last = harness.moe.post(harness.room, str(count))
    harness.wait_until_read(last)
    assert harness.bot_texts() == ["ok"] * 30


@pytest.mark.slow
@pytest.mark.simulator
def test_a_persons_backlog_is_answered_in_full_and_in_order(harness):
    harness.start(lambda request: f"{request.text} after {len(request.history) > 0}", users="everyone")
    harness.bridge.stop()
    for count in range(50):
        last = harness.moe.post(harness.room, str(count))
    harness.start()
    harness.answer_to(last)
    assert harness.bot_texts() == [f"{count} after {count > 0}" for count in range(50)]


@pytest.mark.parametrize("answer", ["And you?", Notice("And you?")])
@pytest.mark.simulator
def test_an_exchange_with_another_bot_ends_and_is_counted(harness, monkeypatch, answer):
    monkeypatch.setattr(bot_loops, "MOST_QUICK_TURNS", 3)
    harness.start(lambda request: answer, users="everyone")
    for _ in range(5):
        said = harness.wait_for_row(
            lambda row: not row.system, after=harness.moe.post(harness.room, "Fine!").id
        )
    assert saying("skipped.bot_loop") in said.text
    harness.wait_until_read(harness.moe.post(harness.room, "Fine!"))
    assert len(harness.bot_texts()) == 5
    assert skipped(harness) == "2 to end an exchange with a bot"
    harness.clock.advance(62)
    assert (
        "And you?"
        in harness.wait_for_row(
            lambda row: not row.system, after=harness.moe.post(harness.room, "Hi").id
        ).text
    )


@pytest.mark.parametrize("per_answer", [1, 2, 9])
@pytest.mark.parametrize(("gap", "turns"), [(0, MOST_QUICK_TURNS), (1, MOST_QUICK_TURNS), (40, MOST_TURNS)])
def test_an_exchange_ends_with_a_bot_of_any_speed_that_sends_any_number_of_messages(per_answer, gap, turns):
    guard, now = BotLoops(), 0
    owed, answers = [guard.judge("room", "bot", now)], 0
    while owed:
        owed.pop()
        guard.note_answer("room", "bot", now)
        answers, now = answers + 1, now + gap
        verdicts = [guard.judge("room", "bot", now) for _ in range(per_answer)]
        owed += [verdict for verdict in verdicts if verdict != "ignore"]
        assert answers <= per_answer * turns + 2


def test_a_person_may_go_on_all_day_with_a_break_now_and_then():
    guard, now = BotLoops(), 0
    for turn in range(5000):
        assert guard.judge("room", "bob", now) == "answer"
        guard.note_answer("room", "bob", now)
        now += 3 if turn % 400 else 301


def test_an_asker_who_has_left_the_group_can_still_call_off_their_request(harness, ops):
    carol = harness.add_person("carol", harness.room)
    staff = harness.add_group("staff", carol)
    harness.start(quiet(ops), users=[f"group:{staff}"])
    proposal = harness.ask(carol, "restart web-1")
    harness.nextcloud.remove_from_group(staff, carol)
    harness.clock.advance(600)
    harness.wait_until_read(carol.post(harness.room, "hello"))
    stop = carol.post(harness.room, "stop")
    assert harness.ending_of(proposal) == ending_line("withdrawn", saying("closure.called_off", who="Carol"))
    harness.wait_for_row(lambda row: row.system == "reaction" and row.parent_id == stop.id)
    assert skipped(harness) == "1 from someone who is not admitted"


@pytest.mark.parametrize("may_still_ask", [True, False])
def test_an_asker_can_call_off_their_request_after_the_room_was_given_to_another_agent(
    harness, ops, may_still_ask
):
    approvals = harness.add_room("approvals", style="chat")
    harness.match_rooms("direct")
    harness.add_agent(
        "other", lambda request: "hello", users=[harness.bob.id if may_still_ask else harness.alice.id]
    )
    harness.start(quiet(ops), approval_room="approvals")
    chat = harness.bob.direct_chat(harness.bot)
    harness.ask(harness.bob, "restart web-1", chat)
    proposal = harness.wait_for_row(lambda row: "go 1" in row.text, room=approvals)
    harness.config["rooms"]["direct"]["agent"] = "other"
    assert harness.reload()
    stop = harness.bob.post(chat, "stop")
    assert harness.ending_of(proposal, approvals) == ending_line("withdrawn", saying("closure.called_off"))
    harness.wait_until_idle()
    assert harness.bob.reactions(chat, stop.id) == {"✅": {harness.bot.id}}


def test_a_request_that_a_moderator_rewrote_before_it_was_read_is_refused_aloud(harness, ops):
    harness.start(quiet(ops))
    harness.bridge.stop()
    asked = harness.bob.post(harness.room, "hello")
    harness.moe.edit(harness.room, asked.id, "restart web-1")
    harness.start()
    assert harness.answer_to(asked).text.startswith(saying("skipped.rewritten"))
    assert skipped(harness) == "1 rewritten by a moderator"
    assert ops.asked == []


@pytest.mark.simulator
def test_an_old_request_is_counted(harness, ops):
    harness.start(quiet(ops))
    harness.bridge.stop()
    harness.bob.post(harness.room, "hello")
    harness.clock.advance(25 * 3600)
    harness.start()
    assert skipped(harness) == "1 older than a day"


def test_a_request_from_before_the_bot_was_removed_and_added_again_is_counted(harness, ops):
    harness.match_rooms("group")
    harness.start(quiet(ops))
    room = harness.moe.create_room("side", harness.bob, harness.bot)
    harness.ask(harness.bob, f"@{harness.bot.id} one", room)
    harness.bridge.stop()
    harness.bob.post(room, f"@{harness.bot.id} two")
    harness.bob.post(room, "not for the bot")
    harness.moe.remove(room, harness.bot)
    harness.moe.add(room, harness.bot)
    harness.start()
    assert skipped(harness) == "1 from before the bot was added again"


def test_an_edit_that_adds_the_missing_mention_makes_a_request_once(harness, ops):
    harness.config["rooms"]["ops"]["respond"] = "mention"
    harness.start(quiet(ops))
    message = harness.bob.post(harness.room, "hello")
    harness.wait_until_read(message)
    harness.bob.edit(harness.room, message.id, f"@{harness.bot.id} hello")
    assert harness.answer_to(message).text == "You said hello"
    harness.bob.edit(harness.room, message.id, f"@{harness.bot.id} hello again")
    harness.ask(harness.bob, f"@{harness.bot.id} bye")
    assert ops.asked == ["hello", "bye"]


def test_an_asker_who_is_no_longer_admitted_hears_why_their_deny_does_not_count(harness, ops):
    harness.start(quiet(ops))
    proposal = harness.ask(harness.bob, "restart web-1")
    harness.agent_config["users"] = [harness.moe.id]
    harness.reload()
    assert saying("refusal.not_approver") in harness.ask(harness.bob, "stop", reply_to=proposal.id).text
