"""Who may ask and approve, by the lists alone."""

import pytest

from talkbridge.access import Access
from talkbridge.config import Config
from talkbridge.store import Store
from talkbridge.store.proposals import ApprovalRule

NARROW, APPROVALS = "01234567", "approvals"


@pytest.fixture
def access(tmp_path, clock):
    config = Config(
        agents={
            "ops": {
                "handler": "a:b",
                "users": ["bob"],
                "approvers": ["alice", "carol"],
                "approval_room": "it",
            },
            "chat": {"handler": "a:b", "users": ["everyone"]},
        },
        rooms={
            "ops": {"token": NARROW, "agent": "ops", "users": [], "approvers": ["carol"]},
            "it": {"token": APPROVALS, "agent": "chat"},
        },
    )
    with Store(tmp_path, clock) as store:
        yield Access(config, store, clock)


def test_ids_match_whole_in_any_case_and_an_approver_may_ask(access):
    assert [user for user in ("ali", "Alice", "bob") if access.may_approve(user, ApprovalRule("ops"))] == [
        "Alice"
    ]
    assert [user for user in ("alice", "bob", "eve") if access.may_ask(user, "ops")] == ["alice", "bob"]


def test_a_room_only_narrows(access):
    assert [user for user in ("alice", "bob", "carol") if access.may_ask(user, "ops", NARROW)] == ["carol"]
    assert not access.may_approve("alice", ApprovalRule("ops", NARROW))
    assert not access.may_approve("carol", ApprovalRule("ops", "another"))


def test_an_approval_room_may_be_another_agents(access):
    assert access.may_approve("alice", ApprovalRule("ops", APPROVALS))
    assert not access.may_ask("alice", "ops", APPROVALS)


def test_everyone_is_no_guest(access):
    assert access.may_ask_in("eve", APPROVALS)
    assert not access.may_ask_in("guests/eve", APPROVALS)
