"""Turns what a handler gives into data that can cross to the core."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

from talkbridge.boundary import LARGEST_FILE, Emitted, Proposed, Shared
from talkbridge.common.text import one_line, shorten, storable
from talkbridge.language import Message
from talkbridge.sdk.action import Action, seconds
from talkbridge.sdk.agent import Agent
from talkbridge.sdk.outputs import Ask, Failed, File, Notice, Plan, Proposal, Reply, Todo
from talkbridge.worker.merging import NOT_JSON, copied
from talkbridge.worker.terms import terms_of
from talkbridge.worker.wire import Decoder, encode

T = TypeVar("T")

_EMITTED: Decoder[Emitted] = Decoder(Emitted)
_LONGEST_NAME = 255


def convert(output: object, agent: Agent) -> Emitted:
    """One of a handler's outputs, as data for the core. It blocks while it reads a `File`.

    Raises `Failed` for what is no output, and ValueError for a field of the wrong type.
    """
    match output:
        case str():
            return Reply(storable(output))
        case Message():
            return _checked(Reply(output))
        case File():
            return _shared(output)
        case Proposal():
            return _checked(_proposed(output, agent))
        case Notice():
            return _checked(Notice(output.text, bool(output.ok)))
        case Plan():
            return _checked(Plan([Todo(todo) if isinstance(todo, str) else todo for todo in output.todos]))
        case Ask():
            state = _as_json(output.state, Message("output.question_state"))
            return _checked(Ask(output.text, choices=list(output.choices), state=state))
        case Action():
            raise Failed(Message("output.bare_action", kind=type(output).__name__))
    for kind in get_args(Emitted):
        if isinstance(output, kind) and kind not in (Proposed, Shared):
            return _checked(kind(**{name: getattr(output, name) for name in kind.__dataclass_fields__}))
    raise Failed(Message("output.unknown_kind", kind=type(output).__name__))


def _checked(output: Emitted) -> Emitted:
    """The output as the runner will read it.

    A wrong type that is found here fails one task. Found by the runner, it would end the worker.
    """
    return _storable(_EMITTED.decode(encode(output)))


def _storable(value: T) -> T:
    """The value with each of its strings made fit for the store."""
    plain: Any = value
    if isinstance(plain, str):
        plain = storable(plain)
    elif isinstance(plain, Message):
        plain = Message(plain.reason, **{name: _storable(each) for name, each in plain.arguments.items()})
    elif isinstance(plain, list | tuple):
        plain = [_storable(item) for item in plain]
    elif hasattr(plain, "__dataclass_fields__"):
        names = plain.__dataclass_fields__.keys() - {"state", "terms"}  # those must come back as they were
        plain = replace(plain, **{name: _storable(getattr(plain, name)) for name in names})
    return cast(T, plain)


def _proposed(proposal: Proposal, agent: Agent) -> Proposed:
    from talkbridge.worker.outline import outline_of  # an agent without actions is spared tables of Unicode

    terms = terms_of(proposal.action, agent)
    return Proposed(
        terms=terms,
        outline=outline_of(proposal.action, terms) if terms.target else "",
        evidence=proposal.evidence,
        state=_as_json(proposal.state, Message("output.proposal_state")),
        expires_in=seconds(proposal.action.expires_in),
        alert=proposal.alert,
        reason=proposal.reason,
    )


def _as_json(state: object, refusal: Message) -> Any:
    try:
        return copied(state)
    except NOT_JSON:
        raise Failed(refusal) from None


def _shared(file: File) -> Shared | Notice:
    """The file with its content, or else a notice, so that the rest of the answer still arrives."""
    name = shorten(one_line(storable(file.name)), _LONGEST_NAME)
    if isinstance(file.data, Path):
        try:
            with file.data.open("rb") as opened:
                content = opened.read(LARGEST_FILE + 1)
        except OSError as error:
            return Notice(Message("output.file_unreadable", name=name, error=str(error.strerror)), ok=False)
    elif isinstance(file.data, bytes | bytearray):
        content = bytes(file.data)
    else:
        raise Failed(Message("output.file_content", kind=type(file.data).__name__))
    if len(content) > LARGEST_FILE:
        return Notice(Message("output.file_too_large", name=name, megabytes=LARGEST_FILE / 1e6), ok=False)
    caption = _storable(file.caption) if isinstance(file.caption, Message) else storable(file.caption)
    return Shared(name, content, caption)
