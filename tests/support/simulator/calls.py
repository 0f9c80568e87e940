"""What a handler is given and what it gives back, with PHP's way of reading parameters."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from starlette.responses import Response

from tests.support.simulator.accounts import Credential, User
from tests.support.simulator.room_views import conversation
from tests.support.simulator.rooms import MAY_POST, Actor, Member, Room
from tests.support.simulator.talk import Talk
from tests.support.simulator.views import View

OCS = "/ocs/v2.php"
TALK = f"{OCS}/apps/spreed/api"
INVALID_QUERY = (
    "Invalid query, please check the syntax. API specifications are here: "
    "http://www.freedesktop.org/wiki/Specifications/open-collaboration-services.\n"
)
BLANKS = " \t\r\n\v\0"  # what PHP trims; a no-break space is not among them


@dataclass
class Answer:
    """Data that goes out in the OCS envelope."""

    data: Any = ()
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    message: str = ""
    code: int = 0  # the envelope's own status code, where it is not the HTTP one


class Refusal(Exception):
    def __init__(self, status: int, message: str = "", *, code: int = 0, data: Any = ()) -> None:
        self.answer = Answer(data, status, message=message, code=code)


@dataclass
class Wait:
    """A long poll that found nothing yet. It ends when `check` answers, or else with `otherwise`."""

    room: Room
    seconds: int
    check: Callable[[], Answer | None]
    otherwise: Callable[[], Answer]


@dataclass
class Call:
    talk: Talk
    params: dict[str, Any]  # from the query, the body and the path
    body: bytes
    headers: Mapping[str, str]
    cookie: str
    login: str = ""  # as typed in the Authorization header
    credential: Credential | None = None
    new_cookie: str = ""
    entries: int = 0  # how many rooms or notifications the server had to load
    afterwards: list[Callable[[], None]] = field(default_factory=list)  # blocking steps before the answer

    def text(self, name: str, default: str | None = None) -> str:
        value = self.params.get(name, default)
        if value is None:
            code = 996 if self.talk.version >= 22 else 500
            raise Refusal(500, "Internal Server Error\n", code=code)  # as PHP does for a missing argument
        return str(int(value) if isinstance(value, bool) else value)

    def number(self, name: str, default: int | None = None) -> int:
        digits = re.match(r"\s*-?[0-9]{1,19}", self.text(name, None if default is None else str(default)))
        return int(digits[0]) if digits else 0

    def flag(self, name: str) -> bool:
        return self.text(name, "") not in ("", "0", "false")  # so Python's "False" is true

    @property
    def signed_in(self) -> Credential:
        if not self.credential:
            raise Refusal(401, "Current user is not logged in", code=997)
        return self.credential

    @property
    def user(self) -> User:
        return self.signed_in.user

    @property
    def actor(self) -> Actor:
        return Actor("users", self.credential.user.id) if self.credential else Actor("guests", self.cookie)

    @property
    def user_actor(self) -> Actor:
        return Actor("users", self.user.id)

    @property
    def no_data(self) -> Any:
        return None if self.talk.version >= 22 else ()

    def refusal(self, status: int, error: str) -> Refusal:
        """A refusal whose cause Talk 22 names and Talk 19 does not."""
        return Refusal(status, data={"error": error} if self.talk.version >= 22 else ())

    def described(self, room: Room, status: int = 200) -> Answer:
        return Answer(conversation(self.view(room), room.members[self.actor]), status)

    def changed(self, room: Room) -> Answer:
        """The answer to a new setting: Talk 22 describes the room."""
        return self.described(room) if self.talk.version >= 22 else Answer()

    def view(self, room: Room, own_reactions: bool = False) -> View:
        return View(self.talk, room, self.actor, own_reactions)

    def membership(self) -> tuple[Room, Member]:
        room = self.talk.rooms.get(self.text("token"))
        member = room.members.get(self.actor) if room else None
        if not room or not member:
            raise Refusal(404)
        return room, member

    def as_reader(self) -> tuple[Room, Member]:
        room, member = self.membership()
        if room.lobby and not member.is_moderator:
            raise Refusal(412)
        return room, member

    def as_writer(self) -> tuple[Room, Member]:
        room, member = self.membership()
        if room.read_only:
            raise Refusal(403)
        self.as_reader()
        if not member.permissions & MAY_POST:
            raise Refusal(403)
        return room, member

    def as_moderator(self) -> Room:
        room, member = self.membership()
        if not member.is_moderator:
            raise Refusal(403)
        return room


Handler = Callable[[Call], Answer | Response | Wait]


class Endpoint(NamedTuple):
    method: str
    path: str
    kind: str  # its name in `TalkSimulator.requests`
    handler: Handler


class Endpoints(list[Endpoint]):
    def on(self, method: str, path: str, kind: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.append(Endpoint(method, path, kind, handler))
            return handler

        return register
