"""The demo's agent. Its containers are pretend, and the rest is how a real agent is written."""

from collections.abc import Iterator

from talkbridge.action import Action
from talkbridge.agent import Agent
from talkbridge.outputs import Card, Failed, Output, Proposal, Step
from talkbridge.request import Request
from talkbridge.text import words

_healthy = {"web-1": False, "web-2": True, "db-1": True}


class Restart(Action):
    summary = "restart the container"
    verification = "health check green"

    def check(self) -> bool:
        if _healthy[self.target]:
            raise Failed(f"{self.target} is healthy now.")
        return True

    def run(self) -> str:
        _healthy[self.target] = True
        return f"Restarted {self.target}."

    def verify(self) -> bool:
        return _healthy[self.target]


class WipeCache(Action):
    summary = "wipe the cache"
    approval_class = "destructive"
    confirm_phrase = "wipe it"

    def check(self) -> bool:
        return True

    def run(self) -> str:
        return f"Wiped the cache of {self.target}."


def handle(request: Request) -> Iterator[Output]:
    said = set(words(request.text))
    if said & {"wipe", "cache"}:
        yield Proposal(WipeCache(target="db-1"), evidence=f"{request.user} asked for it")
        yield "That cannot be undone, so it needs a typed confirmation."
    elif said & {"status", "check", "how", "health", "restart", "fix", "wrong"}:
        yield Step("checking the containers")
        yield Card("\n".join(f"- {name}: {'healthy' if ok else 'failing'}" for name, ok in _healthy.items()))
        failing = [name for name, ok in _healthy.items() if not ok]
        for name in failing:
            yield Proposal(Restart(target=name), evidence="health check failing for 10 minutes")
            yield f"{name} is unhealthy, so I proposed a restart."
        if not failing:
            yield "All the containers are healthy."
    else:
        yield 'I know two things: "status" and "wipe the cache".'


sample = Agent(handle, actions=[Restart, WipeCache])
