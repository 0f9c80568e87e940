"""The agent that the daemon serves. It takes a little time over its work, so that a kill can land inside."""

import time
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from benchmarks.chaos.ledger import Ledger
from talkbridge import Action, ActionContext, Agent, Output, Proposal, Request

RESTART = "restart "


class Options(BaseModel):
    ledger: Path


def answer_to(text: str) -> str:
    return f"You said {text}."


def result_for(target: str) -> str:
    return f"Restarted {target}."


class Restart(Action):
    summary = "restart the container"
    verification = "health check green"

    def check(self) -> bool:
        time.sleep(0.01)
        return True

    def run(self, context: ActionContext) -> str:
        Ledger(context.options.ledger).record("action", self.target, context.number)
        time.sleep(0.03)
        return result_for(self.target)

    def verify(self) -> bool:
        return True


def handle(request: Request) -> Iterator[Output]:
    Ledger(request.options.ledger).record("handler", request.text)
    if request.text.startswith(RESTART):
        yield Proposal(Restart(target=request.text.removeprefix(RESTART)), evidence="it is unhealthy")
    time.sleep(0.005)
    yield answer_to(request.text)


agent = Agent(handle, actions=[Restart], options=Options)
