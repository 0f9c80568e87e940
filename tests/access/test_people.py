"""Rooms and people that the config does not list, and approvals in a room of their own."""

import pytest

from tests.support.doubles.proxy import Answer
from tests.support.ops import DONE, HEADING, quiet
from tests.support.saying import contains, ending_line, saying

pytestmark = pytest.mark.chat_style


def history(request):
    return f"{request.user_name} said {request.text} after {[turn.text for turn in request.history[::2]]}"


def test_a_first_direct_message_is_answered_also_after_downtime(harness):
    carol, dave = harness.add_person("carol"), harness.add_person("dave")
    old = dave.direct_chat(harness.bot)
    dave.post(old, "from before the rule")
    harness.match_rooms("direct")
    harness.start(history, users="everyone")
    assert harness.ask(dave, "hello", old).text == "Dave said hello after []"
    harness.bridge.stop()
    chat = carol.direct_chat(harness.bot)
    asked = carol.post(chat, "anyone there?")
    harness.start()
    assert harness.answer_to(asked, carol, chat).text == "Carol said anyone there? after []"
    assert harness.bot_texts(old, dave) == ["Dave said hello after []"]


def test_in_a_group_it_starts_at_its_joining_and_answers_mentions_and_replies(harness):
    harness.match_rooms("group")
    harness.start(lambda request: f"{request.text}: {[said.text for said in request.conversation(2)]}")
    busy = harness.moe.create_room("busy", harness.bob)
    harness.bob.post(busy, f"@{harness.bot.id} before it joined")
    harness.moe.add(busy, harness.bot)
    harness.moe.post(busy, "we ship on Friday")
    harness.bob.post(busy, "help")
    answer = harness.ask(harness.bob, f"@{harness.bot.id} what was decided?", busy)
    assert answer.text == "what was decided?: ['we ship on Friday', 'help']"
    harness.ask(harness.bob, "thanks", busy, reply_to=answer.id)
    assert len(harness.bot_texts(busy)) == 2


@pytest.mark.simulator
def test_a_one_to_one_chat_is_direct_also_when_it_is_listed(harness):
    chat = harness.bob.direct_chat(harness.bot)
    harness.bob.post(chat, "hello")
    harness.config["rooms"]["bob"] = {"token": chat, "agent": "ops"}
    harness.start(lambda request: str(request.direct))
    assert [harness.ask(harness.bob, "direct?", room).text for room in (chat, None)] == ["True", "False"]


@pytest.mark.simulator
def test_a_listed_token_beats_a_match(harness):
    harness.match_rooms("group")
    harness.start(lambda request: request.room)
    assert harness.ask(harness.bob, "where?").text == "ops"


@pytest.mark.simulator
def test_a_federated_room_is_never_served(harness, ops):
    harness.simulator.make_federated(harness.room)
    harness.start(ops.agent)
    harness.bob.post(harness.room, "hello")
    assert "federated" in harness.wait_for_health(lambda health: health.rooms["ops"].error)
    assert harness.simulator.request_count(harness.bot.id, "read") == 0


@pytest.mark.simulator
def test_a_stranger_is_told_once_a_day_in_a_direct_chat(harness, ops):
    harness.match_rooms("direct")
    harness.start(ops.agent, refusal="Ask IT for access.")
    chat = harness.moe.direct_chat(harness.bot)
    assert harness.ask(harness.moe, "hello", chat).text == "Ask IT for access."
    harness.wait_until_read(harness.moe.post(chat, "hello?"), chat)
    harness.wait_until_read(harness.moe.post(harness.room, "hello"))
    assert (harness.bot_texts(chat), harness.bot_texts(), ops.asked) == (["Ask IT for access."], [], [])
    harness.clock.advance(24 * 3600)
    assert harness.ask(harness.moe, "and now?", chat).text == "Ask IT for access."


