"""Whatever one agent does in its process harms nothing else."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from talkbridge.common.logs import configure_logs
from tests.support.saying import saying
from tests.support.workers import eventually, is_alive

pytestmark = pytest.mark.anyio

APART = "start_new_session=True, env={'PATH': os.defpath}"  # as an MCP server is started

# Each request is a line of code. It runs in a thread, or on the loop if it starts with `async`.
OBEYS = """
    SLOW = lambda: re.match(r"(\\w+\\s?)+$", "a sentence that takes this pattern for ever to turn down!")

    def note(pid, name="child"):
        (HERE / "noting").write_text(str(pid))
        (HERE / "noting").rename(HERE / name)

    def child(name="child", **options):
        process = subprocess.Popen(["sleep", "600"], **options)
        note(process.pid, name)
        return process

    async def retry():
        while True:
            try:
                await asyncio.sleep(600)
            except:
                pass

    class Do(Action):
        summary = "do"
        timeout = 5
        def check(self): return True
        def run(self): return str(eval(self.target))

    def in_thread(request):
        yield Step(str(os.getpid()))
        return str(eval(request.text))

    async def on_loop(request):
        yield Step(str(os.getpid()))
        result = eval(request.text.removeprefix("async "))
        yield str(await result if hasattr(result, "__await__") else result)

    async def handle(request):
        kind, _, rest = request.text.partition(" ")
        return Proposal(Do(target=rest)) if kind == "propose" else on_loop(request)

    def dispatch(request):
        return handle(request) if request.text.startswith(("async", "propose")) else in_thread(request)

    ops = Agent(dispatch, actions=[Do])
    other = lambda request: "fine"
