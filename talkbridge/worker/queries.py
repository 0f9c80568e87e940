"""Turns a query and its answer back into typed values, after they have crossed the pipe."""

from functools import cache
from typing import Any, TypeVar, cast, get_args

from pydantic import TypeAdapter, ValidationError

from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.queries import Query
from talkbridge.worker.protocol import AnswerQuery
from talkbridge.worker.wire import DECODING

A = TypeVar("A")


def decode_query(sent: AnswerQuery) -> Query[Any]:
    """The query that a worker sent. Raises `Failed` if its kind is unknown, or a field is wrong."""
    if not (kind := Query.kinds.get(sent.kind)):
        raise Failed(Message("job.query_unanswered"))
    try:
        return cast(Query[Any], _decode(kind, sent.fields))
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(str(part) for part in first["loc"][1:2])
        raise Failed(Message("job.query_invalid", field=field, problem=first["msg"])) from None


def decode_answer(query: Query[A], value: object) -> A:
    """The daemon's answer, as the type that the query's class names."""
    [answer_type] = get_args(vars(type(query))["__orig_bases__"][0])
    return cast(A, _decode(answer_type, value))


def _decode(annotation: Any, value: object) -> object:
    return _adapter(annotation).validate_python([value])[0]


@cache
def _adapter(annotation: Any) -> TypeAdapter[tuple[object]]:
    return TypeAdapter(tuple[annotation], config=DECODING)  # a bare dataclass would refuse the config
