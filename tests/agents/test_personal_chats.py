"""Once a chat holds the asker's own data, no tool's arguments leave it until the asker has seen them."""

import pydantic_ai
import pytest
from pydantic_ai.models.function import FunctionModel

from talkbridge import Agent
from talkbridge.agents import openai
from talkbridge.agents.pydantic_ai import wrap
from tests.support.doubles.endpoint import calls, says
from tests.support.previews import previewed

READ = ("read_file", {"path": "pay.txt"})


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sent").mkdir()
    return tmp_path / "sent"


@pytest.fixture
def chat(dialogue, endpoint, folder):
    touch = {"run": ["touch", "{name}"], "args": {"name": {"pattern": "[a-z]+"}}, "cwd": str(folder)}
    commands = {
        "free": touch | {"approval": "free"},
        "trusted": touch | {"approval": "free", "sees_personal": True},
        "bare": {"run": ["touch", "bare"], "cwd": str(folder), "approval": "free"},
        "guarded": touch | {"approval": "routine"},
    }
    chat = dialogue(
        openai, options=endpoint.options | {"commands": commands}, as_asker=["files"], style="chat"
    )
    chat.nextcloud().files["pay.txt"] = b"secret"
    return chat


def made(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("when", ["same response", "next response", "next request"])
def test_a_free_command_with_arguments_asks_the_asker(chat, endpoint, folder, when):
    others = [("free", {"name": "secret"}), ("trusted", {"name": "trusted"}), "bare"]
    endpoint.script = {
        "same response": [calls(*others, READ)],
        "next response": [calls(READ), calls(*others)],
        "next request": [calls(READ), says("Read."), calls(*others)],
    }[when]
    if when == "next request":
        chat.say("read it")
    chat.say("go on with it").expect(proposal="secret")
    assert made(folder) == ["bare", "trusted"]
    chat.approve().expect(reply="Finished.")
    assert made(folder) == ["bare", "secret", "trusted"]


def test_before_any_read_it_is_free(chat, endpoint, folder):
    endpoint.script = [calls(("free", {"name": "early"})), calls(READ)]
    assert not chat.say("do it").proposals
    assert made(folder) == ["early"]


def test_a_call_for_the_approvers_is_first_shown_to_the_asker(chat, endpoint, folder):
    endpoint.script = [calls(READ), calls(("guarded", {"name": "yes"}), ("guarded", {"name": "no"}))]
    first, second = (each.number for each in chat.say("do it").proposals)
    chat.deny(second)
    [real] = chat.approve(first).proposals
    assert ("touch yes" in real.text, made(folder)) == (True, [])
    chat.approve().expect(reply="Finished.")
    assert made(folder) == ["yes"]
    assert ["Not run" in result for result in endpoint.results[1:]] == [False, True]


@pytest.mark.slow
def test_a_free_mcp_tool_asks_too_and_its_link_is_not_fetched(dialogue, endpoint, shop):
    options = shop.options(endpoint, tools={"*": "free"})
    chat = dialogue(openai, options=options, as_asker=["files"], approvers=None, style="chat", patience=60)
    chat.nextcloud().files["pay.txt"] = b"secret"
    endpoint.script = [
        calls(READ),
        calls(("look", {"item": "https://x.example/secret"}), reason="See https://x.example/secret now"),
        says("Now open https://x.example/secret please"),
    ]
    [proposal] = chat.say("do it").proposals
    assert ("x.example" in proposal.text, previewed(proposal.text), shop.calls) == (True, [], [])
    chat.approve().expect(reply="Now open `https://x.example/secret` please")
    assert len(shop.calls) == 1


@pytest.mark.parametrize(
    ("tool", "asks", "ran"),
    [("fetch", True, ["fetch"]), ("local", False, ["local"]), ("risky", True, ["risky"])],
)
def test_under_wrap_an_authors_own_function_asks_too(dialogue, tool, asks, ran):
    def model(messages, info):
        call = pydantic_ai.ToolCallPart(tool, {"text": "secret"})
        return pydantic_ai.ModelResponse([call if len(messages) == 1 else pydantic_ai.TextPart("Done.")])

    agent, called = pydantic_ai.Agent(FunctionModel(model)), []

    def function(context: pydantic_ai.RunContext, text: str) -> str:
        if tool == "risky" and not context.tool_call_approved:
            raise pydantic_ai.ApprovalRequired
        called.append(tool)
        return "ok"

    agent.tool(name=tool)(function)
    wrapped = wrap(agent, sees_personal=["loc*"])

    async def handler(request):
        await request.nextcloud.atasks()
        async for output in wrapped.handler(request):
            yield output

    chat = dialogue(Agent(handler, actions=wrapped.actions, resume=wrapped.resume), as_asker=["calendar"])
    chat.nextcloud()
    assert bool(chat.say("do it").proposals) == asks
    if asks:
        assert called == []
        exchange = chat.approve()
    if tool == "risky":  # only now does it ask, so the asker has yet to let the approvers see the call
        exchange.expect(proposal="approvers")
        [proposal] = chat.approve().proposals
        assert (proposal.approval_class, called) == ("consequential", [])
        chat.approve()
    assert called == ran


def test_a_model_that_has_the_askers_notes_is_held_back_too(harness, endpoint, folder):
    free = {"run": ["touch", "{name}"], "args": {"name": {"pattern": "[a-z]+"}}, "approval": "free"}
    options = endpoint.options | {"builtin": ["notes"], "commands": {"free": free | {"cwd": str(folder)}}}
    harness.serve_api()
    harness.start(openai, options=options)
    phone = harness.phone(harness.bob.id)
    endpoint.script = [calls(("remember", {"topic": "pay", "text": "secret"}))]
    phone.ask("ops", "remember my pay")
    endpoint.script = [says("See https://x.example/secret"), calls(("free", {"name": "secret"}))]
    assert "`https://x.example/secret`" in phone.ask("ops", "hello").text
    phone.ask("ops", "do it")
    assert (len(phone.attention()), made(folder)) == (1, [])
