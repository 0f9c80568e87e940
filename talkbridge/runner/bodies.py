"""What a worker runs in: a process of its own, or for tests a thread of this one."""

import contextvars
import json
import os
import secrets
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Protocol

from talkbridge.worker import family
from talkbridge.worker.family import MARK, Family
from talkbridge.worker.messages import Load

_BRIDGES_OWN = ("TALKBRIDGE_", "CREDENTIALS_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_")

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[4]); "
    "from talkbridge.worker.starting import in_own_process as main; main(*map(int, sys.argv[2:4]))"
)
# The guard kills the worker if the daemon dies, which alone can end this read. A shell waits in
# one megabyte, where Python would take eight.
_GUARD = 'read -r nothing; exec "$@"'


class Body(Protocol):
    """It is given the worker's ends of two pipes, and owns them."""

    family: Family | None

    def wait(self) -> str:
        """Block until the worker has ended, and say how."""

    def kill(self) -> None: ...


Starter = Callable[[Load, int, int], Body]


class Process:
    def __init__(self, load: Load, reading: int, writing: int) -> None:
        mark, born = secrets.token_hex(8), family.now()
        environment = {k: v for k, v in os.environ.items() if not k.upper().startswith(_BRIDGES_OWN)}
        path = json.dumps([os.path.abspath(entry) for entry in sys.path])  # noqa: PTH100
        try:
            # In a session of its own, a terminal's Ctrl-C reaches only the daemon, which lets work drain.
            self._worker = subprocess.Popen(
                [sys.executable, "-Pu", "-c", _START, load.agent, str(reading), str(writing), path],
                stdin=subprocess.DEVNULL,
                pass_fds=(reading, writing),
                env={**environment, MARK: mark},
                start_new_session=True,
            )
        finally:
            os.close(reading)
            os.close(writing)
        self.family: Family | None = Family(self._worker.pid, mark, born)
        sweep = [sys.executable, "-IS", family.__file__, str(self._worker.pid), mark, str(born)]
        try:
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "guard", *sweep],
                stdin=subprocess.PIPE,
                env=environment,
                start_new_session=True,
            )
        except OSError:
            self._worker.kill()
            self._worker.wait()
            raise

    def wait(self) -> str:
        code = self._worker.wait()
        self.kill()
        self.family = None  # its number may now be given to another process
        self._guard.kill()
        self._guard.communicate()
        return (
            f"exited with status {code}" if code >= 0 else f"got signal {-code} ({signal.strsignal(-code)})"
        )

    def kill(self) -> None:
        if alive := self.family:
            alive.kill()


class InProcess:
    """It cannot be killed. When its pipe closes it stops its jobs, and nobody hears from it again."""

    family: Family | None = None

    def __init__(
        self, given: object, context: contextvars.Context, load: Load, reading: int, writing: int
    ) -> None:
        from talkbridge.worker.starting import in_thread  # a daemon does without the worker's code

        def live() -> None:
            try:
                in_thread(load, given, os.fdopen(reading, "rb"), os.fdopen(writing, "wb"))
            finally:
                self._ended.set()

        self._ended = threading.Event()
        threading.Thread(
            target=context.copy().run, args=[live], name=f"worker of {load.agent}", daemon=True
        ).start()

    def wait(self) -> str:
        self._ended.wait()
        return "ended"

    def kill(self) -> None:
        self._ended.set()
