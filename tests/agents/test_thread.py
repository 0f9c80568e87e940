"""A model keeps the thread of a chat, and each prompt begins with the one before it."""

from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pydantic_ai
import pytest
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from talkbridge.agents import openai
from talkbridge.agents.prompt_files import LONGEST_TEXTS
from talkbridge.agents.pydantic_ai import wrap
from talkbridge.core.history import MOST_TASKS
from tests.support.doubles.endpoint import calls, refuses, says
from tests.support.files import image

FRIDAY = datetime(2027, 3, 5, 9, 30, tzinfo=ZoneInfo("Europe/Berlin"))
INVOICE = {"invoice.txt": b"Total: 42 euros"}


@pytest.fixture
def chat(dialogue, endpoint):
    options = endpoint.options | {"system": "Be kind.", "vision": True}
    return dialogue(openai, style="chat", now=FRIDAY, options=options, patience=60)


@pytest.fixture
def chat_with_tools(dialogue, endpoint):
    model = OpenAIChatModel("small", provider=OpenAIProvider(base_url=endpoint.url, api_key="none"))
    agent = pydantic_ai.Agent(model, system_prompt="Be kind.")

    @agent.tool_plain
    def disk(host: str = "") -> dict:
        if host == "gone":
            raise pydantic_ai.ToolFailed("no such host")
        return {"free": "12 GB"}

    @agent.tool_plain(requires_approval=True)
    def wipe(host: str) -> str:
        return f"wiped {host}"

    return dialogue(wrap(agent), style="chat", patience=60)


def prompt(endpoint):
    return repr(endpoint.bodies[-1]["messages"])


def breaks(endpoint):
    """The index of each request that does not begin with the one before."""
    sent = [body["messages"] for body in endpoint.bodies]
    return [index for index, (old, new) in enumerate(pairwise(sent), 1) if new[: len(old)] != old]


def test_the_model_is_told_who_asks_where_and_when(chat, endpoint):
    chat.say("Write today's digest")
    assert endpoint.bodies[-1]["messages"][-1]["content"] == (
        'The request, from alice in the room "dialogue", on Friday 5 March 2027, 09:30 (Europe/Berlin):\n'
        "Write today's digest"
    )
    chat.advance(24 * 3600)
    chat.schedule("Write today's digest")
    assert "from a schedule" in prompt(endpoint)
    assert "Saturday 6 March 2027" in prompt(endpoint)


def test_a_follow_up_has_the_file_and_repeats_the_prompt(chat, endpoint):
    chat.say("", files=INVOICE, quote="please pay")
    chat.advance(300)
    chat.say("what is the total?")
    assert prompt(endpoint).count("Total: 42 euros") == 1
    assert breaks(endpoint) == []


def test_two_screenshots_can_be_compared(chat, endpoint):
    for name in ("a.png", "b.png"):
        chat.say("", files={name: image("PNG")})
    chat.say("compare these")
    assert prompt(endpoint).count("data:image/") == 2
    assert breaks(endpoint) == []


def test_a_colleagues_file_is_opened_for_a_mention_soon_after_it(chat, endpoint):
    chat.overhear("old", files={"old.txt": b"long ago"})
    for number in range(5):
        chat.overhear(f"chatter {number}")
    chat.overhear("here it is", files=INVOICE)
    chat.say("what is the total?")
    assert r'2027-03-05\n> 09:30 carol: "old" with the file "old.txt"' in prompt(endpoint)
    assert "long ago" not in prompt(endpoint)
    chat.say("and in words?")
    assert prompt(endpoint).count("Total: 42 euros") == 1
    assert breaks(endpoint) == []


@pytest.mark.chat_style
def test_a_reply_to_a_colleagues_file_shows_it_once_and_names_the_room_as_talk_does(harness, endpoint):
    harness.match_rooms("group")
    harness.start(openai, options=endpoint.options)
    room = harness.moe.create_room("Bills 2027", harness.alice, harness.bot)
    shared = harness.moe.share_file(room, "invoice.txt", b"Total: 42 euros")
    asked = harness.alice.post(room, f"@{harness.bot.id} what is the total?", reply_to=shared.id)
    harness.answer_to(asked, room=room)
    assert 'in the room "Bills 2027"' in prompt(endpoint)
    assert prompt(endpoint).count("Total: 42 euros") == 1


