"""A person's request is answered. Whatever is not run, a person or `status` hears of it."""

import pytest

from talkbridge import Notice
from talkbridge.cli.status import _lines, _report
from talkbridge.talk.reading import runaways
from talkbridge.talk.reading.runaways import MOST_QUICK_TURNS, MOST_TURNS, Runaways
from tests.support.team import quiet


def skipped(team):
    """What the line of `status` says."""

    def line(bridge):
        lines = _lines(_report(bridge.core.config, bridge.core.store), team.clock.now())
        return next((line for line in lines if line.startswith("messages skipped")), None)

    return team.stage.bridge.wait_until(line).partition(": ")[2]


def test_a_person_who_writes_soon_after_each_answer_is_answered_each_time(sim_team):
    team = sim_team
    team.start(lambda request: "ok", users=[f"group:{team.group('staff', team.moe)}"])
    for _ in range(22):
        assert team.ask(team.moe, "and then?").text == "ok"
        team.clock.advance(6)


def test_a_persons_burst_after_five_answers_is_answered_in_full(sim_team):
    team = sim_team
    team.start(lambda request: "ok", users="everyone")
    for _ in range(5):
        team.ask(team.moe, "hi")
    for count in range(25):
        last = team.moe.post(team.room, str(count))
    team.until_read(last)
    assert team.said() == ["ok"] * 30


def test_a_persons_backlog_is_answered_in_full_and_in_order(sim_team):
    team = sim_team
    team.start(lambda request: f"{request.text} after {len(request.history) > 0}", users="everyone")
    team.stage.bridge.stop()
    for count in range(50):
        last = team.moe.post(team.room, str(count))
    team.start()
    team.answer_to(last)
    assert team.said() == [f"{count} after {count > 0}" for count in range(50)]


@pytest.mark.parametrize("answer", ["And you?", Notice("And you?")])
def test_an_exchange_with_another_bot_ends_and_is_counted(sim_team, monkeypatch, answer):
    monkeypatch.setattr(runaways, "MOST_QUICK_TURNS", 3)
    team = sim_team
    team.start(lambda request: answer, users="everyone")
    for _ in range(5):
        said = team.row(lambda row: not row.system, after=team.moe.post(team.room, "Fine!").id)
    assert "taking a minute off" in said.text
    team.until_read(team.moe.post(team.room, "Fine!"))
    assert len(team.said()) == 5
    assert skipped(team) == "2 to end an exchange with a bot"
    team.clock.advance(62)
    assert "And you?" in team.row(lambda row: not row.system, after=team.moe.post(team.room, "Hi").id).text


@pytest.mark.parametrize("per_answer", [1, 2, 9])
@pytest.mark.parametrize(("gap", "turns"), [(0, MOST_QUICK_TURNS), (1, MOST_QUICK_TURNS), (40, MOST_TURNS)])
def test_an_exchange_ends_with_a_bot_of_any_speed_that_sends_any_number_of_messages(per_answer, gap, turns):
    guard, now = Runaways(), 0
    owed, answers = [guard.judge("room", "bot", now)], 0
    while owed:
        owed.pop()
        guard.note_answer("room", "bot", now)
        answers, now = answers + 1, now + gap
        verdicts = [guard.judge("room", "bot", now) for _ in range(per_answer)]
        owed += [verdict for verdict in verdicts if verdict != "ignore"]
        assert answers <= per_answer * turns + 2


def test_a_person_may_go_on_all_day_with_a_break_now_and_then():
    guard, now = Runaways(), 0
    for turn in range(5000):
        assert guard.judge("room", "bob", now) == "answer"
        guard.note_answer("room", "bob", now)
        now += 3 if turn % 400 else 301


def test_an_asker_who_has_left_the_group_can_still_call_off_their_request(team, ops):
    carol = team.person("carol", team.room)
    staff = team.group("staff", carol)
    team.start(quiet(ops), users=[f"group:{staff}"])
    proposal = team.ask(carol, "restart web-1")
    team.stage.nextcloud.remove_from_group(staff, carol)
    team.clock.advance(600)
    team.until_read(carol.post(team.room, "hello"))
    stop = carol.post(team.room, "stop")
    assert team.ending_of(proposal) == "🚫 Withdrawn: Carol called it off."
    team.row(lambda row: row.system == "reaction" and row.parent_id == stop.id)
    assert skipped(team) == "1 from someone who is not admitted"


def test_a_request_that_a_moderator_rewrote_before_it_was_read_is_refused_aloud(team, ops):
    team.start(quiet(ops))
    team.stage.bridge.stop()
    asked = team.bob.post(team.room, "hello")
    team.moe.edit(team.room, asked.id, "restart web-1")
    team.start()
    assert team.answer_to(asked).text.startswith("Not run: a moderator has edited")
    assert skipped(team) == "1 rewritten by a moderator"
    assert ops.asked == []


def test_an_old_request_is_counted(sim_team, ops):
    team = sim_team
    team.start(quiet(ops))
    team.stage.bridge.stop()
    team.bob.post(team.room, "hello")
    team.clock.advance(25 * 3600)
    team.start()
    assert skipped(team) == "1 older than a day"


def test_a_request_from_before_the_bot_was_removed_and_added_again_is_counted(team, ops):
    team.match("group")
    team.start(quiet(ops))
    room = team.moe.create_room("side", team.bob, team.bot)
    team.ask(team.bob, f"@{team.bot.id} one", room)
    team.stage.bridge.stop()
    team.bob.post(room, f"@{team.bot.id} two")
    team.bob.post(room, "not for the bot")
    team.moe.remove(room, team.bot)
    team.moe.add(room, team.bot)
    team.start()
    assert skipped(team) == "1 from before the bot was added again"


def test_an_edit_that_adds_the_missing_mention_makes_a_request_once(team, ops):
    team.config["rooms"]["ops"]["respond"] = "mention"
    team.start(quiet(ops))
    message = team.bob.post(team.room, "hello")
    team.until_read(message)
    team.bob.edit(team.room, message.id, f"@{team.bot.id} hello")
    assert team.answer_to(message).text == "You said hello"
    team.bob.edit(team.room, message.id, f"@{team.bot.id} hello again")
    team.ask(team.bob, f"@{team.bot.id} bye")
    assert ops.asked == ["hello", "bye"]


def test_an_asker_who_is_no_longer_admitted_hears_why_their_deny_does_not_count(team, ops):
    team.start(quiet(ops))
    proposal = team.ask(team.bob, "restart web-1")
    team.agent["users"] = [team.moe.id]
    team.stage.reload()
    assert "approver" in team.ask(team.bob, "stop", reply_to=proposal.id).text
