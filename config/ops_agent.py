"""Disk space and failed systemd units, and a restart of a listed unit once someone approves.

Say "status", or "restart nginx".
"""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from talkbridge import Action, ActionContext, Agent, Failed, Output, Proposal, Request, Step


class Options(BaseModel):
    units: list[str] = []  # the only ones that it may restart
    disks: list[Path] = [Path("/")]

    def unit(self, name: str) -> str | None:
        """The listed unit with this name, with or without `.service`."""
        name = name.lower().removesuffix(".service")
        return next((unit for unit in self.units if unit.lower().removesuffix(".service") == name), None)


def systemctl(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["systemctl", "--no-ask-password", *arguments], capture_output=True, text=True)


class Restart(Action):
    summary = "restart the unit"
    verification = "unit active"

    def check(self, context: ActionContext) -> bool:
        return self.target in context.options.units  # the list may have changed since the proposal

    def run(self) -> str:
        if (restart := systemctl("restart", "--", self.target)).returncode:
            raise Failed(restart.stderr)
        return f"Restarted {self.target}."

    def verify(self) -> bool:
        return systemctl("is-active", "--", self.target).returncode == 0


def status(options: Options) -> Iterator[Output]:
    yield Step("checking the disks and units")
    for disk in options.disks:
        _, used, free = shutil.disk_usage(disk)
        yield f"{disk} is {used / (used + free):.0%} full, with {free / 1e9:.1f} GB free."
    listing = systemctl("list-units", "--failed", "--plain", "--no-legend", "--full")
    if listing.returncode:
        raise Failed(f"systemd did not answer: {listing.stderr}")
    failed = [line.split()[0] for line in listing.stdout.splitlines()]
    yield f"Failed units: {', '.join(failed)}." if failed else "No unit has failed."
    for unit in filter(None, map(options.unit, failed)):
        yield Proposal(Restart(target=unit), evidence="the unit has failed")


def handle(request: Request) -> Iterator[Output]:
    verb, _, name = request.text.strip(" .!?").partition(" ")
    if verb.lower() != "restart":
        yield from status(request.options)
    elif unit := request.options.unit(name.strip()):
        yield Proposal(Restart(target=unit), evidence=f"{request.user or 'a schedule'} asked for it")
    else:
        yield f"I may restart only: {', '.join(request.options.units) or 'nothing'}."


ops = Agent(handle, actions=[Restart], options=Options, repeatable=True)
