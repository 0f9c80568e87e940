"""The inside of a fork server: a process that has its libraries loaded, and forks when it is asked to.

The server never reads a request, so a new fork has nothing of any earlier one.
"""

import gc
import os
import select
import signal
import socket
import struct
from collections.abc import Callable
from typing import NoReturn

from talkbridge.processes import sandbox

Handler = Callable[[bytes], bytes]

STARTED = b"."
"""What a fork sends before it reads, so that a failure to start is not blamed on the request."""
LENGTH = struct.Struct("Q")
"""What comes before each request and each answer."""


def serve(handle: Handler, *, memory: int, seconds: int) -> None:
    """Serve the `ForkServer` on standard input, until it hangs up. The limits are those of each fork."""
    control, silence = socket.socket(fileno=0), os.dup(1)
    waiting = select.poll()
    waiting.register(control, select.POLLIN)
    forks: dict[int, int] = {}  # each pid, by the pipe that the caller closes when it is done with the fork
    gc.freeze()  # or a collection in a fork would copy every page
    while True:
        for ready, _ in waiting.poll():
            if ready in forks:
                os.kill(forks[ready], signal.SIGKILL)
                os.waitpid(forks.pop(ready), 0)
                waiting.unregister(ready)
                os.close(ready)
                continue
            _, descriptors, _, _ = socket.recv_fds(control, 1, 2)
            if not descriptors:
                return
            connection, in_use = descriptors
            if not (pid := os.fork()):
                os.dup2(silence, 2)  # a library's complaints quote what it was given
                for other in (control.detach(), in_use, *forks):
                    os.close(other)
                _answer(connection, handle, memory, seconds)
            os.close(connection)
            forks[in_use] = pid
            waiting.register(in_use, select.POLLIN)


def _answer(connection: int, handle: Handler, memory: int, seconds: int) -> NoReturn:
    try:
        sandbox.restrict_calls(memory=memory, seconds=seconds)
        with open(connection, "rb", closefd=False) as reading, open(connection, "wb") as writing:
            os.write(connection, STARTED)
            while length := reading.read(LENGTH.size):
                answer = handle(reading.read(*LENGTH.unpack(length)))
                writing.writelines([LENGTH.pack(len(answer)), answer])
                writing.flush()
    finally:
        os._exit(0)
