"""python -m benchmarks.documents"""

import argparse
import json
import math
import random
import sqlite3
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from statistics import mean
from urllib.parse import quote

import anyio
from pydantic import SecretStr

from benchmarks import documents
from benchmarks.documents import corpus
from benchmarks.process import Installation, Process, cpu_seconds, family
from benchmarks.server import Server, chosen_server
from talkbridge.common.clock import Clock
from talkbridge.config import NextcloudConfig
from talkbridge.index.files import BotFiles
from talkbridge.index.indexer import LOOK_EVERY
from talkbridge.store.document_index import IndexCounts, IndexEntry, IndexReader
from talkbridge.talk.client.connection import HttpConnection
from tests.support.doubles.proxy import Call, FaultyProxy, Hold
from tests.support.shared_folders import SharedFolders

_CHANGED = "part 0/box 0/changed.md"
_ANSWERS = ("echo", '{"search', "Failed")  # and not a word on progress


class DocumentsRun:
    """A bot with a share of the folder, and a bridge that reaches the server through a counting proxy."""

    def __init__(self, server: Server, work: Path, arguments: argparse.Namespace) -> None:
        self.folder: str = arguments.folder
        self.bot, self.asker = map(server.create_user, ("bot", "asker"))
        owner = (
            server.sign_in(*arguments.owner.split(":", 1)) if arguments.owner else server.create_user("own")
        )
        self.files = SharedFolders(server.url, owner, self.bot)
        for path, content in () if arguments.owner else corpus.documents(arguments.files):
            self.files.put(f"{self.folder}/{path}", content)
        self.files.share(self.folder)
        self.proxy = server.cleanup.enter_context(FaultyProxy(server.url))
        self.chat = self.asker.direct_chat(self.bot)
        self.bot.direct_chat(self.asker)
        agent = {
            "handler": "benchmarks.documents.agent:answer",
            "users": [self.asker.id],
            "documents": {self.folder: [f"group:{server.create_group(self.asker)}"]},
        }
        self.installation = Installation(work, self.proxy.url, self.bot, [self.chat], agent)
        self.installation.config["rooms"]["room-0"]["style"] = "chat"
        self.log = work / "talkbridge.log"
        self._within: float = arguments.within
        self._chats: int = arguments.chats
        self._draw = random.Random(4)

    async def bare_download(self, every: int) -> tuple[int, float]:
        """How many files there are, and the seconds to list and download them, from one in `every`."""
        password = SecretStr(self.bot.app_password)
        config = NextcloudConfig(url=self.proxy.url, user=self.bot.login, app_password=password)
        async with HttpConnection(config, Clock()) as connection:
            files, folders, started = BotFiles(connection, self.bot.id), [self.folder], time.monotonic()
            found: list[IndexEntry] = []
            for folder in folders:
                children = await files.children(folder)
                folders += [each.path for each in children if each.is_folder]
                found += [each for each in children if not each.is_folder]
            listed, sample = time.monotonic(), iter(found[::every])

            async def download() -> None:
                for file in sample:
                    await files.download(file, 10**9)

            async with anyio.create_task_group() as group:
                group.start_soon(download)
                group.start_soon(download)
        return len(found), listed - started + (time.monotonic() - listed) * len(found) / len(found[::every])

    def counts(self) -> IndexCounts:
        with suppress(sqlite3.Error):
            return IndexReader(self.installation.state_dir).counts()
        return IndexCounts()

    def ask(self, text: str) -> tuple[str, float]:
        """The answer, and the seconds until the bridge had posted it."""
        time.sleep(1 + self._draw.random())  # Talk's polls look once a second
        asked, started = self.asker.post(self.chat, text), time.monotonic()
        answer = self.asker.wait_for(
            self.chat, lambda row: row.text.startswith(_ANSWERS), asked.id, timeout=300
        )
        if answer.text.startswith("Failed"):
            raise RuntimeError(f"{answer.text}\n{self.log.read_text()[-3000:]}")
        post = next(
            each for each in self.proxy.calls[::-1] if each.method == "POST" and "/chat/" in each.path
        )
        return answer.text, (post.answered_at or time.monotonic()) - started

    def first_index(self, daemon: Process, files: int) -> tuple[list[float], list[float]]:
        """Wait for the index. Returns the chat's latencies meanwhile, and the daemon's memory each second.

        If it takes too long, its downloads are held from then on, so that the rest is measured at rest.
        """
        memory: list[float] = []
        is_whole, started = False, time.monotonic()

        def chat() -> list[float]:
            self.installation.wait_until_linked(daemon)
            self.ask("hello")  # a first reply is slower, with or without an index
            latencies: list[float] = []
            while not (is_whole and latencies) and len(latencies) < self._chats:
                latencies.append(self.ask("hello")[1])
            return latencies

        with ThreadPoolExecutor(1) as pool:
            chatting = pool.submit(chat)
            try:
                while (done := (counts := self.counts()).read + counts.skipped) < files:
                    daemon.check()
                    if done and time.monotonic() - started > self._within:
                        self.proxy.fail(Hold(), "GET", "/dav/files/", times=None)
                        break
                    if len(memory) % 30 == 29:
                        _say(f"{done:,} files after {time.monotonic() - started:.0f} s, {memory[-1]:.0f} MB")
                    memory.append(daemon.megabytes())
                    time.sleep(1)
            finally:
                is_whole, self.finished_at = True, time.monotonic()
        return chatting.result(), memory

    def file_calls(self, since: float) -> list[Call]:
        return [each for each in self.proxy.calls if each.time > since and "/dav/files/" in each.path]