def test_the_oldest_file_gives_way_and_leaves_a_note(chat, endpoint):
    for letter in "xyz":
        chat.say("", files={f"{letter}.txt": letter.encode() * LONGEST_TEXTS})
    chat.say("and?")
    assert [letter * 100 in prompt(endpoint) for letter in "xyz"] == [False, True, True]
    assert '"x.txt": it is left out' in prompt(endpoint)
    assert breaks(endpoint) == [2]


@pytest.mark.slow
def test_a_busy_room_does_not_slide_under_the_document(chat, endpoint):
    said = iter(range(1000))
    for count, files in [(25, INVOICE), (3, None), (30, None), (0, None), (10, None), (10, None), (2, None)]:
        for _ in range(count):
            chat.overhear(f"chatter {next(said)}.")
        chat.say("go on", files=files)
    assert breaks(endpoint) == [5]  # once the room's messages are three times their limit
    assert prompt(endpoint).count("chatter") == 22
    assert prompt(endpoint).count("go on") == 7
    before, after = (body["messages"][1]["content"] for body in endpoint.bodies[4:6])
    assert before.partition("42 euros")[:2] == after.partition("42 euros")[:2]


@pytest.mark.slow
def test_a_long_chat_gives_way_in_steps(chat, endpoint):
    for number in range(MOST_TASKS + 4):
        chat.say(f"question {number}")
    assert breaks(endpoint) == [MOST_TASKS + 1]
    assert "The start of this chat is left out" in prompt(endpoint)


def test_after_new_nothing_earlier_is_shown(chat, endpoint):
    chat.overhear("old chatter", files={"old.txt": b"old"})
    chat.say("old question", files=INVOICE)
    chat.say("new")
    chat.overhear("fresh chatter")
    chat.say("hello")
    assert "fresh chatter" in prompt(endpoint)
    assert "old" not in prompt(endpoint)
    assert "42" not in prompt(endpoint)


@pytest.mark.slow
def test_tool_calls_and_approvals_are_repeated_as_they_were(chat_with_tools, endpoint):
    looks = calls("disk", ("disk", {"host": "gone"}), ("disk", {"host": 7}), reason="Let me look.")
    endpoint.script = [looks, says("12 GB."), calls("disk", ("wipe", {"host": "db1"})), says("Wiped.")]
    chat_with_tools.say("how full?", files=INVOICE)
    chat_with_tools.say("wipe db1")
    chat_with_tools.approve()
    chat_with_tools.say("and now?")
    assert len(endpoint.bodies) == 5
    assert breaks(endpoint) == []
    assert endpoint.results[-2:] == ['{"free":"12 GB"}', "wiped db1"]


def test_a_stop_and_a_failure_are_shown_as_what_they_were(chat_with_tools, endpoint):
    endpoint.script = [refuses(401, "no"), calls(("wipe", {"host": "db1"}))]
    for text in ("hello", "wipe db1", "stop", "what now?"):
        chat_with_tools.say(text)
    assert [role for role, _ in endpoint.sent] == ["system", "user", "assistant", "user", "assistant", "user"]
    assert endpoint.sent[2][1].startswith("(This failed: ")
    assert "was withdrawn, and did not run" in endpoint.sent[4][1]


@pytest.mark.slow
@pytest.mark.chat_style
def test_a_deleted_file_leaves_the_prompt_even_of_a_paused_run(harness, endpoint):
    wipe = {"wipe": {"run": ["true"], "approval": "routine"}}
    harness.start(openai, options=endpoint.options | {"commands": wipe})
    shared = harness.moe.share_file(harness.room, "invoice.txt", b"Total: 42 euros")
    endpoint.script = [calls("wipe")]
    harness.alice.post(harness.room, "wipe it")
    proposal = harness.wait_for_row(lambda row: "go 1" in row.text)
    assert "42 euros" in prompt(endpoint)
    harness.moe.delete(harness.room, shared.id)
    harness.alice.post(harness.room, "go", reply_to=proposal.id)
    harness.wait_for_message("Finished.")
    assert "invoice" not in prompt(endpoint)
    assert "wipe it" in prompt(endpoint)
