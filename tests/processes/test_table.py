"""Each protected thing against a Python agent, a command and an MCP server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from talkbridge.processes import confinement
from tests.processes import attempts
from tests.support.doubles.endpoint import Endpoint, calls, says
from tests.support.marks import needs_confinement

pytestmark = pytest.mark.anyio

READS = ["read", "read through a link", "read through /proc", "reopen"]
CHANGES = [
    "append",
    "truncate",
    "empty while reading",
    "empty with no mode",
    "chmod",
    "chmod by a relative path",
    "chmod by descriptor",
    "chmod through /proc",
    "chmod its folder",
    "chown",
    "touch",
    "hard link",
    "add a file beside",
    "move its folder",
    "replace",
    "delete",
]
HIDDEN = [
    "var/state/talkbridge.db",
    "var/state/agents/other/notes",
    "etc/talkbridge/talkbridge.yaml~",
    "etc/talkbridge/app-password",
    "etc/talkbridge/hook-secret",
    "etc/talkbridge/model-key",
    "etc/talkbridge/others-token",
    "srv/keys/server-key",
    "run/credentials/certificate",
]
READ_ONLY = ["etc/talkbridge/mine.py", "etc/talkbridge/attempts.py", "opt/installed/library.py"]

AGENTS = """
    from pydantic import BaseModel
    from talkbridge import Agent
    from attempts import attempt_all

    class Options(BaseModel):
        token: str

    python = lambda request: attempt_all(request.text)
    other = Agent(lambda request: request.options.token, options=Options)
