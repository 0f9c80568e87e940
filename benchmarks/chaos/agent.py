"""The agent that the daemon serves. It takes a little time over its work, so that a kill can land inside."""

import subprocess
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel

from benchmarks.chaos.ledger import Ledger
from talkbridge import Action, ActionContext, Agent, File, Output, Proposal, Reminder, Request
from talkbridge.nextcloud import CreateEvent, SaveFile

TIMEOUT = 12  # seconds for which a frozen worker may hold a task or an action
EVIDENCE = "it is unhealthy"


class Wish(StrEnum):
    """The first word of a request. The second is its subject, which no other request has."""

    QUESTION = "question"
    EXPORT = "export"
    LINGER = "linger"
    RESTART = "restart"
    REBUILD = "rebuild"
    ROLL = "roll"  # restart three containers, one after another
    # These have a time as their third word.
    REMIND = "remind"
    SAVE = "save"
    BOOK = "book"


class Options(BaseModel):
    ledger: Path


def answer_to(text: str) -> str:
    return f"You said {text}."


def result_for(target: str) -> str:
    return f"Restarted {target}."


def steps_of(subject: str) -> list[str]:
    """The targets of a `Wish.ROLL`, in order."""
    return [f"{subject}-{letter}" for letter in "abc"]


class Restart(Action):
    summary = "restart the container"
    verification = "health check green"
    timeout = TIMEOUT

    def check(self) -> bool:
        time.sleep(0.01)
        return True

    def run(self, context: ActionContext) -> str:
        Ledger(context.options.ledger).record("action", self.target, context.number)
        time.sleep(0.03)
        return result_for(self.target)

    def verify(self) -> bool:
        return True


class Rebuild(Restart):
    summary = "rebuild the container"
    quorum = 2


def _bridge_action(wish: str, subject: str, timestamp: str) -> Output:
    at = datetime.fromtimestamp(float(timestamp), UTC)
    if wish == Wish.REMIND:
        soon = datetime.now(UTC) + timedelta(seconds=2)  # or a request that waited long would set nothing
        return Reminder(subject, at=max(at, soon))
    if wish == Wish.SAVE:
        return Proposal(SaveFile(target=f"{subject}.txt", content=subject))
    return Proposal(CreateEvent(target=subject, start=at, end=at + timedelta(hours=1)))


def handle(request: Request) -> Iterator[Output]:
    Ledger(request.options.ledger).record("handler", request.text)
    wish, _, subject = request.text.partition(" ")
    match wish:
        case Wish.RESTART:
            yield Proposal(Restart(target=subject), evidence=EVIDENCE)
        case Wish.REBUILD:
            yield Proposal(Rebuild(target=subject), evidence=EVIDENCE)
        case Wish.ROLL:
            for target in steps_of(subject):
                yield Proposal(Restart(target=target), evidence=EVIDENCE)
        case Wish.REMIND | Wish.SAVE | Wish.BOOK:
            yield _bridge_action(*request.text.split())
        case Wish.EXPORT:
            yield File(f"{subject}.txt", subject.encode())
        case Wish.LINGER:
            subprocess.Popen(["sleep", "600"], start_new_session=True)  # left for the bridge to end
            request.stopping.wait(1.5)
    time.sleep(0.005)
    yield answer_to(request.text)


agent = Agent(handle, actions=[Restart, Rebuild], options=Options)
