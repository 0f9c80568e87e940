"""Has the kernel enforce a policy, as far as this kernel can."""

import errno
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from talkbridge.processes import kernel, landlock, seccomp
from talkbridge.processes.policy import Policy

T = TypeVar("T")

_BLOCKED = "under systemd, write the unit again with `talkbridge unit`"
_NO_LANDLOCK = {
    errno.ENOSYS: "this kernel has no Landlock, which came with Linux 5.13",
    errno.EOPNOTSUPP: "Landlock is turned off: add landlock to the kernel's lsm= parameter",
}


@dataclass(frozen=True, slots=True)
class Support:
    """What this machine can enforce."""

    landlock: int
    """Its version, or 0."""
    seccomp: bool
    shortfall: str | None
    """What confined code can do here that it should not, and why."""


@cache
def support() -> Support:
    try:
        version = landlock.version()
    except OSError as error:
        version, reason = 0, _NO_LANDLOCK.get(error.errno or 0, f"Landlock's calls are blocked: {_BLOCKED}")
    try:
        _on_a_spare_thread(_try_a_filter)
    except OSError as error:
        unfiltered = _BLOCKED if error.errno == errno.EPERM else error.strerror
    else:
        unfiltered = None
    shortfall = None
    if not version:
        shortfall = f"agents can read and change the bridge's files, because {reason}"
    elif unfiltered:
        harm = "signal the bridge" if version >= landlock.STOPS_TRUNCATION else "empty the bridge's files"
        shortfall = f"agents can {harm}, because no seccomp filter can be set: {unfiltered}"
    return Support(version, not unfiltered, shortfall)


class Confinement:
    """The confinement of one process."""

    def __init__(self, policy: Policy) -> None:
        self._support = support()
        self._ruleset = landlock.Ruleset(policy, self._support.landlock) if self._support.landlock else None

    def call(self, start: Callable[[], T]) -> T:
        """Call a function that starts a process, which is then confined from its first instruction."""

        def confined() -> T:
            self._confine_this_thread()
            return start()

        return _on_a_spare_thread(confined)

    def missed_files(self) -> list[str]:
        """Files that the policy allows but the process cannot open, since they are newer than its rules."""
        return self._ruleset.missed_files() if self._ruleset else []

    def _confine_this_thread(self) -> None:
        if self._ruleset:
            kernel.forbid_new_privileges()
            self._ruleset.enforce()
            kernel.drop_capabilities()
        else:
            with suppress(OSError):  # `support` has said that agents are not confined here
                kernel.forbid_new_privileges()
                kernel.hide_own_memory()
                kernel.drop_capabilities()
        if self._support.seccomp:
            seccomp.install(stop_truncation=0 < self._support.landlock < landlock.STOPS_TRUNCATION)


def _try_a_filter() -> None:
    kernel.forbid_new_privileges()
    seccomp.install(stop_truncation=True)


def _on_a_spare_thread(function: Callable[[], T]) -> T:
    """A restriction binds only the thread that asks for it, and what that starts. This thread then ends."""
    with ThreadPoolExecutor(1, "confine") as thread:
        return thread.submit(function).result()
