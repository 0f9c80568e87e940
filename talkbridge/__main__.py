"""Where the `talkbridge` command and `python -m talkbridge` begin."""

import gc
import importlib
import signal
import sys


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        # The imports take a while. A signal that comes meanwhile waits until the daemon can obey it.
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGHUP, signal.SIGTERM))
        _import_daemon()
    else:
        # Left to themselves these end a command at once, with its temporary files and workers still there.
        for ending in (signal.SIGHUP, signal.SIGTERM):
            if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
                signal.signal(ending, lambda number, _: sys.exit(128 + number))
    from talkbridge import cli

    cli.main()


def _import_daemon() -> None:
    """Import the daemon in less time and memory than a plain import takes."""
    for name in ("rich", "httpx._main"):  # 5 MB that structlog and httpx load if they can, for colours
        sys.modules[name] = None  # type: ignore[assignment]
    gc.disable()  # what the imports make is there to stay
    for name in ("talkbridge.cli", "talkbridge.daemon.process"):
        importlib.import_module(name)
    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    main()
