"""The processes under measurement. Unless told otherwise, they run the code of this tree."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from talkbridge.store.health import Health
from tests.support.simulator.nextcloud import Account

ROOT = Path(__file__).parent.parent


def wait_until(condition: Callable[[], object], timeout: float, every: float = 0.05) -> bool:
    """For what no event announces, such as a file that another process writes."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True


def family(pid: int) -> list[int]:
    """The process, then its living descendants."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            parents[int(folder.name)] = int(_stat(int(folder.name))[1])
    found = [pid]
    for member in found:
        found += [child for child, parent in parents.items() if parent == member]
    return found


def cpu_seconds(*pids: int) -> float:
    """What these processes have used, and their children that have ended."""
    ticks = 0
    for pid in pids:
        with suppress(OSError):
            ticks += sum(map(int, _stat(pid)[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _stat(pid: int) -> list[str]:
    """The fields after the name."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _megabytes(pid: int, file: str, field: str) -> float:
    [kibibytes] = re.findall(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    return int(kibibytes) * 1024 / 1e6


class Process:
    """`python -m` with these arguments, logging to a file. Leaving the `with` block kills it."""

    def __init__(self, arguments: Sequence[str | Path], log: Path, checkout: Path = ROOT) -> None:
        self.log = log
        # These variables would override the config.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("TALKBRIDGE_")}
        environment["PYTHONPATH"] = str(checkout)
        with log.open("ab") as output:
            self._popen = subprocess.Popen(
                [sys.executable, "-m", *arguments],
                cwd=checkout,
                env=environment,
                stdout=output,
                stderr=output,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        return self._popen.pid

    def check(self) -> None:
        if (status := self._popen.poll()) is not None:
            raise RuntimeError(
                f"the process ended by itself, status {status}:\n{self.log.read_text()[-3000:]}"
            )

    def kill(self) -> None:
        self._popen.kill()
        self._popen.wait()

    def stop(self) -> None:
        self._popen.terminate()
        self._popen.wait(60)

    def reload(self) -> None:
        self._popen.send_signal(signal.SIGHUP)

    def finish(self) -> None:
        """Wait for a command, which has to succeed."""
        if self._popen.wait(60):
            self.check()

    def megabytes(self, *, peak: bool = False) -> float:
        """Resident memory, as Linux reports it."""
        return _megabytes(self.pid, "status", "VmHWM" if peak else "VmRSS")

    def family_megabytes(self) -> tuple[float, float]:
        """With its workers: the sum of their RSS, and of their PSS, which counts a shared page once."""
        pids = family(self.pid)
        rss, pss = (sum(_megabytes(pid, "smaps_rollup", field) for pid in pids) for field in ("Rss", "Pss"))
        return rss, pss

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._popen.send_signal(signal.SIGCONT)


class Installation:
    """A folder with a config for one agent in some rooms. `config` may be changed before `start`."""

    def __init__(
        self, folder: Path, url: str, bot: Account, rooms: Sequence[str], agent: dict[str, Any]
    ) -> None:
        self.state_dir = folder / "state"
        self.config_file = folder / "talkbridge.yaml"
        self.checkout = ROOT
        self._folder = folder
        self.config: dict[str, Any] = {
            "nextcloud": {"url": url, "user": bot.login, "app_password": bot.app_password},
            "state_dir": str(self.state_dir),
            "agents": {"agent": agent},
            "rooms": {f"room-{n}": {"token": token, "agent": "agent"} for n, token in enumerate(rooms)},
        }

    def save(self) -> None:
        self.config_file.write_text(json.dumps(self.config, indent=2))

    def start(self, module: str = "talkbridge") -> Process:
        self.save()
        log = self._folder / "talkbridge.log"
        return Process([module, "run", "--config", self.config_file], log, self.checkout)

    def wait_until_linked(self, daemon: Process, timeout: float = 300) -> None:
        """Wait until a first start has read every room: what is said before that is history to it."""

        def is_linked() -> bool:
            daemon.check()
            if '"event": "ready"' not in daemon.log.read_text():
                return False
            # Not through `Store`, which would upgrade the file under an older checkout.
            with closing(sqlite3.connect(self.state_dir / "talkbridge.db")) as database:
                [saved] = database.execute("SELECT value FROM facts WHERE name = 'health'").fetchone()
            return all(room.read_at for room in Health.model_validate_json(saved).rooms.values())

        if not wait_until(is_linked, timeout):
            raise TimeoutError(f"some rooms were never read:\n{daemon.log.read_text()[-3000:]}")
