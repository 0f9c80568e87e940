"""Checks the config against the real server. It signs in once, and posts nothing."""

from collections.abc import AsyncIterator, Iterator
from difflib import get_close_matches
from http import HTTPStatus

from talkbridge.access.lists import NO_GROUP, may_ask
from talkbridge.agent import Finding
from talkbridge.clock import MINUTE, Clock
from talkbridge.config import Config, NextcloudConfig
from talkbridge.config.rules import own_account_listed
from talkbridge.config.values import EVERYONE
from talkbridge.talk.server.client import Client
from talkbridge.talk.server.connection import Connection, TalkError
from talkbridge.talk.setup import suitability

MOST_SKEW = MINUTE

_SIGN_IN_FIXES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "make a new app password, and give the login name that it was made under, "
    "case included. Each failed try slows every login from this address",
    HTTPStatus.TOO_MANY_REQUESTS: "wait 30 minutes, or run `occ security:bruteforce:reset ADDRESS` there",
}


async def check_nextcloud(config: Config, nextcloud: NextcloudConfig) -> AsyncIterator[Finding]:
    """Stops at a failure that the later checks would only repeat."""
    subject = f"server {nextcloud.url}"
    try:
        async with Connection(nextcloud.model_copy(update={"app_password": None}), Clock()) as anonymous:
            yield Finding("ok", f"{subject}: Nextcloud {await suitability.check_server(anonymous)}")
            yield _clock(anonymous.skew)
        async with Connection(nextcloud, Clock()) as connection:
            subject = f"sign-in as {nextcloud.user}"
            bot = await Client(connection).user_id()
            yield Finding("ok", f"{subject}: user id {bot}")
            for key, problem in own_account_listed(config, bot):
                yield Finding("FAIL", str(config.error(key, problem)))
            subject = "Talk"
            yield Finding("ok", f"{subject}: version {await suitability.check_talk(connection)}")
            async for finding in _rooms(config, connection, bot):
                yield finding
    except TalkError as error:
        fix = _SIGN_IN_FIXES.get(error.status)
        yield Finding("FAIL", f"{subject}: {error}" + (f"; {fix}" if fix else ""))


def _clock(skew: float) -> Finding:
    if not skew:
        return Finding("ok", "clock: agrees with the server's")
    way = "behind" if skew > 0 else "ahead of"
    text = f"clock: {abs(skew):.0f} s {way} the server's; turn on time synchronisation on both machines"
    return Finding("FAIL" if abs(skew) > MOST_SKEW else "note", text)


async def _rooms(config: Config, connection: Connection, bot: str) -> AsyncIterator[Finding]:
    joined = {room.token: room for room in await suitability.list_rooms(connection)}
    members: dict[str, set[str]] = {}
    if not config.rooms:
        yield Finding("note" if config.api else "FAIL", "rooms: there are none; add one under `rooms:`")
    for token, name in {room.token: name for name, room in config.rooms.items() if room.token}.items():
        room, subject = joined.get(token), f"room {name} ({token})"
        if not room:
            yield Finding(
                "FAIL", f"{subject}: {bot} is in no such room; check the token, and add {bot} to it"
            )
        elif problem := suitability.room_problem(room):
            yield Finding("FAIL", f"{subject}: {problem}")
        else:
            try:
                await Client(connection).history(token)
                members[name] = await suitability.list_users(connection, token) - {bot}
            except TalkError as error:
                if error.status in _SIGN_IN_FIXES:
                    raise
                yield Finding("FAIL", f"{subject}: {error}")
            else:
                yield Finding("ok", f'{subject}: can read and post in "{room.display_name}"')
    for name in members:
        for finding in _absent_users(config, name, members):
            yield finding


def _absent_users(config: Config, name: str, members: dict[str, set[str]]) -> Iterator[Finding]:
    """Someone who can reach the agent another way is only noted. Anyone else is probably misspelt."""
    room = config.rooms[name]
    agent = config.agents[room.agent]
    named_here = {*(room.users or ()), *(room.approvers or ())}
    siblings = [users for other, users in members.items() if config.rooms[other].agent == room.agent]
    folded = {member.casefold(): member for member in members[name]}
    for user in sorted({*agent.users, *(agent.approvers or ()), *named_here} - members[name] - {EVERYONE}):
        if not may_ask(user, NO_GROUP, agent, room):
            continue
        elsewhere = config.api or any(user in users for users in siblings)
        excused = elsewhere and user not in named_here and user.casefold() not in folded
        close = get_close_matches(user.casefold(), folded, n=1, cutoff=0.75)
        fix = f"did you mean {folded[close[0]]}?" if close else "add them, or correct the user id"
        yield Finding("note" if excused else "FAIL", f"room {name}: {user} is listed but not a member; {fix}")
