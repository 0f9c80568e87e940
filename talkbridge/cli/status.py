"""`talkbridge status`."""

import json
from collections.abc import Iterator
from typing import Any

import typer

from talkbridge.cli.options import ConfigOption, JsonOption, open_state, room_names
from talkbridge.cli.terminal import local_time, plain
from talkbridge.clock import DAY, HOUR, MINUTE
from talkbridge.config import Config
from talkbridge.health import SAVED_EVERY, Health
from talkbridge.store import Store
from talkbridge.store.folder import is_running
from talkbridge.store.proposals import OPEN

STUCK_AFTER = 3 * SAVED_EVERY


def status(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show whether the bridge hears its rooms, and what is waiting.

    Exits 0 only if the bridge is running and healthy.
    """
    with open_state(config) as (settings, store):
        report, now = _report(settings, store), store.database.now()
    print(json.dumps(report, indent=2) if as_json else "\n".join(map(plain, _lines(report, now))))
    raise typer.Exit(0 if report["state"] == "healthy" else 1)


def _report(config: Config, store: Store) -> dict[str, Any]:
    health = Health.load(store)
    state, summary = _verdict(config, health, store.database.now())
    live = state in ("healthy", "unhealthy")
    names = room_names(config, store)
    return {
        "state": state,
        "summary": summary,
        "reported_at": health and health.at,
        "rooms": {
            name: {"healthy": live and room.healthy, "read_at": room.read_at, "error": room.error}
            for name, room in (health.rooms if health else {}).items()
        },
        "rooms_not_loaded": [
            name
            for name, room in config.rooms.items()
            if room.token and live and health and name not in health.rooms
        ],
        "tasks": {"running": store.tasks.count("running"), "waiting": store.tasks.count("waiting")},
        "proposals": [
            {
                "number": proposal.number,
                "state": proposal.state,
                "agent": proposal.agent,
                "room": proposal.room and names.get(proposal.room, proposal.room),
                "action": proposal.title,
                "expires_at": proposal.expires_at,
            }
            for proposal in store.proposals.in_state(*OPEN, "approved", "running")
        ],
        "posts": store.posts.counts(),
        "set_aside": [
            {"room": names.get(token, token), "message": message}
            for token, message in store.rooms.messages_set_aside()
        ],
    }


def _verdict(config: Config, health: Health | None, now: float) -> tuple[str, str]:
    if not is_running(config.state_dir):
        return "stopped", f"no bridge is running on {config.state_dir}"
    if not health:
        return "stuck", "the bridge is running, but has not reported yet"
    if now - health.at > STUCK_AFTER:
        return "stuck", f"the bridge is running, but has not reported for {_span(now - health.at)}"
    return "healthy" if health.healthy else "unhealthy", health.summary


def _lines(report: dict[str, Any], now: float) -> Iterator[str]:
    yield f"{report['state']}: {report['summary']}"
    for name, room in report["rooms"].items():
        read = f"last read {_span(now - room['read_at'])} ago" if room["read_at"] else "not read yet"
        yield f"room {name}: {read}" + (f"; {room['error']}" if room["error"] else "")
    for name in report["rooms_not_loaded"]:
        yield f"room {name}: in the config, but not loaded; reload the bridge"
    for kind in ("tasks", "posts"):
        yield f"{kind}: " + ", ".join(f"{count} {state}" for state, count in report[kind].items())
    if not report["proposals"]:
        yield "proposals: none open"
    for proposal in report["proposals"]:
        place = f" in {proposal['room']}" if proposal["room"] else ""
        until = (
            f" until {local_time(proposal['expires_at']):%Y-%m-%d %H:%M}" if proposal["state"] in OPEN else ""
        )
        yield f"proposal {proposal['number']}{place}: {proposal['action']} ({proposal['state']}{until})"
    for aside in report["set_aside"]:
        yield f"set aside: message {aside['message']} in {aside['room']} could not be handled; see the log"


def _span(seconds: float) -> str:
    for size, unit in ((DAY, "days"), (HOUR, "h"), (MINUTE, "min")):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
