"""An agent as the docs of 0584bf0 teach it. It must run unchanged, so do not edit it."""

import time
from pathlib import Path

from pydantic import BaseModel

from talkbridge import Action, Agent, Card, Proposal, Step


class Options(BaseModel):
    log: Path


class Restart(Action):
    summary = "restart the service"
    verification = "it is in the log"

    def check(self):
        return True

    def run(self, context):
        with context.options.log.open("a") as log:
            print(self.target, file=log)
        return f"Restarted {self.target}."

    def verify(self, context):
        return self.target in context.options.log.read_text().split()


class Reboot(Restart):
    summary = "reboot the host"
    approval_class = "destructive"


ACTIONS = {"restart": Restart, "reboot": Reboot}


def handle(request):
    verb, _, rest = request.text.partition(" ")
    if verb in ACTIONS:
        yield Proposal(ACTIONS[verb](target=rest), evidence="it is not answering")
        yield "I proposed it."
    elif verb == "sleep":
        time.sleep(float(rest))
        yield "I slept."
    else:
        request.memory["count"] = request.memory.get("count", 0) + 1
        yield Step("counting")
        yield Card(f"- asked by {request.user}")
        yield f"That makes {request.memory['count']}."


ops = Agent(handle, actions=[Restart, Reboot], options=Options)
