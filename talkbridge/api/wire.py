"""What goes over the wire: request bodies, refusals and times. Unknown fields are ignored."""

import codecs
import hashlib
import hmac
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.responses import JSONResponse

from talkbridge.language import Message, english

BASE = "/snag/v1"
VERSION = "2026-12-31"  # it changes only when a client would break
BARRED = "its user's Nextcloud account is disabled or deleted"
LARGEST_BODY = 256 * 1024

Json: TypeAlias = dict[str, Any]
Short = Annotated[str, Field(max_length=200)]


class Rejected(Exception):
    """A request was refused, and changed nothing. Snag says `spoken`, which has eight words at most."""

    def __init__(
        self, status: int, spoken: Message, *, headers: Mapping[str, str] | None = None, **fields: str
    ) -> None:
        self.response = JSONResponse({"spoken": english(spoken), **fields}, status, headers)


class RequestBody(BaseModel):
    model_config = ConfigDict(strict=True)  # "driving": "no" must not be guessed at


class Context(RequestBody):
    """Where and how the person is using Snag."""

    driving: bool = False
    source: Short | None = None
    locale: Short | None = None
    session_id: Short | None = None

    @property
    def in_car(self) -> bool:
        return self.driving or self.source == "carplay"


class Utterance(RequestBody):
    """What the person said to an agent."""

    agent_id: Short
    utterance: str = Field(max_length=32_000, pattern=r"\S")
    context: Context = Context()


class AskBody(Utterance):
    timeout: int | None = Field(default=None, ge=1, le=300)


class DispatchBody(Utterance):
    mode: Short = "now"


class Verdict(RequestBody):
    """The body of a decision."""

    decision: Literal["approve", "hold", "deny"]
    heard_phrase: str | None = Field(default=None, max_length=1000)
    context: Context = Context()
    auth: Any = None
    """An `Assertion`. A malformed one counts as none, so it does not make the body invalid."""


class Assertion(RequestBody):
    """A phone's signed statement of how the person approved."""

    v: int = Field(ge=1, le=1)
    method: str
    device_id: str
    kid: str
    signed_at: str
    sig: str


class Jwk(RequestBody):
    kty: Literal["EC"]
    crv: Literal["P-256"]
    x: str
    y: str


class RegisteredKey(RequestBody):
    use: Literal["device", "face_id"]
    kid: str
    jwk: Jwk


class Registration(RequestBody):
    device_id: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$")  # the admin reads and types it
    keys: list[RegisteredKey] = Field(min_length=1, max_length=2)
    signed_at: str
    sig: str


class CaptureBody(RequestBody):
    capture_id: str = Field(min_length=1, max_length=200)
    text: str | None = None
    locale: Short | None = None


class CommandBody(RequestBody):
    transcript: str
    context: Context = Context()


B = TypeVar("B", bound=BaseModel)


def is_secret(given: str, secret: str) -> bool:
    """Whether a header has the secret. Comparing digests keeps even its length from showing in time."""
    header, expected = hashlib.sha256(given.encode("latin-1")), hashlib.sha256(secret.encode())
    return hmac.compare_digest(header.digest(), expected.digest())


def without_bom(body: bytes) -> bytes:
    """The body without a byte order mark, which `curl -d @file` sends if an editor saved one."""
    return body.removeprefix(codecs.BOM_UTF8)


def parse(model: type[B], body: bytes) -> B:
    try:
        return model.model_validate_json(without_bom(body))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"])) or "body"
        raise Rejected(400, Message("api_refusal.unreadable"), detail=f"{place}: {first['msg']}") from None


def timestamp(at: float) -> str:
    latest = 253402300799  # the end of year 9999, for a proposal that is meant never to expire
    return datetime.fromtimestamp(min(at, latest), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def present(**fields: object) -> Json:
    """An object without the fields that have no value."""
    return {name: value for name, value in fields.items() if value is not None}
