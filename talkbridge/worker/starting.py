"""Where a worker begins: as a process of its own, or on a thread of a test."""

import atexit
import faulthandler
import functools
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from talkbridge.processes import refusals
from talkbridge.processes.launcher import default_cwd
from talkbridge.processes.tree import MARK, ProcessTree, kill_all
from talkbridge.worker.job import current_job
from talkbridge.worker.line import Line
from talkbridge.worker.loading import LoadedAgent, load_agent
from talkbridge.worker.logs import Logs
from talkbridge.worker.messages import TEMPORARY, TO_WORKER, Load, Loaded, NeedsFiles, Spawned, Unloadable
from talkbridge.worker.options import Misconfigured, NotSecrets
from talkbridge.worker.serving import serve
from talkbridge.worker.sources import forget_fresh_bytecode, own_files


def in_own_process(reading: int, writing: int) -> None:
    inbox, line = open(reading, "rb"), Line(open(writing, "wb"))  # noqa: SIM115 (until exit)
    tree = ProcessTree(os.getpid(), os.environ[MARK])
    atexit.register(kill_all, tree.processes)  # afterwards its children would be orphans, and harder to find
    if sys.stderr:
        faulthandler.enable()  # a crash then shows the agent's line
    _keep_from_children(line, reading, writing)
    _report_children(line)
    logs = Logs(line)
    logs.adopt_logging()
    load = TO_WORKER.decode(inbox.readline())
    assert isinstance(load, Load)
    _move_in(load)
    # The agent is imported before there is an event loop, so its module may call `asyncio.run`.
    if loaded := _load(load, None, line, _own_files):
        logs.adopt_structlog(load.log_level)
        serve(loaded, inbox, line, abandoned=tree.kill)


def in_thread(load: Load, given: object, inbox: BinaryIO, outbox: BinaryIO) -> None:
    """The options are handed over as they are, so a test may give objects that JSON cannot hold."""
    line = Line(outbox)
    default_cwd.set(Path(load.own_folder))
    try:
        if loaded := _load(load, given, line, lambda _: []):
            serve(loaded, inbox, line, abandoned=lambda: None)
    finally:
        line.close()
        inbox.close()


def _move_in(load: Load) -> None:
    """Not before Python has started, or it would run what the agent has left in its home's site-packages."""
    os.chdir(load.own_folder)
    os.environ["PWD"] = load.own_folder
    if load.policy:
        temporary = Path(load.own_folder, TEMPORARY)
        with suppress(FileExistsError):
            temporary.mkdir(0o700)
        os.environ.update(HOME=load.own_folder, TMPDIR=str(temporary))
        refusals.confined = refusals.Confined(
            load.agent, load.policy, Path(load.config_folder), Path(load.own_folder), Path(load.home)
        )


def _own_files(failure: BaseException | None) -> list[str]:
    files = own_files(failure)
    forget_fresh_bytecode(files)
    return files


def _load(
    load: Load, given: object, line: Line, files: Callable[[BaseException | None], list[str]]
) -> LoadedAgent | None:
    try:
        loaded = load_agent(load, given)
    except Misconfigured as error:
        line.send(Unloadable(error.problems, files(error.__cause__)))
        return None
    except NotSecrets as error:
        line.send(NeedsFiles(error.names))
        return None
    line.send(Loaded(loaded.traits, files(None)))
    return loaded


def _keep_from_children(line: Line, *pipes: int) -> None:
    """A child that wrote to the pipes would garble them, and one that held them would hide our death."""

    def disconnect() -> None:
        atexit.unregister(kill_all)  # a child that exits must not take its siblings along
        line.forked()
        with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
            for pipe in pipes:
                os.dup2(nothing.fileno(), pipe, inheritable=False)

    for pipe in pipes:
        os.set_inheritable(pipe, False)
    os.register_at_fork(after_in_child=disconnect)


def _report_children(line: Line) -> None:
    """So that a job's timeout ends its own processes, and not those of another job. asyncio uses it too."""
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_and_report(process: Any, *args: Any, **kwargs: Any) -> None:
        start(process, *args, **kwargs)
        job = current_job.get()
        line.send(Spawned(job.number if job else None, process.pid))

    subprocess.Popen.__init__ = start_and_report  # type: ignore[method-assign, assignment]
