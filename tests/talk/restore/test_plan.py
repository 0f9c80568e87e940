"""What follows for a restored store from a room's evidence."""

from dataclasses import fields
from types import SimpleNamespace

import pytest

from talkbridge.store.rooms import WaitingDecision
from talkbridge.talk.restore.evidence import Evidence, UnknownPost
from talkbridge.talk.restore.plan import (
    Unfinished,
    may_have_run,
    newest_id,
    plan_restore,
    possible_answers,
    summary,
)
from tests.talk.rows import post

COPY = UnknownPost(7, "a", 20, reply_to=10)
REPOST = UnknownPost(7, "b", 25)


def ahead(newest=50, **shown):
    return Evidence(newest=post(newest), **shown)


def changes(evidence, elsewhere=None, **work):
    """The parts of the plan for the room "ops" that are not empty."""
    found = {"ops": evidence} | ({"other": elsewhere} if elsewhere else {})
    plan = plan_restore("ops", found, Unfinished(**work), ahead_until=1000)
    return {each.name: getattr(plan, each.name) for each in fields(plan) if getattr(plan, each.name)}


def waiting(kind="reply", proposal=None, reply_to=None, created_at=0):
    proposals = (proposal,) if proposal else ()
    return SimpleNamespace(kind=kind, proposals=proposals, reply_to=reply_to, created_at=created_at)


def task(message_id):
    return SimpleNamespace(message_id=message_id)


ADOPTED = {"forgotten_proposals": [7], "copies": [COPY, REPOST]}


@pytest.mark.parametrize(
    ("shown", "work", "expected"),
    [
        ({}, {}, ADOPTED | {"to_close": [(7, None)]}),
        ({}, {"editing_rooms": {"ops"}}, ADOPTED | {"to_close": [(7, 20)]}),
        ({"begun": {7}}, {"editing_rooms": {"other"}}, ADOPTED | {"to_close": [(7, None)]}),
        ({"ended": {7}}, {}, ADOPTED | {"ended_proposals": {7}}),
        ({}, {"proposal_rooms": {7: "ops"}}, {"copies": [COPY, REPOST]}),
        ({}, {"proposal_rooms": {7: "other"}}, {}),
        ({}, {"proposal_rooms": {7: None}}, {}),
    ],
)
def test_a_forgotten_proposal_is_stored_and_closed_once(shown, work, expected):
    assert changes(ahead(copies={"a": COPY, "b": REPOST}, **shown), **work) == expected


def test_a_result_for_another_rooms_proposal_is_recorded():
    assert changes(ahead(results={"a": COPY}), proposal_rooms={7: "other"}) == {"results": [COPY]}


@pytest.mark.parametrize(
    ("queued", "was_sent"),
    [
        (waiting(reply_to=10, created_at=2000), True),
        (waiting(reply_to=11), False),
        (waiting("reaction", reply_to=10), True),
        (waiting("notice", created_at=999), True),
        (waiting("notice", created_at=1000), False),
        (waiting("outcome", proposal=7, reply_to=11), True),
        (waiting("proposal", proposal=8, reply_to=10), False),
        (waiting("unreaction", reply_to=10), False),
        (waiting("edit"), False),
        (waiting("file", reply_to=10), False),
    ],
)
def test_a_waiting_post_is_not_sent_if_the_room_has_it(queued, was_sent):
    plan = changes(ahead(answers={10: [30]}, ended={7}), posts=[queued])
    assert plan.get("sent_posts") == ([queued] if was_sent else None)


@pytest.mark.parametrize(
    ("message_id", "elsewhere", "fate"),
    [
        (10, None, "answered_tasks"),
        (49, None, "started_tasks"),
        (50, None, None),
        (51, None, None),
        (51, ahead(60), "started_tasks"),
        (49, ahead(40), "started_tasks"),
        (None, None, None),
    ],
)
def test_a_waiting_task_is_not_run_if_it_may_have_been(message_id, elsewhere, fate):
    tasks = [task(message_id)]
    assert changes(ahead(answers={10: []}), elsewhere, tasks=tasks) == ({fate: tasks} if fate else {})


def test_no_task_may_have_run_without_an_unknown_row_or_without_a_message():
    assert (newest_id({}), newest_id({"ops": Evidence()})) == (0, 0)
    assert not may_have_run(task(None), 50)


@pytest.mark.parametrize(
    ("posts", "in_doubt"),
    [
        ([], {10, None}),
        ([waiting("file", reply_to=10)], {None}),
        ([waiting("file")], {10}),
        ([waiting("reply", reply_to=10)], {10, None}),
    ],
)
def test_files_that_were_promised_are_in_doubt_unless_they_are_still_queued(posts, in_doubt):
    assert changes(ahead(delayed={10, None}), posts=posts) == {"files_in_doubt": in_doubt}


