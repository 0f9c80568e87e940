"""`talkbridge run`."""

from talkbridge.cli.options import ConfigOption
from talkbridge.cli.owner import check_not_intruding
from talkbridge.config import find_config, load_config


def run(config: ConfigOption = None) -> None:
    """Run the bridge. SIGTERM stops it, and SIGHUP reloads the config."""
    from talkbridge.daemon import run_daemon

    settings = load_config(find_config(config))
    check_not_intruding(settings.state_dir)
    run_daemon(settings)