"""


async def noted(worker, name="child"):
    await worker.wait_for_signal(name)
    return int((worker.signals / name).read_text())


async def ended(*pids):
    await eventually(lambda: not any(map(is_alive, pids)))


async def test_what_once_ended_the_bridge_is_now_harmless(worker, capfd):
    source = f"""{OBEYS}
    asyncio.run(asyncio.sleep(0))
    def pool(method):
        with multiprocessing.get_context(method).Pool(2) as workers:
            return workers.map(abs, [-1, -2])
    def terminate():
        process = multiprocessing.Process(target=time.sleep, args=[600])
        process.start()
        process.terminate()
        process.join()
        return process.exitcode
    """
    folder = Path.cwd()
    async with worker.serving(source) as workers:
        for code, result in [
            ("pool('fork')", "[1, 2]"),
            ("pool('spawn')", "[1, 2]"),
            ("terminate()", "-15"),
            ("os.chdir('/')", "None"),
            ("print('{printed}' * 2), sys.stdin.read()", "(None, '')"),
            ("async signal.signal(signal.SIGTERM, lambda *_: None) and 0", "0"),
            ("os.kill(0, signal.SIGTERM)", "None"),
        ]:
            assert (await worker.ask(code)).reply == result
        assert workers.restarts == {"ops": 0}
        pid = workers.pids["ops"]
    assert not is_alive(pid)
    assert Path.cwd() == folder
    assert "{printed}{printed}" in capfd.readouterr().out


async def test_a_fork_logs_nothing_and_a_second_one_keeps_the_first_ones_files(worker, capfd):
    source = f"""{OBEYS}
    def fork(then):
        process = multiprocessing.get_context("fork").Process(target=then)
        process.start()
        process.join()
    def open_files_and_fork():
        os.closerange(3, 100)
        files = [open("written", "ab", buffering=0) for _ in range(3, 100)]
        fork(lambda: [file.write(b"x") for file in files])
    """
    async with worker.serving(source):
        written = await worker.reply("fork(open_files_and_fork) or os.path.getsize('written')")
    assert (written, capfd.readouterr().err) == ("97", "")


async def test_a_worker_has_no_secret_and_no_library_of_the_daemons(worker, monkeypatch):
    config = worker.config
    secrets = ["TALKBRIDGE_NEXTCLOUD__APP_PASSWORD", "talkbridge_x", "CREDENTIALS_DIRECTORY", "NOTIFY_SOCKET"]

    def config_then_secrets():
        loaded = config()
        for name in secrets:
            monkeypatch.setenv(name, "hunter2")
        return loaded

    monkeypatch.setattr(worker, "config", config_then_secrets)
    monkeypatch.setenv("MY_SETTING", "kept")
    async with worker.serving(OBEYS):
        seen = (await worker.ask("subprocess.getoutput('env'), sys.orig_argv")).reply
        await worker.act(await worker.terms("propose 1"))
        modules = set((await worker.ask("' '.join(sys.modules)")).reply.split())
    assert "MY_SETTING=kept" in seen
    assert "hunter2" not in seen
    libraries = {"httpx", "ruamel", "typer", "pydantic_settings", "sqlite3", "structlog", "starlette"}
    assert modules.isdisjoint(libraries | {"talkbridge.store", "talkbridge.config"})


async def test_an_agents_log_joins_the_daemons(worker, capsys):
    configure_logs()
    source = """
    import logging, structlog
    def ops(request):
        logging.getLogger("library").info("a URL")
        logging.getLogger("library").warning("it is %s", "slow")
        structlog.get_logger().info("asked", model="qwen")
    """
    async with worker.serving(source):
        await worker.ask(task=4)
    lines = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert [(line["event"], line["level"], line["agent"], line["task"]) for line in lines] == [
        ("it is slow", "warning", "ops", 4),
        ("asked", "info", "ops", 4),
    ]


@pytest.mark.slow
async def test_a_crash_or_a_wrong_message_fails_only_that_workers_jobs(worker):
    malformed = "its worker sent a message that is malformed or too large"
    write = "os.write(int(sys.argv[3]), {}), time.sleep(600)".format
    async with worker.serving(OBEYS, agents=["ops", "other"]) as workers:
        assert (await worker.ask("'x' * 40_000_000")).attempt.text.startswith(saying("output.too_large"))
        for code, cause in [
            (f"child({APART}), __import__('ctypes').string_at(0)", "its worker got signal 11"),
            (write('b\'{"is": "Finished", "job": "one"}\\n\''), malformed),
            (write("b'x' * 40_000_000"), malformed),
        ]:
            attempt = (await worker.ask(code)).attempt
            assert attempt.ending == "cut short"
            assert attempt.detail.startswith(cause)
            assert [(await worker.ask("1", agent)).reply for agent in ("ops", "other")] == ["1", "fine"]
        assert workers.restarts == {"ops": 3, "other": 0}
        await ended(await noted(worker))


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    ["SLOW()", "async time.sleep(600)", "async retry()", "async asyncio.to_thread(time.sleep, 600)"],
)
async def test_code_that_will_not_end_takes_its_worker_along(worker, code):
    async with worker.serving(OBEYS, agents=["ops", "other"], beside={"other": lambda request: "fine"}):
        call = worker.ask(code.replace(" ", " note(0) or ", 1) if " " in code else f"note(0) or {code}")
        pid = int(await call.step())
        await noted(worker)
        assert (await worker.ask(agent="other")).reply == "fine"
        worker.clock.advance(600)
        await worker.advance_until_done(call)
        assert call.ending == ("cut short", saying("job.timed_out", who=saying("code.agent"), seconds=600))
        await ended(pid)
        assert (await worker.ask("1")).reply == "1"


@pytest.mark.slow
async def test_forty_hung_threads_leave_the_agent_answering(worker):
    async with worker.serving(OBEYS) as workers:
        calls = [worker.ask("time.sleep(600)") for _ in range(40)]
        calls += [worker.ask("async asyncio.to_thread(time.sleep, 600)") for _ in range(8)]
        [pid] = {int(await call.step()) for call in calls}
        assert (await worker.ask("async asyncio.to_thread(abs, -1)")).reply == "1"
        worker.clock.advance(600)
        assert {(await worker.advance_until_done(call)).attempt.ending for call in calls} == {"cut short"}
        await ended(pid)
        assert ((await worker.ask("1")).reply, workers.restarts) == ("1", {"ops": 1})


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "child().wait()",
        f"child({APART}), request.stopping.wait()",
        "async child() and asyncio.sleep(600)",
    ],
)
async def test_a_stop_ends_a_tasks_own_children_and_spares_a_run(worker, code):
    async with worker.serving(OBEYS):
        run = worker.act(await worker.terms("propose child('spared').pid and wait_for('go on')"))
        spared = await noted(worker, "spared")
        call = worker.ask(code)
        pid, child = int(await call.step()), await noted(worker)
        call.stop.set()
        assert (await worker.advance_until_done(call)).attempt.ending == "stopped"
        await ended(child)
        assert int(await worker.ask("1").step()) != worker
        await worker.advance_until(run.overdue.is_set)
        assert is_alive(spared)
        worker.signal("go on")
        assert (await run).ending == ("returned", "None")
        await ended(pid, spared)


async def test_a_timeout_ends_a_child_that_a_shell_left_behind(worker):
    async with worker.serving(OBEYS):
        start = "os.system(f'cd {HERE}; setsid sleep 600 & echo $! > pid; mv pid child')"
        call = worker.ask(f"{start}, request.stopping.wait()")
        child = await noted(worker)
        worker.clock.advance(600)
        assert (await call).attempt.ending == "cut short"
        await ended(child)


async def test_a_run_that_will_not_stop_is_killed_and_not_called_failed(worker):
    async with worker.serving(OBEYS):
        run = worker.act(await worker.terms("propose child().wait() and time.sleep(600)"))
        child = await noted(worker)
        run.stop.set()
        assert (await worker.advance_until_done(run)).attempt.ending == "stopped"
        await ended(child)


@pytest.mark.slow
async def test_a_frozen_worker_is_killed_and_only_what_it_never_began_is_sent_again(worker):
    async with worker.serving(OBEYS) as workers:
        run = worker.act(await worker.terms("propose note(os.getpid()) or time.sleep(600)"))
        pid = await noted(worker)
        os.kill(pid, signal.SIGSTOP)
        await eventually(lambda: " T " in Path(f"/proc/{pid}/stat").read_text())
        unread = worker.ask("os.getpid()")
        attempt = (await worker.advance_until_done(run)).attempt
        assert (attempt.ending, attempt.detail) == ("cut short", "its worker stopped answering")
        assert int((await unread).reply) == workers.pids["ops"] != pid


@pytest.mark.slow
async def test_a_handler_that_silences_its_worker_within_its_time_is_not_killed(worker):
    # A call through PyDLL holds Python's lock, as a slow regex does, but burns no core while the test waits.
    wait = "b'while [ ! -e %s/done ]; do sleep 0.05; done' % bytes(HERE)"
    hold = f"__import__('ctypes').PyDLL(None).system({wait})"
    async with worker.serving(OBEYS) as workers:
        call = worker.ask(hold)
        await call.step()
        await worker.advance_until(lambda: workers.restarts["ops"])
        assert (await worker.ask("1")).reply == "1"
        worker.signal("done")
        assert (await call).reply == "0"


DAEMON = """
import anyio, pathlib, signal, sys
from talkbridge.common.clock import Clock
from tests.support.workers import WorkerHarness
from tests.runner.test_isolation import OBEYS

