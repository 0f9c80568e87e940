"""Checks whether the bridge can work with a server or a room, and creates a room for it."""

import json
from http import HTTPStatus

from pydantic import AliasPath, Field, ValidationError

from talkbridge.talk.client.connection import HttpConnection, TalkError
from talkbridge.talk.client.models import ApiModel, Room, RoomType
from talkbridge.talk.client.ocs import ROOM_LIST, OcsClient

NEEDED_FEATURES = ("chat-v2", "chat-replies", "conversation-v4")
HIDDEN_MEMBERS = (
    "the bot account may not see who is in the room, so private answers are withheld, approvers are not "
    "mentioned and phones cannot decide: make the bot account a moderator"
)

_MAY_IGNORE_LOBBY = 8
_MAY_REACT = 256


class NoNextcloud(TalkError):
    """The host answers, but Nextcloud is not at this path."""


class HiddenMembers(TalkError):
    """The room shows its members only to its moderators."""


class _Talk(ApiModel):
    version: str = ""
    features: list[str] = Field(default=[])


class _Capabilities(ApiModel):
    talk: _Talk | None = Field(default=None, validation_alias=AliasPath("capabilities", "spreed"))


async def check_server(connection: HttpConnection) -> str:
    """Return Nextcloud's version, or raise `TalkError` with a fix. It does not sign in."""
    try:
        status = json.loads((await connection.request("GET", "/status.php")).body)
        version, down = str(status["versionstring"]), status["maintenance"] or status["needsDbUpgrade"]
    except TalkError as error:
        elsewhere = 300 <= error.status < 500 and error.status != HTTPStatus.BAD_REQUEST
        raise (NoNextcloud if elsewhere else TalkError)(_with_fix(error)) from None
    except (ValueError, KeyError, TypeError):
        raise NoNextcloud(
            "the answer is not Nextcloud's: check the address, and that no login page is in front of it"
        ) from None
    if down:
        raise TalkError("Nextcloud is in maintenance, or waits for an upgrade: try again when that is over")
    return version


def _with_fix(error: TalkError) -> str:
    """The error's message, with advice for its likeliest cause."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return (
            f"{error}; use the name on the certificate and, for a private CA, "
            "give its PEM file as nextcloud.ca_file (init: --ca-file)"
        )
    match error.status:
        case 0:
            return f"{error}; check the scheme, host and port, and that this machine can reach them"
        case HTTPStatus.NOT_FOUND:
            return (
                "there is no Nextcloud here (HTTP 404): "
                "give its own address, not a page's, with its folder if it has one, as in /nextcloud"
            )
        case HTTPStatus.BAD_REQUEST:
            return f"{error}; add this host to trusted_domains in Nextcloud's config.php"
        case HTTPStatus.UNAUTHORIZED | HTTPStatus.FORBIDDEN:
            return f"a proxy refused the request (HTTP {error.status}): let this machine through to Nextcloud"
    return str(error)


async def check_talk(connection: HttpConnection) -> str:
    """Return Talk's version. Raises `TalkError` if the account may not use it, or it lacks a feature."""
    answer = await OcsClient(connection).call("GET", "/ocs/v2.php/cloud/capabilities")
    try:
        talk = _Capabilities.model_validate(answer).talk
    except ValidationError:
        raise TalkError("the capabilities are not Nextcloud's: a proxy may be in the way") from None
    if not talk:
        raise TalkError("Talk is not enabled for this account: install the app, and allow its group")
    if missing := [feature for feature in NEEDED_FEATURES if feature not in talk.features]:
        raise TalkError(f"this Talk lacks {', '.join(missing)}: upgrade it")
    return talk.version


async def list_rooms(connection: HttpConnection) -> list[Room]:
    """The bot's rooms that people can be in, by name. Asking for one by a wrong token would be throttled."""
    rooms, _ = await OcsClient(connection).rooms()
    return sorted((room for room in rooms if room.has_people), key=lambda room: room.display_name)


def room_problem(room: Room) -> str | None:
    """Why the bridge cannot or must not serve the room, or None if it can."""
    if room.remote_server:
        return "the room is hosted on another server, which could forge an approval: use a room of this one"
    if room.lobby_state and not room.permissions & _MAY_IGNORE_LOBBY:
        return "the lobby is on: turn it off, or make the bot account a moderator"
    if room.read_only:
        return "the room is locked: unlock it in its settings"
    if not room.may_post:
        return "the bot account may not post: allow it in the room's list of participants"
    return None


def may_react(room: Room, talk_version: str) -> bool:
    """Whether the bot may react in the room. Before Talk 24, whoever may post may react."""
    major = talk_version.partition(".")[0]
    return bool(room.permissions & _MAY_REACT) if major.isdecimal() and int(major) >= 24 else room.may_post


async def list_users(connection: HttpConnection, token: str) -> set[str]:
    """The ids of the members who have an account. Raises `HiddenMembers`."""
    if (members := await OcsClient(connection).members_if_shown(token)) is None:
        raise HiddenMembers(HIDDEN_MEMBERS)
    return {member for member in members if "/" not in member}


async def create_room(connection: HttpConnection, name: str, moderator: str) -> str | None:
    """Create a room that the given user moderates. Returns its token, or None if there is no such user."""
    client = OcsClient(connection)
    token = str(
        (await client.call("POST", ROOM_LIST, {"roomType": RoomType.GROUP.value, "roomName": name}))["token"]
    )
    room = f"{ROOM_LIST}/{token}"
    try:
        await client.call("POST", f"{room}/participants", {"newParticipant": moderator, "source": "users"})
    except TalkError as error:
        await client.call("DELETE", room)
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        raise
    for member in await client.call("GET", f"{room}/participants"):
        if member["actorId"].casefold() == moderator.casefold():
            await client.call("POST", f"{room}/moderators", {"attendeeId": member["attendeeId"]})
    return token
