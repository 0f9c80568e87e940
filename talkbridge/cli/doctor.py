"""`talkbridge doctor`."""

from typing import NoReturn

import anyio
import typer

from talkbridge.cli import service, transient
from talkbridge.cli.options import ConfigOption
from talkbridge.cli.terminal import plain
from talkbridge.config import find_config
from talkbridge.sdk.agent import Finding


def doctor(config: ConfigOption = None) -> None:
    """Check the config, the agents, the server and the rooms.

    Exits 0 only if the bridge would work. It signs in once, and posts nothing.
    """
    if not service.runs(find_config(config)):
        doctor_here(config)
    for finding in transient.pending_changes():
        _show(finding)
    raise typer.Exit(transient.run_as_service("doctor-here"))


def doctor_here(config: ConfigOption = None) -> NoReturn:
    """Make the checks in this process. It is also what `doctor` runs under the service's settings."""
    from talkbridge.cli.checks import check_everything
    from talkbridge.cli.trial import log_only_errors

    async def report() -> int:
        failures = 0
        async for finding in check_everything(find_config(config)):
            failures += finding.verdict == "FAIL"
            _show(finding)
        return failures

    log_only_errors()
    failures = anyio.run(report)
    print(f"{failures} to fix." if failures else "The bridge is ready to run.")
    raise typer.Exit(1 if failures else 0)


def _show(finding: Finding) -> None:
    print(f"{finding.verdict:<5} {plain(finding.text)}", flush=True)
