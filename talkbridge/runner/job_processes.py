"""Tracks which job started which process, so that a job that is cut short loses only its own."""

from collections.abc import Collection

from talkbridge.processes import tree
from talkbridge.processes.tree import ProcessInfo, descendants, kill_all
from talkbridge.runner.connection import WorkerConnection


class JobProcesses:
    """The processes that one worker has started, by job."""

    def __init__(self, connection: WorkerConnection) -> None:
        self._connection = connection
        self._started = tree.now()
        self._opened: dict[int, int] = {}
        """When each open job was sent."""
        self._pids: dict[int, set[int]] = {}
        """What each open job is known to have started."""
        self._forbidden: set[int] = set()
        self._background: set[int] = set()
        self._reported: set[ProcessInfo] = set()
        self._tidy_at = 0

    def note_background(self) -> None:
        """Record what runs before the first job, such as a lifespan's server. No job owns those."""
        self._background = {one.pid for one in self._processes()}

    def open(self, job: int) -> None:
        self._opened[job], self._pids[job] = tree.now(), set()

    def add(self, job: int | None, pid: int) -> None:
        """Record a process that the worker has reported. `job` is None outside any job."""
        if len(self._reported) > self._tidy_at:
            self._reported = {one for one in self._reported if _is_alive(one)}
            self._tidy_at = 2 * len(self._reported) + 10
        if (child := tree.look_up(pid)) and child.started >= self._started:
            self._reported.add(child)
        if job in self._pids:
            self._pids[job].add(pid)
        elif job in self._forbidden:  # its code goes on, and has started its next command
            kill_all(lambda: _offspring({pid}, self._processes()))

    def close(self, job: int) -> None:
        del self._opened[job], self._pids[job]

    def cut_short(self, job: int) -> bool:
        """Kill the job's processes. Returns whether any may have been its own, even if none was killed."""
        opened, own = self._opened.pop(job), self._pids.pop(job)
        others = {pid for pids in self._pids.values() for pid in pids}

        def unclaimed() -> list[ProcessInfo]:
            processes = self._processes()
            claimed = self._background | {one.pid for one in _offspring(others, processes)}
            return [one for one in processes if one.started >= opened and one.pid not in claimed]

        left = bool(unclaimed())
        if left:
            # `os.system` and `multiprocessing` do not say whose a process is. With one job, it is that one's.
            kill_all(unclaimed if not self._opened else lambda: _offspring(own, unclaimed()))
        return left

    def forbid(self, job: int) -> None:
        """Kill whatever this job starts from now on."""
        self._forbidden.add(job)

    def kill_orphans(self) -> None:
        """Kill the reported processes that have outlived the worker.

        One with a session and an environment of its own can be found in no other way.
        """
        if orphans := {one.pid for one in self._reported if _is_alive(one)}:
            kill_all(lambda: _offspring(orphans, tree.all_processes()))

    def _processes(self) -> list[ProcessInfo]:
        alive = self._connection.tree
        return [one for one in alive.processes() if one.pid != alive.root] if alive else []


def _is_alive(earlier: ProcessInfo) -> bool:
    found = tree.look_up(earlier.pid)
    return found is not None and found.started == earlier.started  # another may have its number by now


def _offspring(pids: Collection[int], among: list[ProcessInfo]) -> list[ProcessInfo]:
    """The processes with these pids or in their sessions, and all their descendants."""
    return descendants([one.pid for one in among if one.pid in pids or one.session in pids], among)
