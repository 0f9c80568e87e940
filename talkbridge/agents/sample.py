"""The demo's agent. Its containers are pretend. Where it gives a `Message`, an author would give a string."""

import time
from collections.abc import Iterator

from talkbridge.common.text import words
from talkbridge.language import Message
from talkbridge.sdk.action import Action, Result
from talkbridge.sdk.agent import Agent
from talkbridge.sdk.outputs import Ask, Card, Failed, File, Output, Proposal, Step
from talkbridge.sdk.request import Request

_healthy = {"web-1": False, "web-2": True, "db-1": True}


class Restart(Action):
    """A routine action with a check and a verification."""

    summary = Message("sample.restart")
    verification = Message("sample.green")

    def check(self) -> bool:
        if _healthy[self.target]:
            raise Failed(Message("sample.healthy_now", name=self.target))
        return True

    def run(self) -> Result:
        _healthy[self.target] = True
        return Result(Message("sample.restarted", name=self.target))

    def verify(self) -> bool:
        return _healthy[self.target]


class WipeCache(Action):
    """A destructive action, which needs a typed phrase."""

    summary = Message("sample.wipe")
    approval_class = "destructive"
    confirm_phrase = "wipe it"

    def check(self) -> bool:
        return True

    def run(self) -> Result:
        return Result(Message("sample.wiped", name=self.target))


def handle(request: Request) -> Iterator[Output]:
    """Answer by keyword, with each kind of output that the demo shows."""
    said = set(words(request.text))
    if request.asked and request.asked.choice:
        yield _log_of(request.asked.choice)
    elif said & {"log", "logs"}:
        yield Ask(Message("sample.which"), choices=list(_healthy))
    elif said & {"wipe", "cache"}:
        yield Proposal(WipeCache(target="db-1"), evidence=Message("sample.asked", user=str(request.user)))
        if request.spoken:  # for a reader, the proposal is the reply
            yield Message("sample.needs_phrase")
    elif said & {"status", "check", "how", "health", "restart", "fix", "wrong"}:
        yield from _check_containers(request)
    else:
        yield Message("sample.unknown")


def _check_containers(request: Request) -> Iterator[Output]:
    yield Step(Message("sample.checking"))
    time.sleep(1.5)  # long enough for the room to show that the agent is working
    lines = [
        Message(f"sample.is_{'healthy' if ok else 'failing'}", name=name) for name, ok in _healthy.items()
    ]
    yield Card(Message("joined.lines", parts=lines))
    failing = [name for name, ok in _healthy.items() if not ok]
    for name in failing:
        yield Proposal(Restart(target=name), evidence=Message("sample.evidence"))
        if request.spoken:
            yield Message("sample.proposed", name=name)
    if not failing:
        yield Message("sample.all_healthy")


def _log_of(name: str) -> File:
    log = f"09:00 {name} started\n09:12 health check {'passed' if _healthy[name] else 'failed'}\n"
    return File(f"{name}.log", log.encode(), caption=Message("sample.log", name=name))


sample = Agent(
    handle,
    actions=[Restart, WipeCache],
    description=Message("sample.description"),
    examples=["status", "logs", "wipe the cache"],
)
