"""Sees that no agent which could read the state is started while that holds someone's token."""

from collections.abc import Mapping

import structlog

from talkbridge.common.clock import Clock
from talkbridge.config import Config
from talkbridge.personal.revoking import revoke_ended
from talkbridge.store import Store
from talkbridge.talk.client.connection import HttpConnection

log = structlog.get_logger()

_REVOKE_WITHIN = 30  # seconds


def check_tokens_are_safe(config: Config, store: Store, exposed: Mapping[str, str]) -> None:
    """Raise `ConfigError` if the state has a token, and one of the `exposed` agents could read it."""
    for agent, reason in exposed.items():
        if store.connections.all():
            fix = "Confine it, or end their connections with `talkbridge connections revoke --all`"
        elif store.connections.unrevoked():
            fix = "They are yet to be revoked: run `talkbridge connections revoke --all`, or restart"
        else:
            return
        raise config.error(("agents", agent), f"could read people's tokens, as it is {reason}. {fix}")


async def give_up_exposed_tokens(
    config: Config, store: Store, exposed: Mapping[str, str], clock: Clock
) -> None:
    """Before a start, revoke and forget the tokens that an `exposed` agent could read.

    People can connect again, which is better than a bridge that stays down after a reboot. But a config
    that has both `as_asker` and `confine: false` is a mistake, and raises `ConfigError` to spare them that.
    """
    file = store.connections
    if not exposed or not (file.all() or file.unrevoked()):
        return
    agents = config.agents
    if file.all() and any(each.as_asker for each in agents.values()):
        check_tokens_are_safe(
            config, store, {name: why for name, why in exposed.items() if not agents[name].confine}
        )
    if ended := file.end_all("an agent is not confined"):
        log.error("connections ended, since an agent could read them", agents=[*exposed], count=len(ended))
    if config.nextcloud:
        with clock.move_on_after(_REVOKE_WITHIN):
            async with HttpConnection(config.nextcloud, clock) as connection:
                await revoke_ended(file, connection)
    for each in file.unrevoked():
        log.warning("an app password was forgotten without being revoked", user=each.user)
        file.note_revoked(each)