async def main():
    signal.signal(signal.SIGINT, lambda *_: worker.signal("interrupted"))
    async with worker.serving(OBEYS):
        print((await worker.ask(sys.argv[2])).reply)

worker = WorkerHarness(Clock(), pathlib.Path(sys.argv[1]))
anyio.run(main)
"""


@pytest.fixture
def daemon(worker):
    started = []

    def start(code):
        command = [sys.executable, "-c", DAEMON, worker.folder, code]
        root = Path(__file__).parents[2]
        started.append(subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, start_new_session=True))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.mark.parametrize("then", ["time.sleep(600)", "SLOW()", "os.kill(os.getpid(), signal.SIGSTOP)"])
async def test_nothing_outlives_a_daemon_that_is_killed(worker, daemon, then):
    children = f"child('plain'), child('apart', {APART})"
    orphan = "os.system(f'setsid sleep 600 & echo $! > {HERE}/orphan')"
    process = daemon(f"{children}, {orphan}, note(os.getpid(), 'worker'), {then}")
    pids = [await noted(worker, name) for name in ("worker", "plain", "apart", "orphan")]
    process.kill()
    await ended(*pids)
    await asyncio.to_thread(process.communicate)  # the guard has let go of the daemon's output too


@pytest.mark.slow
async def test_ctrl_c_in_a_terminal_does_not_reach_the_work(worker, daemon):
    process = daemon("[(process := child()), wait_for('interrupted'), process.poll()][-1]")
    await noted(worker)
    os.killpg(process.pid, signal.SIGINT)
    assert (await asyncio.to_thread(process.communicate))[0] == b"None\n"