@pytest.mark.parametrize(
    ("shown", "elsewhere", "work", "lost"),
    [
        ({}, None, {}, {("ops", 10)}),
        ({"last_replies": {10: 29}}, None, {}, {("ops", 10)}),
        ({"last_replies": {10: 31}}, None, {}, None),
        ({"last_replies": {11: 31}}, None, {}, {("ops", 10)}),
        ({"ended": set()}, None, {}, None),
        ({"marks": {}}, None, {}, None),
        ({}, None, {"editing_rooms": {"other"}}, None),
        ({}, None, {"requests": {7: {("ops", 10), ("ops", 12)}}}, {("ops", 10), ("ops", 12)}),
        ({}, None, {"requests": {7: {("ops", None), (None, 10)}}}, None),
        ({"last_replies": {10: 31}}, None, {"requests": {7: {("other", 10)}}}, {("other", 10)}),
        ({}, ahead(last_replies={10: 31}), {"requests": {7: {("other", 10)}}}, None),
        ({"copies": {"a": COPY}}, None, {"requests": {7: set()}}, {("ops", 10)}),
        ({"copies": {"a": COPY}}, None, {"requests": {7: {("ops", 12)}}}, {("ops", 12)}),
        ({"copies": {"b": REPOST, "c": UnknownPost(8, "c", 21, 10)}}, None, {"requests": {}}, None),
    ],
)
def test_a_result_is_lost_if_its_request_has_had_no_reply_since_the_mark(shown, elsewhere, work, lost):
    evidence = ahead(**{"ended": {7}, "marks": {7: 30}} | shown)
    work = {"requests": {7: {("ops", 10)}}, "editing_rooms": {"ops", "other", None}} | work
    assert changes(evidence, elsewhere, **work).get("lost_results") == lost


@pytest.mark.parametrize(
    ("shown", "work", "lost"),
    [
        ({}, {}, {10}),
        ({"ended": {8}, "reported": {8}}, {"asked_here": {8}}, {10}),
        ({}, {"asked_here": {7}}, None),
        ({"copies": {"a": COPY}}, {}, None),
        ({"ended": {7}}, {}, None),
        ({"reported": {7}}, {}, None),
    ],
)
def test_a_request_is_lost_if_nothing_accounts_for_the_proposal_that_it_awaits(shown, work, lost):
    assert changes(ahead(awaiting={7: 10}, **shown), **work).get("lost_requests") == lost


@pytest.mark.parametrize(
    ("shown", "editing_rooms", "unreported"),
    [
        ({}, set(), {7}),
        ({}, {"ops"}, None),
        ({"reported": {7}}, set(), None),
        ({"ended": set()}, set(), None),
        ({"marks": {}}, set(), None),
    ],
)
def test_an_action_with_only_its_outcome_line_is_unreported(shown, editing_rooms, unreported):
    evidence = ahead(**{"ended": {7}, "marks": {7: 30}} | shown)
    assert changes(evidence, editing_rooms=editing_rooms).get("unreported") == unreported


@pytest.mark.parametrize(
    ("shown", "is_used"),
    [
        ({"answers": {10: [30]}}, True),
        ({"begun": {7}}, True),
        ({"ended": {7}}, True),
        ({"begun": {7}, "ended": {7}}, True),
        ({"answers": {11: [30]}, "begun": {8}, "ended": {9}}, False),
    ],
)
def test_a_waiting_approval_is_dropped_if_it_was_answered_or_acted_on(shown, is_used):
    decisions = [WaitingDecision("ops", 10, 7, "alice")]
    assert changes(ahead(**shown), decisions=decisions).get("used_decisions") == (
        decisions if is_used else None
    )


@pytest.mark.parametrize(
    ("verb", "how", "row", "is_unbegun", "answers"),
    [
        # The message 26 has a reply.
        ("approve", "message", 26, True, [26]),
        ("approve", "message", 26, False, [26]),
        ("deny", "message", 26, False, [26]),
        ("deny", "message", 26, True, []),
        ("stop", "message", 26, True, []),
        # The proposal's copies have the replies 22, 33 and 35.
        ("approve", "reaction", 27, True, [33, 35]),
        ("approve", "reaction", 34, True, [35]),
        ("approve", "reaction", 36, True, []),
        ("approve", "message", 27, True, []),
        ("deny", "reaction", 27, True, []),
        # The mark is the row 40, and the newest unknown row is 50.
        ("approve", "message", 39, False, [40]),
        ("approve", "message", 41, False, []),
        ("deny", "message", 39, False, []),
        ("approve", "reaction", 49, False, [49]),
        ("deny", "reaction", 49, False, [49]),
        ("approve", "reaction", 51, False, []),
    ],
)
def test_a_decision_may_have_been_answered_by_a_reply_or_by_the_mark(verb, how, row, is_unbegun, answers):
    evidence = Evidence(answers={26: [28], 20: [22, 35], 25: [33], 19: [37]}, marks={7: 40})
    decision = SimpleNamespace(number=7, verb=verb, row_id=row, message_id=row if how == "message" else None)
    assert (
        possible_answers(decision, evidence, newest=50, is_unbegun=is_unbegun, copies=[20, 24, 25]) == answers
    )


@pytest.mark.parametrize(("marks", "newest"), [({8: 40}, 50), ({7: 40}, 38)])
def test_a_mark_answers_no_approval_of_another_proposal_or_from_after_the_forgotten_state(marks, newest):
    decision = SimpleNamespace(number=7, verb="approve", row_id=39, message_id=39)
    assert possible_answers(decision, Evidence(marks=marks), newest=newest, is_unbegun=False, copies=[]) == []


def test_the_finding_gives_the_counts_and_the_numbers():
    lead = (
        "the room is ahead of the store; posts that the store does not know: 3; messages already answered: 1"
    )
    shown = {"unknown_posts": 3, "answers": {10: [30, 31]}}
    assert summary(ahead(**shown)) == lead
    assert summary(ahead(**shown, begun={16, 7}, ended={7})) == (
        f"{lead}; proposals already begun: 7, 16; proposals already ended: 7"
    )
