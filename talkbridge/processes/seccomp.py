"""A filter of system calls, for what Landlock leaves open."""

import ctypes
import errno
import os
import platform
import struct
import sys

from talkbridge.processes import attributes, syscalls
from talkbridge.processes.kernel import syscall

_AT_A_PROCESS = ("tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_open", "prlimit64")
_X32 = 0x40000000  # from here up, the numbers are another set of calls

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _MACHINE, _ARGUMENTS = 0, 4, 16  # offsets in the kernel's description of a call
_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_CLONE_THREAD = 0x10000
_SET_FILTER = 1
_NEW_LISTENER = 8
_KEEP_SPECULATION = 4  # or an older kernel slows the whole process down

Instruction = tuple[int, int, int, int]
"""An operation, how many to skip if its test holds, how many if not, and its operand."""


def install(*, stop_truncation: bool, listen: bool) -> int:
    """Filter the calls of this thread, and of all that it starts. Raises OSError.

    With `listen`, changes to a file's attributes wait for an answer on the descriptor that is returned.
    """
    machine = _machine()
    return _load(machine, _program(machine, stop_truncation=stop_truncation, listen=listen), listen=listen)


def allow_only_computing() -> None:
    """Leave this thread only memory, threads, its open descriptors, and files to read. Raises OSError."""
    checks = {call: [(_RETURN, 0, 0, _ALLOW)] for call in syscalls.COMPUTING}
    checks["openat"] = _allow_if(2, os.O_RDONLY, mask=os.O_ACCMODE | os.O_CREAT | os.O_TRUNC)
    checks["open"] = _allow_if(1, os.O_RDONLY, mask=os.O_ACCMODE | os.O_CREAT | os.O_TRUNC)
    checks["clone"] = _allow_if(0, _CLONE_THREAD, mask=_CLONE_THREAD)
    checks["fcntl"] = _allow_if(1, 0, mask=~3)  # not the commands that have a signal sent
    machine = _machine()
    # With this error the C library falls back to an older call, as from `clone3` to `clone`.
    _load(machine, _by_call(machine, checks, otherwise=_fail(errno.ENOSYS)), listen=False)


def _machine() -> str:
    machine = platform.machine()
    if machine not in syscalls.ARCHITECTURES or sys.maxsize < 2**32:
        raise OSError(errno.ENOSYS, "it is written for 64-bit x86 and Arm")
    return machine


def _load(machine: str, instructions: list[Instruction], *, listen: bool) -> int:
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *one) for one in instructions))
    described = struct.pack("HP", len(instructions), ctypes.addressof(code))
    flags = _KEEP_SPECULATION | (_NEW_LISTENER if listen else 0)
    return syscall(syscalls.numbers(machine)["seccomp"], _SET_FILTER, flags, described)


def _program(machine: str, *, stop_truncation: bool, listen: bool) -> list[Instruction]:
    """The filter, as instructions of classic BPF."""
    bridge, group = os.getpid(), os.getpgrp()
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
    if listen:
        checks |= {
            call: [(_RETURN, 0, 0, _ASK)]
            for call in attributes.CALLS
            if call != "truncate" or stop_truncation
        }
    return _by_call(machine, checks, otherwise=(_RETURN, 0, 0, _ALLOW))


def _by_call(machine: str, checks: dict[str, list[Instruction]], otherwise: Instruction) -> list[Instruction]:
    """A filter that runs the check for the call that is made."""
    name, numbers = syscalls.ARCHITECTURES[machine], syscalls.numbers(machine)
    instructions = [(_LOAD, 0, 0, _MACHINE), (_IF_EQUAL, 1, 0, name), _fail(errno.ENOSYS)]
    instructions += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), _fail(errno.ENOSYS)]
    for call, check in checks.items():
        if call in numbers:
            instructions += [(_IF_EQUAL, 0, len(check), numbers[call]), *check]
    return [*instructions, otherwise]


def _fail(error: int) -> Instruction:
    return _RETURN, 0, 0, _FAIL | error


def _allow_if(argument: int, value: int, *, mask: int) -> list[Instruction]:
    """Allow the call if these bits of the argument, which is a C int, are the value. Otherwise fail."""
    loaded = [(_LOAD, 0, 0, _ARGUMENTS + 8 * argument), (_AND, 0, 0, mask & 0xFFFFFFFF)]
    return [*loaded, (_IF_EQUAL, 0, 1, value), (_RETURN, 0, 0, _ALLOW), _fail(errno.EPERM)]


def _fail_if(argument: int, values: list[int], error: int, mask: int = 0xFFFFFFFF) -> list[Instruction]:
    """Fail if the argument, which is a C int, is one of the values. Otherwise allow the call."""
    instructions = [(_LOAD, 0, 0, _ARGUMENTS + 8 * argument), (_AND, 0, 0, mask)]
    for value in values:
        instructions += [(_IF_EQUAL, 0, 1, value & mask), _fail(error)]
    return [*instructions, (_RETURN, 0, 0, _ALLOW)]
