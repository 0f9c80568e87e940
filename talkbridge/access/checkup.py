"""Doctor's check that each action has enough people who may approve it."""

from collections.abc import Iterator, Sequence, Set

from talkbridge.access.lists import counts_own, possible_approvers
from talkbridge.boundary import ActionRule
from talkbridge.common.text import first_few
from talkbridge.config import AgentConfig, Config
from talkbridge.sdk.agent import Finding
from talkbridge.store.proposals import ApprovalRule


def check_rules(config: Config, name: str, actions: Sequence[ActionRule]) -> Iterator[Finding]:
    """The findings that the config's lists allow, without knowing who is in any group or room."""
    agent = config.agents[name]
    if "escalate_after" in agent.model_fields_set and not agent.approval_room:
        yield Finding("note", f"agent {name}: `escalate_after` does nothing without an `approval_room`")
    if agent.approvers == ():  # the admin has turned approvals off
        return
    # A proposal that its own room cannot decide goes to the approval room, if there is one.
    served = [label for label, room in config.rooms.items() if room.agent == name]
    rooms = [agent.approval_room] if agent.approval_room else served
    for action in actions:
        rule = ApprovalRule.of_action(action, name)
        for room in (None, *rooms):
            users = possible_approvers(rule, agent, config.rooms.get(room or ""))
            if users is not None and (problem := shortfall(rule, agent, users)):
                where = f" in room {room}" if room else ""
                # One room's list may be meant to keep an action out of that room.
                is_fatal = room in (None, agent.approval_room) or len(rooms) == 1
                yield Finding("FAIL" if is_fatal else "note", f"agent {name}: {action.name}{where} {problem}")
                if is_fatal:
                    break


def shortfall(rule: ApprovalRule, agent: AgentConfig, users: Set[str]) -> str | None:
    """Why these users, who are all that may approve, cannot meet the rule. None if they can."""
    who = first_few(sorted(users), 5)
    if not users and rule.approvers:
        return "has nobody to approve it: its own `approvers` only narrow the agent's, so list them in both"
    if not users:
        return "has nobody to approve it: add an approver"
    if len(users) < rule.quorum:
        return f"needs {rule.quorum} approvers, and has only {who}: add approvers, or lower `quorum`"
    if len(users) == rule.quorum and not counts_own(rule, agent):
        asker = who if len(users) == 1 else f"one of {who}"
        return f"can never be approved when {asker} asks: add an approver, or drop `approve_own: false`"
    return None
