"""The harness for tests of workers alone. The `worker` fixture gives one."""

import asyncio
import json
import textwrap
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio

from talkbridge import Failed, Reply, Step
from talkbridge.boundary import ActionJob, Attempt, TaskJob
from talkbridge.config import load_config
from talkbridge.language import catalogue
from talkbridge.runner import Workers
from talkbridge.sdk.request import ReadRoom

IMPORTS = """\
import asyncio, contextlib, multiprocessing, os, re, signal, subprocess, sys, threading, time
from pathlib import Path
from talkbridge import *
HERE = Path(__file__).parent / "signals"

def wait_for(name):
    while not (HERE / name).exists():
        time.sleep(0.01)

"""


def task(text="", **fields):
    defaults = {"task": 1, "user": "alice", "user_name": "Alice", "channel": "talk", "context": {}}
    nothing = dict.fromkeys(["room", "style", "quote", "asked", "outcomes"])
    return TaskJob(text=text, **{**defaults, **nothing, "attachments": (), "history": (), **fields})


async def eventually(condition, step=lambda: None):
    """The first true value of `condition`. It polls, because another process notifies nobody here."""
    with anyio.fail_after(60):
        while not (result := condition()):
            step()
            await anyio.sleep(0.02)
    return result


def is_alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@dataclass
class Call:
    """One job that was given to a worker, and the host that takes its outputs. Await it for its end."""

    outputs: list = field(default_factory=list)
    as_given: list = field(default_factory=list)
    """The outputs and then the attempt, before their messages were put into English."""
    stop: anyio.Event = field(default_factory=anyio.Event)
    overdue: anyio.Event = field(default_factory=anyio.Event)
    running: asyncio.Task | None = None
    attempt: Attempt | None = None
    said: tuple = ()

    def __await__(self):
        self.attempt = self._in_english((yield from self.running.__await__()))
        return self

    @property
    def reply(self):
        assert self.attempt.ending == "returned", self.attempt
        return "\n".join(output.text for output in self.outputs if isinstance(output, Reply))

    @property
    def ending(self):
        return self.attempt.ending, self.attempt.text

    async def step(self):
        """The text of its first step, by which an agent tells a test how far it is."""
        return (await eventually(lambda: [one for one in self.outputs if isinstance(one, Step)]))[0].text

    async def emit(self, output):
        if output == Reply("refuse this"):
            raise Failed("that is too much.")
        if output == Reply("fill the disk"):
            raise OSError("the disk is full")
        self.outputs.append(self._in_english(output))

    def _in_english(self, given):
        self.as_given.append(given)
        texts = {name: getattr(given, name) for name in ("text", "outline") if hasattr(given, name)}
        return replace(given, **{name: catalogue().render(text) for name, text in texts.items()})

    async def answer(self, query):
        if isinstance(query, ReadRoom):
            return self.said[-query.limit :]
        if query.attachment:
            raise Failed("it is too large.")
        return bytes(range(256))


class WorkerHarness:
    """Stands in for the core and the store: it gives jobs to real workers, and keeps what they give back."""

    def __init__(self, clock, folder):
        self.clock = clock
        self.folder = folder
        self.signals = folder / "signals"
        """Files by which a test and its agent tell each other how far they are."""
        self.signals.mkdir(exist_ok=True)
        self.memories = {}

    def load(self, agent):
        return json.loads(self.memories.get(agent, "{}"))

    def save(self, agent, memory):
        self.memories[agent] = json.dumps(memory)

    def write_agent(self, source, module="mine"):
        """Save an agent's source, after the imports that most agents here need."""
        (self.folder / f"{module}.py").write_text(IMPORTS + textwrap.dedent(source))

    def config(self, agents=("ops",), settings="approvers: [alice]"):
        lines = ["api:", "agents:"]
        for agent in agents:
            lines += [f"  {agent}:", f"    handler: mine:{agent}", "    users: [alice]", f"    {settings}"]
            lines += ["    writable: [signals]"]
        (self.folder / "talkbridge.yaml").write_text("\n".join(lines))
        return load_config(self.folder / "talkbridge.yaml")

    @asynccontextmanager
    async def serving(self, agent, beside=None, **config):
        """Run `agent` as `ops`. Source code gets a real process, and anything else runs in this one."""
        if isinstance(agent, str):
            self.write_agent(agent)
        given = beside if isinstance(agent, str) else {"ops": agent}
        self.workers = Workers(self.config(**config), self.clock, self, given)
        async with self.workers:
            yield self.workers

    def write_file(self, name, text="secret"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def server_config(self, agents, **keys):
        """A config that lies under etc/ and keeps its state under var/, as on a server."""
        agents = {name: {"users": ["alice"], **settings} for name, settings in agents.items()}
        config = {"api": {}, "state_dir": str(self.folder / "var/state"), "agents": agents, **keys}
        return load_config(self.write_file("etc/talkbridge/talkbridge.yaml", json.dumps(config)))

    @asynccontextmanager
    async def serving_on_a_server(self, agents, **keys):
        """Run the agents of a `server_config`, each in a real process."""
        self.workers = Workers(self.server_config(agents, **keys), self.clock, self)
        async with self.workers:
            yield self.workers

    async def reply(self, text, agent="ops"):
        return (await self.ask(text, agent)).reply

    def ask(self, text="", agent="ops", timeout=600, **fields):
        """Start a task, and return its `Call`."""
        call = Call()
        handling = self.workers.handle(agent, task(text, **fields), call, timeout=timeout, stop=call.stop)
        call.running = asyncio.create_task(handling)
        return call

    def act(self, terms, method="run", approvers=("alice",)):
        """Start one method of an action, and return its `Call`."""
        call = Call()
        job = ActionJob(method=method, number=7, terms=terms, approvers=approvers)
        call.running = asyncio.create_task(self.workers.act("ops", job, stop=call.stop, overdue=call.overdue))
        return call

    async def terms(self, text="propose"):
        """The terms of the proposal with which the agent answers this text."""
        return (await self.ask(text)).outputs[0].terms

    async def advance_until(self, condition):
        """Move the clock on, a second at a time, until the condition holds."""
        return await eventually(condition, lambda: self.clock.advance(1))

    async def advance_until_done(self, call):
        await self.advance_until(call.running.done)
        return await call

    def signal(self, name):
        (self.signals / name).touch()

    async def wait_for_signal(self, name):
        await eventually((self.signals / name).exists)
