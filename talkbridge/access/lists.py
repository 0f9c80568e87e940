"""Whom the config's lists admit, as pure functions."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from talkbridge.config import AgentConfig, Config, RoomConfig
from talkbridge.config.values import EVERYONE, GROUP, folded, is_group, is_same_user

Membership: TypeAlias = Callable[[str], bool]
"""Whether the user is in the group of this name."""

ANY_GROUP: Membership = lambda group: True  # noqa: E731
NO_GROUP: Membership = lambda group: False  # noqa: E731


def may_approve(user: str, groups: Membership, agent: AgentConfig, room: RoomConfig | None = None) -> bool:
    narrowed = room.approvers if room else None
    return _admits(agent.approvers or (), user, groups) and (
        narrowed is None or _admits(narrowed, user, groups)
    )


def has_enough_approvers(agent: AgentConfig, quorum: int) -> bool:
    """A group may hold any number of people."""
    entries = set(map(folded, agent.approvers or ()))
    return len(entries) >= quorum or any(map(is_group, entries))


def may_ask(user: str, groups: Membership, agent: AgentConfig, room: RoomConfig | None = None) -> bool:
    """An approver is also a user."""
    if not (_admits(agent.users, user, groups) or may_approve(user, groups, agent)):
        return False
    narrowed = room.users if room else None
    return narrowed is None or _admits(narrowed, user, groups) or may_approve(user, groups, agent, room)


def as_listed(user: str, config: Config) -> str | None:
    """The user id as the config first spells it, if it names them."""
    entries = (
        entry for agent in config.agents.values() for entry in (*agent.users, *(agent.approvers or ()))
    )
    return next((entry for entry in entries if is_same_user(entry, user)), None)


def _admits(entries: Sequence[str], user: str, groups: Membership) -> bool:
    if "/" in user:  # a guest, a bot or someone from another server
        return False
    return any(
        groups(entry.removeprefix(GROUP))
        if is_group(entry)
        else entry == EVERYONE or is_same_user(entry, user)
        for entry in entries
    )
