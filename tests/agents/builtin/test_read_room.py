"""`read_room`."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from talkbridge.agents import openai
from talkbridge.agents.builtin.read_room import LONGEST_PAGE, MOST_MESSAGES
from talkbridge.common.clock import DAY
from tests.support.doubles.endpoint import ask, calls, running
from tests.support.files import image, pdf


@pytest.fixture
def chat(dialogue, endpoint):
    options = endpoint.options | {"builtin": ["read_room"], "room_context": 1, "vision": True}
    return dialogue(
        openai, options=options, style="chat", now=datetime(2027, 3, 5, 8, tzinfo=ZoneInfo("Asia/Tokyo"))
    )


@pytest.fixture
def read(chat, endpoint):
    def call(**arguments):
        endpoint.script = [calls(("read_room", arguments))]
        assert chat.say("look").files == []
        return endpoint.results[-1]

    return call


def test_it_finds_messages_by_words_or_by_time_in_the_askers_zone(chat, read):
    chat.overhear("The Budget is 40")
    chat.advance(DAY)
    chat.overhear("lunch at noon")
    for arguments, found in [
        ({"words": "budget 40"}, ["Budget"]),
        ({"since": "2027-03-05", "until": "2027-03-05"}, ["Budget"]),
        ({"since": "2027-03-06 07:30"}, ["lunch"]),
        ({"since": "friday", "until": "sunday"}, ["Budget", "lunch"]),  # it is Saturday
        ({"words": "dinner"}, []),
    ]:
        assert re.findall("Budget|lunch", read(**arguments)) == found
    assert "YYYY-MM-DD" in read(since="last week")


def test_it_pages_back_without_a_gap(chat, read):
    for number in range(MOST_MESSAGES + 5):
        chat.overhear(f"item {number}")
        chat.advance(1)
    newer = read(words="item")
    older = read(words="item", until=re.search(r"until=(\S+)", newer)[1])
    assert re.findall(r"item (\d+)", older + newer) == [str(number) for number in range(MOST_MESSAGES + 5)]


def test_it_opens_a_shared_file_and_does_not_share_it_again(chat, read, endpoint):
    chat.overhear("", files={"Invoice 7.pdf": pdf("Total 41")})
    chat.overhear("", files={"Invoice 8.txt": b"x" * LONGEST_PAGE + b" the end"})
    chat.overhear("", files={"shot.png": image("PNG")})
    chat.overhear("unrelated")
    assert "Total 41" in read(file="invoice 7")
    assert "whole name" in read(file="invoice")
    assert f"skip={LONGEST_PAGE}" in read(file="Invoice 8.txt")
    assert read(file="Invoice 8.txt", skip=LONGEST_PAGE).endswith(">  the end")
    read(file="shot.png")
    assert "data:image/" in str(endpoint.bodies[-1])


def test_it_does_not_reach_past_new_and_its_results_are_not_kept(chat, read, endpoint):
    chat.overhear("the code is hunter2", files={"codes.txt": b"hunter3"})
    chat.overhear("unrelated")
    assert "hunter3" in read(file="codes.txt")
    chat.say("thanks")
    assert "hunter3" not in str(endpoint.bodies[-1])
    chat.say("new")
    assert "hunter" not in read(words="code") + read(file="codes.txt")


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("options", "direct", "is_offered"),
    [
        ({}, False, True),
        ({"room_context": 0}, False, False),
        ({"model": "big-cloud"}, False, False),
        ({"model": "big-cloud", "room_context": 5}, False, True),
        ({"model": "big-cloud"}, True, True),
    ],
)
async def test_others_messages_go_only_to_a_model_that_may_see_them(endpoint, options, direct, is_offered):
    async with running(endpoint.options | options | {"builtin": ["read_room"]}) as agent:
        await ask(agent, room="ops", style="chat", direct=direct)
    assert ("read_room" in endpoint.tools) == is_offered
