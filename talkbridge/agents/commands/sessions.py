"""Signals a command and its children. The guard runs this file as a script, so it imports nothing of ours."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path


def signal_session(session: int, number: signal.Signals) -> None:
    """A child such as `timeout` makes a process group of its own, but stays in the session."""
    groups = {session}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(entry.name)) == session:
                groups.add(os.getpgid(int(entry.name)))
    for group in groups:
        with suppress(OSError):
            os.killpg(group, number)


if __name__ == "__main__":
    signal_session(int(sys.argv[1]), signal.SIGKILL)
