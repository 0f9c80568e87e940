"""Rules that span several keys of the config."""

from collections.abc import Iterator
from typing import TypeAlias
from urllib.parse import urlsplit

from talkbridge.config.errors import Key, suggest
from talkbridge.config.sections import Config
from talkbridge.config.values import EVERYONE, is_loopback

Problems: TypeAlias = Iterator[tuple[Key, str]]


def find_problems(config: Config) -> Problems:
    yield from _channels(config)
    yield from _rooms(config)
    yield from _webhooks(config)
    for name, agent in config.agents.items():
        if EVERYONE in (agent.approvers or ()):
            yield ("agents", name, "approvers"), "cannot be everyone: name each approver by user id"
    for name, schedule in config.schedules.items():
        if schedule.room not in config.rooms:
            yield ("schedules", name, "room"), f"no such room; {suggest(schedule.room, config.rooms)}"
    if config.nextcloud:
        yield from own_account_listed(config, config.nextcloud.user)


def own_account_listed(config: Config, bot: str) -> Problems:
    for name, agent in config.agents.items():
        for key in ("users", "approvers"):
            if bot in (getattr(agent, key) or ()):
                yield (
                    ("agents", name, key),
                    f"{bot} is the bridge's own account, and Snag ignores replies from the account that "
                    "is signed in: give the bridge a Nextcloud account of its own",
                )


def _channels(config: Config) -> Problems:
    nextcloud = config.nextcloud
    if not nextcloud:
        if config.rooms:
            yield ("rooms",), "rooms need a `nextcloud:` section with url, user and app_password_file"
        elif not config.api:
            yield ("nextcloud",), "nothing could reach the agents: add `nextcloud:` and `rooms:`, or `api:`"
        return
    url = urlsplit(nextcloud.url)
    if url.scheme == "http" and not is_loopback(url.hostname or "") and not nextcloud.allow_http:
        yield (
            ("nextcloud", "url"),
            "plain http would send the app password unencrypted: use https, or set `allow_http: true`",
        )
    if (nextcloud.wake_secret or nextcloud.wake_secret_file) and not config.api:
        yield ("nextcloud", "wake_secret"), "wake-ups arrive on the API's port: add an `api:` section"


def _rooms(config: Config) -> Problems:
    names: dict[str, str] = {}
    for name, room in config.rooms.items():
        if room.token and (first := names.setdefault(room.token, name)) != name:
            yield ("rooms", name, "token"), f"room `{first}` has the same token: list each room once"
        if room.agent not in config.agents:
            yield ("rooms", name, "agent"), f"no such agent; {suggest(room.agent, config.agents)}"
            continue
        for key, allowed in (("users", config.may_ask), ("approvers", config.may_approve)):
            for user in getattr(room, key) or ():
                if not allowed(user, room.agent):
                    yield (
                        ("rooms", name, key),
                        f"a room can only narrow its agent's lists: add {user} to agents.{room.agent}.{key}",
                    )


def _webhooks(config: Config) -> Problems:
    for name, webhook in config.webhooks.items():
        room = config.rooms.get(webhook.room or "")
        if not config.api:
            yield ("webhooks", name), "webhooks are served on the API's port: add an `api:` section"
        if webhook.agent not in config.agents:
            yield ("webhooks", name, "agent"), f"no such agent; {suggest(webhook.agent, config.agents)}"
        elif webhook.room is not None and not room:
            yield ("webhooks", name, "room"), f"no such room; {suggest(webhook.room, config.rooms)}"
        elif room and room.agent != webhook.agent:
            yield ("webhooks", name, "room"), f"that room is {room.agent}'s: pick one of {webhook.agent}'s"
        elif not config.may_ask(webhook.user, webhook.agent, room.token if room else None):
            yield ("webhooks", name, "user"), f"{webhook.user} may not ask this agent: add them to its users"
