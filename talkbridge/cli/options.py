"""Options that several commands share, and what turns them into values."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from talkbridge.access.rooms import Rooms
from talkbridge.cli.owner import as_owner
from talkbridge.cli.terminal import fail
from talkbridge.common.clock import Clock
from talkbridge.common.fields import Duration
from talkbridge.config import Config, find_config, load_config
from talkbridge.config.values import room_token
from talkbridge.store import Store

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="Default: $TALKBRIDGE_CONFIG, ./talkbridge.yaml, /etc/talkbridge/talkbridge.yaml.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SinceOption = Annotated[
    str | None, typer.Option(metavar="WHEN", help="As in 2h, 7d, 2026-03-01 or '2026-03-01 14:00'.")
]
UserOption = Annotated[str | None, typer.Option(metavar="ID", help="Only this user.")]
AgentOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent.")]

LARGEST_NUMBER = 2**63 - 1  # of SQLite's integers


@contextmanager
def open_state(path: Path | None) -> Iterator[tuple[Config, Store]]:
    """Open the config and its store for an admin command.

    This needs no secret, and works beside the daemon.
    """
    config = load_config(find_config(path), secrets=False)
    with as_owner(config.state_dir), Store(config.state_dir) as store:
        if store.sentinel.shows_restore:  # after a restore, a revoked key must not be listed as working
            store.sentinel.apply_sidecar()
        yield config, store


def parse_since(since: str | None) -> float:
    """The time that `--since` names, in seconds since the epoch, or 0 if it was not given."""
    if not since:
        return 0
    try:
        return datetime.fromisoformat(since).timestamp()
    except ValueError:
        pass
    try:
        return Clock().now() - TypeAdapter[float](Duration).validate_python(since)
    except ValidationError:
        fail(f"--since {since}: write a time ago, as in 2h or 7d, or a date, as in 2026-03-01")


def find_room(config: Config, given: str) -> str | None:
    """The token of the configured room that has this name, token or link."""
    if room := config.rooms.get(given.lower()):
        return room.token
    try:
        token = room_token(given)
    except ValueError:
        return None
    return token if any(room.token == token for room in config.rooms.values()) else None


def room_names(config: Config, store: Store) -> dict[str, str]:
    """Each served room's label, by token."""
    rooms = Rooms(config, store)
    return {token: rooms.label(token) for token in rooms.tokens}
