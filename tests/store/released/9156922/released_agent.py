"""An agent as the docs of 9156922 teach it. It must run unchanged, so do not edit it."""

import time
from pathlib import Path

from pydantic import BaseModel

from talkbridge import Action, Agent, Ask, File, Proposal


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


class Failover(Restart):
    summary = "fail over"
    quorum = 2


ACTIONS = {"restart": Restart, "failover": Failover}


def handle(request):
    verb, _, rest = request.text.partition(" ")
    if request.asked:
        yield f"Deploying {request.asked.state['version']} to {request.asked.choice}."
    elif request.attachments:
        yield f"It says: {request.attachments[0].read().decode()}"
    elif verb in ACTIONS:
        yield Proposal(ACTIONS[verb](target=rest), evidence="it is not answering")
    elif verb == "deploy":
        yield Ask("Where to?", choices=["staging", "live"], state={"version": rest})
    elif verb == "report":
        yield File("report.csv", b"disk,41\n", caption="The disks")
        yield "That is the report."
    elif verb == "sleep":
        time.sleep(float(rest))
        yield "I slept."
    else:
        request.memory["count"] = request.memory.get("count", 0) + 1
        yield f"That makes {request.memory['count']}."


ops = Agent(handle, actions=[Restart, Failover], options=Options)
