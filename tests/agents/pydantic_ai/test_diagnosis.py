"""A refusal gives its cause to the person, and the server's own words to the admin alone."""

import pytest
from pydantic_ai import ModelHTTPError

from talkbridge.agents import openai
from talkbridge.agents.pydantic_ai.diagnosis import Diagnosis
from tests.support.doubles.endpoint import refuses
from tests.support.saying import failure, saying


def diagnosis(status, message):
    return Diagnosis.of(ModelHTTPError(status, "small", {"message": message}))


@pytest.mark.parametrize(
    ("status", "message", "reason", "remedy"),
    [
        (429, "Request too large for m on tokens per min", "model_server.too_long", "send less"),
        (429, "Too many tokens per minute", "server_status.http_429", "wait"),
        (429, "You exceeded your quota: insufficient_quota", "server_status.http_402", "none"),
        (400, "API key not valid. Please pass a valid API key.", "server_status.http_401", "none"),
        (400, "Incorrect API key provided: xa***12", "server_status.http_401", "none"),
        (400, "Your credit balance is too low", "server_status.http_402", "none"),
        (400, "library/tiny:latest does not support tools", "model_server.no_tools", "none"),
        (500, "tools param requires --jinja flag", "model_server.no_tools", "none"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice', "model_server.no_tools", "none"),
        (404, "No endpoints found that support tool use", "model_server.no_tools", "none"),
        (400, "Invalid schema for function 'disk'", "server_status.other", "vary"),
    ],
)
def test_the_cause_is_found_whatever_the_status(status, message, reason, remedy):
    found = diagnosis(status, message)
    assert (found.reason.reason, found.remedy) == (reason, remedy)


@pytest.mark.parametrize("key", ["hunter2", "sk-or-abc", "hun***r2", "a1" * 20])
def test_no_key_is_left_in_the_servers_words(key):
    assert diagnosis(400, f"no model for {key} here").words(["hunter2", ""]) == "no model for [key] here"


def test_the_servers_words_are_stored_for_the_admin_and_neither_posted_nor_logged(harness, endpoint, capfd):
    endpoint.usual = lambda _: refuses(400, "unknown field zebra, with hunter2")
    (harness.folder / "key").write_text("hunter2")
    harness.start(openai, options=endpoint.options | {"api_key_file": "key"})
    answer = harness.ask(harness.bob, "hello").text
    refused = saying("server_status.other", server=saying("model_server.name"), status=400)
    assert answer.startswith(failure(refused))
    assert harness.wait_for_store(lambda store: store.tasks.get(1).error).endswith(
        "unknown field zebra, with [key]"
    )
    assert "zebra" not in answer + "".join(capfd.readouterr())