def test_in_a_group_each_stranger_who_mentions_the_bot_is_told_once_a_day(harness, ops):
    harness.start(ops.agent, refusal="Ask IT for access.")
    mention = f'@"{harness.bot.id}" hello'
    for stranger in (harness.moe, harness.add_person("eve", harness.room)):
        assert harness.ask(stranger, mention).text == "Ask IT for access."
        harness.wait_until_read(stranger.post(harness.room, mention))
    assert (harness.bot_texts(), ops.asked) == (["Ask IT for access."] * 2, [])


def test_groups_admit_and_a_removed_approver_cannot_approve_from_that_moment(harness, ops):
    staff, admins = harness.add_group("staff", harness.bob), harness.add_group("R&D + IT", harness.alice)
    harness.start(quiet(ops), users=[f"group:{staff}"], approvers=[f"group:{admins}"])
    harness.moe.post(harness.room, "not in a group")
    proposal = harness.ask(harness.bob, "restart web-1")
    assert proposal.parameters["mention-user1"]["id"] == harness.alice.id
    harness.nextcloud.remove_from_group(admins, harness.alice)
    harness.wait_until_read(harness.alice.post(harness.room, "go 1"))
    assert (harness.proposal_state(1), ops.asked) == ("pending", [])
    harness.nextcloud.add_to_group(admins, harness.alice)
    harness.alice.post(harness.room, "go 1")
    assert harness.wait_for_row(lambda row: row.text == DONE)


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("pending", saying("pending.linked_line", action=HEADING, number=1)),
        ("yes", saying("proposal_post.hint_reaction", command="go 1")),
    ],
)
@pytest.mark.simulator
def test_an_approver_by_a_group_is_known_as_one_after_a_restart(harness, ops, said, answer):
    harness.start(quiet(ops), users="everyone", approvers=[f"group:{harness.add_group('it', harness.alice)}"])
    harness.ask(harness.bob, "restart web-1")
    harness.wait_until_idle()
    harness.bridge.stop()
    harness.start()
    assert harness.ask(harness.alice, said).text == answer


@pytest.mark.simulator
def test_an_approver_who_leaves_the_group_during_the_check_runs_nothing(harness, ops, gate):
    ops.check = gate.then_return(True)
    admins = harness.add_group("it", harness.alice)
    harness.start(quiet(ops), approvers=[f"group:{admins}"])
    harness.ask(harness.bob, "restart web-1")
    harness.alice.post(harness.room, "go 1")
    gate.wait()
    harness.nextcloud.remove_from_group(admins, harness.alice)
    gate.open()
    assert harness.wait_for_row(lambda row: contains(row.text, saying("closure.no_longer_approver")))
    assert ops.ran == []


@pytest.mark.simulator
def test_while_groups_cannot_be_read_nobody_is_admitted_and_nothing_is_lost(harness, ops):
    harness.start(quiet(ops), users=[f"group:{harness.add_group('staff', harness.bob)}"])
    broken = harness.proxy.fail(Answer(500), method="PROPFIND", times=None)
    asked = harness.bob.post(harness.room, "hello")
    assert "groups" in harness.wait_for_health(lambda health: health.rooms["ops"].error)
    assert ops.asked == []
    broken.lift()
    assert harness.answer_to(asked).text == "You said hello"


def test_a_request_in_private_is_approved_in_the_approvers_room(harness, ops):
    harness.match_rooms("direct")
    harness.start(quiet(ops), approval_room="ops")
    chat = harness.bob.direct_chat(harness.bot)
    asked = harness.bob.post(chat, "restart web-1")
    proposal = harness.wait_for_row(lambda row: "go 1" in row.text)
    assert saying("proposal_post.asked_by", who=harness.bob.id) in proposal.text
    harness.alice.react(harness.room, proposal.id, "👍")
    assert (
        harness.wait_for_row(lambda row: row.text == DONE, room=chat, person=harness.bob).parent_id
        == asked.id
    )
    referral = saying("referral.asked", place="ops", action=HEADING)
    assert harness.bot_texts(chat, harness.bob) == [referral, DONE]
    [shown] = harness.bot_texts()
    assert not any(private in shown for private in ("it is down", "Restarted"))


