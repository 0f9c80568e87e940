"""The processes under measurement. They run the code of the tree that holds this file."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from talkbridge._simulator.nextcloud import Account
from talkbridge.health import Health
from talkbridge.store import Store

ROOT = Path(__file__).parent.parent


def wait_until(condition: Callable[[], object], timeout: float, every: float = 0.05) -> bool:
    """For what no event announces, such as a file that another process writes."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True


class Process:
    """`python -m` with these arguments, logging to a file. Leaving the `with` block kills it."""

    def __init__(self, arguments: Sequence[str | Path], log: Path) -> None:
        self.log = log
        # These variables would override the config.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("TALKBRIDGE_")}
        with log.open("ab") as output:
            self._popen = subprocess.Popen(
                [sys.executable, "-m", *arguments], cwd=ROOT, env=environment, stdout=output, stderr=output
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

    def finish(self) -> None:
        """Wait for a command, which has to succeed."""
        if self._popen.wait(60):
            self.check()

    def megabytes(self, *, peak: bool = False) -> float:
        """Resident memory, as Linux reports it."""
        status = Path(f"/proc/{self._popen.pid}/status").read_text()
        [kibibytes] = re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)
        return int(kibibytes) * 1024 / 1e6


class Installation:
    """A folder with a config for one agent in some rooms. `config` may be changed before `start`."""

    def __init__(
        self, folder: Path, url: str, bot: Account, rooms: Sequence[str], agent: dict[str, Any]
    ) -> None:
        self.state_dir = folder / "state"
        self.config_file = folder / "talkbridge.yaml"
        self._folder = folder
        self.config: dict[str, Any] = {
            "nextcloud": {"url": url, "user": bot.login, "app_password": bot.app_password},
            "state_dir": str(self.state_dir),
            "agents": {"agent": agent},
            "rooms": {f"room-{n}": {"token": token, "agent": "agent"} for n, token in enumerate(rooms)},
        }

    def start(self, module: str = "talkbridge") -> Process:
        self.config_file.write_text(json.dumps(self.config, indent=2))
        return Process([module, "run", "--config", self.config_file], self._folder / "talkbridge.log")

    def wait_until_linked(self, daemon: Process, timeout: float = 300) -> None:
        """Wait until a first start has read every room: what is said before that is history to it."""

        def is_linked() -> bool:
            daemon.check()
            if '"event": "ready"' not in daemon.log.read_text():
                return False
            with Store(self.state_dir) as store:
                health = Health.load(store)
            return bool(health and all(room.read_at for room in health.rooms.values()))

        if not wait_until(is_linked, timeout):
            raise TimeoutError(f"some rooms were never read:\n{daemon.log.read_text()[-3000:]}")
