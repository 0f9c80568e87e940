"""A tool call that the model writes as text is never the answer."""

import pytest

from talkbridge.agents.pydantic_ai.text_calls import is_written_call
from tests.support.doubles.endpoint import ask, calls, running, says
from tests.support.saying import failure, saying

CALL = '{"name": "disk", "arguments": {}}'
DISK = {"commands": {"disk": {"run": ["echo", "80% full"], "approval": "free"}}}


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"[{CALL}]",
        f"I will look:\n```json\n{CALL}\n```",
        f"Let me check. <tool_call>\n{CALL}\n</tool_call>",
        "<tool_call>[]</tool_call>",
        '{"name": "made_up", "arguments": {"all": true}}',
        '{"type": "function", "name": "disk", "parameters": {}}',
        "[TOOL_CALLS]disk[ARGS]{}",
        "<function=disk></function>",
        "<|tool_call_start|>[disk()]<|tool_call_end|>",
    ],
)
def test_a_written_call_is_recognised(text):
    assert is_written_call(text, ["disk"])


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "disk", "size": 80}',
        '{"name": "Alice", "parameters": {"age": 30}}',
        "Qwen puts a call after the <tool_call> tag.",
        "It looks like `<tool_call>{...}</tool_call>`.",
        "The disk tool takes no arguments.",
    ],
)
def test_an_answer_that_only_resembles_one_is_kept(text):
    assert not is_written_call(text, ["disk"])


@pytest.mark.anyio
async def test_the_model_gets_one_more_try(endpoint):
    endpoint.script = [says(CALL), calls("disk")]
    async with running(endpoint.options | DISK) as agent:
        assert (await ask(agent))[-1] == "Finished."
        assert endpoint.results == ["80% full"]
        endpoint.usual = lambda _: says(CALL)
        assert (await ask(agent))[-1] == failure(saying("model.call_as_text"))
    assert len(endpoint.bodies) == 5
