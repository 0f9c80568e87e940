"""Whom the config's lists admit, as pure functions."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from talkbridge.config import AgentConfig, RoomConfig
from talkbridge.config.values import EVERYONE, GROUP, is_group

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
    entries = set(agent.approvers or ())
    return len(entries) >= quorum or any(map(is_group, entries))


def may_ask(user: str, groups: Membership, agent: AgentConfig, room: RoomConfig | None = None) -> bool:
    """An approver is also a user."""
    if not (_admits(agent.users, user, groups) or may_approve(user, groups, agent)):
        return False
    narrowed = room.users if room else None
    return narrowed is None or _admits(narrowed, user, groups) or may_approve(user, groups, agent, room)


def _admits(entries: Sequence[str], user: str, groups: Membership) -> bool:
    if "/" in user:  # a guest, a bot or someone from another server
        return False
    return any(
        groups(entry.removeprefix(GROUP)) if entry.startswith(GROUP) else entry in (user, EVERYONE)
        for entry in entries
    )
