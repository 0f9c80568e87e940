"""Servers with odd schemas and results, and HTTP servers behind a proxy that misbehaves."""

import json
import socket
from contextlib import asynccontextmanager

import anyio
import pytest
import uvicorn
from mcp import types
from mcp.server import Server
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from talkbridge import Failed, File, Proposal, Unknown
from talkbridge.agents.mcp.content import content_of
from talkbridge.agents.mcp.schemas import usable
from tests.support.doubles.endpoint import ask, calls, running
from tests.support.saying import regex, saying

pytestmark = pytest.mark.anyio

NO_ARGUMENTS = {"type": "object", "properties": {}}
CSV = types.TextResourceContents(uri="file:///open.csv", mime_type="text/csv; header=present", text="id\n7\n")


def taking(**properties):
    return {"type": "object", "properties": properties}


class Tickets:
    """The SDK's own server, with sessions, behind a proxy that `faults` can make fail once for a method."""

    def __init__(self):
        self.calls, self.sessions, self.faults, self.more_tools = 0, 0, {}, []
        self.called, self.may_answer, self.failed = anyio.Event(), anyio.Event(), anyio.Event()
        self._expired = set()
        server = Server("tickets", on_list_tools=self._list, on_call_tool=self._call)
        self._app = server.streamable_http_app(json_response=True)

    async def _list(self, context, parameters):
        return types.ListToolsResult(tools=[types.Tool(name="search", input_schema={"type": "object"})])

    async def _call(self, context, call):
        self.calls += 1
        self.called.set()
        await self.may_answer.wait()
        content = [types.TextContent(text="2 tickets"), types.EmbeddedResource(resource=CSV)]
        return types.CallToolResult(content=content, structured_content={"ids": [7, 9]})

    async def __call__(self, scope, receive, send):
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        body, method = await request.body(), (await request.json()).get("method")
        unread, sent = [{"type": "http.request", "body": body}], []
        self.sessions += method == "initialize"
        fault = 400 if method == "server/discover" else self.faults.pop(method, None)
        if fault == "expired":
            self._expired.add(request.headers["mcp-session-id"])
        if request.headers.get("mcp-session-id") in self._expired:
            headers = [(k, b"0" * 32 if k == b"mcp-session-id" else v) for k, v in scope["headers"]]
            scope = scope | {"headers": headers}

        async def replay():
            return unread.pop() if unread else await receive()

        async def keep(message):
            sent.append(message)

        if fault not in (400, 429):
            await self._app(scope, replay, keep)
        if isinstance(fault, int):
            await Response(status_code=fault)(scope, receive, send)
        elif method == "tools/list" and self.more_tools:
            answer = json.loads(sent[1]["body"])
            answer["result"]["tools"] += self.more_tools
            await JSONResponse(answer)(scope, receive, send)
        else:
            for message in sent:
                await send(message)
        if fault == 429:
            self.failed.set()
        return None


