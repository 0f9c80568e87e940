"""Has the kernel enforce a policy, as far as this kernel can."""

import errno
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from talkbridge.processes import attributes, kernel, landlock, seccomp
from talkbridge.processes.policy import Policy

T = TypeVar("T")

_BLOCKED = "under systemd, write the unit again with `talkbridge unit`"
_NO_LANDLOCK = {
    errno.ENOSYS: "this kernel has no Landlock, which came with Linux 5.13",
    errno.EOPNOTSUPP: "Landlock is turned off: add landlock to the kernel's lsm= parameter",
}
_NO_FILTER = {errno.EPERM: _BLOCKED, errno.EBUSY: "another program already listens to seccomp"}


@dataclass(frozen=True, slots=True)
class KernelSupport:
    """What this machine can enforce."""

    landlock: int
    """Its version, or 0."""
    filters: bool
    listens: bool
    """Whether a filter can hand a call to the bridge to judge."""
    shortfall: str | None
    """What confined code can do here that it should not, and why."""

    @property
    def verdict(self) -> str | None:
        """What `doctor` and `status` say of an agent, unless it is confined in full."""
        return self.shortfall and f"{'only partly' if self.landlock else 'not'} confined: {self.shortfall}"


@cache
def support() -> KernelSupport:
    """What this machine can enforce, found by trying each mechanism once."""
    unfiltered = _why_no_filter(listen=False)
    try:
        version = landlock.version()
    except OSError as error:
        reason = _NO_LANDLOCK.get(error.errno or 0, f"Landlock's calls are blocked: {_BLOCKED}")
        return KernelSupport(
            0, not unfiltered, False, f"it can read and change the bridge's files, because {reason}"
        )
    if unfiltered:
        harm = "change the modes of" if version >= landlock.STOPS_TRUNCATION else "empty"
        shortfall = (
            f"it can signal the bridge and {harm} its files, because seccomp cannot be used: {unfiltered}"
        )
        return KernelSupport(version, False, False, shortfall)
    if unheard := _why_no_filter(listen=True) or _why_no_tracing():
        return KernelSupport(
            version, True, False, f"it can change the modes of the bridge's files, because {unheard}"
        )
    return KernelSupport(version, True, True, None)


class Confinement:
    """The confinement of one process."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._support = support()
        self._ruleset = landlock.Ruleset(policy, self._support.landlock) if self._support.landlock else None
        self._listener: int | None = None

    def call(self, start: Callable[[], T]) -> T:
        """Call a function that starts a process, which is then confined from its first instruction."""

        def confined() -> T:
            self._confine_this_thread()
            return start()

        try:
            return _on_a_spare_thread(confined)
        finally:
            if self._listener is not None:
                attributes.answer_calls(self._listener, self._policy)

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
        if self._support.filters:
            stop_truncation = 0 < self._support.landlock < landlock.STOPS_TRUNCATION
            listener = seccomp.install(stop_truncation=stop_truncation, listen=self._support.listens)
            self._listener = listener if self._support.listens else None


def _why_no_filter(*, listen: bool) -> str | None:
    """Why no seccomp filter can be installed here, or None if one can."""

    def attempt() -> int:
        kernel.forbid_new_privileges()
        return seccomp.install(stop_truncation=True, listen=listen)

    try:
        listener = _on_a_spare_thread(attempt)
    except OSError as error:
        return _NO_FILTER.get(error.errno or 0, str(error.strerror))
    if listen:
        os.close(listener)
    return None


def _why_no_tracing() -> str | None:
    """Why the bridge cannot read a call's path from the caller's memory, or None if it can."""
    with suppress(OSError):
        if int(Path("/proc/sys/kernel/yama/ptrace_scope").read_text()) > 1:
            return "kernel.yama.ptrace_scope is above 1"
    return None


def _on_a_spare_thread(function: Callable[[], T]) -> T:
    """Call the function on a thread that then ends.

    A restriction binds only the thread that asks for it, and what that thread starts.
    """
    with ThreadPoolExecutor(1, "confine") as thread:
        return thread.submit(function).result()
