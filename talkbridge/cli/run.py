"""`talkbridge run`: runs the daemon."""

import importlib
import sys
from typing import Annotated

import typer

from talkbridge.cli.options import ConfigOption
from talkbridge.cli.owner import check_not_intruding
from talkbridge.config import find_config, load_config


def run(
    config: ConfigOption = None,
    reload: Annotated[
        bool, typer.Option("--reload", help="Reload when the config or an agent's code is saved.")
    ] = False,
) -> None:
    """Run the bridge. SIGTERM stops it, and SIGHUP reloads the config and the agents' code."""
    _import_without_rich()
    from talkbridge.daemon.process import run_daemon

    settings = load_config(find_config(config))
    check_not_intruding(settings.state_dir)
    run_daemon(settings, reload_on_save=reload)


def _import_without_rich() -> None:
    """Import httpx and structlog with rich hidden. They would load 7 MB of it for features we never use."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        for name in ("httpx", "structlog"):
            importlib.import_module(name)
        del sys.modules["rich"]  # an agent may want it