@asynccontextmanager
async def serving(endpoint, level):
    tickets = Tickets()
    server = uvicorn.Server(uvicorn.Config(tickets, log_config=None, interface="asgi3"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        settings = {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", "tools": {"*": level}}
        async with anyio.create_task_group() as group:
            group.start_soon(server.serve, [listener])
            try:
                async with running(endpoint.options | {"mcp": {"desk": settings}}) as agent:
                    yield tickets, agent
            finally:
                tickets.may_answer.set()
                server.should_exit = True


async def proposed(agent, endpoint):
    endpoint.script = [calls("search")]
    return next(output.action for output in await ask(agent) if isinstance(output, Proposal))


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({}, NO_ARGUMENTS),
        (None, NO_ARGUMENTS),
        ({"type": "object"}, NO_ARGUMENTS),
        ({"type": "object", "properties": None, "required": None}, NO_ARGUMENTS),
        (taking(a={"type": "array"}), taking(a={"type": "array", "items": {}})),
        (taking(a={"anyOf": [{"type": ["array"]}]}), taking(a={"anyOf": [{"type": ["array"], "items": {}}]})),
        (taking(a=True, b=False, c={"required": True}), taking(a={}, c={})),
        (taking(type={"default": {"type": "array"}}), taking(type={"default": {"type": "array"}})),
        ({"oneOf": [taking(a={"default": 1}), taking(b={})]}, taking(a={}, b={})),
        (taking(a={}, b={"$ref": "#/properties/a"}), taking(a={}, b={"$ref": "#/properties/a"})),
        (taking(a={"$ref": "#/$defs/gone"}), None),
        (taking(a={"$ref": "other.json"}), None),
        (taking(a="string"), None),
        (taking(a={"enum": "a,b"}), None),
        ({"type": "array"}, None),
    ],
)
def test_a_schema_is_mended_or_its_tool_is_left_out(given, sent):
    expected = ([{"name": "a", "inputSchema": sent}], []) if sent else ([], ["a"])
    assert usable([{"name": "a", "inputSchema": given}]) == expected


@pytest.mark.parametrize(
    ("texts", "data", "told"),
    [
        (["2 tickets"], {"ids": [7, 9]}, '2 tickets\n{"ids": [7, 9]}'),
        ([], {"ids": []}, '{"ids": []}'),
        (['{ "a": 1, "b": 2 }'], {"b": 2, "a": 1}, '{ "a": 1, "b": 2 }'),
        (["up"], {"result": "up"}, "up"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
        (["x" * 50], {"text": "x" * 50, "page": 1}, "x" * 50 + '\n{"text": "(as above)", "page": 1}'),
    ],
)
def test_structured_content_reaches_the_model_once(texts, data, told):
    content = [types.TextContent(text=text) for text in texts]
    assert content_of(types.CallToolResult(content=content, structured_content=data)) == told


async def test_odd_schemas_cost_only_their_own_tools_and_all_of_a_result_arrives(endpoint):
    async with serving(endpoint, "free") as (tickets, agent):
        tickets.may_answer.set()
        tickets.more_tools = [{"name": "bare", "inputSchema": {}}, {"name": "odd", "inputSchema": "none"}]
        endpoint.script = [calls("search")]
        assert File("open.csv", b"id\n7\n") in await ask(agent, room="ops")
        [result] = endpoint.results
        assert [tool["function"]["parameters"]["properties"] for tool in endpoint.bodies[0]["tools"]] == [
            {},
            {},
        ]
        assert any("odd is left out" in finding.text for finding in [each async for each in agent.checkup()])
    assert all(part in result for part in ("2 tickets", "[7, 9]", "id", "open.csv goes to the user"))
    assert "not sent" not in result


async def test_a_refused_listing_does_not_cut_a_call_off(endpoint):
    async with serving(endpoint, "routine") as (tickets, agent), anyio.create_task_group() as group:
        action = await proposed(agent, endpoint)

        async def refuse_a_listing():
            await tickets.called.wait()
            tickets.faults["tools/list"] = 429
            await action.check()
            tickets.may_answer.set()

        group.start_soon(refuse_a_listing)
        assert (await action.run()).ok
        assert (tickets.failed.is_set(), tickets.calls, tickets.sessions, agent.faults()) == (True, 1, 1, [])


@pytest.mark.parametrize("status", [202, 200])
async def test_a_call_that_gets_no_usable_answer_has_an_unknown_outcome(endpoint, status):
    async with serving(endpoint, "routine") as (tickets, agent):
        action = await proposed(agent, endpoint)
        tickets.may_answer.set()
        tickets.faults["tools/call"] = status
        with pytest.raises(Unknown):
            await action.run()
    assert tickets.calls == 1


async def test_an_expired_session_is_replaced(endpoint):
    async with serving(endpoint, "routine") as (tickets, agent):
        action = await proposed(agent, endpoint)
        tickets.may_answer.set()
        tickets.faults["tools/call"] = "expired"
        with pytest.raises(Failed, match=regex(saying("mcp.session_ended", server="desk"))):
            await action.run()
        assert tickets.calls == 0
        tickets.faults["tools/list"] = "expired"
        assert await action.check()
        assert (await action.run()).ok
        assert (tickets.calls, tickets.sessions) == (1, 3)