@pytest.mark.simulator
def test_an_approver_who_asks_in_private_decides_there(harness, ops):
    harness.match_rooms("direct")
    harness.start(quiet(ops), approval_room="ops")
    assert "go 1" in harness.ask(harness.alice, "restart web-1", harness.alice.direct_chat(harness.bot)).text
    assert harness.bot_texts() == []


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({}, saying("proposal_post.no_approver")),
        ({"approval_room": "ops"}, saying("referral.too_few", place="ops")),
    ],
)
@pytest.mark.simulator
def test_if_nobody_could_approve_the_asker_is_told(harness, ops, settings, told):
    harness.match_rooms("direct")
    harness.start(quiet(ops), **settings)
    harness.moe.remove(harness.room, harness.alice)
    answer = harness.ask(harness.bob, "restart web-1", harness.bob.direct_chat(harness.bot))
    assert answer.text.endswith(told)


@pytest.mark.simulator
def test_pending_lists_only_what_the_sender_may_see_there(harness, ops):
    harness.match_rooms("direct")
    harness.start(quiet(ops))
    bobs, alices = harness.bob.direct_chat(harness.bot), harness.alice.direct_chat(harness.bot)
    assert harness.ask(harness.bob, "pending").text == saying("pending.none")
    harness.ask(harness.bob, "restart secret-1", bobs)
    shared = harness.ask(harness.bob, "restart web-1")
    for person, room in [(harness.alice, alices), (harness.alice, harness.room), (harness.bob, harness.room)]:
        [line] = harness.ask(person, "pending", room).text.splitlines()
        assert line == saying("pending.linked_line", action=HEADING, number=2)
        assert line.endswith(f"#message_{shared.id}))")
    assert "secret-1" in harness.ask(harness.bob, "pending", bobs).text


@pytest.mark.simulator
def test_pending_lists_what_the_sender_asked_for_over_the_api_but_only_in_private(harness, ops, phone_of):
    harness.match_rooms("direct")
    harness.start(quiet(ops))
    phone_of(harness.alice)
    phone_of(harness.bob).ask("ops", "restart web-1")
    assert "web-1" in harness.ask(harness.bob, "pending", harness.bob.direct_chat(harness.bot)).text
    assert harness.ask(harness.bob, "pending").text == saying("pending.none")


def test_people_are_called_by_their_display_names_and_an_asker_cannot_hide_behind_one(harness, ops):
    asker = harness.nextcloud.create_user(f"ldap-{harness.bob.id}", "The *Boss*")
    approver = harness.add_person("dana", harness.room)
    harness.match_rooms("direct")
    harness.start(quiet(ops), users=[asker.id], approvers=[approver.id], approval_room="ops")
    asker.post(asker.direct_chat(harness.bot), "restart web-1")
    proposal = harness.wait_for_row(lambda row: "go 1" in row.text)
    assert saying("proposal_post.asked_by", who=rf"The \*Boss\* ({asker.id})") in proposal.text
    approver.react(harness.room, proposal.id, "👎")
    assert harness.ending_of(proposal) == ending_line("denied", saying("closure.denied", who="Dana"))


def test_someone_who_stops_work_is_called_by_their_display_name(harness, ops):
    ops.actions["restart"].run = lambda self, context: context.stopping.wait(30) and 1 / 0
    dana = harness.add_person("dana", harness.room)
    harness.start(quiet(ops), approvers=[dana.id])
    first = harness.ask(dana, "restart web-1")
    dana.post(harness.room, "stop")
    assert harness.ending_of(first) == ending_line("withdrawn", saying("closure.called_off", who="Dana"))
    harness.ask(dana, "restart web-2")
    dana.post(harness.room, "go 2")
    harness.wait_for_store(lambda store: store.proposals.get(2).state == "running")
    dana.post(harness.room, "stop 2")
    assert harness.wait_for_row(lambda row: saying("execution.stopped", who="Dana") in row.text)
