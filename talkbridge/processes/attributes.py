"""Keeps confined code from changing a protected file's mode, owner, times or length.

Landlock does not govern these, and a seccomp filter cannot read a path. So the filter holds each such call,
and a thread of the bridge looks up the file and answers.
"""

import errno
import fcntl
import os
import re
import select
import struct
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from talkbridge.processes import syscalls
from talkbridge.processes.policy import Policy


class _Arguments(NamedTuple):
    """Which of a call's arguments name its file."""

    descriptor: int | None = None
    path: int | None = None
    flags: int | None = None
    follows_links: bool = True


CALLS = {
    **dict.fromkeys(("chmod", "chown", "setxattr", "removexattr", "utime", "utimes"), _Arguments(path=0)),
    **dict.fromkeys(("lchown", "lsetxattr", "lremovexattr"), _Arguments(path=0, follows_links=False)),
    **dict.fromkeys(("fchmod", "fchown", "fsetxattr", "fremovexattr"), _Arguments(descriptor=0)),
    **dict.fromkeys(("fchmodat", "futimesat"), _Arguments(0, 1)),
    **dict.fromkeys(("setxattrat", "removexattrat"), _Arguments(0, 1, flags=2)),
    **dict.fromkeys(("fchmodat2", "utimensat"), _Arguments(0, 1, flags=3)),
    "fchownat": _Arguments(0, 1, flags=4),
    "truncate": _Arguments(path=0),
}

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_CALL = struct.Struct("QIIiIQ6q")  # its id, thread, flags, number, processor, address and arguments
_ANSWER = struct.Struct("QqiI")  # its id, result, error and flags
_GO_AHEAD = 1
_CURRENT_FOLDER, _NO_FOLLOW = -100, 0x100
_LONGEST_PATH = 4096


def answer_calls(listener: int, policy: Policy) -> None:
    """Answer on a thread, until every process under the filter has ended. It closes the listener."""
    threading.Thread(target=_serve, args=(listener, policy), name="judge file changes", daemon=True).start()


def _serve(listener: int, policy: Policy) -> None:
    names = {number: name for name, number in syscalls.numbers().items()}
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    try:
        while waiting.poll()[0][1] & select.POLLIN:
            with suppress(FileNotFoundError, InterruptedError):  # the caller has been interrupted or killed
                call = bytearray(_CALL.size)
                fcntl.ioctl(listener, _RECEIVE, call)
                identity, thread, _, number, _, _, *arguments = _CALL.unpack(call)
                error, flags = _judge(names[number], thread, arguments, policy)
                fcntl.ioctl(listener, _SEND, _ANSWER.pack(identity, 0, -error, flags))
    finally:
        os.close(listener)


def _judge(name: str, thread: int, arguments: list[int], policy: Policy) -> tuple[int, int]:
    """The error and the flags with which to answer one held call."""
    try:
        file = _open(CALLS[name], thread, arguments)
    except OSError as error:
        # Either the call will fail too, or its process cannot be looked into, as gpg-agent cannot.
        return (error.errno or errno.EACCES, 0) if name == "truncate" else (0, _GO_AHEAD)
    try:
        opened = Path(f"/proc/self/fd/{file}")
        if not policy.may_change(opened.readlink()):
            return errno.EACCES, 0
        if name != "truncate":
            return 0, _GO_AHEAD
        os.truncate(opened, arguments[1])  # done here, so that the path cannot be swapped after the check
    except OSError as error:
        return error.errno or errno.EACCES, 0
    finally:
        os.close(file)
    return 0, 0


def _open(which: _Arguments, thread: int, arguments: list[int]) -> int:
    """The file that the call is about, found as its thread would find it."""
    process = b"/proc/%d" % thread
    descriptor = _CURRENT_FOLDER if which.descriptor is None else _as_int(arguments[which.descriptor])
    start = process + (b"/cwd" if descriptor == _CURRENT_FOLDER else b"/fd/%d" % descriptor)
    path = b"" if which.path is None else _text_at(process, arguments[which.path])
    if not path:
        return os.open(start, os.O_PATH)
    path = re.sub(rb"^(/proc/self|/proc/thread-self|/dev(?=/fd/))(?=/)", process, path)
    follows = which.follows_links and not (which.flags and arguments[which.flags] & _NO_FOLLOW)
    return os.open(os.path.join(start, path), os.O_PATH | (0 if follows else os.O_NOFOLLOW))  # noqa: PTH118


def _text_at(process: bytes, address: int) -> bytes:
    """The C string at this address in the process's memory."""
    if not address:
        return b""
    memory = os.open(process + b"/mem", os.O_RDONLY)
    try:
        return os.pread(memory, _LONGEST_PATH, address).partition(b"\0")[0]
    finally:
        os.close(memory)


def _as_int(argument: int) -> int:
    """The C int in an argument, which fills only half of its register."""
    return (argument + 2**31) % 2**32 - 2**31
