"""The rules that doctor finds nobody could meet."""

import pytest

from talkbridge.access.checkup import check_rules
from talkbridge.boundary import ActionRule
from talkbridge.config import Config

TWO = ["alice", "dave"]


def findings(agent, action, **rooms):
    listed = {name: {"token": f"token{name}", "agent": "ops", **room} for name, room in rooms.items()}
    config = Config(agents={"ops": {"handler": "a:b", "users": ["bob"], **agent}}, rooms=listed)
    return [
        (each.verdict, each.text)
        for each in check_rules(config, "ops", [ActionRule("command wipe", **action)])
    ]


@pytest.mark.parametrize(
    ("agent", "action", "problem"),
    [
        ({"approvers": ["alice"]}, {}, None),
        ({"approvers": TWO, "approve_own": False}, {}, None),
        ({"approvers": ["group:it"], "approve_own": False}, {"quorum": 9}, None),
        ({"approvers": TWO}, {"approvers": ("group:admins",)}, None),
        ({"approvers": ["alice"], "approve_own": False}, {}, "never be approved when alice asks"),
        ({"approvers": ["alice", "Alice"]}, {"approve_own": False}, "never be approved when alice asks"),
        ({"approvers": TWO}, {"approve_own": False, "quorum": 2}, "when one of alice"),
        ({"approvers": TWO}, {"quorum": 3}, "needs 3 approvers"),
        ({"approvers": ["group:it"]}, {"quorum": 2, "approvers": ("dave",)}, "has only dave"),
        ({"approvers": TWO}, {"approvers": ("carol",)}, "has nobody to approve it"),
    ],
)
def test_a_rule_is_checked_against_the_lists(agent, action, problem):
    found = findings(agent, action, ops={})
    assert [(verdict, problem in text) for verdict, text in found] == ([("FAIL", True)] if problem else [])


def test_a_rooms_own_list_fails_only_if_no_other_room_could_decide():
    narrow, action = {"approvers": ["alice"]}, {"quorum": 2}
    assert [each[0] for each in findings({"approvers": TWO}, action, a=narrow)] == ["FAIL"]
    assert [each[0] for each in findings({"approvers": TWO}, action, a=narrow, b={})] == ["note"]
    assert findings({"approvers": TWO, "approval_room": "b"}, action, a=narrow, b={}) == []


def test_escalate_after_is_noted_where_it_does_nothing():
    [(verdict, text)] = findings({"approvers": TWO, "escalate_after": "5m"}, {})
    assert (verdict, "approval_room" in text) == ("note", True)
