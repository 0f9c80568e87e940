"""Loading, the lifespan, reloading and restarting."""

import os
import signal
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import anyio.lowlevel
import pytest
from pydantic import BaseModel, SecretStr

from talkbridge import Agent, AgentFactory, Failed, Finding
from talkbridge.boundary import ActionRule, Traits
from talkbridge.common.clock import HOUR
from talkbridge.config import ConfigError
from talkbridge.runner import Workers
from tests.runner.test_actions import Scale
from tests.support.saying import saying
from tests.support.workers import eventually, is_alive

pytestmark = pytest.mark.anyio


class Options(BaseModel):
    limit: int = 1
    folder: Path | None = None
    logs: list[Path] = []
    api_key: SecretStr | None = None


def echo(request):
    return request.text


def unbuildable(options):
    raise ValueError("no such tool")


@pytest.mark.parametrize(
    ("agent", "settings", "problem"),
    [
        (lambda: 1, "", ":4: agents.ops.handler: a handler must be a callable that takes one argument"),
        (
            Agent(echo, actions=[Scale]),
            "",
            ":3: agents.ops.approvers: is missing, and this agent has actions",
        ),
        (echo, "options: {a: b}", ":6: agents.ops.options: this agent takes no options"),
        (Agent(echo, options=Options), "options: {limt: 2}", "limt: unknown key; did you mean `limit`?"),
        (Agent(echo, options=Options), "options: {limit: hunter2}", "limit: should be a valid integer"),
        (Agent(echo, options=Options), "options: {api_key_file: hunter2}", "cannot read the file that it"),
        (AgentFactory(Options, unbuildable), "", "could not be built from them: ValueError: no such tool"),
        ("opps = print", "", "has no `ops`; did you mean `opps`?"),
        ("import missing", "", "mine.py:10: ModuleNotFoundError: No module named 'missing'"),
        ("os._exit(3)", "", ":4: agents.ops.handler: importing it failed: its worker exited with status 3"),
    ],
)
async def test_an_agent_that_cannot_load_is_an_error_in_the_config(worker, agent, settings, problem):
    with pytest.raises(ConfigError) as raised:
        async with worker.serving(agent, settings=settings):
            pass
    assert str(raised.value).startswith(f"{worker.folder}/talkbridge.yaml:")
    assert problem in str(raised.value)
    assert "hunter2" not in str(raised.value)


async def test_options_follow_the_rules_of_the_config_and_reach_a_factory(worker, tmp_path):
    built = []

    def build(options):
        built.append(options)
        return Agent(echo, actions=[Scale], description="Scales", examples=["scale"], serial=True)

    (tmp_path / "key").write_text("hunter2\n")
    settings = "approvers: []\n    options: {folder: data, logs: a.log, api_key_file: key}"
    async with worker.serving(AgentFactory(Options, build), settings=settings) as workers:
        assert workers.traits["ops"] == Traits(
            description="Scales",
            examples=["scale"],
            serial=True,
            approval_classes=["routine"],
            confirm_phrases=["confirm"],
            rules=[ActionRule("action Scale", quorum=1, approvers=None, approve_own=True)],
        )
    assert built == [Options(folder=tmp_path / "data", logs=[tmp_path / "a.log"], api_key="hunter2")]


async def test_a_named_handler_can_run_in_this_process(worker, clock, monkeypatch):
    monkeypatch.syspath_prepend(worker.folder)
    worker.write_agent("ops = lambda request: str(os.getpid())", "on_a_thread")
    config = worker.config()
    config.agents["ops"].handler = "on_a_thread:ops"
    async with Workers(config, clock, worker, in_process=True) as worker.workers:
        assert (await worker.ask()).reply == str(os.getpid())
        assert worker.workers.pids == {}


async def test_the_lifespan_surrounds_jobs_and_the_checkup(worker):
    events, faults = [], []

    @asynccontextmanager
    async def lifespan(options):
        async with anyio.create_task_group():
            events.append(f"enter {options.limit}")
            yield
            await anyio.lowlevel.checkpoint()
            events.append("exit")

    async def checkup():
        yield Finding("ok", events[-1])
        raise Failed("no server")

    agent = Agent(echo, options=Options, lifespan=lifespan, checkup=checkup, faults=lambda: faults)
    async with worker.serving(agent) as workers:
        findings = [finding async for finding in workers.checkup("ops")]
        assert workers.faults() == {}
        faults.append("git is down")
        assert await worker.advance_until(workers.faults) == {"ops": ["git is down"]}
    assert findings == [Finding("ok", "enter 1"), Finding("FAIL", "no server")]
    assert events == ["enter 1", "exit"]


