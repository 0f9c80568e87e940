"""`talkbridge keys`: creates, lists and revokes API keys."""

import re
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from talkbridge.access.lists import ANY_GROUP, as_listed, is_approver, may_ask
from talkbridge.cli.options import ConfigOption, open_state
from talkbridge.cli.terminal import fail, local_minute, plain
from talkbridge.common.settings import suggest
from talkbridge.config import Config
from talkbridge.store.keys import SCOPES

app = typer.Typer(help="Create, list and revoke the agent API's keys.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What the key is for, as in alice-phone.")],
    user: Annotated[str, typer.Option(metavar="ID", help="The user id that the key acts as.")],
    scopes: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="Any of ask,dispatch,approve. Default: ask,dispatch."),
    ] = None,
    agents: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="Only these agents. Default: all that the user may ask."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Print a new key. It is shown this once."""
    if not re.fullmatch(r"\w[\w .@'-]{0,63}", name):
        fail("a key's name takes up to 64 letters, digits, spaces and . @ ' - _")
    with open_state(config) as (settings, store), store.transaction():
        chosen_scopes = _chosen("--scopes", scopes, SCOPES) or ["ask", "dispatch"]
        chosen_agents = _chosen("--agents", agents, list(settings.agents))
        user = as_listed(user, settings) or user
        _check_rights(settings, user, chosen_scopes, chosen_agents)
        keys = store.keys
        if keys.named(name):
            fail(f"a key named {name} exists: pick another name, or revoke that key first")
        key = keys.create(name, user, chosen_scopes, chosen_agents)
    print(key)
    if not settings.api:
        print(f"Nothing takes this key until {settings.path} has an `api:` section.", file=sys.stderr)


@app.command("list")
def list_keys(config: ConfigOption = None) -> None:
    """Show each key's name, prefix, user and rights."""
    with open_state(config) as (_, store):
        keys = store.keys.all()
    for key in keys:
        event, at = ("revoked", key.revoked_at) if key.revoked_at else ("created", key.created_at)
        rights = f"user={key.user} scopes={','.join(key.scopes)} agents={','.join(key.agents) or 'all'}"
        print(plain(f"{key.name}  tb_{key.prefix}_…  {rights}  {event} {local_minute(at)}"))
    if not keys:
        print("No keys. Make one with `talkbridge keys create NAME --user ID`.", file=sys.stderr)


@app.command()
def revoke(name: Annotated[str, typer.Argument(metavar="NAME")], config: ConfigOption = None) -> None:
    """Stop a key and its phones from working, at once and for good."""
    with open_state(config) as (_, store), store.transaction():
        keys = store.keys
        if not (key := keys.named(name)):
            working = [key.name for key in keys.live()]
            fail(f"no working key is named {name}; {suggest(name, working)}")
        keys.revoke(key)
    print(f"Revoked {name}.")


def _chosen(option: str, given: list[str] | None, known: Sequence[str]) -> list[str]:
    """The names that a list option gives, in the order of `known`. Exits if any is unknown."""
    names = ",".join(given or ()).lower().replace(",", " ").split()
    if given and not names:  # an unset shell variable must not widen the key
        fail(f"{option} is empty: choose from {', '.join(known)}")
    for name in names:
        if name not in known:
            fail(f"{option}: {name} is not known; {suggest(name, known)}")
    return [name for name in known if name in names]


def _check_rights(config: Config, user: str, scopes: list[str], agents: list[str]) -> None:
    """Exit if the key would have a right that its user lacks, since that right could never be used."""
    if not user or user != user.strip() or not user.isprintable():
        fail("--user takes a user id, as in alice")
    for agent in agents:
        if not may_ask(user, ANY_GROUP, config.agents[agent]):
            fail(f"{user} may not ask {agent}: add them to agents.{agent}.users")
    allowed = [agent for agent in agents or config.agents if may_ask(user, ANY_GROUP, config.agents[agent])]
    if not allowed:
        listed = {name for each in config.agents.values() for name in (*each.users, *(each.approvers or ()))}
        fail(f"{user} is not among any agent's users; {suggest(user, listed)}")
    settings = [config.agents[agent] for agent in allowed]
    if "approve" in scopes and not any(
        each.as_asker or is_approver(user, ANY_GROUP, each) for each in settings
    ):
        fail(f"{user} is not an approver: add them to agents.{allowed[0]}.approvers, or leave out approve")
