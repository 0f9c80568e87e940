"""What the bridge adds to a model's request with one free tool call, against a bare pydantic-ai run.

All sides use the same scripted endpoint and the same MCP server, which answer at once, and take turns. One
request goes through a worker process alone. Another is a whole ask over the API, which adds HTTP, the core
and the store. Exits 1 if that is over the limit.
"""

import argparse
import asyncio
import json
import re
import socket
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import anyio

from benchmarks.api import Client, spread
from benchmarks.process import ROOT, Process, wait_until
from talkbridge import Reply
from talkbridge.boundary import Emitted, TaskJob
from talkbridge.common.clock import Clock
from talkbridge.config import load_config
from talkbridge.language import english
from talkbridge.runner import Workers
from talkbridge.sdk.queries import Query
from talkbridge.store import Store
from talkbridge.store.keys import KeyTable

LIMIT = 1.5
WARM_UP = 20
QUESTION, ANSWER = "How much tea is left?", "12 boxes of tea"
SERVER = ["-m", "benchmarks.models", "--be", "server"]
WHOLE = "A whole ask over the API"
JOB = TaskJob(
    task=1,
    text=QUESTION,
    user="alice",
    user_name="",
    channel="api",
    room=None,
    style=None,
    context={},
    attachments=(),
    quote=None,
    history=(),
    asked=None,
    outcomes=None,
)


class Host:
    """Stands in for the core, and keeps only the answer."""

    text = ""

    async def emit(self, output: Emitted) -> None:
        if isinstance(output, Reply):
            self.text = english(output.text)

    async def answer(self, query: Query[Any]) -> Any:
        return []

    def load(self, agent: str) -> dict[str, Any]:
        return {}

    def save(self, agent: str, memory: dict[str, Any]) -> None:
        pass


def be_server() -> None:
    from mcp.server import MCPServer

    server = MCPServer("stock", log_level="ERROR")

    @server.tool()
    async def stock(item: str) -> str:
        """How much of an item is left."""
        return f"12 boxes of {item}"

    server.run()


def be_endpoint() -> None:
    """It calls the tool, and then answers with what the tool said."""
    import uvicorn
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    async def complete(request: Request) -> JSONResponse:
        last = (await request.json())["messages"][-1]
        call = {"id": "1", "type": "function", "function": {"name": "stock", "arguments": '{"item": "tea"}'}}
        message: dict[str, Any] = (
            {"content": last["content"]} if last["role"] == "tool" else {"tool_calls": [call]}
        )
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
        usage = {"prompt_tokens": 50, "completion_tokens": 10, "total_tokens": 60}
        return JSONResponse(
            {"id": "1", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage}
        )

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    app = Starlette(routes=[Route("/v1/chat/completions", complete, methods=["POST"])])
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


async def take_turns(config: Path, url: str, port: int, key: str, requests: int) -> dict[str, list[float]]:
    import pydantic_ai
    from fastmcp.client.transports import StdioTransport
    from pydantic_ai.mcp import MCPToolset
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    pydantic_ai.BANNER_ENABLED = False
    agent = pydantic_ai.Agent(
        OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="none")),
        toolsets=[MCPToolset(StdioTransport(sys.executable, SERVER, cwd=str(ROOT)))],
    )

    async def bare() -> str:
        return (await agent.run(QUESTION)).output

    async def over_the_api() -> str:
        return str((await client.call("ask", {"agent_id": "model", "utterance": QUESTION}))["answer"]["text"])

    async def through_a_worker() -> str:
        host = Host()
        await workers.handle("model", JOB, host, timeout=60, stop=anyio.Event())
        return host.text

    sides = {"Bare pydantic-ai": bare, "Through a worker": through_a_worker, WHOLE: over_the_api}
    seconds: dict[str, list[float]] = {side: [] for side in sides}
    # Entering the agent keeps its server running, as the bridge does.
    async with agent, Workers(load_config(config), Clock(), Host()) as workers:
        client = Client(key, *await asyncio.open_connection("127.0.0.1", port))
        for _ in range(WARM_UP + requests):
            for side, ask in sides.items():
                started = time.perf_counter()
                if ANSWER not in (answer := await ask()):
                    raise RuntimeError(f"{side}: the answer was {answer!r}")
                seconds[side].append(time.perf_counter() - started)
        client.writer.close()
    return {side: times[WARM_UP:] for side, times in seconds.items()}


def measure(folder: Path, requests: int) -> bool:
    with Store(folder / "state") as store:
        key = KeyTable(store.database).create("benchmark", "alice", ["ask"])
    with Process(["benchmarks.models", "--be", "endpoint"], folder / "endpoint.log") as endpoint:
        wait_until(lambda: "/v1" in endpoint.log.read_text(), 60)
        url = endpoint.log.read_text().strip()
        server = {"command": [sys.executable, *SERVER], "cwd": str(ROOT), "tools": {"*": "free"}}
        options = {"base_url": url, "model": "m", "mcp": {"stock": server}}
        agent = {"handler": "talkbridge.agents:openai", "users": "alice", "options": options}
        config = folder / "talkbridge.yaml"
        config.write_text(json.dumps({"agents": {"model": agent}, "api": {"listen": "127.0.0.1:0"}}))
        with Process(["talkbridge", "run", "--config", config], folder / "log") as daemon:
            wait_until(lambda: '"ready"' in daemon.log.read_text(), 60)
            daemon.check()
            port = int(re.findall(r"http://127\.0\.0\.1:(\d+)", daemon.log.read_text())[0])
            seconds = asyncio.run(take_turns(config, url, port, key, requests))
            daemon.stop()
    medians = {side: statistics.median(times) for side, times in seconds.items()}
    bare = next(iter(medians.values()))
    print(f"| {requests:,} requests | Time | Against bare |\n|---|---|---|")
    for side, times in seconds.items():
        print(f"| {side} | {spread(times)} | {medians[side] / bare:.2f} |")
    return medians[WHOLE] / bare <= LIMIT


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    parser.add_argument("--requests", type=int, default=300, help="default: %(default)s")
    parser.add_argument("--be", choices=["endpoint", "server"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.requests < 1:
        parser.error("--requests must be at least 1")
    if arguments.be:
        {"endpoint": be_endpoint, "server": be_server}[arguments.be]()
        return 0
    with tempfile.TemporaryDirectory() as folder:
        return 0 if measure(Path(folder), arguments.requests) else 1


if __name__ == "__main__":
    sys.exit(main())
