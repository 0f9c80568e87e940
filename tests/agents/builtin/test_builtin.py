"""The table of built-in tools, and `send_file`."""

import json

import pytest
from pydantic import ValidationError

from talkbridge import Action, Failed, File
from talkbridge.agents import openai
from talkbridge.agents.builtin import NAMES, TOOLS
from talkbridge.agents.builtin.tool import Arguments, BuiltinTool
from tests.support.doubles.endpoint import ask, calls, refuses, running, says


class Save(Action):
    summary = "save the note"

    def check(self):
        return True

    def run(self):
        return f"Saved {self.target}."


class Named(Arguments):
    name: str
    lines: int | None = None


async def save(context, arguments):
    if arguments.name == "taken":
        raise Failed("That name is taken.")
    return Save(target=arguments.name)


@pytest.fixture
def chat(dialogue, endpoint, monkeypatch):
    tool = BuiltinTool(
        "save",
        "Save a note.",
        Named,
        save,
        listed_as=None,
        offered=lambda request: request.user == "alice",
        actions=[Save],
    )
    monkeypatch.setattr("talkbridge.agents.builtin.source.TOOLS", (*TOOLS, tool))
    return dialogue(openai, options=endpoint.options | {"builtin": ["send_file"]})


def test_all_the_definitions_together_are_small():
    assert sum(len(tool.name + tool.description + json.dumps(tool.schema)) for tool in TOOLS) <= 6000


def test_a_misspelt_tool_is_refused(endpoint):
    with pytest.raises(ValidationError, match="send_file"):
        openai.options.model_validate(endpoint.options | {"builtin": ["sendfile"]})


def test_a_tool_is_neither_shown_to_nor_run_for_a_request_that_may_not_use_it(chat, endpoint):
    endpoint.script = [calls(("save", {"name": "plan"}))]
    assert not chat.say("save it", user="bob").proposals
    assert endpoint.tools == ["send_file"]
    chat.say("hello", user="alice")
    assert endpoint.bodies[-1]["tools"][-1]["function"]["parameters"]["properties"] == {
        "name": {"type": "string"},
        "lines": {"type": "integer"},
    }


def test_an_action_that_a_tool_returns_is_proposed_and_the_model_hears_its_result(chat, endpoint):
    endpoint.script = [calls(("save", {"name": "plan", "lines": None}))]
    chat.say("save it").expect(proposal="save the note")
    chat.approve()
    assert endpoint.results == ["Saved plan."]


@pytest.mark.parametrize(
    ("tool", "arguments", "told"),
    [
        ("save", {"name": "taken"}, "That name is taken."),
        ("save", {"name": "plan", "lines": "many"}, "lines: "),
        ("send_file", {"name": "list.csv"}, "text: "),
        ("send_file", {"name": "List.XLSX", "text": "a,b"}, "not plain text"),
    ],
)
def test_the_model_hears_why_a_call_did_nothing(chat, endpoint, tool, arguments, told):
    endpoint.script = [calls((tool, arguments))]
    exchange = chat.say("do it")
    assert (exchange.reply, exchange.files, exchange.proposals) == ("Finished.", [], [])
    assert told in endpoint.results[0]


def test_a_model_that_repeats_a_malformed_call_is_soon_stopped(chat, endpoint):
    endpoint.script = [calls(("send_file", {"name": "list.csv"})) for _ in range(20)]
    assert chat.say("do it").failed
    assert len(endpoint.script) >= 15


@pytest.mark.parametrize(
    ("name", "text", "content"),
    [
        ("a.csv", "a,b\n", b"a,b\n"),
        ("a.csv", "Köln", "Köln".encode("utf-8-sig")),
        ("a.md", "Köln", "Köln".encode()),
    ],
)
def test_send_file_shares_the_models_text(chat, endpoint, name, text, content):
    endpoint.script = [calls(("send_file", {"name": name, "text": text}))]
    assert chat.say("as a file, please").files == [File(name, content)]


@pytest.mark.anyio
async def test_a_model_that_takes_no_tools_answers_without_them(endpoint):
    endpoint.usual = lambda body: (
        refuses(400, "small does not support tools") if "tools" in body else says("Hi.")
    )
    async with running(endpoint.options | {"builtin": list(NAMES)}) as agent:
        assert (await ask(agent, room="ops"))[-1] == "Hi."
        assert "FAIL" not in [finding.verdict async for finding in agent.checkup()]


@pytest.mark.anyio
async def test_none_is_offered_outside_a_room(endpoint):
    async with running(endpoint.options | {"builtin": list(NAMES)}) as agent:
        await ask(agent, channel="api")
    assert not {"read_room", "send_file"} & set(endpoint.tools)
