"""What confinement costs, beside the same agent with `confine: false`. The two take turns."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import anyio

from benchmarks.server import simulated_server
from benchmarks.talk.bots import Bridge
from benchmarks.talk.own_time import compared, medians
from benchmarks.talk.settings import Settings
from benchmarks.talk.table import Row
from talkbridge.common.clock import Clock
from talkbridge.config import Config, load_config
from talkbridge.processes.confinement import support
from talkbridge.runner import Workers
from talkbridge.store import Store

MOST = 1.05
_OTHER = "`confine: false`"
_CONFIG = """
api: {{}}
agents:
  agent: {{handler: "echo:echo", users: [alice], confine: {confine}}}
"""


def measure(settings: Settings) -> Iterator[Row]:
    if verdict := support().verdict:
        yield Row("Confinement", f"skipped, since an agent here is {verdict}", "", None)
        return
    confined, free = anyio.run(_starts, settings.samples)
    yield compared("A confined worker's start", confined, free, _OTHER, MOST)
    with simulated_server() as server:
        bridges = [Bridge(server, rooms=1), Bridge(server, rooms=1)]
        bridges[1].config["agents"]["agent"]["confine"] = False
        for bridge in bridges:
            bridge.start()
        confined, free = medians(bridges, settings.samples)
    yield compared("Own time with a confined agent", confined, free, _OTHER, MOST)


async def _starts(samples: int) -> list[float]:
    """The median milliseconds until the smallest agent is loaded, which is where the cost counts most."""
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "state")) as store:
        configs = [_config(Path(folder), confine) for confine in (True, False)]
        times: list[list[float]] = [[], []]
        for turn in range(samples):
            for which in (turn % 2, 1 - turn % 2):
                started = time.perf_counter()
                async with Workers(configs[which], Clock(), store.memories):
                    times[which].append((time.perf_counter() - started) * 1000)
    return [median(one) for one in times]


def _config(folder: Path, confine: bool) -> Config:
    (folder / "echo.py").write_text("def echo(request):\n    return request.text\n")
    (folder / "talkbridge.yaml").write_text(_CONFIG.format(confine=confine))
    return load_config(folder / "talkbridge.yaml")
