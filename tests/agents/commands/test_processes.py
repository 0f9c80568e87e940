"""Nothing that a command started outlives it, and its output is bounded and plain."""

import os
import subprocess
import sys

import anyio
import pytest

from talkbridge import Failed
from talkbridge.agents.commands import processes
from talkbridge.agents.commands.processes import KEPT_BYTES, execute
from talkbridge.agents.commands.terminal import as_shown
from tests.support.saying import regex, saying

pytestmark = pytest.mark.anyio

# Every process of this tree holds the pipe open, so the reader sees its end only when all have ended.
# `timeout` moves to a process group of its own, and the inner shell ignores a polite request.
TREE = """exec 3>"$0"; timeout 100 sh -c 'trap "" TERM; echo up >&3; sleep 100' & """


@pytest.fixture(autouse=True)
def _little_grace(monkeypatch):
    monkeypatch.setattr(processes, "_GRACE", 0.2)


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


def shell(script, *more, timeout=100):
    return execute(["sh", "-c", script, *map(str, more)], cwd=None, timeout=timeout)


async def test_a_stop_ends_the_command_and_its_children(pipe):
    async with anyio.create_task_group() as group:
        group.start_soon(shell, TREE + "wait", pipe)
        held = await anyio.open_file(pipe)
        assert await held.readline() == "up\n"
        group.cancel_scope.cancel()
    async with held:
        assert await held.read() == ""


async def test_what_a_command_leaves_behind_ends_with_it(pipe):
    async with anyio.create_task_group() as group:
        group.start_soon(shell, TREE, pipe)
        async with await anyio.open_file(pipe) as held:
            assert await held.read() in ("up\n", "")


def test_a_command_ends_when_its_worker_is_killed(pipe):
    worker = (
        "import anyio, sys; from talkbridge.agents.commands.processes import execute;"
        "anyio.run(lambda: execute(sys.argv[1:], cwd=None, timeout=100))"
    )
    words = [sys.executable, "-c", worker, "sh", "-c", "sleep 0.1;" + TREE + "wait", pipe]
    with subprocess.Popen(words) as process, pipe.open() as held:
        assert held.readline() == "up\n"
        process.kill()
        assert held.read() == ""


async def test_a_timeout_has_no_exit_code():
    assert (await shell("sleep 100", timeout=0.01)).code is None


async def test_only_the_start_and_end_of_a_flood_are_kept():
    ended = await shell("echo first; head -c 20000000 /dev/zero | tr '\\0' x; echo; echo last")
    assert ended.stdout.startswith("first\nxxx")
    assert ended.stdout.endswith("xxx\nlast")
    assert f"[… {20_000_012 - 2 * KEPT_BYTES} B …]" in ended.stdout
    assert len(ended.stdout) < 2 * KEPT_BYTES + 100


async def test_colours_links_and_progress_bars_become_plain_text():
    printed = r"\033[1;31mred\033(B\033[m\r\n10%%\r100%%\n\033]8;;x\007link\033]8;;\033\\\000\377"
    assert (await shell('printf "$0"', printed)).stdout == "red\n100%\nlink\ufffd"


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("up 1/3\b\b\b\b\b\bup 2/3\x1b[2K\x1b[G3 uploaded\n", "3 uploaded"),
        ("up 1/3\b\b\b2/3\b\b\b3/3", "up 3/3"),
        ("fetching…\r\x1b[Kdone", "done"),
        ("fetching\r        \rdone\r", "done"),
        ("[    ] 5%\r[==", "[==  ] 5%"),
        ("N\bNA\bAME _\bx", "NAME x"),
        ("web: wait\ndb: wait\n\x1b[2A\x1b[2Kweb: ok\n\x1b[2Kdb: ok\n", "web: ok\ndb: ok"),
        ("a\nb\nc\n\x1b[2F\x1b[Jend", "a\nend"),
        ("copy \x1b7 9%\x1b8100%", "copy 100%"),
        ("abcdef\x1b[3D\x1b[1K", "    ef"),
        ("kept\n\x1b[H\x1b[2Jnew", "kept\nnew"),
        ("\x1b[?25l\b\x1b[9Aa\tb\x1b[9B", "a\tb"),
        ("a\x1b[999999999Cb", "a" + " " * 199 + "b"),
        ("x" * 5000, "x" * 5000),
    ],
    ids=range(14),
)
def test_output_is_what_a_terminal_would_show(printed, shown):
    assert as_shown(printed) == shown


async def test_a_command_that_reads_its_input_does_not_wait():
    assert (await shell("cat")).code == 0


async def test_a_missing_program_is_named():
    with pytest.raises(
        Failed,
        match=regex(
            saying("command_result.not_started", file="no-such-program", error="No such file or directory")
        ),
    ):
        await execute(["no-such-program"], cwd=None, timeout=1)
