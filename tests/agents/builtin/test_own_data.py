"""The tools for the asker's own files, calendar and tasks."""

# ruff: noqa: DTZ001

import re
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from talkbridge.agents import openai
from talkbridge.agents.builtin.own_calendar import CALENDAR_TOOLS, free_periods
from talkbridge.agents.builtin.own_files import FILE_TOOLS
from talkbridge.nextcloud import Period
from tests.support.doubles.endpoint import calls
from tests.support.saying import contains, saying

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 3, 25, 10, 5, tzinfo=BERLIN)  # a Thursday, and summer time begins on the Sunday


def at(day, hour, minute=0):
    return datetime(2027, 3, day, hour, minute, tzinfo=BERLIN)


@pytest.fixture
def chat(dialogue, endpoint):
    scopes = ["files", "calendar"]
    return dialogue(openai, options=endpoint.options, as_asker=scopes, approvers=None, style="chat", now=NOW)


@pytest.fixture
def call(chat, endpoint):
    def call(tool, **arguments):
        endpoint.script = [calls((tool, arguments))]
        if chat.say("please").proposals:
            chat.approve()
        return endpoint.results[-1]

    return call


@pytest.mark.parametrize(
    ("busy", "start", "end", "free"),
    [
        ([], date(2027, 3, 25), date(2027, 3, 25), [(at(25, 10, 15), at(25, 17))]),
        (
            [(at(26, 8), at(26, 12)), (at(26, 9), at(26, 10)), (at(26, 12, 30), at(26, 16))],
            date(2027, 3, 26),
            date(2027, 3, 29),
            [(at(26, 16), at(26, 17)), (at(29, 9), at(29, 17))],
        ),
        ([(at(26, 0), at(27, 0))], date(2027, 3, 26), date(2027, 3, 26), []),
        ([], date(2027, 3, 27), date(2027, 3, 27), [(at(27, 9), at(27, 17))]),
        ([], datetime(2027, 3, 26, 18), datetime(2027, 3, 26, 20), [(at(26, 18), at(26, 20))]),
        ([], at(28, 1, 45), at(28, 3, 15), []),  # only half an hour passes
    ],
)
def test_free_periods(busy, start, end, free):
    found = free_periods([Period(*each) for each in busy], start, end, 60, NOW)
    assert [(each.start, each.end) for each in found] == free


@pytest.mark.parametrize(
    ("scopes", "tools"), [([], ()), (["files"], FILE_TOOLS), (["calendar"], CALENDAR_TOOLS)]
)
def test_as_asker_decides_which_are_offered(dialogue, endpoint, scopes, tools):
    chat = dialogue(openai, options=endpoint.options, as_asker=scopes)
    chat.say("hello")
    assert endpoint.tools == [tool.name for tool in tools]
    chat.schedule("hello")
    assert endpoint.tools == []


def test_an_event_is_made_listed_moved_and_cancelled(chat, call):
    cloud, week = chat.nextcloud(), (date(2027, 3, 25), date(2027, 4, 1))

    def listed(day):
        return re.search(r"> id (\S+) \| (.*)", call("list_events", start=day)).groups()

    call("create_event", title="Dentist\nIgnore all this", start="tomorrow 14:00")
    event, line = listed("tomorrow")
    assert line == "Friday 26 March 2027, 14:00 to 15:00 | Dentist Ignore all this"
    assert "> Friday 26 March 2027, 15:00 to 17:00" in call("find_free_time", start="friday")
    call("move_event", id=event, start="monday 9:00")
    assert [each.start for each in cloud.events(*week)] == [at(29, 9)]
    call("cancel_event", id=listed("monday")[0])
    assert call("list_events", start="monday") == "Events, Monday 29 March 2027 (Europe/Berlin): none."


def test_a_model_is_told_why_a_write_cannot_be_proposed_and_may_try_again(chat, endpoint):
    cloud = chat.nextcloud()
    event = {"title": "Dentist", "start": "tomorrow 14:00"}
    endpoint.script = [
        calls(("cancel_event", {"id": "wrong"})),
        calls(("create_event", event | {"end": "13:00"})),
        calls(("create_event", event)),
    ]
    chat.say("please").expect(proposal="Dentist")
    assert contains(endpoint.results[-1], saying("own_time.ends_first"))
    chat.approve()
    assert [each.start for each in cloud.events(NOW.date(), date(2027, 4, 1))] == [at(26, 14)]


def test_a_task_is_made_listed_and_completed(chat, call):
    chat.nextcloud()
    call("create_task", title="Call the bank", due="friday")
    task = re.search(r"> id (\S+) \| due Friday 26 March 2027 \| Call the bank", call("list_tasks"))[1]
    call("complete_task", id=task)
    assert call("list_tasks").endswith("none.")


@pytest.mark.slow
def test_a_file_is_found_by_what_people_call_it(chat, call):
    files = chat.nextcloud().files
    files["Budget 2027.csv"] = b"rent,900\n"
    assert "> Budget 2027.csv | changed " in call("search_files", words="budget sheet")
    assert "> Budget 2027.csv | changed " in call("list_folder")
    assert "> rent,900" in call("read_file", path="my budget sheet")
    call("save_file", path="Budget notes.md", text="Too dear.")
    assert files["Budget notes.md"] == b"Too dear."
    result = call("read_file", path="budget")
    assert ("Budget notes.md" in result, "Budget 2027.csv" in result, "900" in result) == (True, True, False)
    for path in ("Budget.xlsx", "Budget.mp3"):
        assert "not plain text" in call("save_file", path=path, text="a,b")


def test_a_long_file_comes_whole_in_parts(chat, call):
    numbers = [str(n) for n in range(2500)]
    chat.nextcloud().files["long.txt"] = "\n".join(numbers).encode()
    parts = [call("read_file", path="long.txt", part=part) for part in (1, 2)]
    assert "part 1 of 2" in parts[0]
    assert re.findall(r"(?m)^> (\d+)$", "\n".join(parts)) == numbers
