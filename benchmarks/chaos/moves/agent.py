"""The agent of this run. A request is a list of the targets that it is to propose."""

from collections.abc import Iterator

from benchmarks.chaos.agent import EVIDENCE, Options, Rebuild, Restart
from talkbridge import Agent, Output, Proposal, Request

MOVES_AFTER = 3  # seconds
EXPIRES_AFTER = 7


class Flush(Restart):
    summary = "flush the container"
    expires_in = EXPIRES_AFTER


ACTIONS = {"restart": Restart, "rebuild": Rebuild, "flush": Flush}


def handle(request: Request) -> Iterator[Output]:
    for order in request.text.split(", "):
        verb, target = order.split()
        yield Proposal(ACTIONS[verb](target=target), evidence=EVIDENCE)


agent = Agent(handle, actions=list(ACTIONS.values()), options=Options)
