"""An agent that proposes what it is told to, and a record of what then ran."""

import threading

from talkbridge import Action, Agent, Proposal

DONE = "Restarted web-1. Verified: health check green."


class Gate:
    """Holds an agent's thread at one point until the test opens it."""

    def __init__(self):
        self._reached, self._opened = threading.Event(), threading.Event()

    def pass_through(self):
        self._reached.set()
        self._opened.wait(60)

    def wait(self):
        assert self._reached.wait(30), "nothing reached the gate"

    def open(self):
        self._opened.set()


class Ops:
    """Say "restart web-1" or "wipe web-1". Set `check`, `run` or `verify` to change what the actions do."""

    def __init__(self):
        self.ran = []
        self.asked = []
        self.check = lambda: True
        self.run = lambda: None
        self.verify = lambda: True
        ops = self

        class Restart(Action):
            summary = "restart the web container"
            verification = "health check green"
            timeout = 60

            def check(self):
                return ops.check()

            def run(self):
                ops.ran.append(self.target)
                ops.run()
                return f"Restarted {self.target}."

            def verify(self):
                return ops.verify()

        class Wipe(Restart):
            summary = "wipe the cache"
            approval_class = "destructive"
            confirm_phrase = "wipe it"

        self.actions = {"restart": Restart, "wipe": Wipe}
        self.agent = Agent(self.handle, actions=[Restart, Wipe])

    def handle(self, request):
        self.asked.append(request.text)
        verb, _, target = request.text.partition(" ")
        if verb not in self.actions:
            return f"You said {request.text}"
        yield Proposal(self.actions[verb](target=target), evidence="health check failing for 10 minutes")
        return "I proposed it."


def quiet(ops, **more):
    """An agent with the actions of `ops`, which adds no words of its own to a proposal."""

    def propose(request):
        verb, _, target = request.text.partition(" ")
        if verb in ops.actions:
            return Proposal(ops.actions[verb](target=target), "it is down")
        ops.asked.append(request.text)
        return f"You said {request.text}"

    return Agent(propose, actions=list(ops.actions.values()), **more)
