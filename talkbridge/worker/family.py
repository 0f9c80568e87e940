"""Finds and kills a worker's processes, also those that have left its group.

It is also run as a script when the daemon has died, so it imports only the standard library.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MARK = "AGENT_WORKER_ID"
"""A variable in the worker's environment. An orphan in a session of its own is known only by this."""


class Member(NamedTuple):
    pid: int
    parent: int
    session: int
    born: int
    """In the kernel's ticks, as `now` gives them."""
    suspended: bool


class Family(NamedTuple):
    worker: int
    mark: str
    born: int = 0
    """No older process is a member."""

    def members(self) -> list[Member]:
        """The worker and all that it has started. Without Linux's /proc, none is found."""
        everyone = [one for one in processes() if one.born >= self.born]
        known = [one.pid for one in everyone if one.session == self.worker or self._has_marked(one.pid)]
        return descendants(known, everyone)

    def kill(self) -> None:
        kill_all(self.members)
        _signal(-self.worker, signal.SIGKILL)

    def _has_marked(self, pid: int) -> bool:
        with suppress(OSError):
            return f"{MARK}={self.mark}".encode() in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        return False


def now() -> int:
    clock = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
    return int(time.clock_gettime(clock) * os.sysconf("SC_CLK_TCK"))


def look_up(pid: int) -> Member | None:
    """None if it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    state, parent, session, born = fields[0], int(fields[1]), int(fields[3]), int(fields[19])
    return None if state == b"Z" else Member(pid, parent, session, born, suspended=state == b"T")


def processes() -> list[Member]:
    return [one for folder in Path("/proc").glob("[0-9]*") if (one := look_up(int(folder.name)))]


def descendants(ancestors: Collection[int], among: list[Member]) -> list[Member]:
    """The ancestors themselves are included."""
    pids = set(ancestors)
    while children := {one.pid for one in among if one.parent in pids} - pids:
        pids |= children
    return [one for one in among if one.pid in pids]


def kill_all(find: Callable[[], list[Member]]) -> None:
    """Each is suspended first, so that none can start another or be orphaned before it is found."""
    found = {os.getpid()}
    for _ in range(10):  # one that belongs to another user cannot be suspended
        more = [one for one in find() if one.pid not in found]
        if not more:
            break
        for one in more:
            _signal(one.pid, signal.SIGSTOP)
            found.add(one.pid)
    for pid in found - {os.getpid()}:
        _signal(pid, signal.SIGKILL)


def _signal(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


if __name__ == "__main__":
    Family(int(sys.argv[1]), sys.argv[2], int(sys.argv[3])).kill()
