"""Your first agent. Change it as you like: `talkbridge run --reload` loads it again at each save."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from talkbridge import Action, Agent, Output, Proposal, Request


class MeasureDisk(Action):
    """It changes nothing, so it is a safe way to try an approval."""

    summary = "measure the free space"

    def check(self) -> bool:
        """Asked after the approval: is this still the right thing to do?"""
        return Path(self.target).is_dir()

    def run(self) -> str:
        return f"{shutil.disk_usage(self.target).free / 1e9:.1f} GB free on {self.target}."


def handle(request: Request) -> Iterator[Output]:
    if "disk" in request.text.lower():
        yield Proposal(MeasureDisk(target="/"), evidence=f"{request.user} asked about the disk")
        yield "I proposed to measure it. It runs once you approve."
    else:
        yield f"Hello, {request.user}. Say disk, and I will propose an action for you to approve."


ops = Agent(handle, actions=[MeasureDisk])
