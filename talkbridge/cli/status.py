"""`talkbridge status`: reports the bridge's health, and what is waiting."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import typer

from talkbridge.cli.options import ConfigOption, JsonOption, open_state, room_names
from talkbridge.cli.terminal import duration, local_minute, plain
from talkbridge.common.clock import DAY
from talkbridge.common.text import counted, first_few, one_line, shorten
from talkbridge.config import Config
from talkbridge.index.report import folder_reports, progress_line
from talkbridge.language import english
from talkbridge.store import Store, reports, retention
from talkbridge.store.folder import is_running
from talkbridge.store.health import SAVED_EVERY, Health
from talkbridge.store.proposals import OPEN
from talkbridge.store.restores import recent_restore
from talkbridge.store.rooms import SkipReason

STUCK_AFTER = 3 * SAVED_EVERY
MOST_LINES = 20  # of one kind. --json has them all.

_SKIPS: dict[SkipReason, str] = {
    "too_old": "older than a day",
    "rewritten": "rewritten by a moderator",
    "not_admitted": "from someone who is not admitted",
    "runaway": "to end an exchange with a bot",
    "too_many": "from someone with too many requests waiting",
    "file_gone": "whose file had gone",
    "while_out": "from before the bot was added again",
}


def status(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show whether the rooms and the agents are working, and what is waiting.

    Exits 0 only if the bridge is running and healthy.
    """
    with open_state(config) as (settings, store):
        report, now = _report(settings, store), store.database.now()
    print(json.dumps(report, indent=2) if as_json else "\n".join(map(plain, _lines(report, now))))
    raise typer.Exit(0 if report["state"] == "healthy" else 1)


def _report(config: Config, store: Store) -> dict[str, Any]:
    """The whole status as JSON data, from which `_lines` makes the text."""
    health = Health.load(store)
    state, summary = _verdict(config, health, store.database.now())
    live = state in ("healthy", "unhealthy")
    names = room_names(config, store)
    rooms = {
        name: room.model_dump() | {"healthy": live and room.healthy}
        for name, room in (health.rooms if health else {}).items()
    }
    return {
        "state": state,
        "summary": summary,
        "reported_at": health and health.at,
        "refused_reload": health.refused_reload if health and live else None,
        "restore": asdict(restore) if (restore := recent_restore(store)) else None,
        "rooms": rooms,
        "matches": {name: _count(rooms, f"{name}/") for name, room in config.rooms.items() if room.match},
        "agents": _agents(health) if health and live else {},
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
                "action": english(proposal.public_title),
                "expires_at": proposal.expires_at,
            }
            for proposal in store.proposals.in_state(*OPEN, "approved", "running")
        ],
        "documents": folder_reports(config, store),
        "posts": store.posts.counts(),
        "skipped": store.rooms.skips(),
        "alerts": [
            asdict(alerts) | {"room": names.get(alerts.room, alerts.room)}
            for alerts in reports.firing_alerts(store.database)
        ],
        "untold_failures": reports.untold_failures(store.database),
        "lost_posts": [
            asdict(loss) | {"room": names.get(loss.room, loss.room)} for loss in store.posts.losses()
        ],
        "set_aside": [
            {"room": names.get(token, token), "message": message}
            for token, message in store.rooms.messages_set_aside()
        ],
    }


def _count(rooms: dict[str, Any], prefix: str) -> dict[str, int]:
    """How many rooms have a label with this prefix, and how many of those are healthy."""
    chosen = [room for label, room in rooms.items() if label.startswith(prefix)]
    healthy = sum(room["count"] for room in chosen if room["healthy"])
    return {"rooms": sum(room["count"] for room in chosen), "healthy": healthy}


def _agents(health: Health) -> dict[str, Any]:
    return {
        name: {
            "faults": health.agents.get(name, []),
            "restarts": health.restarts.get(name, 0),
            "unconfined": health.unconfined.get(name),
        }
        for name in (*health.restarts, *health.agents)
    }


def _verdict(config: Config, health: Health | None, now: float) -> tuple[str, str]:
    """The state (healthy, unhealthy, stuck or stopped) and a one-line summary."""
    if not is_running(config.state_dir):
        return "stopped", f"no bridge is running on {config.state_dir}"
    if not health:
        return "stuck", "the bridge is running, but has not reported yet"
    if now - health.at > STUCK_AFTER:
        return "stuck", f"the bridge is running, but has not reported for {duration(now - health.at)}"
    return "healthy" if health.healthy else "unhealthy", health.summary


