"""Whom the config's `users` and `approvers` lists admit, as pure functions."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from talkbridge.config import AgentConfig, Config, RoomConfig
from talkbridge.config.values import EVERYONE, GROUP, folded, is_group, is_same_user

Membership: TypeAlias = Callable[[str], bool]
"""Whether the user is in the group of this name."""

ANY_GROUP: Membership = lambda group: True  # noqa: E731
NO_GROUP: Membership = lambda group: False  # noqa: E731


def may_approve(user: str, groups: Membership, agent: AgentConfig, room: RoomConfig | None = None) -> bool:
    """Whether the user is in the agent's `approvers`, and in the room's if it has its own list."""
    narrowed = room.approvers if room else None
    return _admits(agent.approvers or (), user, groups) and (
        narrowed is None or _admits(narrowed, user, groups)
    )


def has_enough_approvers(agent: AgentConfig, quorum: int) -> bool:
    """Whether the agent's `approvers` could make up a quorum. Any group is assumed to be large enough."""
    entries = set(map(folded, agent.approvers or ()))
    return len(entries) >= quorum or any(map(is_group, entries))


def may_ask(user: str, groups: Membership, agent: AgentConfig, room: RoomConfig | None = None) -> bool:
    """Whether the agent's lists, narrowed by the room's, admit the user. An approver may always ask."""
    if not (_admits(agent.users, user, groups) or may_approve(user, groups, agent)):
        return False
    narrowed = room.users if room else None
    return narrowed is None or _admits(narrowed, user, groups) or may_approve(user, groups, agent, room)


def as_listed(user: str, config: Config) -> str | None:
    """The user id as the config first spells it, or None if no agent's list names the user."""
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
