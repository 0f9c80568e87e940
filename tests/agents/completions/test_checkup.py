"""What `doctor` and `status` say of a model."""

import anyio
import pytest

from talkbridge import Finding
from talkbridge.agents.builtin.source import BuiltinTools
from talkbridge.agents.completions import monitor
from talkbridge.agents.completions.checkup import check_tools
from talkbridge.sdk.agent import AgentSettings
from tests.support.doubles.endpoint import Endpoint, Raw, calls, refuses, running, says
from tests.support.saying import saying

pytestmark = pytest.mark.anyio

UNREACHABLE = saying("model_server.unreachable")


@pytest.fixture
def touch(tmp_path):
    return {"commands": {"touch": {"run": ["touch", str(tmp_path / "ran")], "approval": "free"}}}


async def findings(options, about="the model small"):
    async with running(options) as agent:
        return [finding async for finding in agent.checkup() if about in finding.text]


def test_a_tool_that_changes_the_askers_nextcloud_is_not_called_free():
    builtin = BuiltinTools(["reminders"], AgentSettings(as_asker=["files"]), has_room_context=False)
    assert [finding.text for finding in check_tools([builtin])][:2] == [
        "builtin, free: remind, search_files, list_folder, read_file",
        "builtin, approved by the asker: save_file",
    ]


async def test_it_reaches_the_model():
    with Endpoint() as endpoint:
        assert await findings(endpoint.options) == [Finding("ok", "the model small answers")]
        endpoint.script = [refuses(404, "no such model")]
        [unknown] = await findings(endpoint.options)
    [closed] = await findings(endpoint.options)
    assert (unknown.verdict, unknown.text.endswith("no such model")) == ("FAIL", True)
    assert (closed.verdict, UNREACHABLE in closed.text) == ("FAIL", True)


@pytest.mark.parametrize(
    ("answer", "verdict", "words"),
    [
        (calls("report_ready"), "ok", "can call a tool"),
        (calls("touch"), "ok", "can call a tool"),
        (says("I am ready."), "note", "did not call a tool"),
        (says('<tool_call>{"name": "touch"}'), "FAIL", saying("model.call_as_text")),
        (refuses(400, "library/tiny does not support tools"), "FAIL", saying("model_server.no_tools")),
        (refuses(400, "no schema for k3y-k3y"), "FAIL", "no schema for [key]"),
    ],
)
async def test_it_sends_the_real_tools_and_runs_none(endpoint, touch, tmp_path, answer, verdict, words):
    endpoint.usual = lambda _: answer
    [finding] = await findings(endpoint.options | touch | {"system": "Be kind.", "api_key": "k3y-k3y"})
    assert (finding.verdict, words in finding.text) == (verdict, True)
    assert "touch" in endpoint.tools
    assert endpoint.sent[0][1].startswith("Be kind.")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("entry", "options", "verdict", "words"),
    [
        ({"id": "small:latest"}, {}, "note", ["4,096", "OLLAMA_CONTEXT_LENGTH"]),
        ({"id": "small:latest"}, {"context_window": 32768}, "note", ["4,096"]),
        ({"id": "x.gguf", "meta": {"n_ctx": 2048, "n_ctx_train": 8192}}, {}, "note", ["2,048", "--ctx-size"]),
        ({"id": "small", "max_model_len": 32768}, {}, "ok", ["32,768"]),
        ({"id": "small", "context_length": 200000}, {"context_window": 20000}, "ok", ["20,000"]),
        ({"id": "small", "context_length": None}, {}, "note", ["`context_window`"]),
    ],
)
async def test_it_gives_the_real_window(endpoint, entry, options, verdict, words):
    endpoint.listing = Raw({"data": [entry]})
    endpoint.pages["/api/ps"] = Raw({"models": [{"name": "small:latest", "context_length": 4096}]})
    [finding] = await findings(endpoint.options | options, "window")
    assert finding.verdict == verdict
    assert all(word in finding.text for word in words)


async def test_a_stopped_server_is_a_fault_until_it_is_back(monkeypatch):
    monkeypatch.setattr(monitor, "LOOK_EVERY", 0.01)

    async def until_faults(expected):
        with anyio.fail_after(20):
            while agent.faults() != expected:  # noqa: ASYNC110 - `faults` is polled, as the worker does
                await anyio.sleep(monitor.LOOK_EVERY)

    with Endpoint() as stopped:
        pass
    async with running(stopped.options) as agent:
        await until_faults([UNREACHABLE])
        with Endpoint(stopped.server_port) as endpoint:
            endpoint.listing = refuses(503, "Loading model")
            await until_faults([saying("server_status.http_503", server=saying("model_server.name"))])
            endpoint.listing = refuses(404, "it lists no models")
            await until_faults([])
        await until_faults([UNREACHABLE])
