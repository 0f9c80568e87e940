"""`talkbridge audit`: prints the audit trail."""

import json
import sys
from dataclasses import asdict
from typing import Annotated, Literal

import typer

from talkbridge.cli.options import (
    LARGEST_NUMBER,
    AgentOption,
    ConfigOption,
    JsonOption,
    SinceOption,
    UserOption,
    find_room,
    open_state,
    parse_since,
    room_names,
)
from talkbridge.cli.terminal import fail, local_time, plain
from talkbridge.store.audit import AuditEntry

Event = Literal[
    "proposed", "joined", "called off", "moved", "nudged",
    "held", "counted", "taken back", "approved", "refused", "running", "stopped",
    "done", "failed", "unknown", "denied", "expired", "withdrawn", "stale", "restored",
    "key created", "key revoked", "device active", "device pending", "device revoked",
    "account disabled", "account enabled", "account deleted", "forgotten",
    "connected", "disconnected", "connection refused",
]  # fmt: skip


def audit(
    since: SinceOption = None,
    proposal: Annotated[int | None, typer.Option(metavar="N", help="Only this proposal.")] = None,
    event: Annotated[
        Event | None, typer.Option(metavar="NAME", help="Only this event, as in approved or refused.")
    ] = None,
    user: UserOption = None,
    agent: AgentOption = None,
    room: Annotated[str | None, typer.Option(metavar="NAME", help="Only this room, or token.")] = None,
    channel: Annotated[
        Literal["talk", "api", "webhook", "schedule"] | None, typer.Option(help="Only this channel.")
    ] = None,
    last: Annotated[int | None, typer.Option(metavar="N", help="Only the newest N entries.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show who proposed, decided or was refused, and what ran."""
    if not all(0 <= (number or 0) <= LARGEST_NUMBER for number in (proposal, last)):
        fail(f"--proposal and --last take a number from 0 to {LARGEST_NUMBER}")
    with open_state(config) as (settings, store):
        entries = store.audit.entries(
            since=parse_since(since),
            limit=-1 if last is None else last,
            proposal=proposal,
            event=event,
            user=user,
            agent=agent,
            # The trail outlives a room's config, and shows a matched room as NAME/TOKEN.
            room=room and (find_room(settings, room) or room.rpartition("/")[2]),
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


def _line(entry: AuditEntry, names: dict[str, str]) -> str:
    room = entry.room and names.get(entry.room, entry.room)
    facts = {"user": entry.user, "agent": entry.agent, "channel": entry.channel, "room": room}
    return "  ".join(
        [
            local_time(entry.at).isoformat(" "),
            f"{'-' if entry.proposal is None else entry.proposal:>4} {entry.event:<10}",
            " ".join(f"{name}={value}" for name, value in facts.items() if value),
            " - ".join(filter(None, (entry.action, entry.detail))),
        ]
    )
