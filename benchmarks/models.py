"""What the bridge adds to a model's request with one free tool call, against a bare pydantic-ai run.

All sides use the same scripted endpoint and the same MCP server, which answer at once, and take turns. One
request goes through a worker process alone. Another is a whole ask over the API, which adds HTTP, the core
and the store. Then the same is asked as the 2nd turn of a chat, and late in one long chat, where the bare run
is given as many earlier turns as the bridge sent. CPU time is that of all the processes together.

Exits 1 if a whole ask is over the limit, or if the bridge adds more late in a chat than at its 2nd turn.
"""

import argparse
import asyncio
import json
import os
import re
import socket
import statistics
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio

from benchmarks.api import Client, spread
from benchmarks.process import ROOT, Process, family, wait_until
from talkbridge import Reply
from talkbridge.boundary import Emitted, TaskJob
from talkbridge.common.clock import Clock
from talkbridge.config import load_config
from talkbridge.core.history import MOST_TASKS
from talkbridge.language import english
from talkbridge.runner import Workers
from talkbridge.sdk.queries import Query
from talkbridge.store import Store
from talkbridge.store.keys import KeyTable

LIMIT = 1.5
LIMIT_OF_GROWTH = 1.1
WARM_UP = 20
MESSAGES_IN_A_TURN = 4
QUESTION, ANSWER = "How much tea is left?", "12 boxes of tea"
SERVER = ["-m", "benchmarks.models", "--be", "server"]
BARE, WHOLE = "Bare pydantic-ai", "A whole ask over the API"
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
    """It calls the tool, and then answers with what the tool said and the number of earlier turns."""
    import uvicorn
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    async def complete(request: Request) -> JSONResponse:
        *earlier, last = (await request.json())["messages"]
        turns = sum(message["role"] == "tool" for message in earlier)
        call = {
            "id": uuid.uuid4().hex,
            "type": "function",
            "function": {"name": "stock", "arguments": '{"item": "tea"}'},
        }
        message: dict[str, Any] = (
            {"content": f"{last['content']} after {turns}"}
            if last["role"] == "tool"
            else {"tool_calls": [call]}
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


class Timings:
    """The wall and CPU seconds of each request, by the place in a chat and the side."""

    def __init__(self) -> None:
        self.wall: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.cpu: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self._pids = family(os.getpid())

    async def take(self, place: str, side: str, ask: Awaitable[str]) -> int:
        """Time one request, and return how many earlier turns the endpoint was sent."""
        cpu, started = self._cpu_seconds(), time.perf_counter()
        if ANSWER not in (answer := await ask):
            raise RuntimeError(f"{side}: the answer was {answer!r}")
        self.wall[place][side].append(time.perf_counter() - started)
        self.cpu[place][side].append(self._cpu_seconds() - cpu)
        return int(answer.split()[-1])

    def report(self) -> bool:
        """Print the table, and return whether the limits are kept."""
        print("| Turn | Side | Time | Against bare | CPU time | Against bare |\n|---|---|---|---|---|---|")
        added, ratios = [], []
        for place, sides in self.wall.items():
            wall, cpu = (
                {side: statistics.median(each[place][side]) for side in sides}
                for each in (self.wall, self.cpu)
            )
            for side, times in sides.items():
                print(
                    f"| {place} | {side} | {spread(times)} | {wall[side] / wall[BARE]:.2f} "
                    f"| {cpu[side] * 1000:.1f} ms | {cpu[side] / cpu[BARE]:.2f} |"
                )
            added.append(wall[WHOLE] - wall[BARE])
            ratios.append(wall[WHOLE] / wall[BARE])
        print("\nThe bridge adds " + ", ".join(f"{seconds * 1000:.1f} ms" for seconds in added))
        return max(ratios) <= LIMIT and added[-1] <= added[1] * LIMIT_OF_GROWTH

    def _cpu_seconds(self) -> float:
        nanoseconds = 0
        for pid in self._pids[1:]:
            with suppress(OSError):
                nanoseconds += int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
        return time.process_time() + nanoseconds / 1e9


async def take_turns(config: Path, url: str, port: int, key: str, requests: int, turns: int) -> Timings:
    import pydantic_ai
    from fastmcp.client.transports import StdioTransport
    from pydantic_ai.mcp import MCPToolset
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    pydantic_ai.BANNER_ENABLED = False
    agent = pydantic_ai.Agent(
        OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="none")),
        toolsets=[MCPToolset(StdioTransport(sys.executable, SERVER, cwd=str(ROOT)), init_timeout=120)],
    )

    async def bare(earlier: int = 0) -> str:
        return (await agent.run(QUESTION, message_history=history[: earlier * MESSAGES_IN_A_TURN])).output

    async def over_the_api(chat: str | None = None) -> str:
        body = {"agent_id": "model", "utterance": QUESTION, "context": {"session_id": chat}}
        return str((await client.call("ask", body))["answer"]["text"])

    async def through_a_worker() -> str:
        host = Host()
        await workers.handle("model", JOB, host, timeout=60, stop=anyio.Event())
        return host.text

    # Entering the agent keeps its server running, as the bridge does.
    async with agent, Workers(load_config(config), Clock(), Host()) as workers:
        client = Client(key, *await asyncio.open_connection("127.0.0.1", port))
        history: list[pydantic_ai.ModelMessage] = []
        for _ in range(max(WARM_UP, MOST_TASKS)):
            history += (await agent.run(QUESTION)).all_messages()
            await through_a_worker()
            await over_the_api()
        timings = Timings()
        for _ in range(requests):
            await timings.take("1", BARE, bare())
            await timings.take("1", "Through a worker", through_a_worker())
            await timings.take("1", WHOLE, over_the_api(chat := uuid.uuid4().hex))
            await timings.take("2", BARE, bare(1))
            await timings.take("2", WHOLE, over_the_api(chat))
        for _ in range(turns - 1):
            await over_the_api("long")
        for _ in range(requests):
            earlier = await timings.take(f"from {turns:,}", WHOLE, over_the_api("long"))
            await timings.take(f"from {turns:,}", BARE, bare(earlier))
        client.writer.close()
    return timings


def measure(folder: Path, requests: int, turns: int) -> bool:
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
            timings = asyncio.run(take_turns(config, url, port, key, requests, turns))
            daemon.stop()
    return timings.report()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    parser.add_argument("--requests", type=int, default=300, help="default: %(default)s")
    parser.add_argument("--turns", type=int, default=2000, help="of the long chat; default: %(default)s")
    parser.add_argument("--be", choices=["endpoint", "server"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.requests < 1:
        parser.error("--requests must be at least 1")
    if arguments.be:
        {"endpoint": be_endpoint, "server": be_server}[arguments.be]()
        return 0
    with tempfile.TemporaryDirectory() as folder:
        return 0 if measure(Path(folder), arguments.requests, arguments.turns) else 1


if __name__ == "__main__":
    sys.exit(main())
