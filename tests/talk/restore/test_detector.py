"""What the detector reads from a store, and what it then changes there or asks `Recovery` to do."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock, call

import pytest

from talkbridge.boundary import Proposed
from talkbridge.language import Message, catalogue, english
from talkbridge.store import Store
from talkbridge.store.operations import CardContent, OutcomeContent, ProposalContent, Send
from talkbridge.store.origin import Origin
from talkbridge.store.proposals import OPEN
from talkbridge.store.tasks import NewTask
from talkbridge.talk.deciding.marks import MARK
from talkbridge.talk.restore.detector import RestoreDetector
from talkbridge.talk.styles.base import NOTED, WORKING
from tests.core.records import proposal, task
from tests.talk.rows import BOT, key, message, post, reaction

ROOMS = {
    "ops": SimpleNamespace(agent="admin", style="chat", language="en"),
    "car": SimpleNamespace(agent="admin", style="snag", language="en"),
    "team": SimpleNamespace(agent="admin", style="chat", language="en"),
}
SESSION = SimpleNamespace(connection=SimpleNamespace(skew=30))
TERMS = proposal(action="restart", fields="{}", quorum=1).terms
PROPOSED = Proposed(terms=TERMS, outline="", evidence="", state=None, expires_in=60)
REQUEST = message(id=10)
COPY = post(20, parent=REQUEST, about="proposal", number=7)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "state") as store:
        yield store


@pytest.fixture
def recovery(store):
    """Records what it is asked to do. It stores an adopted proposal, since posts will refer to that."""
    return Mock(**{"adopt.side_effect": lambda number, _, room, begun: add_proposal(store, room, number)})


@pytest.fixture
def detector(store, recovery):
    return RestoreDetector(store, ROOMS, SESSION, recovery)


def add_proposal(store, room="ops", number=7):
    return store.proposals.add(PROPOSED, agent="admin", room=room, opener=None, number=number)


def add_task(store, message_id, room="ops", thread=None):
    new = NewTask(
        agent="admin", origin=Origin.MESSAGE, text="", room=room, thread=thread, message_id=message_id
    )
    return store.tasks.add(new)


def queued(store, room="ops"):
    return [each.operation for each in store.posts.waiting_in(room)]


def ours(emoji, target, id=30):
    return reaction(emoji, target, id=id, by=BOT)


def decision(row_id, verb="approve", *, room="ops", is_reaction=False):
    return SimpleNamespace(
        number=7, verb=verb, room=room, row_id=row_id, message_id=None if is_reaction else row_id
    )


def test_posts_that_the_store_knows_change_nothing(store, recovery, detector):
    add_proposal(store)
    store.posts.adopt("ops", ProposalContent(7), key(20), 20)
    detector.check("ops", [COPY])
    detector.check_task(task(message_id=1))
    assert recovery.mock_calls == []
    assert not detector.was_answered("ops", 10)
    assert not detector.claim_answer(decision(10))


@pytest.mark.parametrize("marked", [COPY, post(20), post(21, about="proposal", number=7)])
def test_a_mark_on_an_action_that_the_store_has_begun_is_no_restore(store, recovery, detector, marked):
    add_proposal(store)
    store.proposals.start(7, OPEN)
    store.posts.adopt("ops", ProposalContent(7), key(20), 20)
    detector.check("ops", [ours(MARK, marked)])
    assert recovery.mock_calls == [call.presume_begun(7)]


@pytest.mark.parametrize(
    ("cursor", "seen", "is_restore"), [(9, 9, True), (9, 10, False), (10, 9, False), (None, 9, False)]
)
def test_a_reaction_to_a_message_not_yet_read_is_a_restore(
    store, recovery, detector, cursor, seen, is_restore
):
    if cursor:
        store.rooms.link("ops", cursor=cursor, after=0, newest_at=0)
    store.rooms.see("ops", seen)
    detector.check("ops", [ours(WORKING, REQUEST)])
    assert recovery.note_behind.called == is_restore


def test_work_from_before_an_unknown_post_is_not_repeated(store, recovery, detector):
    answered, started, later = (add_task(store, message_id) for message_id in (10, 11, 31))
    store.posts.reply("ops", "said already", to=10)
    unsent = store.posts.reply("ops", "not yet said", to=11)
    store.posts.add("ops", Send(CardContent("a schedule's, which is newer than the unknown post")))
    store.rooms.add_decision("ops", 10, add_proposal(store).number, "ann")

    detector.check("ops", [post(30, parent=REQUEST, timestamp=1000)])

    finding = (
        "the room is ahead of the store; posts that the store does not know: 1; messages already answered: 1"
    )
    assert recovery.mock_calls == [
        call.presume_answered(answered),
        call.presume_started(started),
        call.note_behind(finding, room="ops", until=971),
    ]
    assert [each.id for each in store.posts.waiting_in("ops")] == [unsent.id, unsent.id + 1]
    assert store.posts.get(unsent.id - 1).state == "replaced"
    assert store.rooms.decisions("ops") == []
    answers = [("ops", 10), ("ops", 11), ("team", 10)]
    assert [detector.was_answered(*each) for each in answers] == [True, False, False]

    recovery.reset_mock()
    detector.check_task(started)
    detector.check_task(later)
    assert recovery.mock_calls == [call.presume_started(started)]


@pytest.mark.parametrize(("room", "reply_to"), [("ops", 20), ("car", None)])
@pytest.mark.parametrize("begun", [False, True])
def test_a_forgotten_proposal_is_adopted_and_closed(store, recovery, detector, room, reply_to, begun):
    detector.check(room, [COPY, ours(MARK, COPY)] if begun else [COPY])
    recovery.adopt.assert_called_once_with(7, "admin", room, begun=begun)
    assert queued(store, room) == [Send(OutcomeContent(7), reply_to)]
    assert store.copies.at(room, 20).reference == key(20)


@pytest.mark.parametrize(("room", "copies"), [("ops", [20]), ("team", [])])
def test_a_stored_proposal_gains_only_the_copies_in_its_own_room(store, recovery, detector, room, copies):
    add_proposal(store, room)
    detector.check("ops", [COPY])
    recovery.adopt.assert_not_called()
    assert [copy.message_id for copy in store.copies.of(7)] == copies


def test_a_room_that_has_left_the_config_adopts_nothing_but_its_numbers_are_spent(store, recovery, detector):
    detector.check("gone", [COPY])
    recovery.adopt.assert_not_called()
    assert add_proposal(store, number=0).number == 8


def test_a_result_of_another_rooms_proposal_is_recorded_as_sent(store, recovery, detector):
    add_proposal(store, "team")
    detector.check("ops", [post(30, about="ending", number=7)])
    recovery.presume_begun.assert_called_once_with(7)
    result = store.posts.by_reference(key(30))
    assert (result.room, result.content, result.message_id) == ("ops", OutcomeContent(7), 30)


@pytest.mark.parametrize("begun", [False, True])
def test_a_proposal_that_the_room_shows_as_ended_is_ended(store, recovery, detector, begun):
    add_proposal(store, "car")
    ending = post(40, "7: done - restart for web (approved by ann)")
    detector.check("car", [ours(MARK, COPY), ending] if begun else [ending])
    recovery.presume_ended.assert_called_once_with(7, begun=begun)
    recovery.presume_begun.assert_not_called()


def test_a_lost_result_is_owned_up_to_once_in_each_thread(store, detector):
    add_proposal(store)
    for request in [(10, "ops"), (11, "ops"), (12, "ops", 5), (13, "team"), (14, "car")]:
        store.proposals.attach(7, add_task(store, *request).id, PROPOSED)
    detector.check("ops", [ours(MARK, COPY), post(40, about="ending", number=7)])
    lost = CardContent(Message("restored_room.result"))
    assert set(queued(store, "ops")) == {Send(lost, 11), Send(lost, 12)}
    assert (queued(store, "team"), queued(store, "car")) == ([Send(lost, 13)], [])


def test_promised_files_that_are_no_longer_queued_are_owned_up_to(store, detector):
    detector.check("ops", [post(30, parent=REQUEST, about="delay")])
    assert queued(store) == [Send(CardContent(Message("restored_room.files")), 10)]


@pytest.mark.parametrize("language", ["fr", "es"])
def test_word_of_a_lost_request_starts_with_a_capital(store, detector, language):
    detector.check("ops", [post(30, parent=REQUEST, about="awaited", number=7)])
    [told] = queued(store)
    assert catalogue(language).render(told.content.text)[0].isupper()


def test_the_name_of_whoever_must_approve_again_stays_text(store, detector):
    needs_two = replace(PROPOSED, terms=replace(TERMS, quorum=2))
    store.proposals.add(needs_two, agent="admin", room="ops", opener=None, number=7)
    detector.report_lost_approval("ops", 7, "[Ann](a)")
    [told] = queued(store)
    assert r"\[Ann\](a)" in english(told.content.text)


def test_each_reply_to_a_proposal_answers_only_one_reaction(store, detector):
    add_proposal(store)
    store.posts.adopt("ops", ProposalContent(7), key(20), 20)
    store.posts.add("ops", Send(ProposalContent(7)))
    detector.check("ops", [post(30, parent=COPY), post(31, parent=COPY)])
    claims = [detector.claim_answer(decision(row, is_reaction=True)) for row in (21, 22, 23, 21)]
    assert claims == [True, True, False, True]


@pytest.mark.parametrize(
    ("given", "state", "was_answered"),
    [
        (decision(10), "pending", True),
        (decision(10, "deny"), "pending", False),
        (decision(10, "deny"), "running", True),
        (decision(10, "deny"), "forgotten", True),
        (decision(29, is_reaction=True), "running", True),
        (decision(32, is_reaction=True), "running", False),
        (decision(10, room="team"), "pending", False),
    ],
)
def test_an_answered_decision_is_applied_again_only_if_it_can_stop_something(
    store, detector, given, state, was_answered
):
    if state != "forgotten":
        add_proposal(store)
    if state == "running":
        store.proposals.start(7, OPEN)
    detector.check("ops", [ours(NOTED, REQUEST), post(31)])
    assert detector.claim_answer(given) == was_answered
