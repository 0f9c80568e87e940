"""Rules that span several keys of the config."""

import os
from collections.abc import Iterator
from typing import TypeAlias
from urllib.parse import urlsplit

from talkbridge.common.people import EVERYONE
from talkbridge.common.settings import Key, anchored, suggest
from talkbridge.config.sections import AgentConfig, Config, RoomConfig, WebhookConfig, WebhookKind
from talkbridge.config.values import is_group, is_loopback, is_same_user

Problems: TypeAlias = Iterator[tuple[Key, str]]

WEBHOOK_NEEDS: dict[WebhookKind, tuple[str, ...]] = {
    "command": ("agent", "user"),
    "capture": ("agent", "user"),
    "alertmanager": ("room",),
    "uptime-kuma": ("room",),
    "json": ("agent", "room"),
}


def find_problems(config: Config) -> Problems:
    """Each key that breaks a rule, with the problem and its fix."""
    yield from _channels(config)
    yield from _people(config)
    yield from _room_identities(config)
    for name, room in config.rooms.items():
        yield from _room_agent(config, ("rooms", name), room)
    for name, webhook in config.webhooks.items():
        yield from _webhook(config, ("webhooks", name), webhook)
    for name, agent in config.agents.items():
        yield from _named_room(config, ("agents", name, "approval_room"), agent.approval_room)
        yield from _writable(config, ("agents", name, "writable"), agent)
        if agent.as_asker and not config.nextcloud:
            yield ("agents", name, "as_asker"), "needs a server to act on: add a `nextcloud:` section"
        if agent.documents and not config.nextcloud:
            yield ("agents", name, "documents"), "needs a server to read: add a `nextcloud:` section"
        for folder in (folder for folder, readers in agent.documents.items() if not readers):
            yield ("agents", name, "documents", folder), "name its readers, as in everyone or [group:hr]"
    for name, schedule in config.schedules.items():
        yield from _named_room(config, ("schedules", name, "room"), schedule.room)
    if config.nextcloud:
        yield from own_account_listed(config, config.nextcloud.user)


def own_account_listed(config: Config, bot: str) -> Problems:
    """A problem for each `users` or `approvers` list that names the bot's own account."""
    for name, agent in config.agents.items():
        for key in ("users", "approvers"):
            if any(is_same_user(bot, entry) for entry in getattr(agent, key) or ()):
                yield (
                    ("agents", name, key),
                    f"{bot} is the bridge's own account, and Snag ignores replies from the account that "
                    "is signed in: give the bridge a Nextcloud account of its own",
                )


def _channels(config: Config) -> Problems:
    """Check that requests have a way in, and that the password travels safely."""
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


def _people(config: Config) -> Problems:
    for section in ("agents", "rooms"):
        for name, settings in getattr(config, section).items():
            if EVERYONE in (settings.approvers or ()):
                yield (section, name, "approvers"), "cannot be everyone: name each approver, or a group"
            for key in ("users", "approvers"):
                if not config.nextcloud and any(map(is_group, getattr(settings, key) or ())):
                    yield (
                        (section, name, key),
                        "groups are read from Nextcloud: add a `nextcloud:` section, or list user ids",
                    )


def _room_identities(config: Config) -> Problems:
    """Check that each room has one `token` or `match`, which no other room has."""
    first_names: dict[tuple[str | None, str | None], str] = {}
    for name, room in config.rooms.items():
        if room.token and room.match:
            yield ("rooms", name, "match"), "a room has `token` or `match`, not both: remove one"
        elif not room.token and not room.match:
            yield (
                ("rooms", name, "token"),
                "is missing: add the room's link, or `match: direct` or `match: group` in its place",
            )
        elif (first := first_names.setdefault((room.token, room.match), name)) != name:
            key = "token" if room.token else "match"
            yield ("rooms", name, key), f"room `{first}` has the same {key}: keep one of the two"


