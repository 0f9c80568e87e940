"""A nightly backup check: silent while all is well, and otherwise a notice and a proposed fix."""

import subprocess
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from pydantic import BaseModel

from talkbridge import Action, ActionContext, Agent, Failed, Notice, Output, Proposal, Request


class Options(BaseModel):
    folder: Path  # where each backup leaves a file
    command: list[str]  # what makes one
    max_age_hours: float = 26

    def is_fresh(self) -> bool:
        files = [path.stat() for path in self.folder.glob("*") if path.is_file()]
        return any(file.st_size and time.time() - file.st_mtime < self.max_age_hours * 3600 for file in files)


class BackUp(Action):
    summary = "run the backup now"
    verification = "a fresh backup exists"
    timeout = timedelta(hours=2)

    def check(self, context: ActionContext) -> bool:
        return not context.options.is_fresh()

    def run(self, context: ActionContext) -> str:
        if status := subprocess.run(context.options.command, capture_output=True).returncode:
            raise Failed(f"the backup command exited with status {status}.")
        return "The backup has run."

    def verify(self, context: ActionContext) -> bool:
        return context.options.is_fresh()


def handle(request: Request) -> Iterator[Output]:
    was_late = request.memory.get("late", False)
    request.memory["late"] = late = not request.options.is_fresh()
    if late:
        problem = f"no backup in the last {request.options.max_age_hours:g} hours"
        yield Notice(problem, ok=False) if request.channel == "schedule" else f"There is {problem}."
        yield Proposal(BackUp(target="backups"), evidence=problem)
    elif was_late or request.channel != "schedule":
        yield "The backups are up to date."


backups = Agent(handle, actions=[BackUp], options=Options, repeatable=True)
