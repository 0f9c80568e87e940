"""`talkbridge run`: runs the daemon."""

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
    from talkbridge.daemon.process import run_daemon

    settings = load_config(find_config(config))
    check_not_intruding(settings.state_dir)
    run_daemon(settings, reload_on_save=reload)
