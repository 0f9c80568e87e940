"""Doctor's checks of what `as_asker` needs."""

from collections.abc import AsyncIterator, Iterator, Mapping
from urllib.parse import urlsplit

from talkbridge.access.public_url import public_sign_in_link
from talkbridge.common.clock import Clock
from talkbridge.config import Config, NextcloudConfig
from talkbridge.config.values import is_loopback
from talkbridge.sdk.agent import Finding
from talkbridge.store import Store
from talkbridge.talk.client.connection import HttpConnection, TalkError
from talkbridge.talk.setup.login import start_flow


def check_connections(config: Config, store: Store, exposed: Mapping[str, str]) -> Iterator[Finding]:
    """Whether people can connect, as far as the config and this machine tell, and how many have."""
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
            flow = await start_flow(connection.as_bearer(None))
    except TalkError as error:
        yield Finding("FAIL", f"connect: Nextcloud gives no sign-in link: {error}")
        return
    link = urlsplit(public_sign_in_link(flow.login, config))
    subject = f"connect: sign-in links lead to {link.scheme}://{link.netloc}"
    if is_loopback(link.hostname or "") or link.scheme != "https":
        yield Finding("note", f"{subject}. If people cannot open that, set nextcloud.public_url")
    else:
        yield Finding("ok", subject)
