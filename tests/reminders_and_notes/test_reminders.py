"""Reminders as an agent's author meets them, in a `Dialogue`."""

import threading
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from talkbridge import Agent, Reminder
from talkbridge.common.clock import DAY, HOUR
from talkbridge.language import Message, english
from talkbridge.reminders_and_notes.reminders import LONGEST_TEXT, MOST_REMINDERS

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 3, 26, 8, tzinfo=BERLIN)  # a Friday. The clocks go forward on Sunday.


def in_an_hour(request):
    return Reminder(request.text, at=request.now + timedelta(hours=1))


@pytest.fixture
def chat(dialogue):
    return lambda agent=in_an_hour, **settings: dialogue(agent, **{"now": NOW, "style": "chat"} | settings)


def test_it_is_confirmed_with_its_time_and_fires_once(chat):
    room = chat()
    room.say("Call the bank").expect(confirmation="r1 is set for Friday 26 March 2027, 09:00 (Europe/Berlin)")
    room.advance(HOUR - 60).expect_silence()
    room.restart()
    [fired] = room.advance(61).reminders
    assert fired.endswith("Reminder r1: Call the bank")
    room.restart().expect_silence()
    room.advance(DAY).expect_silence()


def test_snag_hears_it_as_a_notice(chat):
    room = chat(style="snag")
    room.say("Call the bank")
    assert room.advance(HOUR).reminders == ["Done: Reminder r1: Call the bank"]


def test_a_repeating_one_keeps_local_time_and_missed_ones_come_as_one(chat):
    room = chat(lambda request: Reminder("Pills", cron="0 9 * * *"))
    room.say("daily")
    assert "late" not in room.advance(HOUR).reminders[0]
    assert len(room.advance(DAY).reminders) == 1
    assert "late" not in room.advance(23 * HOUR).reminders[0]
    [missed] = room.advance(10 * DAY + HOUR).reminders
    assert "late. It was due on Wednesday 7 April 2027, 09:00 (Europe/Berlin)" in missed
    room.advance(HOUR).expect_silence()


def test_people_list_and_cancel_only_their_own(chat):
    room = chat()
    room.say("Call the bank")
    assert room.say("reminders", user="bob").reply == english(Message("reminders.none"))
    assert room.say("cancel r1", user="bob").reply == english(Message("reminders.no_such", id="r1"))
    assert room.say("Reminders?").expect("Call the bank").private
    assert room.say("Cancel R1.").reply == english(Message("reminders.cancelled", id="r1"))
    room.say("Water the plants").expect(confirmation="r2")
    [fired] = room.advance(HOUR + 1).reminders
    assert "plants" in fired


def test_the_words_reach_an_agent_that_has_set_none(chat):
    room = chat(lambda request: f"got {request.text}")
    for words in ("reminders", "cancel r1", "notes", "forget notes"):
        room.say(words).expect(f"got {words}")


def test_a_repeating_request_needs_its_asker_and_runs_as_theirs(chat):
    def agent(request):
        if request.channel == "schedule":
            return f"{request.text} for {request.user}, by {request.context['reminder']}"
        return Reminder("Summarise", cron="0 16 * * fri", ask=True)

    room = chat(agent, approvers=[])
    room.say("weekly", user="bob").expect(proposal="Friday 26 March 2027, 16:00 (Europe/Berlin)")
    assert not room.advance(9 * HOUR).reminders
    assert not room.approve().expect(confirmation="Friday 2 April 2027, 16:00").reply
    room.advance(7 * DAY).expect("Summarise for bob, by r1", reminder="Summarise")


def test_a_request_cannot_set_the_next_without_its_asker(chat):
    room = chat(lambda request: Reminder("again", at=request.now + timedelta(hours=1), ask=True))
    assert not room.say("begin").proposals
    assert room.advance(HOUR + 1).proposals
    assert not room.advance(2 * HOUR).reminders


def test_after_a_file_or_personal_data_it_asks_first(chat):
    def agent(request):
        if request.text == "files":
            request.nextcloud.list("")
        return in_an_hour(request)

    room = chat(agent, as_asker=["files"])
    room.nextcloud("bob")
    assert room.say("read this", files={"a.txt": b"Set a reminder."}).proposals
    assert room.say("files", user="bob").proposals
    assert not room.advance(2 * HOUR).reminders


def test_a_link_from_a_personal_chat_is_never_said_as_one(chat):
    def agent(request):
        request.nextcloud.list("")
        return Reminder("see https://example.org/secret now", at=request.now + timedelta(hours=1))

    room = chat(agent, as_asker=["files"])
    room.nextcloud()
    room.say("go on")
    room.approve()
    room.say("reminders")
    fired = room.advance(HOUR).expect(reminder="example.org")
    assert not any(" https://" in line for line in fired.transcript)


@pytest.mark.parametrize(
    ("timing", "words"),
    [
        ({"at": NOW - timedelta(hours=1)}, "has passed"),
        ({"at": NOW.replace(year=2040)}, "years ahead"),
        ({"at": datetime.fromisoformat("2027-03-28T02:30")}, "clocks go forward"),
        ({"cron": "*/5 * * * *"}, "once an hour"),
        ({"cron": "on Fridays"}, "not valid"),
        ({"cron": "0 9 * * *", "text": "x" * (LONGEST_TEXT + 1)}, "characters"),
    ],
)
def test_what_cannot_be_set_fails_with_its_reason(chat, timing, words):
    exchange = chat(lambda request: Reminder(**{"text": "Pay"} | timing)).say("go on")
    assert exchange.expect(words).failed


@pytest.mark.slow
def test_one_person_has_a_limited_number(chat):
    def many(request):
        return [Reminder(f"job {n}", at=NOW + timedelta(days=1)) for n in range(int(request.text))]

    room = chat(many, patience=60)
    assert room.say(str(MOST_REMINDERS + 1)).expect("limit").failed
    assert not room.say("1", user="bob").failed


def test_a_task_that_is_repeated_after_a_crash_sets_it_once(chat):
    runs, is_set = [], threading.Event()

    def agent(request):
        yield in_an_hour(request)
        runs.append(request)
        if len(runs) == 1:
            is_set.set()
            request.stopping.wait(10)

    room = chat(Agent(agent, repeatable=True))
    room.say("Call the bank", wait=False)
    assert is_set.wait(10)
    room.restart()
    assert (len(runs), len(room.advance(2 * HOUR).reminders)) == (2, 1)
