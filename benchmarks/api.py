"""The agent API's own cost: one client's echo asks, then many clients at once.

Exits 1 if a request failed or a task was lost. The clients share the machine with the daemon.
"""

import argparse
import asyncio
import json
import re
import statistics
import sys
import tempfile
import time
import uuid
from collections import Counter
from pathlib import Path
from typing import Any

import h11

from benchmarks.process import Process, wait_until
from talkbridge.store import Store

AGENT = "def echo(request):\n    return request.text\n"
CONFIG = {"agents": {"echo": {"handler": "echo:echo", "users": "alice"}}, "api": {"listen": "127.0.0.1:0"}}


class Client:
    """One kept-alive connection. A full HTTP client would take more CPU than the server that it measures."""

    def __init__(self, key: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._key = key
        self._reader = reader
        self.writer = writer
        self._http = h11.Connection(h11.CLIENT)

    async def call(self, path: str, body: dict[str, Any] | None = None) -> Any:
        content = json.dumps(body).encode() if body else b""
        headers = [
            ("Host", "localhost"),
            ("Authorization", f"Bearer {self._key}"),
            ("Idempotency-Key", str(uuid.uuid4())),
            ("Content-Length", str(len(content))),
        ]
        head = h11.Request(method="POST" if body else "GET", target=f"/snag/v1/{path}", headers=headers)
        events: list[h11.Event] = [head, h11.Data(content), h11.EndOfMessage()]
        self.writer.write(b"".join(self._http.send(event) or b"" for event in events))
        status, received = 0, b""
        while not isinstance(event := self._http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                self._http.receive_data(await self._reader.read(65536))
            elif isinstance(event, h11.Response):
                status = event.status_code
            elif isinstance(event, h11.Data):
                received += event.data
        if status not in (200, 202):
            raise ValueError(f"status {status}")
        self._http.start_next_cycle()
        return json.loads(received)

    async def echo(self, path: str) -> str:
        """Send one request, follow it to its end, and say how that went."""
        text = uuid.uuid4().hex
        body = await self.call(path, {"agent_id": "echo", "utterance": text})
        while "task" in body and body["task"]["state"] in ("submitted", "working"):
            await asyncio.sleep(0.5)
            body = await self.call(f"tasks/{body['task']['id']}")
        return "answered" if (body.get("answer") or body["task"]).get("text") == text else "wrong answer"


async def one_client(port: int, key: str, asks: int) -> list[float]:
    client, seconds = Client(key, *await asyncio.open_connection("127.0.0.1", port)), []
    for _ in range(asks):
        started = time.perf_counter()
        if await client.echo("ask") != "answered":
            raise RuntimeError("an echo came back changed")
        seconds.append(time.perf_counter() - started)
    client.writer.close()
    return seconds


async def many_clients(
    port: int, key: str, clients: int, duration: float
) -> tuple[Counter[str], list[float]]:
    """Every other client asks, and the rest dispatch and poll. Returns the outcomes, and each ask's time."""
    outcomes, seconds, end = Counter[str](), list[float](), time.perf_counter() + duration

    async def work(path: str) -> None:
        client = Client(key, *await asyncio.open_connection("127.0.0.1", port))
        try:
            while (started := time.perf_counter()) < end:
                outcomes[await asyncio.wait_for(client.echo(path), 60)] += 1
                if path == "ask":
                    seconds.append(time.perf_counter() - started)
        except (OSError, ValueError, h11.ProtocolError) as error:
            outcomes[repr(error)] += 1
        client.writer.close()

    await asyncio.gather(*(work("tasks" if number % 2 else "ask") for number in range(clients)))
    return outcomes, seconds


def spread(seconds: list[float]) -> str:
    slowest = sorted(seconds)[int(len(seconds) * 0.99)]
    return f"{statistics.median(seconds) * 1000:.1f} ms median, {slowest * 1000:.1f} ms p99"


def measure(folder: Path, asks: int, clients: int, duration: int) -> bool:
    (folder / "echo.py").write_text(AGENT)
    (folder / "talkbridge.yaml").write_text(json.dumps(CONFIG))
    with Store(folder / "state") as store:
        key = store.keys.create("benchmark", "alice", ["ask", "dispatch"])
    with Process(["talkbridge", "run", "--config", folder / "talkbridge.yaml"], folder / "log") as daemon:
        wait_until(lambda: '"ready"' in daemon.log.read_text(), 60)
        daemon.check()
        port = int(re.findall(r"http://127\.0\.0\.1:(\d+)", daemon.log.read_text())[0])
        idle = daemon.megabytes()
        alone = asyncio.run(one_client(port, key, asks))
        started = time.perf_counter()
        outcomes, crowded = asyncio.run(many_clients(port, key, clients, duration))
        took, peak = time.perf_counter() - started, daemon.megabytes(peak=True)
        daemon.stop()
    with Store(folder / "state") as store:
        stored = store.database.value("SELECT count(*) FROM tasks WHERE state = 'completed'") - asks
    answered = outcomes.pop("answered", 0)
    print("| Measure | Result |\n|---|---|")
    print(f"| Echo ask, one client, {asks:,} asks | {spread(alone)} |")
    print(f"| {clients} clients for {duration} s | {answered:,} tasks, {answered / took:.0f} a second |")
    print(f"| Echo ask, among them | {spread(crowded) if crowded else 'none was answered'} |")
    print(f"| Errors | {dict(outcomes) or 0} |")
    print(f"| Tasks answered, less tasks completed in the store | {answered - stored} |")
    print(f"| Memory | {idle:.0f} MB idle, {peak:.0f} MB at its peak |")
    return not outcomes and answered == stored


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.api", description=__doc__)
    for name, default in (("asks", 1000), ("clients", 200), ("seconds", 60)):
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    arguments = parser.parse_args()
    if min(vars(arguments).values()) < 1:
        parser.error("every number must be at least 1")
    with tempfile.TemporaryDirectory() as folder:
        return 0 if measure(Path(folder), arguments.asks, arguments.clients, arguments.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())
