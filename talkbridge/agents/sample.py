"""The demo's agent. Its containers are pretend, and the rest is how a real agent is written."""

import time
from collections.abc import Iterator

from talkbridge.common.text import words
from talkbridge.sdk.action import Action
from talkbridge.sdk.agent import Agent
from talkbridge.sdk.outputs import Ask, Card, Failed, File, Output, Proposal, Step
from talkbridge.sdk.request import Request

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
    if request.asked and request.asked.choice:
        yield _log_of(request.asked.choice)
    elif said & {"log", "logs"}:
        yield Ask("Which container?", choices=list(_healthy))
    elif said & {"wipe", "cache"}:
        yield Proposal(WipeCache(target="db-1"), evidence=f"{request.user} asked for it")
        if request.style != "chat":  # there, the proposal is the reply
            yield "That cannot be undone, so it needs a typed confirmation."
    elif said & {"status", "check", "how", "health", "restart", "fix", "wrong"}:
        yield from _check_containers(request)
    else:
        yield 'I know three things: "status", "logs" and "wipe the cache".'


def _check_containers(request: Request) -> Iterator[Output]:
    yield Step("checking the containers")
    time.sleep(1.5)  # long enough for the room to show that the agent is working
    yield Card("\n".join(f"- {name}: {'healthy' if ok else 'failing'}" for name, ok in _healthy.items()))
    failing = [name for name, ok in _healthy.items() if not ok]
    for name in failing:
        yield Proposal(Restart(target=name), evidence="health check failing for 10 minutes")
        if request.style != "chat":
            yield f"{name} is unhealthy, so I proposed a restart."
    if not failing:
        yield "All the containers are healthy."


def _log_of(name: str) -> File:
    log = f"09:00 {name} started\n09:12 health check {'passed' if _healthy[name] else 'failed'}\n"
    return File(f"{name}.log", log.encode(), caption=f"Today's log of {name}")


sample = Agent(
    handle,
    actions=[Restart, WipeCache],
    description="I look after three pretend containers.",
    examples=["status", "logs", "wipe the cache"],
)
