"""MCP servers from YAML: levels, results, secrets and faults. The agent is called directly."""

import os
import signal
import socket
import subprocess
import sys

import anyio
import pytest

from talkbridge import Failed, File, Proposal, Step, ToolUse, Unknown
from talkbridge.agents.mcp import connection, tools
from talkbridge.agents.mcp.options import ServerOptions
from talkbridge.agents.pydantic_ai.guard import MOST_CALLS
from talkbridge.agents.pydantic_ai.results import LONGEST_RESULT
from tests.support.doubles.endpoint import ask, calls, running
from tests.support.saying import regex, saying

pytestmark = pytest.mark.anyio

ALL_FREE = {"*": "free"}

# Go writes null for an empty map or list. The SDK's own server would leave those out.
CHANGING = """
import json, sys
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
listings = 0
for request in map(json.loads, sys.stdin):
    if request["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}
        send(id=request["id"], result={"protocolVersion": "2025-06-18", **about})
    elif request["method"] == "tools/list":
        listings += 1
        send(id=request["id"], result={"tools": [{"name": f"listing_{listings}", "inputSchema": {}}]})
    elif request["method"] == "tools/call":
        send(method="notifications/tools/list_changed")
        send(id=request["id"], result={"content": []})
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "no such method"})
"""
WITH_NULLS = """
import json, sys
schema = {"type": "object", "properties": None, "required": None}
about = {"name": "go", "version": "1"}
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
    "tools/list": {"tools": [{"name": "sync", "inputSchema": schema}]},
}
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        result = results.get(asked["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


async def use(agent, endpoint, kind, *made):
    """The outputs of one kind, when the model makes these calls."""
    endpoint.script = [calls(*made)]
    return [output for output in await ask(agent) if isinstance(output, kind)]


async def findings(agent):
    return [f"{finding.verdict} {finding.text}" async for finding in agent.checkup()]


@pytest.mark.parametrize(
    ("named", "trust", "hints", "level"),
    [
        ({}, False, {}, "consequential"),
        ({}, False, {"read_only": True}, "consequential"),
        ({}, True, {"read_only": True}, "free"),
        ({}, False, {"destructive": True}, "destructive"),
        ({}, True, {"read_only": True, "destructive": True}, "destructive"),
        ({"git_log": "routine"}, True, {"destructive": True}, "routine"),
        ({"git_*": "routine"}, True, {"read_only": True}, "routine"),
        ({"*": "hidden", "git_log": "free"}, False, {}, "free"),
        ({"git_*": "free", "*_log": "destructive", "*": "routine"}, False, {}, "destructive"),
        ({"git_l*": "free", "*": "hidden"}, False, {}, "hidden"),
        ({"GIT_LOG": "free", "git": "free"}, False, {}, "consequential"),
    ],
)
def test_a_tools_level(named, trust, hints, level):
    options = ServerOptions(command=["git"], tools=named, trust_hints=trust)
    assert options.level("git_log", **hints) == level
    assert level in options.possible_levels() | {"free"}


@pytest.mark.slow
async def test_only_free_tools_run_and_the_checkup_lists_them_all(endpoint, shop):
    named = {"look": "free", "buy": "routine", "e*": "hidden", "loook": "free"}
    async with running(shop.options(endpoint, tools=named)) as agent:
        made = ["look", ("buy", {"item": "tea"}), "burn", "fail", "env", "buy"]
        outputs = await use(agent, endpoint, object, *made)
        found = await findings(agent)
    assert shop.calls == ["look"]
    using = saying("model_tool.using", tool="look")
    assert [output for output in outputs if isinstance(output, Step)] == [Step(using)]
    actions = [output.action for output in outputs if isinstance(output, Proposal)]
    assert [(action.target, action.tool, action.arguments, action.approval_class) for action in actions] == [
        ("shop", "buy", {"item": "tea", "count": 1}, "routine"),
        ("shop", "burn", {}, "destructive"),
        ("shop", "fail", {}, "consequential"),
    ]
    assert "'env'" not in str(endpoint.bodies[0])
    assert "FAIL shop has no tool `loook`; did you mean `look`?" in found
    assert {"ok shop, free: look", "ok shop, hidden: essay, env", "ok shop, destructive: burn"} <= set(found)
    assert "characters of tool definitions, for 7 in all" in str(found)


@pytest.mark.slow
async def test_a_repository_that_git_refuses_gets_the_line_that_allows_it(endpoint, shop):
    await anyio.run_process(["git", "init", "--quiet", shop.folder])
    shop.command.insert(1, "-Xgit")  # a name with git in it, which Python ignores
    shop.become("refused")
    as_if_roots = {
        "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1",
        "GIT_CONFIG_NOSYSTEM": "1",
        "HOME": str(shop.folder),
    }
    async with running(shop.options(endpoint, tools=ALL_FREE, env=as_if_roots)) as agent:
        await use(agent, endpoint, object, "fail")
        assert "--system --add safe.directory /srv/a.git`" in str(endpoint.bodies[-1])
        [failure] = [one for one in await findings(agent) if one.startswith("FAIL")]
    assert f"--system --add safe.directory {shop.folder}`" in failure


@pytest.mark.slow
async def test_results_are_bounded_and_files_go_to_the_room(endpoint, shop):
    async with running(shop.options(endpoint, tools=ALL_FREE)) as agent:
        assert [kind for kind in agent.actions if not kind.asker_decides] == []
        assert await use(agent, endpoint, ToolUse, "fail") == [ToolUse("fail", "no such branch")]
        assert "no such branch" in endpoint.results[0]

        assert len(await use(agent, endpoint, ToolUse, *["look"] * 12)) == MOST_CALLS
        assert ["at most 10 calls" in result for result in endpoint.results] == [False] * 10 + [True] * 2

        await use(agent, endpoint, ToolUse, "essay")
        [essay] = endpoint.results
        assert (len(essay), essay[0], essay[-1]) == (LONGEST_RESULT, "a", "z")
        assert "the middle of these 100,000 characters is left out" in essay

        picture, bill = await use(agent, endpoint, File, "picture")
        assert (picture.name[-4:], picture.data, bill) == (".png", b"PNG", File("My bill.pdf", b"PDF"))
        assert "My bill.pdf cannot reach the user here" in endpoint.results[0]
        assert "not sent" not in str(endpoint.bodies[-1])


@pytest.mark.slow
async def test_a_secret_reaches_only_its_server_and_equal_names_are_told_apart(endpoint, shop, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "hunter3")
    options = shop.options(
        endpoint, tools=ALL_FREE, env={"HOST": "h"}, env_files={"KEY": {"path": "key", "value": "hunter2"}}
    )
    options["mcp"]["mall"] = {
        "command": shop.command,
        "tools": {"*": "hidden", "env": "free", "picture": "free"},
    }
    async with running(options | {"vision": True}) as agent:
        await use(agent, endpoint, ToolUse, "shop_env", "mall_env", "mall_picture")
    ours, theirs, _ = endpoint.results
    assert "'KEY': 'hunter2'" in ours
    assert "'HOST': 'h'" in ours
    assert "hunter2" not in theirs
    assert "hunter3" not in ours + theirs


@pytest.mark.slow
async def test_a_proposal_is_bound_to_the_server_the_schema_and_the_level(endpoint, shop):
    async with running(shop.options(endpoint)) as agent:
        [proposal] = await use(agent, endpoint, Proposal, ("buy", {"item": "tea"}))
        action = proposal.action
        shop.become("bulk")
        with pytest.raises(Failed, match=regex(saying("mcp.changed", server="shop"))):
            await action.check()
        with pytest.raises(Failed, match=regex(saying("mcp.changed", server="shop"))):
            await action.run()
        shop.become("more")
        assert await action.check()
        await ask(agent)
        assert "new" in endpoint.tools
    changes = {"mcp.changed": {"env": {"SHOP": "another"}}, "mcp.tool_gone": {"tools": {"buy": "hidden"}}}
    for reason, change in changes.items():
        async with running(shop.options(endpoint, **change)) as agent:
            [kind] = [kind for kind in agent.actions if kind.__name__ == type(action).__name__]
            with pytest.raises(Failed, match=regex(saying(reason, server="shop"))):
                await kind(**dict(action)).check()
    assert shop.calls == []


async def test_a_tool_whose_schema_has_nulls_is_proposed(endpoint, shop):
    async with running(shop.options(endpoint, command=[sys.executable, "-c", WITH_NULLS])) as agent:
        [proposal] = await use(agent, endpoint, Proposal, "sync")
    assert (proposal.action.tool, proposal.action.arguments) == ("sync", {})


async def test_the_tools_are_listed_again_when_the_server_says_so_and_not_for_each_request(endpoint, shop):
    command = [sys.executable, "-c", CHANGING]
    async with running(shop.options(endpoint, command=command, tools=ALL_FREE)) as agent:
        for _ in range(2):
            await ask(agent)
            assert list(endpoint.tools) == ["listing_1"]
        await use(agent, endpoint, ToolUse, "listing_1")
        await ask(agent)
        assert "listing_1" not in endpoint.tools


@pytest.mark.slow
async def test_a_server_that_dies_leaves_an_unknown_outcome_and_is_started_again(endpoint, shop):
    async with running(shop.options(endpoint, tools={"look": "free"})) as agent:
        [proposal] = await use(agent, endpoint, Proposal, "die")
        with pytest.raises(
            Unknown, match=regex(saying("mcp.during_call", fault=saying("mcp.fault_closed", server="shop")))
        ):
            await proposal.action.run()
        assert await use(agent, endpoint, ToolUse, "look") == [ToolUse("look")]
        os.kill(shop.pid, signal.SIGKILL)
        # A call to one that is still dying would rightly have an unknown outcome.
        await anyio.to_thread.run_sync(os.waitid, os.P_PID, shop.pid, os.WEXITED | os.WNOWAIT)
        assert await use(agent, endpoint, ToolUse, "look") == [ToolUse("look")]
        assert (shop.calls, agent.faults()) == (["die", "look", "look"], [])
    with pytest.raises(ProcessLookupError):
        os.kill(shop.pid, 0)


@pytest.mark.slow
async def test_a_server_that_hangs_holds_up_only_its_own_calls(endpoint, shop, monkeypatch):
    async with running(shop.options(endpoint, tools=ALL_FREE, timeout=0.05)) as agent:
        [hung] = await use(agent, endpoint, ToolUse, "hang")
        assert "Outcome unknown: " + saying("mcp.timed_out", server="shop", seconds=0.05) in hung.error
        shop.become("deaf")
        monkeypatch.setattr(tools, "LIST_WAIT", 0.05)
        monkeypatch.setattr(tools, "CHECKUP_WAIT", 0.05)
        monkeypatch.setattr(connection, "LATE_AFTER", 0.01)
        await findings(agent)  # which has the tools listed
        assert (await ask(agent))[-1] == "Finished."
        assert agent.faults() == [saying("mcp.fault_silent", server="shop")]


@pytest.mark.slow
async def test_a_server_that_stops_answering_shows_as_a_fault(endpoint, shop, monkeypatch):
    monkeypatch.setattr(connection, "LIST_TIMEOUT", 0.05)
    shop.become("deaf")
    async with running(shop.options(endpoint)) as agent:
        assert (await ask(agent))[-1] == "Finished."
        assert agent.faults() == [saying("mcp.fault_silent", server="shop")]


@pytest.mark.slow
async def test_a_server_that_is_down_at_start_harms_nothing_else_and_joins_later(endpoint, shop, capfd):
    script = f'test -e {shop.folder}/up && exec "$@"; echo "bad key $KEY" >&2'
    options = shop.options(
        endpoint,
        command=["sh", "-c", script, "sh", *shop.command],
        env_files={"KEY": {"path": "key", "value": "hunter2"}},
    )
    options["mcp"]["typo"] = {"command": ["no-such-server"]}
    async with running(options) as agent:
        assert (await ask(agent))[-1] == "Finished."
        assert "down just now: shop, typo" in endpoint.sent[0][1]
        assert len(agent.faults()) == 2
        closed = saying("mcp.fault_closed", server="shop")
        missing = saying(
            "mcp.fault_start", server="typo", error="No such file or directory", file="no-such-server"
        )
        assert (await findings(agent))[:2] == [
            f"FAIL {closed}. Its last words: bad key ***",
            f"FAIL {missing}.",
        ]
        (shop.folder / "up").touch()
        await findings(agent)
        await ask(agent)
        assert ("look" in endpoint.tools, len(agent.faults())) == (True, 1)
    assert "bad key" not in capfd.readouterr().err


@pytest.mark.slow
async def test_a_server_over_http_gets_its_token(endpoint, shop):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", listener.fileno()
        process = subprocess.Popen([*shop.command, str(descriptor)], pass_fds=[descriptor])  # noqa: ASYNC220
    try:
        async with running(endpoint.options | {"mcp": {"shop": {"url": url, "token": "wrong"}}}) as agent:
            assert "status 401: check `token_file`" in (await findings(agent))[0]
        settings = {"url": url, "token": "t0ken", "trust_hints": True}
        async with running(endpoint.options | {"mcp": {"shop": settings}}) as agent:
            burn, die = await use(agent, endpoint, Proposal, "look", "burn", "die")
            for proposal in (burn, die):
                with pytest.raises(Unknown):
                    await proposal.action.run()
            with pytest.raises(Failed, match=regex(saying("mcp.down", server="shop"))):
                await die.action.check()
            assert agent.faults() == [saying("mcp.fault_unreachable", server="shop")]
    finally:
        process.kill()
        process.wait()
    assert shop.calls == ["look", "die"]
