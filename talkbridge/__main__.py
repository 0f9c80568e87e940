"""Where the `talkbridge` command and `python -m talkbridge` begin."""

import signal
import sys

UNUSED_BY_THE_DAEMON = ("rich", "httpx._main")
"""Megabytes that structlog and httpx load if they can, to print in colour."""


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        # The imports take a while. A signal that comes meanwhile waits until the daemon can obey it.
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGHUP, signal.SIGTERM))
        sys.modules.update(dict.fromkeys(UNUSED_BY_THE_DAEMON))  # None makes an import fail
    else:
        # Left to themselves these end a command at once, with its temporary files and workers still there.
        for ending in (signal.SIGHUP, signal.SIGTERM):
            if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
                signal.signal(ending, lambda number, _: sys.exit(128 + number))
    from talkbridge import cli

    cli.main()


if __name__ == "__main__":
    main()
