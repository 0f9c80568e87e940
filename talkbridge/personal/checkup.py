"""Doctor's checks of what `as_asker` needs."""

from collections.abc import AsyncIterator, Iterator, Mapping
from urllib.parse import urlsplit

from talkbridge.common.clock import Clock
from talkbridge.config import Config, ConfigError, NextcloudConfig
from talkbridge.config.values import is_loopback
from talkbridge.sdk.agent import Finding
from talkbridge.store import Store
from talkbridge.talk.client.connection import HttpConnection, TalkError
from talkbridge.talk.setup.login import start_flow


def check_tokens_are_safe(config: Config, store: Store, exposed: Mapping[str, str]) -> None:
    """Raise `ConfigError` if the state has a token, and one of the `exposed` agents could read it."""
    for agent, reason in exposed.items():
        if store.connections.all() or store.connections.unrevoked():
            raise config.error(
                ("agents", agent),
                f"could read the tokens of those who are connected, as it is {reason}. "
                "Confine it, or first run `talkbridge connections revoke --all`",
            )


def check_connections(config: Config, store: Store, exposed: Mapping[str, str]) -> Iterator[Finding]:
    """Whether people can connect, as far as the config and this machine tell, and how many have."""
    try:
        check_tokens_are_safe(config, store, exposed)
    except ConfigError as error:
        yield Finding("FAIL", str(error))
        return
    if not any(agent.as_asker for agent in config.agents.values()):
        return
    for agent, reason in exposed.items():
        yield Finding("FAIL", f"connect: nobody can connect while agent {agent} is {reason}")
    if not any(room.match == "direct" for room in config.rooms.values()):
        yield Finding(
            "note", "connect: only those whose direct chat is listed can: add a room with `match: direct`"
        )
    connections = store.connections.all()
    yield Finding("ok", f"connect: {len(connections)} connected")
    if refused := [each.user for each in connections if each.refused_at]:
        yield Finding("note", f"connect: Nextcloud refuses the tokens of {', '.join(refused)}")


async def check_sign_in_link(config: Config, nextcloud: NextcloudConfig) -> AsyncIterator[Finding]:
    """Whether Nextcloud gives a link that people can open. Nobody sees this one, and it expires by itself."""
    if not any(agent.as_asker for agent in config.agents.values()):
        return
    try:
        async with HttpConnection(nextcloud, Clock()) as connection:
            link = urlsplit((await start_flow(connection.as_bearer(None))).login)
    except TalkError as error:
        yield Finding("FAIL", f"connect: Nextcloud gives no sign-in link: {error}")
        return
    subject = f"connect: sign-in links lead to {link.scheme}://{link.netloc}"
    if is_loopback(link.hostname or "") or link.scheme != "https":
        fix = (
            "set nextcloud.url to the public address, or `overwritehost` and `overwriteprotocol` in Nextcloud"
        )
        yield Finding("note", f"{subject}. If people cannot open that, {fix}")
    else:
        yield Finding("ok", subject)
