"""What model servers really send, and what the person gets. Each case runs for both model agents."""

import pydantic_ai
import pytest
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from talkbridge import Turn, Usage
from talkbridge.agents.pydantic_ai import responses, wrap
from talkbridge.agents.pydantic_ai.prompt_limits import LEFT_OUT
from talkbridge.agents.pydantic_ai.thoughts import without_thoughts
from tests.support.doubles.endpoint import Raw, ask, calls, refuses, running, says
from tests.support.saying import failure, saying

pytestmark = pytest.mark.anyio

HISTORY = [Turn(role, text) for text in "abcd" for role in ("user", "agent")]


@pytest.fixture(params=["yaml", "wrap"])
async def agent(request, endpoint):
    if request.param == "yaml":
        async with running(endpoint.options | {"system": "Be kind."}) as built:
            yield built
        return
    async with AsyncOpenAI(base_url=endpoint.url, api_key="k", max_retries=0) as client:
        model = OpenAIChatModel("small", provider=OpenAIProvider(openai_client=client))
        yield wrap(pydantic_ai.Agent(model, system_prompt="Be kind."))


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waited = []

    async def sleep(seconds):
        waited.append(seconds)

    monkeypatch.setattr(responses, "sleep", sleep)
    return waited


async def reply(agent, text="hunter2?", **request):
    return (await ask(agent, text, **request))[-1]


@pytest.mark.parametrize(
    "overflow",
    [
        refuses(500, "Context size has been exceeded."),
        refuses(400, "n_keep (900) >= n_ctx (512)"),
        refuses(400, "The prompt is longer than the maximum model length"),
        refuses(422, "Eingabe zu lang"),
        refuses(200, "out of room"),
        says(""),
        says(None, "length"),
    ],
)
async def test_a_chat_that_outgrows_the_model_loses_its_oldest_turns(agent, endpoint, overflow):
    endpoint.usual = lambda body: (
        overflow if any(m["content"].endswith("b") for m in body["messages"]) else says("Fine.")
    )
    assert await reply(agent, "e", history=HISTORY) == "Fine."
    asked = [text for role, text in endpoint.sent if role == "user"]
    assert [text[-1] for text in asked] == ["c", "d", "e"]
    assert LEFT_OUT in asked[0]
    assert endpoint.sent[0][1].startswith("Be kind.")


async def test_with_no_history_left_data_is_cut_but_never_the_request(agent, endpoint):
    endpoint.usual = lambda body: refuses(413, "") if len(str(body)) > 3500 else says("Fine.")
    answer = await reply(agent, "y" * 900, quote="x" * 9000, history=HISTORY)
    assert answer == saying("model.read_in_part", answer="Fine.")
    [_, (_, prompt)] = endpoint.sent
    assert "is left out.)\n> x" in prompt
    assert prompt.endswith("\n" + "y" * 900)
    assert await reply(agent, "y" * 9000) == failure(saying("model_server.too_long"))


@pytest.mark.parametrize("context", [{}, {"driving": True}])
async def test_a_template_with_no_system_role_is_answered_with_all_its_history(agent, endpoint, context):
    endpoint.usual = lambda body: refuses(400, "?") if "'system'" in str(body) else says("Fine.")
    assert await reply(agent, history=HISTORY, context=context) == "Fine."
    first = endpoint.sent[0][1]
    assert first.startswith("Be kind.")
    assert first.endswith("\n\na")
    assert ("read aloud" in first) == bool(context)
    assert len(endpoint.sent) == 9


@pytest.mark.parametrize(
    ("answer", "heard"),
    [
        (says("<think>hunter2</think>\nParis."), "Paris."),
        (says("hunter2</think>\nParis."), "Paris."),
        (says("Put it between <think> and </think> tags."), "Put it between <think> and </think> tags."),
        (says([{"type": "thinking", "thinking": "hunter2"}, {"type": "text", "text": "Paris."}]), "Paris."),
        (says("Par", "length"), saying("model.answer_cut_by_length", answer="Par")),
        (says("Par", "error"), saying("model.answer_cut_by_error", answer="Par")),
        (says("Par", "content_filter"), saying("model.answer_cut_by_content_filter", answer="Par")),
        (calls("anything", finish="length"), failure(saying("model.call_cut_by_length"))),
        (says("<think>hunter2", "length"), failure(saying("model.only_reasoned"))),
        (says("", "length", reasoning_content="hunter2"), failure(saying("model.only_reasoned"))),
        (says(None, refusal="I cannot help."), failure(saying("model.refused", words="I cannot help."))),
        (says(None), failure(saying("model.empty"))),
        (
            Raw({"error": {"code": 429, "message": "hunter2"}}),
            failure(saying("server_status.http_429", server=saying("model_server.name"))),
        ),
        (Raw({"id": "1", "choices": None}), failure(saying("model_server.no_answer"))),
        (Raw({"choices": None}), failure(saying("model_server.no_answer"))),
        (
            refuses(401, "bad key hunter2"),
            failure(saying("server_status.http_401", server=saying("model_server.name"))),
        ),
        (
            refuses(402, "hunter2"),
            failure(saying("server_status.http_402", server=saying("model_server.name"))),
        ),
        (refuses(403, "hunter2 was flagged"), failure(saying("model_server.flagged"))),
        (
            refuses(404, "hunter2"),
            failure(saying("server_status.http_404", server=saying("model_server.name"))),
        ),
        (
            Raw("hunter2", 502),
            failure(saying("server_status.other", server=saying("model_server.name"), status=502)),
        ),
        (Raw("<html>hunter2"), failure(saying("model_server.not_a_completion"))),
    ],
)
async def test_whatever_the_server_sends_gives_one_plain_reply(agent, endpoint, capsys, answer, heard):
    endpoint.usual = lambda _: answer
    said = await reply(agent)
    assert said.startswith(heard)
    assert "hunter2" not in said + capsys.readouterr().err


