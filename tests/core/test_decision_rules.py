"""Whether a decision counts, and if not, which reason is given."""

from types import SimpleNamespace

import pytest

from talkbridge.config import Config
from talkbridge.core.decisions import Decision, Refusal, Refused, judge
from talkbridge.language import Message, english
from talkbridge.store.origin import Person
from tests.core.records import ROOM, proposal

NOW = 1000
EDITED = Message("objection.edited")
ACCESS = SimpleNamespace(
    config=Config(agents={"ops": {"handler": "a:b", "users": ["ann"], "face_id": ["destructive"]}}),
    may_decide=lambda user, rule: (user, rule.agent, rule.room) == ("ann", "ops", ROOM),
    may_approve=lambda user, rule: rule.approve_own,
)


def decision(verb="approve", user="ann", room=ROOM, at=NOW, **how):
    return Decision(number=7, verb=verb, person=Person(user), channel="talk", room=room, at=at, **how)


def refusal(given, stored, *, has_had_phone=False, is_running=False, approved_by=()):
    return judge(
        given,
        stored,
        ACCESS,
        now=NOW,
        has_had_phone=has_had_phone,
        is_running=is_running,
        approved_by=approved_by,
    )


@pytest.mark.parametrize("verb", ["approve", "hold", "deny", "stop"])
@pytest.mark.parametrize(
    ("how", "stored", "expected"),
    [
        ({}, proposal(), None),
        ({}, proposal(state="held"), None),
        ({"room": None}, proposal(), None),
        ({}, None, Refusal.UNKNOWN),
        ({"room": "other"}, proposal(), Refusal.UNKNOWN),
        ({"room": "other", "user": "bob"}, proposal(state="expired"), Refusal.UNKNOWN),
        ({}, proposal(room=None), Refusal.UNKNOWN),
        ({"user": "bob"}, proposal(), Refusal.NOT_APPROVER),
        ({"user": "bob", "objection": EDITED}, proposal(state="expired"), Refusal.NOT_APPROVER),
        ({"room": None}, proposal(room="other"), Refusal.NOT_APPROVER),
        ({}, proposal(state="expired"), Refusal.EXPIRED),
        ({}, proposal(state="withdrawn"), Refusal.WITHDRAWN),
        ({}, proposal(state="denied", expires_at=NOW), Refusal.DECIDED),
        ({"objection": EDITED}, proposal(state="denied"), Refusal.DECIDED),
        ({"objection": EDITED}, proposal(), Refusal.OBJECTION),
    ],
)
def test_every_verb_needs_an_approver_an_open_proposal_and_no_objection(verb, how, stored, expected):
    assert refusal(decision(verb, **how), stored) == expected


@pytest.mark.parametrize(
    ("verb", "expires_at", "expected"),
    [
        ("approve", NOW + 1, None),
        ("approve", NOW, Refusal.EXPIRED),
        ("hold", NOW - 1, Refusal.EXPIRED),
        ("deny", NOW - 1, None),
        ("stop", NOW - 1, None),
    ],
)
def test_an_overdue_proposal_can_only_be_stopped(verb, expires_at, expected):
    assert refusal(decision(verb), proposal(expires_at=expires_at)) == expected


@pytest.mark.parametrize(
    ("given", "state", "is_running", "expected"),
    [
        (decision("deny"), "approved", False, None),
        (decision("stop"), "approved", False, None),
        (decision("deny", room=None), "approved", False, Refusal.DECIDED),
        (decision("hold"), "approved", False, Refusal.DECIDED),
        (decision("approve"), "approved", False, Refusal.DECIDED),
        (decision("stop"), "running", True, None),
        (decision("stop"), "unknown", True, None),
        (decision("stop"), "unknown", False, Refusal.DECIDED),
        (decision("deny"), "running", True, Refusal.DECIDED),
    ],
)
def test_an_approved_action_can_be_denied_until_it_begins_and_stopped_until_it_returns(
    given, state, is_running, expected
):
    assert refusal(given, proposal(state=state), is_running=is_running) == expected


CONFIRMED = {"phrase": "Do it."}


@pytest.mark.parametrize(
    ("approval_class", "how", "facts", "expected"),
    [
        ("routine", {}, {"approved_by": ["bob"]}, None),
        ("routine", {}, {"approved_by": ["bob", "ANN"]}, Refusal.AGAIN),
        ("routine", {"at": NOW - 600}, {}, None),
        ("routine", {"at": NOW - 601}, {}, Refusal.LATE),
        ("consequential", {}, {}, Refusal.PHRASE),
        ("consequential", {"phrase": "do it later"}, {}, Refusal.PHRASE),
        ("consequential", CONFIRMED, {}, None),
        ("consequential", {"asserted": True}, {}, None),
        ("consequential", CONFIRMED | {"driving": True}, {"has_had_phone": True}, None),
        ("destructive", CONFIRMED, {}, None),
        ("destructive", CONFIRMED | {"driving": True}, {}, Refusal.DRIVING),
        ("destructive", CONFIRMED, {"has_had_phone": True}, Refusal.FACE_ID),
        ("destructive", CONFIRMED | {"face_id": True}, {"has_had_phone": True}, None),
        ("destructive", {"face_id": True}, {"has_had_phone": True}, Refusal.PHRASE),
    ],
)
def test_only_an_approval_must_be_new_fresh_and_confirmed(approval_class, how, facts, expected):
    stored = proposal(approval_class=approval_class)
    assert refusal(decision("approve", **how), stored, **facts) == expected
    for verb in ("hold", "deny", "stop"):
        assert refusal(decision(verb, **how), stored, **facts) is None


@pytest.mark.parametrize(
    ("reason", "text"), [(Refusal.OBJECTION, EDITED), (Refusal.DECIDED, Message("refusal.decided"))]
)
def test_the_channels_objection_is_told_only_if_it_is_the_reason(reason, text):
    refused = Refused(reason, decision(objection=EDITED))
    assert (refused.refusal, refused.text, str(refused)) == (reason, text, english(text))


@pytest.mark.parametrize(
    ("reason", "verb", "row_id", "leaves_doubt"),
    [
        (Refusal.OBJECTION, "deny", 10, True),
        (Refusal.OBJECTION, "stop", 10, True),
        (Refusal.OBJECTION, "approve", 10, False),
        (Refusal.OBJECTION, "deny", None, False),
        (Refusal.NOT_APPROVER, "deny", 10, False),
    ],
)
def test_an_approvers_deny_in_a_room_that_is_objected_to_leaves_doubt(reason, verb, row_id, leaves_doubt):
    assert Refused(reason, decision(verb, row_id=row_id, objection=EDITED)).leaves_doubt is leaves_doubt