def _room_agent(config: Config, under: Key, room: RoomConfig) -> Problems:
    """Check that the room's agent exists, and that the room admits nobody whom the agent does not."""
    agent = config.agents.get(room.agent)
    if not agent:
        yield (*under, "agent"), f"no such agent; {suggest(room.agent, config.agents)}"
        return
    approvers = [entry for entry in room.approvers or () if entry != EVERYONE]  # that has its own error
    for key, entries, allowed in (
        ("users", room.users or (), _askers(agent)),
        ("approvers", approvers, agent.approvers or ()),
    ):
        for entry in entries:
            if not _could_admit(allowed, entry):
                yield (
                    (*under, key),
                    f"a room can only narrow its agent's lists: add {entry} to agents.{room.agent}.{key}",
                )


def _writable(config: Config, key: Key, agent: AgentConfig) -> Problems:
    """Check that each `writable` path exists, is under the config's folder, and is outside the state."""
    folder, state = config.folder.resolve(), anchored(config.folder, config.state_dir).resolve()
    for path in agent.writable:
        real = anchored(config.folder, path).resolve()
        if folder not in real.parents or real.is_relative_to(state):
            yield (
                key,
                f"{path} must be beside the config and outside the state, as in [data]",
            )
        elif not os.path.exists(real):  # noqa: PTH110 (Path's raises if we may not look)
            yield key, f"{real} does not exist, and a confined agent cannot make it: create it first"


def _named_room(config: Config, key: Key, name: str | None) -> Problems:
    """Check that a key which names a room names one with a `token`."""
    if name is None:
        return
    if name not in config.rooms:
        yield key, f"no such room; {suggest(name, config.rooms)}"
    elif config.rooms[name].match and not config.rooms[name].token:
        yield key, f"`{name}` has `match`, so it stands for many rooms: name a room that has a `token`"


def _webhook(config: Config, under: Key, webhook: WebhookConfig) -> Problems:
    if not config.api:
        yield under, "webhooks are served on the API's port: add an `api:` section"
    needs = WEBHOOK_NEEDS[webhook.kind]
    for key in needs:
        if getattr(webhook, key) is None:
            yield (*under, key), f"is missing: add {WebhookConfig.model_fields[key].description}"
    yield from _named_room(config, (*under, "room"), webhook.room)
    agent, room = config.agents.get(webhook.agent or ""), config.rooms.get(webhook.room or "")
    if webhook.agent and not agent:
        yield (*under, "agent"), f"no such agent; {suggest(webhook.agent, config.agents)}"
    elif webhook.user and "user" not in needs:
        yield (*under, "user"), f"a webhook of kind {webhook.kind} acts as nobody: remove this key"
    elif webhook.user and is_group(webhook.user):
        yield (*under, "user"), "a webhook acts as one person: give a user id, not a group"
    elif agent and room and room.agent != webhook.agent and room.agent in config.agents:
        yield (*under, "room"), f"that room is {room.agent}'s: pick one of {webhook.agent}'s"
    elif agent and webhook.user and not _could_admit(_askers(agent), webhook.user):
        yield (*under, "user"), f"{webhook.user} may not ask this agent: add them to its users"
    elif agent and room and webhook.user and not _room_could_admit(room, agent, webhook.user):
        yield (*under, "user"), f"{webhook.user} may not ask in that room: add them to its users"


def _askers(agent: AgentConfig) -> tuple[str, ...]:
    """The entries of everyone who may ask the agent: its users and its approvers."""
    return (*agent.users, *(agent.approvers or ()))


def _room_could_admit(room: RoomConfig, agent: AgentConfig, user: str) -> bool:
    if room.users is None or _could_admit(room.users, user):
        return True
    approver_lists = (agent.approvers or (), room.approvers)
    return all(_could_admit(entries, user) for entries in approver_lists if entries is not None)


def _could_admit(entries: tuple[str, ...], entry: str) -> bool:
    """Whether the list might admit this entry. Members are known only at run time, so any group might."""
    if any(is_same_user(entry, each) for each in entries) or EVERYONE in entries:
        return True
    return entry != EVERYONE and any(is_group(each) or is_group(entry) for each in entries)
