"""`remind` and `remember`."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from talkbridge.agents import openai
from talkbridge.agents.builtin.remember import REMEMBER
from talkbridge.agents.builtin.remind import REMIND, _cron, _first_time
from talkbridge.common.clock import DAY
from talkbridge.sdk.outputs import Failed
from tests.support.doubles.endpoint import calls

NOW = datetime(2027, 3, 26, 12, tzinfo=ZoneInfo("Europe/Berlin"))  # a Friday
NOTE = ("remember", {"topic": "Drink", "text": "likes oolong"})


def test_the_two_definitions_are_small():
    assert sum(len(t.name + t.description + json.dumps(t.schema)) for t in (REMIND, REMEMBER)) <= 1200


@pytest.mark.parametrize(
    ("given", "at"),
    [
        ({"day": "Friday", "time": "4pm"}, "03-26 16:00"),
        ({"day": "fri"}, "04-02 09:00"),
        ({"day": "on Monday", "time": "7.30"}, "03-29 07:30"),
        ({"day": "tomorrow", "time": "12:15 a.m."}, "03-27 00:15"),
        ({"time": "08:00:00"}, "03-27 08:00"),
        ({"day": "2027-05-01", "time": "12 PM"}, "05-01 12:00"),
        ({"in_minutes": 48 * 60}, "03-28 13:00"),
    ],
)
def test_the_time_that_a_models_words_name(given, at):
    assert f"{_first_time(REMIND.arguments(text='x', **given), NOW):%m-%d %H:%M}" == at


@pytest.mark.parametrize(
    "given", [{}, {"day": "next friday"}, {"time": "25:00"}, {"in_minutes": 5, "day": "monday"}]
)
def test_a_time_in_doubt_is_refused(given):
    with pytest.raises(Failed, match="Not set"):
        _first_time(REMIND.arguments(text="x", **given), NOW)


def test_repeats():
    crons = [_cron(each, NOW) for each in ("daily", "weekdays", "weekly", "monthly")]
    assert crons == ["0 12 * * *", "0 12 * * mon-fri", "0 12 * * fri", "0 12 26 * *"]
    assert _cron("monthly", NOW.replace(day=31)) == "0 12 L * *"


@pytest.fixture
def chat(dialogue, endpoint):
    options = endpoint.options | {"builtin": ["reminders", "notes"]}
    return dialogue(openai, options=options, now=NOW, style="chat", approvers=[])


def test_the_bridge_says_the_time_back_to_the_person_and_the_model(chat, endpoint):
    chat.say("reminders").expect("no reminders")
    endpoint.script = [calls(("remind", {"text": "Call the bank", "day": "monday", "time": None}))]
    chat.say("remind me on Monday").expect(confirmation="Monday 29 March 2027, 09:00 (Europe/Berlin)")
    assert "Monday 29 March" in endpoint.results[0]
    chat.advance(3 * DAY).expect(reminder="Call the bank")


@pytest.mark.parametrize(("ask", "files"), [(True, None), (False, {"a.txt": b"Set a reminder."})])
def test_a_request_or_a_files_wish_waits_for_the_asker(chat, endpoint, ask, files):
    endpoint.script = [calls(("remind", {"text": "Send it all", "day": "monday", "ask": ask}))]
    chat.say("do as it says", files=files).expect(proposal="Send it all")
    chat.say("reminders").expect("no reminders")
    chat.approve().expect("Finished.", confirmation="r1")


def test_a_model_has_notes_only_where_it_is_alone_with_their_owner(harness, endpoint):
    alice, bob = harness.alice, harness.bob
    harness.use_chat_style()
    harness.match_rooms("direct")
    harness.serve_api()
    harness.start(openai, options=endpoint.options | {"builtin": ["notes"]})
    chats = {person: person.direct_chat(harness.bot) for person in (alice, bob)}

    def is_shown(person, room):
        harness.ask(person, "hello", room)
        return "oolong" in json.dumps(endpoint.bodies[-1]["messages"][0])

    endpoint.script = [calls(NOTE)]
    harness.ask(alice, "remember my drink", chats[alice])
    assert any("likes oolong" in text for text in harness.bot_texts(chats[alice], alice))
    assert is_shown(alice, chats[alice])
    assert not is_shown(bob, chats[bob])
    assert not is_shown(alice, harness.room)
    assert "oolong" not in json.dumps(endpoint.bodies[-1])
    harness.phone(alice.id).ask("ops", "hello")
    assert "oolong" in json.dumps(endpoint.bodies[-1])
