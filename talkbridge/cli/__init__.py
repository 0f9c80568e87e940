"""The `talkbridge` command. Only this package prints or exits."""

import sys

import typer

from talkbridge.cli import run
from talkbridge.config import ConfigError
from talkbridge.store import StoreError

# From sysexits.h. The systemd unit does not restart on the first.
BAD_CONFIG = 78
BAD_STATE = 74

app = typer.Typer(
    help="Put your own agents into Nextcloud Talk.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they print local variables, secrets included
    rich_markup_mode=None,
)
app.command()(run.run)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    try:
        app()
    except (ConfigError, StoreError) as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_CONFIG if isinstance(error, ConfigError) else BAD_STATE)
