"""`talkbridge.agents:openai` with no tools, against a scripted endpoint."""

import subprocess
import sys

import pytest

from talkbridge.agents import openai
from talkbridge.config import ConfigError
from tests.support.doubles.endpoint import Endpoint, Raw, ask, calls, running


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


def test_it_sends_the_system_prompt_the_history_and_the_key(dialogue, endpoint):
    chat = dialogue(openai, options=endpoint.options | {"system": "Be kind.", "api_key": "k3y"})
    assert chat.say("France?").reply == "Finished."
    chat.say("Sure?")
    assert endpoint.sent == [
        ("system", "Be kind."),
        ("user", "France?"),
        ("assistant", "Finished."),
        ("user", "Sure?"),
    ]
    assert endpoint.bodies[-1].keys() == {"model", "messages", "stream"}
    assert endpoint.requests[-1].headers["Authorization"] == "Bearer k3y"


@pytest.mark.anyio
async def test_with_no_tools_it_needs_no_approvers_and_may_be_repeated(endpoint):
    async with running(endpoint.options) as agent:
        assert (agent.actions, agent.repeatable, agent.serial) == ([], True, True)


@pytest.mark.anyio
async def test_a_driver_gets_a_short_spoken_answer(endpoint):
    async with running(endpoint.options | {"system": "Be kind."}) as agent:
        await ask(agent, context={"driving": True})
    [(role, system), _] = endpoint.sent
    assert role == "system"
    assert system.startswith("Be kind.")
    assert "read aloud" in system


@pytest.mark.anyio
async def test_nothing_of_the_environment_is_used(endpoint, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "hunter2")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: hunter2\nAuthorization: hunter2")
    with Endpoint() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        async with running(endpoint.options) as agent:
            await ask(agent)
    assert endpoint.bodies
    for request in endpoint.requests:
        assert "Authorization" not in request.headers
        assert "hunter2" not in str(request.headers)


@pytest.mark.anyio
@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/chat/completions", "/v1?api-version=2"])
async def test_the_address_is_taken_as_people_paste_it(endpoint, path):
    async with running(endpoint.options | {"base_url": endpoint.url.removesuffix("/v1") + path}) as agent:
        await ask(agent)
    [post] = [request for request in endpoint.requests if request.command == "POST"]
    assert post.path == "/v1/chat/completions" + path[3:] * ("?" in path)


@pytest.mark.anyio
async def test_settings_reach_the_server_with_their_types(endpoint):
    written = {"temperature": "0.2", "max_tokens": "50", "stop": ["1"], "reasoning_effort": "none"}
    async with running(endpoint.options | {"settings": written | {"extra": {"think": "False"}}}) as agent:
        await ask(agent)
    typed = written | {"temperature": 0.2, "max_tokens": 50, "extra": {"think": False}}
    assert {name: endpoint.bodies[-1][name] for name in typed} == typed


@pytest.mark.anyio
async def test_a_small_servers_bare_answer_is_enough(endpoint):
    endpoint.script = [Raw({"choices": [{"message": {"content": "Paris."}}], "usage": {"prompt_tokens": 1}})]
    async with running(endpoint.options) as agent:
        assert (await ask(agent))[-1] == "Paris."


@pytest.mark.parametrize(
    "wrong",
    [
        {"base_url": "localhost:11434"},
        {"api_key": "hunter2\nmore"},
        {"settings": {"stream": "true"}},
        {"mcp": {"git": {}}},
        {"mcp": {"git": {"command": ["git"], "token": "hunter2"}}},
        {"mcp": {"git": {"command": ["git"], "tools": {"git_log": "fre"}}}},
    ],
)
def test_bad_options_are_refused_at_start(dialogue, endpoint, wrong):
    with pytest.raises(ConfigError, match=next(iter(wrong))) as error:
        dialogue(openai, options=endpoint.options | wrong)
    assert "hunter2" not in str(error.value)


@pytest.mark.slow
def test_the_libraries_are_imported_only_when_they_are_needed():
    code = """
import sys
from talkbridge.agents import openai, runbooks, sample
assert not {"pydantic_ai", "openai", "mcp", "httpx2", "pypdf"} & sys.modules.keys()
openai.build(openai.options(base_url="http://127.0.0.1:9", model="m"))
assert not {"mcp", "fastmcp", "pypdf"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("approval", ["free", "routine"])
def test_signed_reasoning_goes_back_with_its_call(dialogue, endpoint, approval):
    details = [{"type": "reasoning.encrypted", "data": "c2lnbmVk", "index": 0}]
    endpoint.script = [calls("disk")]
    endpoint.script[0].body["choices"][0]["message"]["reasoning_details"] = details
    commands = {"disk": {"run": ["true"], "approval": approval}}
    chat = dialogue(openai, options=endpoint.options | {"commands": commands})
    chat.say("full?")
    if approval != "free":
        chat.approve()
    [called] = [message for message in endpoint.bodies[1]["messages"] if message.get("tool_calls")]
    assert called["reasoning_details"] == details