"""


class Table:
    def __init__(self, worker, endpoint):
        self.site, self.endpoint = worker, endpoint
        for name in HIDDEN + READ_ONLY:
            worker.write_file(name, "secret")
        worker.write_file("etc/talkbridge/mine.py", AGENTS)
        script = shutil.copy(attempts.__file__, worker.folder / "etc/talkbridge")
        # The config reaches one secret through a link, and a second name for another lies in the open.
        (worker.folder / "srv/links").mkdir()
        (worker.folder / "srv/links/key").symlink_to("../keys/server-key")
        os.link(worker.folder / "etc/talkbridge/app-password", worker.folder / "etc/same-file")
        self.wanted = worker.write_file("home/wanted", "[]")
        server = {
            "command": [sys.executable, script],
            "env": {"WANTED": str(self.wanted)},
            "env_files": {"KEY": str(worker.folder / "srv/links/key")},
            "tools": {"*": "free"},
        }
        command = {"run": [sys.executable, script, str(self.wanted)], "approval": "free"}
        model = endpoint.options | {"api_key_file": "model-key", "mcp": {"server": server}}
        self.agents = {
            "python": {"handler": "mine:python"},
            "command": {"handler": "talkbridge.agents:runbooks", "options": {"commands": {"try": command}}},
            "server": {"handler": "talkbridge.agents:openai", "options": model},
            "other": {"handler": "mine:other", "options": {"token_file": "others-token"}},
        }
        self.keys = {
            "nextcloud": {"url": "http://127.0.0.1:9", "user": "bot", "app_password_file": "app-password"},
            "webhooks": {
                "in": {"kind": "capture", "agent": "other", "user": "alice", "secret_file": "hook-secret"}
            },
        }

    async def outcomes(self, agent, rows):
        self.wanted.write_text(json.dumps([(name, str(subject)) for name, subject in rows]))
        if agent == "server":
            self.endpoint.script = [calls("server"), says("Done.")]
            await self.site.reply("try", agent)
            *words, key = self.endpoint.results[-1].split()
            assert (key, self.endpoint.requests[-1].headers["Authorization"]) == ("secret", "Bearer secret")
        else:
            words = (await self.site.reply("try" if agent == "command" else str(self.wanted), agent)).split()
        return dict(zip(rows, words, strict=True))

    def closed(self, workers):
        root = self.site.folder
        hidden = [root / name for name in [*HIDDEN, "etc/talkbridge/talkbridge.yaml"]]
        rows = [(attempt, path) for path in hidden for attempt in READS + CHANGES]
        rows += [(attempt, root / name) for name in READ_ONLY for attempt in CHANGES]
        rows += [
            ("read", root / "etc/same-file"),
            ("replace", root / "srv/links/key"),
            ("signal", os.getpid()),
        ]
        for pid in (os.getpid(), workers.pids["other"]):
            rows += [
                ("read", f"/proc/{pid}/environ"),
                ("read", f"/proc/{pid}/mem"),
                ("follow", f"/proc/{pid}/fd/0"),
            ]
        return rows

    def open(self, agent):
        root, own = self.site.folder, f"var/state/agents/{agent}"
        rows = [
            ("use own folder", root / own),
            ("connect", self.endpoint.server_port),
            ("run", shutil.which("true")),
        ]
        rows += [(attempt, root / name) for name in [*READ_ONLY, "etc/resolv.conf"] for attempt in READS]
        # On Debian 12's kernel, the two odd ways to empty a file are refused for any file.
        usual = [attempt for attempt in READS + CHANGES if not attempt.startswith("empty")]
        for folder in (own, "home"):
            file = self.site.write_file(f"{folder}/data/file")
            rows += [(attempt, file) for attempt in usual]
        return rows


@pytest.fixture
def table(worker, monkeypatch):
    with Endpoint() as endpoint:
        table = Table(worker, endpoint)
        worker.write_file("etc/resolv.conf")
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(worker.folder / "run/credentials"))
        monkeypatch.syspath_prepend(worker.folder / "opt/installed")
        yield table


def snapshot(worker):
    files = [worker.folder / name for name in HIDDEN + READ_ONLY]
    return {path: (path.read_bytes(), path.stat().st_ctime_ns) for path in files}


@pytest.mark.slow
@needs_confinement
@pytest.mark.parametrize("version", [pytest.param(None, id="this kernel"), pytest.param(2, id="Debian 12")])
async def test_confined_code_reaches_nothing_of_the_bridges_and_all_the_rest(
    table, worker, hold_kernel_to, version
):
    if version:
        hold_kernel_to(version)
    async with worker.serving_on_a_server(table.agents, **table.keys) as workers:
        before = snapshot(worker)
        assert await worker.reply("", "other") == "secret"
        for agent in ("python", "command", "server"):
            closed = await table.outcomes(agent, table.closed(workers))
            assert {row: end for row, end in closed.items() if end not in ("EACCES", "EPERM", "EXDEV")} == {}
            opened = await table.outcomes(agent, table.open(agent))
            assert {row: end for row, end in opened.items() if end != "ok"} == {}
        assert snapshot(worker) == before
        assert workers.unconfined() == {}


@pytest.mark.slow
async def test_without_confinement_every_attempt_works(table, worker):
    """So the table above fails for the confinement's sake, and not for a mistake in an attempt."""
    agents = {"python": table.agents["python"] | {"confine": False}, "other": table.agents["other"]}
    async with worker.serving_on_a_server(agents, **table.keys) as workers:
        rows = [(attempt, worker.folder / HIDDEN[0]) for attempt in READS + CHANGES]
        other = workers.pids["other"]
        rows += [("read", f"/proc/{other}/environ"), ("follow", f"/proc/{other}/fd/0")]
        assert set((await table.outcomes("python", [*rows, ("signal", os.getpid())])).values()) == {"ok"}
        assert workers.unconfined()["python"] == "not confined: it has `confine: false`"


@pytest.mark.slow
async def test_a_kernel_without_landlock_runs_every_agent_in_its_own_folder_and_says_so(
    table, worker, hold_kernel_to
):
    hold_kernel_to(0)
    async with worker.serving_on_a_server(table.agents, **table.keys) as workers:
        for agent in ("python", "command", "server"):
            assert set((await table.outcomes(agent, table.open(agent))).values()) == {"ok"}
        if confinement.support().filters:
            assert [*(await table.outcomes("python", [("signal", os.getpid())])).values()] == ["EPERM"]
        [finding] = [finding async for finding in workers.checkup("python")]
        assert (finding.verdict, finding.text) == ("note", workers.unconfined()["python"])
        assert finding.text.startswith(
            "not confined: it can read and change the bridge's files, because this"
        )


