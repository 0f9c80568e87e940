"""A filter of system calls, for what Landlock leaves open."""

import ctypes
import errno
import os
import platform
import struct
import sys

from talkbridge.processes.kernel import syscall

_COMMON = {"pidfd_open": 434, "io_uring_setup": 425, "openat2": 437}
_X86_64 = {
    "open": 2,
    "kill": 62,
    "truncate": 76,
    "rt_sigqueueinfo": 129,
    "tkill": 200,
    "tgkill": 234,
    "openat": 257,
    "rt_tgsigqueueinfo": 297,
    "prlimit64": 302,
    "seccomp": 317,
}
_AARCH64 = {
    "truncate": 45,
    "openat": 56,
    "kill": 129,
    "tkill": 130,
    "tgkill": 131,
    "rt_sigqueueinfo": 138,
    "rt_tgsigqueueinfo": 240,
    "prlimit64": 261,
    "seccomp": 277,
}
MACHINES = {"x86_64": (0xC000003E, _COMMON | _X86_64), "aarch64": (0xC00000B7, _COMMON | _AARCH64)}
"""For each processor, the kernel's name for it and the numbers of its calls."""

_AT_A_PROCESS = ("tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_open", "prlimit64")
_X32 = 0x40000000  # from here up, the numbers are another set of calls

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _MACHINE, _ARGUMENTS = 0, 4, 16  # offsets in the kernel's description of a call
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_SET_FILTER = 1
_KEEP_SPECULATION = 4  # or an older kernel slows the whole process down

Instruction = tuple[int, int, int, int]
"""An operation, how many to skip if its test holds, how many if not, and its operand."""


def install(*, stop_truncation: bool) -> None:
    """Filter the calls of this thread, and of all that it starts. Raises OSError."""
    if platform.machine() not in MACHINES or sys.maxsize < 2**32:
        raise OSError(errno.ENOSYS, "it is written for 64-bit x86 and Arm")
    instructions = program(platform.machine(), os.getpid(), os.getpgrp(), stop_truncation=stop_truncation)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *one) for one in instructions))
    described = struct.pack("HP", len(instructions), ctypes.addressof(code))
    syscall(MACHINES[platform.machine()][1]["seccomp"], _SET_FILTER, _KEEP_SPECULATION, described)


def program(machine: str, bridge: int, group: int, *, stop_truncation: bool) -> list[Instruction]:
    """`bridge` and `group` are the process and the process group that may not be signalled."""
    name, numbers = MACHINES[machine]
    checks = {call: _fail_if(0, [bridge], errno.EPERM) for call in _AT_A_PROCESS}
    checks["kill"] = _fail_if(0, [bridge, -group, -1], errno.EPERM)
    if stop_truncation:
        # Landlock judges an open by whether it is for writing, and these two modes are not.
        modes, mask = [os.O_TRUNC | os.O_RDONLY, os.O_TRUNC | os.O_ACCMODE], os.O_TRUNC | os.O_ACCMODE
        checks["open"] = _fail_if(1, modes, errno.EACCES, mask)
        checks["openat"] = _fail_if(2, modes, errno.EACCES, mask)
        checks["truncate"] = [_fail(errno.EACCES)]
        # A filter cannot see their flags. Programs do without them, as they must on an older kernel.
        checks["openat2"] = checks["io_uring_setup"] = [_fail(errno.ENOSYS)]
    instructions = [(_LOAD, 0, 0, _MACHINE), (_IF_EQUAL, 1, 0, name), _fail(errno.ENOSYS)]
    instructions += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), _fail(errno.ENOSYS)]
    for call, check in checks.items():
        if call in numbers:
            instructions += [(_IF_EQUAL, 0, len(check), numbers[call]), *check]
    return [*instructions, (_RETURN, 0, 0, _ALLOW)]


def _fail(error: int) -> Instruction:
    return _RETURN, 0, 0, _FAIL | error


def _fail_if(argument: int, values: list[int], error: int, mask: int = 0xFFFFFFFF) -> list[Instruction]:
    """Fail if the argument, which is a C int, is one of the values. Otherwise allow the call."""
    instructions = [(_LOAD, 0, 0, _ARGUMENTS + 8 * argument), (_AND, 0, 0, mask)]
    for value in values:
        instructions += [(_IF_EQUAL, 0, 1, value & mask), _fail(error)]
    return [*instructions, (_RETURN, 0, 0, _ALLOW)]
