"""Turns what a handler gives into data that can cross to the core."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

from talkbridge.boundary import LARGEST_FILE, Emitted, Proposed, Shared
from talkbridge.common.text import one_line, shorten, storable
from talkbridge.sdk.action import Action, seconds
from talkbridge.sdk.agent import Agent
from talkbridge.sdk.outputs import Ask, Failed, File, Notice, Plan, Proposal, Reply, Todo
from talkbridge.worker.merging import NOT_JSON, copied
from talkbridge.worker.terms import outline_of, terms_of
from talkbridge.worker.wire import Reader, encode

T = TypeVar("T")

_EMITTED: Reader[Emitted] = Reader(Emitted)
_LONGEST_NAME = 255


def convert(output: object, agent: Agent) -> Emitted:
    """Raises `Failed` for what is no output, and ValueError for a field of the wrong type.

    It blocks while it reads a `File`.
    """
    match output:
        case str():
            return Reply(storable(output))
        case File():
            return _shared(output)
        case Proposal():
            return _checked(_proposed(output, agent))
        case Notice():
            return _checked(Notice(output.text, bool(output.ok)))
        case Plan():
            return _checked(Plan([Todo(todo) if isinstance(todo, str) else todo for todo in output.todos]))
        case Ask():
            state = _as_json(output.state, "question")
            return _checked(Ask(output.text, choices=list(output.choices), state=state))
        case Action():
            raise Failed(f"the agent gave {type(output).__name__}, which has to be inside Proposal(...).")
    for kind in get_args(Emitted):
        if isinstance(output, kind) and kind not in (Proposed, Shared):
            return _checked(kind(**{name: getattr(output, name) for name in kind.__dataclass_fields__}))
    name = type(output).__name__
    raise Failed(f"the agent gave {name}, which is neither text nor one of talkbridge's outputs.")


def _checked(output: Emitted) -> Emitted:
    """Found here, a wrong type fails one task. Found by the runner, it would end the worker."""
    return _storable(_EMITTED.decode(encode(output)))


def _storable(value: T) -> T:
    plain: Any = value
    if isinstance(plain, str):
        plain = storable(plain)
    elif isinstance(plain, list):
        plain = [_storable(item) for item in plain]
    elif hasattr(plain, "__dataclass_fields__"):
        names = plain.__dataclass_fields__.keys() - {"state", "terms"}  # those must come back as they were
        plain = replace(plain, **{name: _storable(getattr(plain, name)) for name in names})
    return cast(T, plain)


def _proposed(proposal: Proposal, agent: Agent) -> Proposed:
    terms = terms_of(proposal.action, agent)
    return Proposed(
        terms=terms,
        outline=outline_of(type(proposal.action), terms),
        evidence=proposal.evidence,
        state=_as_json(proposal.state, "proposal"),
        expires_in=seconds(proposal.action.expires_in),
        alert=proposal.alert,
    )


def _as_json(state: object, owner: str) -> Any:
    try:
        return copied(state)
    except NOT_JSON:
        raise Failed(f"the agent's {owner} has a `state` that is not JSON.") from None


def _shared(file: File) -> Shared | Notice:
    """A file that cannot be sent becomes a notice, so that the rest of the answer still arrives."""
    name = shorten(one_line(storable(file.name)), _LONGEST_NAME)
    if isinstance(file.data, Path):
        try:
            with file.data.open("rb") as opened:
                content = opened.read(LARGEST_FILE + 1)
        except OSError as error:
            return Notice(f"{name} was not sent: it could not be read ({error.strerror}).", ok=False)
    elif isinstance(file.data, bytes | bytearray):
        content = bytes(file.data)
    else:
        raise Failed(f"the agent gave a File with {type(file.data).__name__} in it: give bytes or a Path.")
    if len(content) > LARGEST_FILE:
        return Notice(f"{name} was not sent: it is over the limit of {LARGEST_FILE / 1e6:g} MB.", ok=False)
    return Shared(name, content, storable(file.caption))
