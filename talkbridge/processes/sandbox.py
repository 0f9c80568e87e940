"""Confines a process that only turns bytes into other bytes, far more tightly than an agent can be.

Each restriction applies as far as the kernel has it, and `confinement.support` says how far that is.
"""

import resource
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from talkbridge.processes import kernel, landlock, seccomp

_SHARED_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64")


def restrict_files(code: Iterable[str]) -> None:
    """From now on this process, and each fork of it, can open only these folders of code, to read."""
    with suppress(OSError):  # short of memory, the kernel then ends this process and not the bridge
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(OSError):
        kernel.forbid_new_privileges()
        kernel.hide_own_memory()
        landlock.allow_only_reading([*code, *_SHARED_LIBRARIES])


def restrict_calls(*, memory: int, seconds: int) -> None:
    """From now on this process can only compute, within so many bytes and seconds of processor time."""
    limits = {resource.RLIMIT_AS: memory, resource.RLIMIT_CPU: seconds, resource.RLIMIT_CORE: 0}
    for kind, most in limits.items():
        with suppress(ValueError, OSError):  # the limit is lower already
            resource.setrlimit(kind, (most, most))
    with suppress(OSError):
        seccomp.allow_only_computing()
