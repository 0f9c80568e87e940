"""The machine that the daemon runs on: its date, its processes, and the copies of its state."""

import os
import shutil
import signal
from contextlib import suppress
from enum import Enum
from pathlib import Path

from benchmarks.chaos import launcher
from benchmarks.process import Installation, Process, wait_until
from talkbridge.common.clock import DAY
from talkbridge.store import Store

_GONE_WITHIN = 10  # seconds after the daemon has ended


class Copy(Enum):
    BACKUP = "backup"
    FOLDER = "copied folder"
    BLOCKS = "block snapshot"


class Machine:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._state = installation.state_dir
        self._folder = installation.config_file.parent
        self._copy = self._folder / "copy"
        self.set_date_error(0)

    def start(self) -> Process:
        return self._installation.start(launcher.__name__)

    def set_date_error(self, days: float) -> None:
        draft = self._folder / "draft"
        draft.write_text(str(days * DAY))
        draft.replace(self._folder / launcher.DATE_ERROR)

    def save(self, kind: Copy, daemon: Process) -> None:
        """Copy the state of the running daemon."""
        if kind is Copy.BACKUP:
            self._command("backup")
            return
        os.kill(daemon.pid, signal.SIGSTOP)  # so that the files are all of one moment
        os.waitid(os.P_PID, daemon.pid, os.WSTOPPED)
        shutil.copytree(self._state, self._copy)
        os.kill(daemon.pid, signal.SIGCONT)

    def put_back(self, kind: Copy) -> None:
        if kind is Copy.BACKUP:
            self._command("restore")
            self._copy.unlink()
            return
        shutil.rmtree(self._state)
        self._copy.rename(self._state)
        if kind is Copy.BLOCKS:
            # A file system would bring back the sentinel's inode and ctime too. A new one looks the same.
            with Store(self._state) as store:
                store.sentinel.renew()

    def signal(self, pid: int, number: signal.Signals) -> None:
        """Only if it is still one of the daemon's processes."""
        with suppress(ProcessLookupError):
            if self._is_tagged(pid):
                os.kill(pid, number)

    def end_survivors(self) -> list[str]:
        """Once the daemon has ended: kill the processes that outlive it, and name them."""
        wait_until(lambda: not self._processes(), _GONE_WITHIN)
        survivors = []
        for pid in self._processes():
            with suppress(OSError):
                survivors.append(f"{pid} {Path(f'/proc/{pid}/comm').read_text().strip()}")
            self.signal(pid, signal.SIGKILL)
        return survivors

    def _processes(self) -> list[int]:
        return [pid for entry in Path("/proc").glob("[0-9]*") if self._is_tagged(pid := int(entry.name))]

    def _is_tagged(self, pid: int) -> bool:
        with suppress(OSError):
            variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
            return f"{launcher.TAG}={self._folder}".encode() in variables
        return False

    def _command(self, name: str) -> None:
        arguments: list[str | Path] = [name, self._copy, "--config", self._installation.config_file]
        with Process(["talkbridge", *arguments], self._folder / "commands.log") as command:
            command.finish()
