"""A fork server's forks can do nothing but compute, and leave nothing behind."""

import socket

import anyio
import pytest

from talkbridge.processes import fork_server, tree
from talkbridge.processes.confinement import support
from talkbridge.processes.fork_server import ForkServer

pytestmark = pytest.mark.anyio

EVALUATOR = """
import os, socket, sysconfig, threading
from talkbridge.processes import forking, sandbox

kept = []

def handle(request):
    try:
        return str(eval(request)).encode()
    except (OSError, MemoryError):
        return b"refused"

server = os.getpid()
sandbox.restrict_files([sysconfig.get_path("stdlib")])
forking.serve(handle, memory=300_000_000, seconds=5)
"""


@pytest.fixture
async def server(tmp_path, monkeypatch):
    (tmp_path / "evaluator.py").write_text(EVALUATOR)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("A_SECRET", "1")
    yield (server := ForkServer("evaluator"))
    server.close()


async def evaluate(server, code, group=None):
    return (await server.call(code.encode(), longest=1000, group=group)).decode()


async def until_gone(pid):
    with anyio.fail_after(20):
        while tree.look_up(int(pid)):  # noqa: ASYNC110 (no event tells of another process's end)
            await anyio.sleep(0.01)


@pytest.mark.skipif(bool(support().shortfall), reason="this kernel cannot confine")
async def test_a_fork_reaches_nothing(server, tmp_path):
    (secret := tmp_path / "secret").write_text("x")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for code in (
            f"open({str(secret)!r}).read()",
            f"os.listdir({str(tmp_path)!r})",
            f"open({str(tmp_path / 'new')!r}, 'w')",
            f"os.chmod({str(secret)!r}, 0o777)",
            f"socket.socket().connect({listener.getsockname()})",
            "os.kill(server, 0)",
            "os.fork()",
            "bytearray(400_000_000)",
        ):
            assert await evaluate(server, code) == "refused", code
    assert await evaluate(server, "os.environ.get('A_SECRET')") == "None"
    assert await evaluate(server, "__import__('colorsys').ONE_THIRD < 1") == "True"
    assert await evaluate(server, "threading.Thread().start()") == "None"


async def test_nothing_of_one_request_is_left_for_the_next(server):
    assert await evaluate(server, "kept.append('private') or kept") == "['private']"
    assert await evaluate(server, "kept") == "[]"


async def test_a_fork_serves_only_its_own_group_again_and_ends_when_another_comes(server, monkeypatch):
    monkeypatch.setattr(fork_server, "_REUSED_FOR", 300)
    for other in ("other", None):
        pid = await evaluate(server, "kept.append('private') or os.getpid()", "one")
        assert await evaluate(server, "kept", "one") == "['private']"
        assert await evaluate(server, "kept", other) == "[]"
        await until_gone(pid)


async def test_a_request_is_not_blamed_for_what_an_earlier_one_did_to_their_fork(server):
    await evaluate(server, "kept.append('harm')", "one")
    assert await evaluate(server, "os._exit(1) if kept else 'sound'", "one") == "sound"


async def test_a_fork_that_dies_or_floods_harms_no_other(server):
    first = await evaluate(server, "server")
    assert await evaluate(server, "os._exit(1)") == ""
    assert await evaluate(server, "'x' * 10**6") == ""
    assert await evaluate(server, "server") == first


async def test_a_fork_that_hangs_holds_up_no_other_and_ends_with_its_call(server):
    root = int(await evaluate(server, "server"))
    async with anyio.create_task_group() as calls:
        calls.start_soon(evaluate, server, "threading.Event().wait()")
        await anyio.wait_all_tasks_blocked()
        quick = int(await evaluate(server, "os.getpid()"))
        await until_gone(quick)
        [hung] = [one.pid for one in tree.all_processes() if one.parent == root]
        calls.cancel_scope.cancel()
    await until_gone(hung)


async def test_an_idle_server_ends_and_the_next_request_starts_another(server, monkeypatch):
    monkeypatch.setattr(fork_server, "IDLE_FOR", 0)
    await until_gone(first := await evaluate(server, "server"))
    assert int(await evaluate(server, "server")) != int(first)


async def test_a_server_that_has_died_is_replaced(server):
    first = await evaluate(server, "server")
    tree.ProcessTree(int(first)).kill()
    await until_gone(first)
    assert int(await evaluate(server, "server")) != int(first)


async def test_a_server_that_cannot_start_is_an_error():
    server = ForkServer("no_such_module")
    with pytest.raises(ConnectionError):
        await evaluate(server, "1")
    server.close()
