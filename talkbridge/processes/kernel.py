"""The calls to Linux that Python has no function for."""

import ctypes
import errno
import os
import struct
import sys

_libc = ctypes.CDLL(None, use_errno=True)

_SET_DUMPABLE, _SET_NO_NEW_PRIVS = 4, 38
_CAPABILITIES_VERSION = 0x20080522
# What root needs to use other people's files and the network. The rest could read memory or disks, or mount.
_HARMLESS_CAPABILITIES = {
    "CHOWN": 0,
    "DAC_OVERRIDE": 1,
    "FOWNER": 3,
    "FSETID": 4,
    "KILL": 5,
    "SETGID": 6,
    "SETUID": 7,
    "NET_BIND_SERVICE": 10,
    "NET_ADMIN": 12,
    "NET_RAW": 13,
    "SYS_NICE": 23,
    "SYSLOG": 34,
}


def syscall(number: int, *arguments: int | bytes | None) -> int:
    """Make a system call, and return its result. Bytes are passed by their address. Raises OSError."""
    return _call("syscall", number, *arguments)


def forbid_new_privileges() -> None:
    """Keep the programs that this thread starts from gaining rights, as through setuid."""
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def hide_own_memory() -> None:
    """Keep the same user's other processes from this one's memory, environment and descriptors."""
    _call("prctl", _SET_DUMPABLE, 0, 0, 0, 0)


def drop_capabilities() -> None:
    """Drop all of this thread's capabilities but the harmless ones."""
    header, sets = struct.pack("Ii", _CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)()
    _call("capget", header, sets)
    keep = sum(1 << bit for bit in _HARMLESS_CAPABILITIES.values())
    # Three sets for the first 32 capabilities, and three for the rest.
    kept = [held & (keep >> 32 * (index // 3)) for index, held in enumerate(sets)]
    if kept != list(sets):  # a service has none, and a stricter unit may forbid this call
        _call("capset", header, struct.pack("6I", *kept))


def _call(function: str, *arguments: object) -> int:
    if sys.platform != "linux":
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    words = (ctypes.c_long(one) if isinstance(one, int) else one for one in arguments)
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
