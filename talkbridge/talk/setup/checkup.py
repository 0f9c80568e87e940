"""Checks the config against the real server. It signs in once, and posts nothing."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence, Set
from http import HTTPStatus

from talkbridge.boundary import ActionRule
from talkbridge.common.clock import MINUTE, Clock
from talkbridge.config import Config, NextcloudConfig
from talkbridge.config.rules import own_account_listed
from talkbridge.sdk.agent import Finding
from talkbridge.talk.client.connection import HttpConnection, TalkError
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.setup import suitability
from talkbridge.talk.setup.holders import check_holders
from talkbridge.talk.setup.rooms import RoomChecks

MOST_SKEW = MINUTE

_SIGN_IN_FIXES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "make a new app password, and give the login name that it was made under, "
    "case included. Each failed try slows every login from this address",
    HTTPStatus.TOO_MANY_REQUESTS: "wait 30 minutes, or run `occ security:bruteforce:reset ADDRESS` there",
}


async def check_nextcloud(
    config: Config,
    nextcloud: NextcloudConfig,
    holders: Set[str],
    rules: Mapping[str, Sequence[ActionRule]],
    more: Callable[[HttpConnection, str], AsyncIterator[Finding]],
) -> AsyncIterator[Finding]:
    """Yield doctor's findings on the server, the sign-in, Talk, the rooms and the holders' accounts.

    `more` makes further checks, with the signed-in connection and the bot's user id.
    It stops at a failure that the later checks would only repeat.
    """
    subject = f"server {nextcloud.url}"
    try:
        async with HttpConnection(nextcloud.model_copy(update={"app_password": None}), Clock()) as anonymous:
            release = await suitability.check_server(anonymous)
            yield Finding("ok", f"{subject}: Nextcloud {release}")
            yield _check_clock(anonymous.skew)
        async with HttpConnection(nextcloud, Clock()) as connection:
            subject = f"sign-in as {nextcloud.user}"
            bot = await OcsClient(connection).user_id()
            yield Finding("ok", f"{subject}: user id {bot}")
            for key, problem in own_account_listed(config, bot):
                yield Finding("FAIL", str(config.error(key, problem)))
            subject = "Talk"
            version = await suitability.check_talk(connection)
            yield Finding("ok", f"{subject}: version {version}")
            async for finding in RoomChecks(config, connection, bot, version).run(rules):
                yield finding
            async for finding in check_holders(connection, holders, release):
                yield finding
            async for finding in more(connection, bot):
                yield finding
    except TalkError as error:
        fix = _SIGN_IN_FIXES.get(error.status)
        yield Finding("FAIL", f"{subject}: {error}" + (f"; {fix}" if fix else ""))


def _check_clock(skew: float) -> Finding:
    if not skew:
        return Finding("ok", "clock: agrees with the server's")
    way = "behind" if skew > 0 else "ahead of"
    text = f"clock: {abs(skew):.0f} s {way} the server's; turn on time synchronisation on both machines"
    return Finding("FAIL" if abs(skew) > MOST_SKEW else "note", text)