def most_at_once(calls: Sequence[Call]) -> int:
    edges = [edge for each in calls if each.answered_at for edge in ((each.time, 1), (each.answered_at, -1))]
    return max(accumulate(step for _, step in sorted(edges)))


def measure(run: DocumentsRun, arguments: argparse.Namespace) -> bool:
    """Print the table, and return whether every target was met."""
    are_met = []

    def row(name: str, ours: float, beside: float, target: float, unit: str) -> None:
        print(
            f"| {name} | {ours:,.0f} {unit} | {beside:,.0f} {unit} | {ours / beside:.2f} | {target} |",
            flush=True,
        )
        are_met.append(ours <= target * beside)

    print("| Measure | talkbridge | Beside | Ratio | Target |\n|---|---|---|---|---|")
    (files, bare), started = anyio.run(run.bare_download, arguments.every), time.monotonic()
    _say(f"A bare download of {files:,} files takes {bare:.0f} s")
    with run.installation.start() as daemon:
        busy, memory = run.first_index(daemon, files)
        counts, at_once = run.counts(), most_at_once(run.file_calls(started))
        done = counts.read + counts.skipped
        row(
            f"First index, {done:,} of {files:,} files",
            run.finished_at - started,
            bare * done / files,
            1.5,
            "s",
        )
        row("Requests for files at once", at_once, 2, 1, "")
        row("Memory at the end, and after a quarter", daemon.megabytes(), memory[len(memory) // 4], 1.2, "MB")
        _say(f"The bridge took {1000 * cpu_seconds(*family(daemon.pid)) / done:.1f} ms of CPU for a file")
        usual = [run.ask("hello")[1] for _ in range(arguments.chats)]
        row("A reply meanwhile", 1000 * mean(busy), 1000 * mean(usual), 1.5, "ms")
        path = quote(f"{run.bot.id}/{run.folder}/part 0/box 0/file 0.md")
        settings = {
            "auth": [run.bot.login, run.bot.app_password],
            "file": f"{run.proxy.url}/remote.php/dav/files/{path}",
            "repeats": arguments.repeats,
        }
        timed = json.loads(run.ask(json.dumps(settings))[0])
        row(
            f"A search of {counts.passages:,} passages", 1000 * timed["search"], 1000 * timed["bare"], 2, "ms"
        )
        size = IndexReader(run.installation.state_dir).path.stat().st_size / 1e6
        print(f"\n{counts.skipped} files were skipped, and the index has {size:,.0f} MB.")
        print(f"{timed['found']} of {arguments.repeats} searches found something.")
        print(f"After them the daemon has {daemon.megabytes():.0f} MB.", flush=True)
        if arguments.requests:
            _count_requests(run)
    return all(are_met)


def _say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


def _count_requests(run: DocumentsRun) -> None:
    for name, change in (
        ("An idle minute", None),
        ("A minute with one change, three folders deep", _CHANGED),
    ):
        if change:
            run.files.put(f"{run.folder}/{change}", str(time.time()))
        since = time.monotonic()
        time.sleep(LOOK_EVERY)
        print(f"{name}: {[each.method for each in run.file_calls(since)]}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.documents", description=documents.__doc__)
    parser.add_argument("--owner", metavar="USER:PASSWORD", help="an account that has the folder already")
    parser.add_argument("--folder", default="Library", help="(default: %(default)s)")
    parser.add_argument("--files", type=int, default=10_000, help="to upload, with no --owner")
    parser.add_argument("--every", type=int, default=10, help="the bare download takes one file in so many")
    parser.add_argument("--within", type=float, default=math.inf, help="seconds after which the index stops")
    parser.add_argument("--chats", type=int, default=12, help="replies to time (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=50, help="of a search (default: %(default)s)")
    parser.add_argument("--requests", action="store_true", help="count requests too, which takes two minutes")
    arguments = parser.parse_args()
    with chosen_server() as server, tempfile.TemporaryDirectory() as work:
        are_met = measure(DocumentsRun(server, Path(work), arguments), arguments)
    return int(not server.simulator and not are_met)


if __name__ == "__main__":
    sys.exit(main())
