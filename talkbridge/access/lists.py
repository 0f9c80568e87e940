"""Whom the config's `users` and `approvers` lists admit, as pure functions."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from talkbridge.common.people import EVERYONE, GROUP
from talkbridge.config import AgentConfig, Config, RoomConfig
from talkbridge.config.values import folded, is_group, is_same_user
from talkbridge.store.proposals import ApprovalRule

Membership: TypeAlias = Callable[[str], bool]
"""Whether the user is in the group of this name."""

ANY_GROUP: Membership = lambda group: True  # noqa: E731
NO_GROUP: Membership = lambda group: False  # noqa: E731


def is_approver(user: str, groups: Membership, agent: AgentConfig, room: RoomConfig | None = None) -> bool:
    """Whether the user is in the agent's `approvers`, and in the room's if it has its own list."""
    narrowed = room.approvers if room else None
    return _admits(agent.approvers or (), user, groups) and (
        narrowed is None or _admits(narrowed, user, groups)
    )


def may_decide(
    user: str, groups: Membership, rule: ApprovalRule, agent: AgentConfig, room: RoomConfig | None
) -> bool:
    """Whether the user may deny, hold or stop: the agent's, the room's and the action's lists admit them."""
    if rule.asker_decides:
        return is_same_user(user, rule.asker) and may_ask(user, groups, agent)
    return all(_admits(entries, user, groups) for entries in approver_lists(rule, agent, room))


def is_own(user: str, rule: ApprovalRule, agent: AgentConfig) -> bool:
    """Whether the user's approval does not count because they asked."""
    return not counts_own(rule, agent) and is_same_user(user, rule.asker)


def counts_own(rule: ApprovalRule, agent: AgentConfig) -> bool:
    return rule.asker_decides or (agent.approve_own and rule.approve_own)


def approver_lists(rule: ApprovalRule, agent: AgentConfig, room: RoomConfig | None) -> list[Sequence[str]]:
    """The lists that must each admit an approver."""
    narrowing = (room.approvers if room else None, rule.approvers)
    return [agent.approvers or (), *(entries for entries in narrowing if entries is not None)]


def possible_approvers(rule: ApprovalRule, agent: AgentConfig, room: RoomConfig | None) -> set[str] | None:
    """The users who may approve, if each is in every group. None if the groups could admit any number."""
    if rule.asker_decides:
        return {folded(rule.asker)} if rule.asker else set()
    for entries in approver_lists(rule, agent, room):
        if not any(map(is_group, entries)):
            users = (user for user in entries if may_decide(user, ANY_GROUP, rule, agent, room))
            return {folded(user) for user in users if not is_own(user, rule, agent)}
    return None


def may_ask(user: str, groups: Membership, agent: AgentConfig, room: RoomConfig | None = None) -> bool:
    """Whether the agent's lists, narrowed by the room's, admit the user. An approver may always ask."""
    if not (_admits(agent.users, user, groups) or is_approver(user, groups, agent)):
        return False
    narrowed = room.users if room else None
    return narrowed is None or _admits(narrowed, user, groups) or is_approver(user, groups, agent, room)


def is_reader(user: str, groups: Membership, agent: AgentConfig, folder: str) -> bool:
    """Whether the folder's entry in `documents:` admits the user. There, `everyone` is whoever may ask."""
    readers = agent.documents.get(folder, ())
    named = [entry for entry in readers if entry != EVERYONE]
    return _admits(named, user, groups) or (EVERYONE in readers and may_ask(user, groups, agent))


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
