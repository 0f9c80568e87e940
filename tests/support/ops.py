"""Agents for tests: `Ops`, which proposes what it is told to, and ways to hold a handler or to watch it."""

import threading

from talkbridge import Action, Agent, Proposal
from tests.support.saying import saying

TITLE = saying("terms.with_target", summary="restart the web container", target="web-1")
HEADING = saying("terms.heading", summary=TITLE)
DONE = saying("action_result.verified", result="Restarted web-1.", verification="health check green")
VERIFIED = saying("action_result.verified", result="", verification="health check green")


class Gate:
    """Holds an agent's thread at one point until the test opens it."""

    def __init__(self):
        self._reached, self._opened = threading.Event(), threading.Event()

    def pass_through(self):
        """Called by the agent: wait here until the gate is open."""
        self._reached.set()
        self._opened.wait(60)

    def then_return(self, result):
        """A handler, or a method of an action, that waits at the gate and then returns `result`."""

        def held(*_):
            self.pass_through()
            return result

        return held

    def before(self, handler, only=None):
        """The handler, made to wait at the gate first. With `only`, just a request with that text waits."""

        def held(request):
            if only in (None, request.text):
                self.pass_through()
            return handler(request)

        return held

    def wait(self):
        """Called by the test: wait until the agent has reached the gate."""
        assert self._reached.wait(30), "nothing reached the gate"

    def open(self):
        self._opened.set()


def recording(requests, handler):
    """The handler, made to add each request to the list first."""

    def record(request):
        requests.append(request)
        return handler(request)

    return record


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


def several(ops, between=lambda: None, **more):
    """An agent that proposes each action in a list such as "restart a, wipe b"."""

    def propose(request):
        for order in request.text.split(", "):
            verb, _, target = order.partition(" ")
            if verb not in ops.actions:
                ops.asked.append(request.text)
                return f"You said {request.text}"
            yield Proposal(ops.actions[verb](target=target), "it is down")
            between()

    return Agent(propose, actions=list(ops.actions.values()), **more)