def _lines(report: dict[str, Any], now: float) -> Iterator[str]:
    yield f"{report['state']}: {report['summary']}"
    yield from (f"reload: {line}" for line in (report["refused_reload"] or "").splitlines())
    if report["restore"]:
        yield from _restore_lines(report["restore"])
    for name, agent in report["agents"].items():
        yield from (f"agent {name}: {fault}" for fault in agent["faults"])
        if agent["unconfined"]:
            yield f"agent {name}: {agent['unconfined']}"
        if agent["restarts"]:
            yield f"agent {name}: its worker was restarted {counted(agent['restarts'], 'time')}"
    yield from _room_lines(report, now)
    if unloaded := report["rooms_not_loaded"]:
        yield f"room {first_few(unloaded)}: in the config, but not loaded; reload the bridge"
    yield from _cut(
        [f"documents {path}: {progress_line(each)}" for path, each in report["documents"].items()]
    )
    for kind in ("tasks", "posts"):
        yield f"{kind}: " + ", ".join(f"{count} {state}" for state, count in report[kind].items())
    if skipped := report["skipped"]:
        reasons = ", ".join(f"{count:,} {_SKIPS[reason]}" for reason, count in skipped.items())
        yield f"messages skipped in the last {retention.SEEN / DAY:.0f} days: {reasons}"
    yield from _cut([_loss_line(loss, now) for loss in report["lost_posts"]])
    yield from _cut([*map(_proposal_line, report["proposals"])]) or ["proposals: none open"]
    yield from _cut([*map(_alerts_line, report["alerts"])])
    if failures := [f"t{task}" for task in report["untold_failures"]]:
        yield f"failed, with no room to say so in: {first_few(failures)}; see `talkbridge tasks ID`"
    yield from _cut(
        [
            f"set aside: message {aside['message']} in {aside['room']} could not be handled; see the log"
            for aside in report["set_aside"]
        ]
    )


def _restore_lines(restore: dict[str, Any]) -> Iterator[str]:
    yield f"restore: on {local_minute(restore['found_at'])} the state was found to be an older copy"
    for kind, names in (("keys", restore["keys"]), ("phones", restore["devices"])):
        if names:
            yield f"restore: these {kind} work, so revoke again any that you had revoked: {', '.join(names)}"


def _room_lines(report: dict[str, Any], now: float) -> Iterator[str]:
    """A few listed rooms get a line each. The others are counted, and named only by their faults."""
    rooms, counts = report["rooms"], report["matches"]
    listed = {name: room for name, room in rooms.items() if "/" not in name}
    if len(listed) > MOST_LINES:
        listed, counts = {}, {"in the config": _count(listed, "")} | counts
    for name, room in listed.items():
        read = f"last read {duration(now - room['read_at'])} ago" if room["read_at"] else "not read yet"
        yield f"room {name}: {read}" + (f"; {room['error']}" if room["error"] else "")
    for name, count in counts.items():
        yield f"rooms {name}: {count['healthy']:,} of {count['rooms']:,} healthy"
    by_error = defaultdict(list)
    for name, room in rooms.items():
        if room["error"] and name not in listed:
            by_error[room["error"]].append(name)
    yield from _cut([f"room {first_few(names)}: {error}" for error, names in by_error.items()])


def _loss_line(loss: dict[str, Any], now: float) -> str:
    what = f"{counted(loss['posts'], 'post')} ({loss['kind']}) in {loss['room']}"
    why = f": {loss['reason']}" if loss["reason"] else ""
    return f"{loss['state']}: {what}, last {duration(now - loss['latest_at'])} ago{why}"


def _proposal_line(proposal: dict[str, Any]) -> str:
    place = f" in {proposal['room']}" if proposal["room"] else ""
    until = f" until {local_minute(proposal['expires_at'])}" if proposal["state"] in OPEN else ""
    return f"proposal {proposal['number']}{place}: {proposal['action']} ({proposal['state']}{until})"


def _alerts_line(alerts: dict[str, Any]) -> str:
    states = {"firing": "firing", "waiting": "waiting for the agent", "failed": "that the agent failed on"}
    counts = ", ".join(f"{alerts[key]:,} {state}" for key, state in states.items() if alerts[key])
    return f"alert {shorten(one_line(alerts['name']), 100)} in {alerts['room']}: {counts}"


def _cut(lines: list[str]) -> list[str]:
    """The first `MOST_LINES` lines, and a line that counts the rest."""
    more = len(lines) - MOST_LINES
    return lines[:MOST_LINES] + ([f"and {more:,} more, which --json lists"] if more > 0 else [])