@pytest.mark.parametrize(
    ("call_id", "arguments", "printed"),
    [("0", '{"x": "b"}', "b"), (None, '{"x": "b"}', "b"), ("", {"x": "b"}, "b"), ("", None, "a")],
)
async def test_tool_calls_in_a_loose_form_are_made(endpoint, call_id, arguments, printed):
    echo = {
        "run": ["echo", "{x}"],
        "args": {"x": {"choices": ["a", "b"], "default": "a"}},
        "approval": "free",
    }
    call = {"id": call_id, "type": "function", "function": {"name": "echo", "arguments": arguments}}
    endpoint.script = [says(None, "tool_calls", tool_calls=[call, call])]
    async with running(endpoint.options | {"commands": {"echo": echo}}) as agent:
        assert await reply(agent) == "Finished."
    assert endpoint.results == [printed, printed]


async def test_a_server_that_will_be_ready_is_waited_for(agent, endpoint, waits):
    endpoint.script = [refuses(429, "slow down", Retry_After=2), *[refuses(503, "Loading model")] * 5]
    assert await reply(agent) == "Finished."
    assert (waits[0], len(waits)) == (2, 6)


async def test_one_that_asks_for_too_long_a_wait_fails_at_once(agent, endpoint, waits):
    endpoint.script = [refuses(429, "slow down", Retry_After=3600)]
    assert saying("server_status.http_429", server=saying("model_server.name")) in await reply(agent)
    assert waits == []


async def test_a_model_that_takes_minutes_to_load_is_waited_for_but_not_for_ever(endpoint, waits):
    endpoint.usual = lambda _: refuses(503, "Loading model")
    async with running(endpoint.options) as agent:
        assert saying("server_status.http_503", server=saying("model_server.name")) in await reply(agent)
    assert responses.LONGEST_WAIT - 10 < sum(waits) <= responses.LONGEST_WAIT


async def test_tokens_are_counted_even_for_a_failure(agent, endpoint):
    endpoint.script = [says(None, refusal="No.")]
    assert (await ask(agent))[0] == Usage(model="small", input_tokens=12, output_tokens=3)


@pytest.mark.parametrize(
    "text",
    [
        "<thinking>hm</thinking>Paris.",
        "\n[THINK]hm[/THINK]Paris.",
        "<seed:think>hm</seed:think>\n\nParis.",
        "◁think▷hm◁/think▷Paris.",
        "<|channel>thought\nhm<channel|>Paris.",
        "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>Paris.<|return|>",
        "analysisThe user asks.assistantfinalParis.",
        "<|START_THINKING|>hm<|END_THINKING|><|START_RESPONSE|>Paris.<|END_RESPONSE|>",
        "<think>hm</think>\n<answer>\nParis.\n</answer>",
        "<think>they mention the </think> tag, and `</think>`.</think>Paris.",
        "<think>an odd ` mark</think> Paris.",
        "<think>one</think><think>two</think>Paris.",
        "hm.\n</think>\n\nParis.",
        "hm. </think>\nParis.",
        "hm[/THINK]Paris.",
        "hm<channel|>Paris.",
    ],
)
def test_reasoning_is_left_out(text):
    assert without_thoughts(text) == ("Paris.", True)


@pytest.mark.parametrize(
    "text",
    [
        "The tag </think> ends the reasoning.",
        "It ends with </think>\nThen comes the answer.",
        "It ends with `</think>`.",
        'Look for "</think>" in it.',
        "Strip **</think>** first.",
        "The closing tag is **</think>**.",
        "The closing tag is **</think>**",
        "</think> is the closing tag.",
        "<think> is the opening tag.",
        "<think> and </think> are the tags.",
        "Like so:\n```\nhm\n</think>\nParis.\n```",
        "It writes <think>hm</think>\nand then answers.",
        "<answer>42</answer>",
    ],
)
def test_an_answer_that_mentions_a_marker_is_kept(text):
    assert without_thoughts(text) == (text, False)
