"""`talkbridge.agents:openai`, against a mocked endpoint."""

import json
import subprocess
import sys

import httpx
import pytest

from talkbridge.agents import openai
from talkbridge.agents.completions import Options
from talkbridge.config import ConfigError

OPTIONS = {"base_url": "http://127.0.0.1:9/v1", "model": "small"}
TOO_LONG = {"error": {"message": "the request exceeds the available context size"}}


def says(text, finish="stop"):
    return httpx.Response(200, json={"choices": [{"message": {"content": text}, "finish_reason": finish}]})


def sent(route):
    return [(one["role"], one["content"]) for one in json.loads(route.calls.last.request.content)["messages"]]


@pytest.fixture
def endpoint(respx_mock):
    return respx_mock.post("http://127.0.0.1:9/v1/chat/completions").mock(says("Paris."))


def test_it_sends_the_system_prompt_the_history_and_the_key(dialogue, endpoint):
    chat = dialogue(openai, options=OPTIONS | {"system": "Be kind.", "api_key": "k3y"})
    assert chat.say("France?").reply == "Paris."
    chat.say("Sure?", quote="a\nb", files={"map.png": b""})
    assert sent(endpoint) == [
        ("system", "Be kind."),
        ("user", "France?"),
        ("assistant", "Paris."),
        ("user", "> a\n> b\n\nSure?\n\n(Attached, but you cannot open it: map.png)"),
    ]
    assert endpoint.calls.last.request.headers["Authorization"] == "Bearer k3y"


def test_a_driver_gets_a_short_spoken_answer(dialogue, endpoint):
    dialogue(openai, options=OPTIONS).say("France?", context={"driving": True})
    assert "read aloud" in sent(endpoint)[0][1]
    assert "Authorization" not in endpoint.calls.last.request.headers


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_the_address_is_taken_as_people_paste_it(path):
    assert Options(base_url=f"http://127.0.0.1:9{path}", model="m").url.path == "/v1/chat/completions"


@pytest.mark.parametrize("wrong", [{"base_url": "localhost:11434"}, {"api_key": "hunter2\nmore"}])
def test_bad_options_are_refused_at_start(dialogue, wrong):
    with pytest.raises(ConfigError, match=next(iter(wrong))) as error:
        dialogue(openai, options=OPTIONS | wrong)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("answer", "heard"),
    [
        (says("<think>hunter2</think>\nParis."), "Paris."),
        (says("hunter2</think>\nParis."), "Paris."),
        (says("Par", "length"), "Par… (cut off"),
        (says(None), "Failed: the model gave an empty answer."),
        (httpx.Response(401, text="bad key hunter2"), "Failed: the model's server refused the API key."),
        (httpx.Response(404), "no such model"),
        (httpx.Response(502, text="hunter2"), "status 502"),
        (httpx.Response(400, json=TOO_LONG), "too long for the model"),
        (httpx.Response(200, text="<html>hunter2"), "did not answer with a chat completion"),
        (httpx.ConnectError("refused"), "cannot be reached"),
    ],
)
def test_whatever_the_endpoint_does_gives_one_plain_reply(dialogue, endpoint, capsys, answer, heard):
    endpoint.side_effect = [answer]
    said = dialogue(openai, options=OPTIONS).say("hunter2?").expect(heard)
    assert "hunter2" not in said.reply + capsys.readouterr().err


def test_a_chat_that_outgrows_the_model_forgets_its_oldest_turns(dialogue, endpoint):
    chat = dialogue(openai, options=OPTIONS)
    for text in "abcd":
        chat.say(text)
    endpoint.side_effect = [httpx.Response(400, json=TOO_LONG), says("Fine.")]
    chat.say("e").expect("Fine.")
    assert [text for role, text in sent(endpoint) if role == "user"] == ["c", "d", "e"]


def test_it_needs_no_extra():
    code = "import sys, talkbridge.agents; sys.exit('pydantic_ai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
