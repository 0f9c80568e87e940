"""`talkbridge connections`: lists and revokes the access that people have granted with `connect`."""

import sys
from typing import Annotated

import anyio
import typer

from talkbridge.cli.options import ConfigOption, open_state
from talkbridge.cli.terminal import fail, local_minute, plain
from talkbridge.common.clock import Clock
from talkbridge.common.settings import suggest
from talkbridge.config import Config
from talkbridge.config.file import beside
from talkbridge.store import Store

_WHY = "an admin revoked it"

app = typer.Typer(help="List and revoke the access that people gave with `connect`.", no_args_is_help=True)


@app.command("list")
def list_connections(config: ConfigOption = None) -> None:
    """Show who is connected, and since when."""
    with open_state(config) as (_, store):
        connections, unrevoked = store.connections.all(), store.connections.unrevoked()
    for each in connections:
        refused = f"  refused by Nextcloud since {local_minute(each.refused_at)}" if each.refused_at else ""
        print(plain(f"{each.user}  connected {local_minute(each.connected_at)}{refused}"))
    for each in unrevoked:
        print(plain(f"{each.user}  ended, and still to be revoked"))
    if not (connections or unrevoked):
        print("Nobody is connected. People say `connect` to an agent that has `as_asker`.", file=sys.stderr)


@app.command()
def revoke(
    user: Annotated[str | None, typer.Argument(metavar="USER", help="A user id.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="End every connection.")] = False,
    config: ConfigOption = None,
) -> None:
    """End a connection at once, and have Nextcloud revoke its app password."""
    if everyone == bool(user):
        fail("give a user id, or --all")
    with open_state(config) as (settings, store):
        connected = [each.user for each in store.connections.all()]
        if user and not store.connections.get(user):
            fail(f"{user} is not connected" + (f"; {suggest(user, connected)}" if connected else ""))
        if user:
            store.connections.end(user, _WHY)
        for each in [user] if user else store.connections.end_all(_WHY):
            print(plain(f"Disconnected {each}."))
        if problem := anyio.run(_revoke_ended, settings, store):
            fail(f"Nextcloud has yet to revoke it: {problem}. A running bridge keeps trying")


async def _revoke_ended(config: Config, store: Store) -> str | None:
    """Revoke from here, since the bridge may be stopped. Returns what went wrong, if anything."""
    from talkbridge.personal.revoking import revoke_ended
    from talkbridge.talk.client.connection import HttpConnection

    if not (nextcloud := config.nextcloud):
        return "the config has no `nextcloud:` section" if store.connections.unrevoked() else None
    nextcloud.ca_file = nextcloud.ca_file and beside(config, nextcloud.ca_file)
    async with HttpConnection(nextcloud, Clock()) as connection:
        error = await revoke_ended(store.connections, connection)
    return str(error) if error else None
