"""Finds and kills a program and all that it has started.

It is also run as a script when the program's parent has died, so it imports only the standard library.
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
"""A variable in a worker's environment. An orphan in a session of its own is known only by this."""


class ProcessInfo(NamedTuple):
    """One process, as /proc describes it."""

    pid: int
    parent: int
    session: int
    started: int
    """In the kernel's ticks, as `now` gives them."""
    suspended: bool


class ProcessTree(NamedTuple):
    """A program and all that it has started: its session, its descendants, and those with its mark."""

    root: int
    """The first process, which leads a session."""
    mark: str = ""
    """The value of `MARK` in its processes, if the tree has one of its own."""
    started: int = 0
    """No older process belongs to the tree."""

    def processes(self) -> list[ProcessInfo]:
        """The tree's living processes, with the root. Without Linux's /proc, none is found."""
        recent = [one for one in all_processes() if one.started >= self.started]
        known = [one.pid for one in recent if one.session == self.root or self._has_marked(one.pid)]
        return descendants(known, recent)

    def terminate(self) -> None:
        """Ask each process to end."""
        for pid in [one.pid for one in self.processes()] or [-self.root]:
            _signal(pid, signal.SIGTERM)

    def kill(self) -> None:
        kill_all(self.processes)
        _signal(-self.root, signal.SIGKILL)

    def _has_marked(self, pid: int) -> bool:
        with suppress(OSError):
            variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0") if self.mark else []
            return f"{MARK}={self.mark}".encode() in variables
        return False


def now() -> int:
    """The time since the machine started, in the kernel's ticks."""
    clock = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
    return int(time.clock_gettime(clock) * os.sysconf("SC_CLK_TCK"))


def look_up(pid: int) -> ProcessInfo | None:
    """The process with this pid, or None if it has ended."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:  # noqa: PTH123 (a Path doubles the time)
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return None
    state, parent, session, started = fields[0], int(fields[1]), int(fields[3]), int(fields[19])
    return None if state == b"Z" else ProcessInfo(pid, parent, session, started, suspended=state == b"T")


def all_processes() -> list[ProcessInfo]:
    with suppress(FileNotFoundError):
        names = os.listdir("/proc")  # noqa: PTH208
        return [one for name in names if name.isdigit() and (one := look_up(int(name)))]
    return []


def descendants(ancestors: Collection[int], among: list[ProcessInfo]) -> list[ProcessInfo]:
    """These ancestors and all their descendants, among the given processes."""
    pids = set(ancestors)
    while children := {one.pid for one in among if one.parent in pids} - pids:
        pids |= children
    return [one for one in among if one.pid in pids]


def kill_all(find: Callable[[], list[ProcessInfo]]) -> None:
    """Kill each process that `find` returns, except this one.

    Each is suspended first, so that none can start another or be orphaned before it is found.
    """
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
    ProcessTree(int(sys.argv[1]), sys.argv[2], int(sys.argv[3])).kill()
