"""Starts a worker and waits for its end: in a process of its own or, for tests, on a thread."""

import contextvars
import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from talkbridge.processes.confinement import Confinement
from talkbridge.processes.launcher import Process
from talkbridge.processes.tree import ProcessTree
from talkbridge.worker.protocol import Load

_BRIDGES_OWN = ("TALKBRIDGE_", "CREDENTIALS_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_")

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[4]); "
    "from talkbridge.worker.starting import in_own_process as main; main(*map(int, sys.argv[2:4]))"
)


class WorkerHandle(Protocol):
    """A started worker's process or thread. It owns the worker's ends of the two pipes."""

    @property
    def tree(self) -> ProcessTree | None:
        """The worker's processes. None for a thread, and once the worker has ended."""

    def missed_files(self) -> list[str]:
        """The files that it should be able to open, but that are newer than its confinement.

        Each is returned only once.
        """

    def wait(self) -> str:
        """Block until the worker has ended, and say how."""

    def kill(self) -> None:
        """End the worker at once, with all that it has started."""


StartWorker = Callable[[Load, int, int], WorkerHandle]


class WorkerProcess:
    """A worker in a process of its own, which is confined if its `Load` has a policy."""

    def __init__(self, load: Load, reading: int, writing: int) -> None:
        path = json.dumps([os.path.abspath(entry) for entry in sys.path])  # noqa: PTH100
        try:
            _make_folder(load)
            self._confinement = Confinement(load.policy) if load.policy else None
            self._process = Process(
                [sys.executable, "-Pu", "-c", _START, load.agent, str(reading), str(writing), path],
                env={k: v for k, v in os.environ.items() if not k.upper().startswith(_BRIDGES_OWN)},
                pass_fds=(reading, writing),
                confinement=self._confinement,
                own_mark=True,
            )
        finally:
            os.close(reading)
            os.close(writing)

    @property
    def tree(self) -> ProcessTree | None:
        return self._process.tree

    def missed_files(self) -> list[str]:
        return self._confinement.missed_files() if self._confinement else []

    def wait(self) -> str:
        with self._process:
            code = self._process.wait()
        return (
            f"exited with status {code}" if code >= 0 else f"got signal {-code} ({signal.strsignal(-code)})"
        )

    def kill(self) -> None:
        self._process.kill()


class WorkerThread:
    """A worker on a thread of this process.

    It cannot be confined or killed. When its pipe closes, it stops its jobs and sends no more.
    """

    tree: ProcessTree | None = None

    def __init__(
        self, given: object, context: contextvars.Context, load: Load, reading: int, writing: int
    ) -> None:
        from talkbridge.worker.starting import in_thread  # a daemon does without the worker's code

        def live() -> None:
            try:
                in_thread(load, given, os.fdopen(reading, "rb"), os.fdopen(writing, "wb"))
            finally:
                self._ended.set()

        _make_folder(load)
        self._ended = threading.Event()
        threading.Thread(
            target=context.copy().run, args=[live], name=f"worker of {load.agent}", daemon=True
        ).start()

    def missed_files(self) -> list[str]:
        return []

    def wait(self) -> str:
        self._ended.wait()
        return "ended"

    def kill(self) -> None:
        self._ended.set()


def _make_folder(load: Load) -> None:
    own = Path(load.own_folder)
    own.parents[1].mkdir(0o700, parents=True, exist_ok=True)
    own.mkdir(0o700, parents=True, exist_ok=True)
