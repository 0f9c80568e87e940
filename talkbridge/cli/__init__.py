"""The `talkbridge` command. Only this package prints or exits."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from talkbridge.cli import (
    ask,
    audit,
    backup,
    connections,
    demo,
    devices,
    doctor,
    documents,
    forget,
    init,
    keys,
    notify,
    run,
    schema,
    service,
    status,
    tasks,
    usage,
)
from talkbridge.cli.terminal import arguments_checked
from talkbridge.config import ConfigError
from talkbridge.store import StoreError

# From sysexits.h. The systemd unit does not restart on the first.
BAD_CONFIG = 78
BAD_STATE = 74

app = typer.Typer(
    help="Put your own agents into Nextcloud Talk.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,  # they print local variables, secrets included
    rich_markup_mode=None,
)
app.command()(run.run)
app.command()(demo.demo)
app.command()(init.init)
app.command()(doctor.doctor)
app.command()(status.status)
app.command()(tasks.tasks)
app.command()(usage.usage)
app.command()(audit.audit)
app.command()(forget.forget)
app.command()(ask.ask)
app.command()(notify.notify)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(schema.schema)
app.command()(service.unit)
app.command(hidden=True)(doctor.doctor_here)
app.command(hidden=True)(ask.ask_here)
app.add_typer(keys.app, name="keys")
app.add_typer(devices.app, name="devices")
app.add_typer(connections.app, name="connections")
app.add_typer(documents.app, name="documents")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"talkbridge {version('talkbridge')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line, and turn a config or store error into its message and exit code."""
    try:
        with arguments_checked():
            app()
    except (ConfigError, StoreError) as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_CONFIG if isinstance(error, ConfigError) else BAD_STATE)
