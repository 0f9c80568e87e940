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
from talkbridge.worker.loading import LoadedAgent, load_agent
from talkbridge.worker.logs import LogForwarder
from talkbridge.worker.options import Misconfigured, PlainFilesNeeded
from talkbridge.worker.pipe import RunnerPipe
from talkbridge.worker.protocol import TEMPORARY, TO_WORKER, Load, Loaded, NeedsFiles, Spawned, Unloadable
from talkbridge.worker.serving import serve
from talkbridge.worker.sources import forget_fresh_bytecode, own_files


def in_own_process(reading: int, writing: int) -> None:
    """Run a worker as this process, on the descriptors of its two pipes."""
    # Both are held until the exit. A forked child must not close them as it drops them.
    inbox, outbox = open(reading, "rb"), open(writing, "wb")  # noqa: SIM115
    pipe = RunnerPipe(outbox)
    tree = ProcessTree(os.getpid(), os.environ[MARK])
    atexit.register(kill_all, tree.processes)  # afterwards its children would be orphans, and harder to find
    if sys.stderr:
        faulthandler.enable()  # a crash then shows the agent's line
    _keep_from_children(pipe, reading, writing)
    _report_children(pipe)
    logs = LogForwarder(pipe)
    logs.adopt_logging()
    load = TO_WORKER.decode(inbox.readline())
    assert isinstance(load, Load)
    _move_in(load)
    # The agent is imported before there is an event loop, so its module may call `asyncio.run`.
    if loaded := _load(load, None, pipe, _own_files):
        logs.adopt_structlog(load.log_level)
        serve(loaded, inbox, pipe, abandoned=tree.kill)


def in_thread(load: Load, given: object, inbox: BinaryIO, outbox: BinaryIO) -> None:
    """Run a worker on this thread. Its options skip the pipe, so a test may give any object."""
    pipe = RunnerPipe(outbox)
    default_cwd.set(Path(load.own_folder))
    try:
        if loaded := _load(load, given, pipe, lambda _: []):
            serve(loaded, inbox, pipe, abandoned=lambda: None)
    finally:
        pipe.close()
        inbox.close()


def _move_in(load: Load) -> None:
    """Make the agent's own folder the current one and, if it is confined, its `HOME`.

    This must follow Python's start, or Python would run what the agent has left in its home's site-packages.
    """
    os.chdir(load.own_folder)
    os.environ["PWD"] = load.own_folder
    if load.policy:
        temporary = Path(load.own_folder, TEMPORARY)
        with suppress(FileExistsError):
            temporary.mkdir(0o700)
        os.environ.update(HOME=load.own_folder, TMPDIR=str(temporary))
        refusals.confined = refusals.ConfinedWorker(
            load.agent, load.policy, Path(load.config_folder), Path(load.own_folder), Path(load.home)
        )


def _own_files(failure: BaseException | None) -> list[str]:
    files = own_files(failure)
    forget_fresh_bytecode(files)
    return files


def _load(
    load: Load, given: object, pipe: RunnerPipe, files: Callable[[BaseException | None], list[str]]
) -> LoadedAgent | None:
    """Load the agent, and tell the runner how that went. None if it did not load."""
    try:
        loaded = load_agent(load, given)
    except Misconfigured as error:
        pipe.send(Unloadable(error.problems, files(error.__cause__)))
        return None
    except PlainFilesNeeded as error:
        pipe.send(NeedsFiles(error.names))
        return None
    pipe.send(Loaded(loaded.traits, files(None)))
    return loaded


def _keep_from_children(pipe: RunnerPipe, *descriptors: int) -> None:
    """Keep the pipes from child processes, which could garble them or hide this worker's death."""
    connected = list(descriptors)

    def disconnect() -> None:
        atexit.unregister(kill_all)  # a child that exits must not take its siblings along
        pipe.forked()
        with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
            while connected:  # only once: by the child's own fork, the numbers may be other files'
                os.dup2(nothing.fileno(), connected.pop(), inheritable=False)

    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    os.register_at_fork(after_in_child=disconnect)


def _report_children(pipe: RunnerPipe) -> None:
    """Tell the runner of each process that `subprocess` or asyncio starts, and for which job.

    A job's timeout then ends its own processes, and not those of another job.
    """
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_and_report(process: Any, *args: Any, **kwargs: Any) -> None:
        start(process, *args, **kwargs)
        job = current_job.get()
        pipe.send(Spawned(job.number if job else None, process.pid))

    subprocess.Popen.__init__ = start_and_report  # type: ignore[method-assign, assignment]
