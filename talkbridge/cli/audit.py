"""`talkbridge audit`."""

import json
import sys
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Literal

import typer
from pydantic import TypeAdapter, ValidationError

from talkbridge.cli.options import ConfigOption, JsonOption, find_room, open_state, room_names
from talkbridge.cli.terminal import fail, local_time, plain
from talkbridge.config.values import Duration
from talkbridge.store.audit import Entry

Event = Literal[
    "proposed", "held", "approved", "refused", "running",
    "done", "failed", "unknown", "denied", "expired", "withdrawn", "stale",
    "key created", "key revoked", "device active", "device pending", "device revoked",
]  # fmt: skip

_LARGEST = 2**63 - 1  # SQLite's integers


def audit(
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="As in 2h, 7d, 2026-03-01 or '2026-03-01 14:00'.")
    ] = None,
    proposal: Annotated[int | None, typer.Option(metavar="N", help="Only this proposal.")] = None,
    event: Annotated[
        Event | None, typer.Option(metavar="NAME", help="Only this event, as in approved or refused.")
    ] = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Only this user.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent.")] = None,
    room: Annotated[str | None, typer.Option(metavar="NAME", help="Only this room, or token.")] = None,
    channel: Annotated[
        Literal["talk", "api", "webhook", "schedule"] | None, typer.Option(help="Only this channel.")
    ] = None,
    last: Annotated[int | None, typer.Option(metavar="N", help="Only the newest N entries.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show who proposed, decided or was refused, and what ran."""
    if not all(0 <= (number or 0) <= _LARGEST for number in (proposal, last)):
        fail(f"--proposal and --last take a number from 0 to {_LARGEST}")
    with open_state(config) as (settings, store):
        entries = store.audit.entries(
            since=_moment(since, store.database.now()) if since else 0,
            limit=-1 if last is None else last,
            proposal=proposal,
            event=event,
            user=user,
            agent=agent,
            room=room and (find_room(settings, room) or room),  # the trail outlives a room's config
            channel=channel,
        )
        names = room_names(settings, store)
    if as_json:
        rows = [asdict(entry) | {"room_name": names.get(entry.room or "")} for entry in entries]
        print(json.dumps(rows, indent=2))
    elif entries:
        print("\n".join(plain(_line(entry, names)) for entry in entries))
    else:
        print("No entries.", file=sys.stderr)


def _moment(text: str, now: float) -> float:
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        pass
    try:
        return now - TypeAdapter[float](Duration).validate_python(text)
    except ValidationError:
        fail(f"--since {text}: write a time ago, as in 2h or 7d, or a date, as in 2026-03-01")


def _line(entry: Entry, names: dict[str, str]) -> str:
    room = entry.room and names.get(entry.room, entry.room)
    facts = {"user": entry.user, "agent": entry.agent, "channel": entry.channel, "room": room}
    return "  ".join(
        [
            local_time(entry.at).isoformat(" "),
            f"{'-' if entry.proposal is None else entry.proposal:>4} {entry.event:<9}",
            " ".join(f"{name}={value}" for name, value in facts.items() if value),
            " - ".join(filter(None, (entry.action, entry.detail))),
        ]
    )