async def test_a_lifespan_that_fails_is_a_fault_until_it_works(worker):
    mended = threading.Event()

    @asynccontextmanager
    async def lifespan():
        if not mended.is_set():
            raise OSError("hunter2")
        yield

    async with worker.serving(Agent(echo, lifespan=lifespan)) as workers:
        fault = "cannot start: its lifespan raised OSError"
        assert [finding async for finding in workers.checkup("ops")] == [Finding("FAIL", fault)]
        assert workers.faults() == {"ops": [fault]}
        refused = await worker.advance_until_done(worker.ask())
        assert refused.ending == ("failed", saying("job.agent_down"))
        assert workers.restarts["ops"] < 8
        mended.set()
        await worker.advance_until(lambda: not workers.faults())
        assert (await worker.ask("back")).reply == "back"


@pytest.mark.slow
async def test_a_worker_that_keeps_dying_is_a_fault_until_it_serves(worker):
    async with worker.serving("def ops(request): return request.text or os._exit(3)") as workers:
        for _ in range(3):
            assert workers.faults() == {}
            attempt = (await worker.ask()).attempt
            assert (attempt.ending, attempt.detail) == ("cut short", "its worker exited with status 3")
        assert await eventually(workers.faults) == {"ops": ["keeps dying: its worker exited with status 3"]}
        await worker.advance_until(lambda: workers.restarts == {"ops": 3})
        await anext(workers.checkup("ops"), None)
        assert (await worker.ask("back")).reply == "back"
        assert workers.faults() == {}


VERSIONED = """
    def ops(request):
        yield Step(str(os.getpid()))
        wait_for(request.text)
        return "{version}"
    extra = ops
"""


@pytest.mark.slow
async def test_a_reload_brings_new_code_and_lets_old_work_finish(worker):
    async with worker.serving(VERSIONED.format(version=1)) as workers:
        assert workers.files == {worker.folder / "mine.py"}
        slow = worker.ask("go on")
        old = int(await slow.step())
        worker.write_agent("def broken(:", "helper")
        worker.write_agent("import helper")
        with pytest.raises(ConfigError, match="SyntaxError"):
            await workers.reload(worker.config())
        assert (workers.pids, (await worker.ask()).reply) == ({"ops": old}, "1")
        assert workers.files == {worker.folder / "mine.py", worker.folder / "helper.py"}

        worker.write_agent(VERSIONED.format(version=2))
        await workers.reload(worker.config(["extra"]))
        assert (await worker.ask(agent="extra")).reply == "2"
        assert (await worker.ask()).ending == ("failed", saying("job.agent_gone"))
        worker.signal("go on")
        assert (await slow).reply == "1"
        await eventually(lambda: not is_alive(old))


@pytest.mark.slow
async def test_a_second_save_within_a_second_is_loaded(worker):
    async with worker.serving("ops = lambda request: '1'") as workers:
        first = (worker.folder / "mine.py").stat()
        worker.write_agent("ops = lambda request: '2'")
        os.utime(worker.folder / "mine.py", ns=(first.st_atime_ns, first.st_mtime_ns))
        await workers.reload(worker.config())
        assert (await worker.ask()).reply == "2"


LINGERING = """
    @contextlib.asynccontextmanager
    async def lifespan():
        yield
        (HERE / "left").touch()
        time.sleep(600)
    ops = Agent(lambda request: "up", lifespan=lifespan)
"""


async def test_leaving_waits_for_the_lifespan_but_not_for_ever(worker):
    async def hurry_once_left():
        await worker.wait_for_signal("left")
        await worker.advance_until(lambda: not is_alive(pid))

    async with anyio.create_task_group() as group, worker.serving(LINGERING) as workers:
        await worker.ask()
        pid = workers.pids["ops"]
        group.start_soon(hurry_once_left)
    assert not is_alive(pid)


async def test_a_cancellation_kills_at_once(worker):
    with anyio.CancelScope() as scope:
        async with worker.serving(LINGERING) as workers:
            await worker.ask()
            pid = workers.pids["ops"]
            scope.cancel()
            await anyio.sleep_forever()
    assert not is_alive(pid)
    assert not (worker.signals / "left").exists()


async def test_a_jump_of_the_clock_kills_no_healthy_worker(worker, clock):
    async with worker.serving("ops = lambda request: str(os.getpid())") as workers:
        pid = (await worker.ask()).reply
        os.kill(int(pid), signal.SIGSTOP)  # as slow to answer as on a loaded machine
        for _ in range(100):
            clock.advance(HOUR)
            await anyio.lowlevel.checkpoint()
        os.kill(int(pid), signal.SIGCONT)
        assert ((await worker.ask()).reply, workers.restarts) == (pid, {"ops": 0})