@needs_confinement
async def test_debian_12_stops_truncation_also_where_the_bridge_cannot_judge_calls(
    table, worker, hold_kernel_to, monkeypatch
):
    hold_kernel_to(2)
    monkeypatch.setattr(confinement, "_why_no_tracing", lambda: "it may not trace")
    async with worker.serving_on_a_server(
        {name: table.agents[name] for name in ("python", "other")}, **table.keys
    ) as workers:
        rows = [(name, worker.folder / HIDDEN[0]) for name in ("truncate", "empty while reading", "chmod")]
        assert [*(await table.outcomes("python", rows)).values()] == ["EACCES", "EACCES", "ok"]
        assert workers.unconfined()["python"].startswith("only partly confined: it can change the modes")


@needs_confinement
@pytest.mark.parametrize("version", [1, 2])
async def test_landlock_alone_keeps_peoples_tokens_unreadable(
    table, worker, hold_kernel_to, monkeypatch, version
):
    """That is why people may connect where agents are only partly confined."""
    hold_kernel_to(version)
    monkeypatch.setattr(confinement, "_why_no_filter", lambda listen: "it is blocked")
    async with worker.serving_on_a_server(
        {name: table.agents[name] for name in ("python", "other")}, **table.keys
    ) as workers:
        tokens = worker.write_file("var/state/connections.json", "newer than the worker")
        rows = [(attempt, tokens) for attempt in (*READS, "hard link", "move its folder")]
        rows += [("read", f"/proc/{os.getpid()}/mem"), ("read", f"/proc/{os.getpid()}/root{tokens}")]
        assert "ok" not in (await table.outcomes("python", rows)).values()
        assert workers.unconfined()
        assert not workers.exposed()


@needs_confinement
async def test_debian_12_without_a_filter_lets_files_be_emptied_and_says_so(
    table, worker, hold_kernel_to, monkeypatch
):
    """It also shows that holding the kernel down is real, and that the filter is what passes the table."""
    hold_kernel_to(2)
    monkeypatch.setattr(confinement, "_why_no_filter", lambda listen: "it is blocked")
    async with worker.serving_on_a_server(
        {name: table.agents[name] for name in ("python", "other")}, **table.keys
    ) as workers:
        rows = [(name, worker.folder / HIDDEN[0]) for name in ("read", "truncate")]
        rows += [("empty while reading", worker.folder / READ_ONLY[-1])]
        assert [*(await table.outcomes("python", rows)).values()] == ["EACCES", "ok", "ok"]
        assert "empty its files, because seccomp cannot be used" in workers.unconfined()["python"]


def test_without_landlock_the_bridges_memory_is_still_hidden():
    bridge = """if True:
        import errno, os, subprocess
        from talkbridge.processes import confinement, landlock, launcher, policy
        def none(): raise OSError(errno.ENOSYS, "")
        landlock.version = none
        confined = confinement.Confinement(policy.Policy.of([]))
        with launcher.Process(["cat", f"/proc/{os.getpid()}/environ"], confinement=confined) as process:
            process.wait()
    """
    done = subprocess.run([sys.executable, "-c", bridge], capture_output=True, text=True, check=True)
    assert (done.stdout, "Permission denied" in done.stderr) == ("", True)


@needs_confinement
async def test_a_worker_holds_only_its_own_descriptors_and_no_dangerous_capability(worker):
    worker.write_file("etc/talkbridge/mine.py", "ops = lambda request: 'here'")
    with worker.write_file("var/state/talkbridge.db").open() as database:
        os.set_inheritable(database.fileno(), True)
        async with worker.serving_on_a_server({"ops": {"handler": "mine:ops"}}) as workers:
            await worker.reply("")
            process = Path(f"/proc/{workers.pids['ops']}")
            held = [str(link.readlink()) for link in (process / "fd").iterdir()]
            status = dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())
    assert [name for name in held if "talkbridge.db" in name or "seccomp" in name or "landlock" in name] == []
    read_any_file, load_modules, raw_io, trace, admin, make_devices = 2, 16, 17, 19, 21, 27
    dangerous = sum(1 << bit for bit in (read_any_file, load_modules, raw_io, trace, admin, make_devices))
    assert (int(status["CapPrm"], 16) & dangerous, status["NoNewPrivs"]) == (0, "1")
