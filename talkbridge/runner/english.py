"""Renders what workers send, for a core that takes only `str`. It goes when the core takes `Text`."""

from dataclasses import fields, is_dataclass, replace
from functools import wraps
from types import SimpleNamespace
from typing import Any, TypeVar

from talkbridge.boundary import Terms
from talkbridge.language import Message, catalogue

T = TypeVar("T")


def _rendered(value: Any) -> Any:
    if isinstance(value, Message):
        return catalogue().render(value)
    if isinstance(value, Terms):
        value = replace(value, verification=value.verification or "not checked")
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{each.name: _rendered(getattr(value, each.name)) for each in fields(value)})
    return value


def _restored(job: Any) -> Any:
    was = {"not checked": None, "the action's own check": Message("terms.own_check")}
    stored = job.terms.verification
    return replace(job, terms=replace(job.terms, verification=was.get(str(stored), stored)))


def in_english(workers: T) -> T:
    kind: Any = workers
    handle, act = kind.handle, kind.act

    @wraps(handle)
    async def handle_in_english(self: Any, agent: str, job: Any, host: Any, **rest: Any) -> Any:
        english = SimpleNamespace(
            emit=lambda output: host.emit(_rendered(output)),
            download=host.download,
            conversation=host.conversation,
        )
        job = replace(job, outcomes=job.outcomes and [_restored(each) for each in job.outcomes])
        return _rendered(await handle(self, agent, job, english, **rest))

    @wraps(act)
    async def act_in_english(self: Any, agent: str, job: Any, **rest: Any) -> Any:
        return _rendered(await act(self, agent, _restored(job), **rest))

    traits = kind.traits.fget
    kind.traits = property(lambda self: {name: _rendered(one) for name, one in traits(self).items()})
    kind.handle, kind.act = handle_in_english, act_in_english
    return workers
