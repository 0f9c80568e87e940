"""Rooms and people that the config does not list, and approvals in a room of their own."""

import pytest

from tests.support.doubles.proxy import Answer
from tests.support.team import DONE, quiet


def history(request):
    return f"{request.user_name} said {request.text} after {[turn.text for turn in request.history[::2]]}"


def test_a_first_direct_message_is_answered_also_after_downtime(team):
    carol, dave = team.person("carol"), team.person("dave")
    old = dave.direct_chat(team.bot)
    dave.post(old, "from before the rule")
    team.match("direct")
    team.start(history, users="everyone")
    assert team.ask(dave, "hello", old).text == "Dave said hello after []"
    team.stage.bridge.stop()
    chat = carol.direct_chat(team.bot)
    asked = carol.post(chat, "anyone there?")
    team.start()
    assert team.answer_to(asked, carol, chat).text == "Carol said anyone there? after []"
    assert team.said(old, dave) == ["Dave said hello after []"]


def test_in_a_group_it_starts_at_its_joining_and_answers_mentions_and_replies(team):
    team.match("group")
    team.start(lambda request: f"{request.text}: {[said.text for said in request.conversation(2)]}")
    busy = team.moe.create_room("busy", team.bob)
    team.bob.post(busy, f"@{team.bot.id} before it joined")
    team.moe.add(busy, team.bot)
    team.moe.post(busy, "we ship on Friday")
    team.bob.post(busy, "help")
    answer = team.ask(team.bob, f"@{team.bot.id} what was decided?", busy)
    assert answer.text == "what was decided?: ['we ship on Friday', 'help']"
    team.ask(team.bob, "thanks", busy, reply_to=answer.id)
    assert len(team.said(busy)) == 2


def test_a_one_to_one_chat_is_direct_also_when_it_is_listed(sim_team):
    chat = sim_team.bob.direct_chat(sim_team.bot)
    sim_team.bob.post(chat, "hello")
    sim_team.config["rooms"]["bob"] = {"token": chat, "agent": "ops"}
    sim_team.start(lambda request: str(request.direct))
    assert [sim_team.ask(sim_team.bob, "direct?", room).text for room in (chat, None)] == ["True", "False"]


def test_a_listed_token_beats_a_match(sim_team):
    sim_team.match("group")
    sim_team.start(lambda request: request.room)
    assert sim_team.ask(sim_team.bob, "where?").text == "ops"


def test_a_federated_room_is_never_served(sim_team, ops):
    team = sim_team
    team.stage.simulator.make_federated(team.room)
    team.start(ops.agent)
    team.bob.post(team.room, "hello")
    assert "federated" in team.stage.wait_for_health(lambda health: health.rooms["ops"].error)
    assert team.stage.simulator.request_count(team.bot.id, "read") == 0


def test_a_stranger_is_told_once_a_day_and_only_in_a_direct_chat(sim_team, ops):
    team = sim_team
    team.match("direct")
    team.start(ops.agent, refusal="Ask IT for access.")
    chat = team.moe.direct_chat(team.bot)
    assert team.ask(team.moe, "hello", chat).text == "Ask IT for access."
    team.until_read(team.moe.post(chat, "hello?"), chat)
    team.until_read(team.moe.post(team.room, "hello"))
    assert (team.said(chat), team.said(), ops.asked) == (["Ask IT for access."], [], [])
    team.clock.advance(24 * 3600)
    assert team.ask(team.moe, "and now?", chat).text == "Ask IT for access."


def test_groups_admit_and_a_removed_approver_cannot_approve_from_that_moment(team, ops):
    staff, admins = team.group("staff", team.bob), team.group("R&D + IT", team.alice)
    team.start(quiet(ops), users=[f"group:{staff}"], approvers=[f"group:{admins}"])
    team.moe.post(team.room, "not in a group")
    proposal = team.ask(team.bob, "restart web-1")
    assert proposal.parameters["mention-user1"]["id"] == team.alice.id
    team.stage.nextcloud.remove_from_group(admins, team.alice)
    team.until_read(team.alice.post(team.room, "go 1"))
    assert (team.stage.state_of(1), ops.asked) == ("pending", [])
    team.stage.nextcloud.add_to_group(admins, team.alice)
    team.alice.post(team.room, "go 1")
    assert team.row(lambda row: row.text == DONE)


@pytest.mark.parametrize(("said", "answer"), [("pending", "- Restart"), ("yes", "That did not count.")])
def test_an_approver_by_a_group_is_known_as_one_after_a_restart(sim_team, ops, said, answer):
    team = sim_team
    team.start(quiet(ops), users="everyone", approvers=[f"group:{team.group('it', team.alice)}"])
    team.ask(team.bob, "restart web-1")
    team.rest()
    team.stage.bridge.stop()
    team.start()
    assert team.ask(team.alice, said).text.startswith(answer)


def test_an_approver_who_leaves_the_group_during_the_check_runs_nothing(sim_team, ops, gate):
    team, ops.check = sim_team, lambda: gate.pass_through() or True
    admins = team.group("it", team.alice)
    team.start(quiet(ops), approvers=[f"group:{admins}"])
    team.ask(team.bob, "restart web-1")
    team.alice.post(team.room, "go 1")
    gate.wait()
    team.stage.nextcloud.remove_from_group(admins, team.alice)
    gate.open()
    assert team.row(lambda row: "no longer an approver" in row.text)
    assert ops.ran == []


def test_while_groups_cannot_be_read_nobody_is_admitted_and_nothing_is_lost(sim_team, ops):
    team = sim_team
    team.start(quiet(ops), users=[f"group:{team.group('staff', team.bob)}"])
    broken = team.stage.proxy.fail(Answer(500), method="PROPFIND", times=None)
    asked = team.bob.post(team.room, "hello")
    assert "groups" in team.stage.wait_for_health(lambda health: health.rooms["ops"].error)
    assert ops.asked == []
    broken.lift()
    assert team.answer_to(asked).text == "You said hello"


def test_a_request_in_private_is_approved_in_the_approvers_room(team, ops):
    team.match("direct")
    team.start(quiet(ops), approval_room="ops")
    chat = team.bob.direct_chat(team.bot)
    asked = team.bob.post(chat, "restart web-1")
    proposal = team.row(lambda row: "go 1" in row.text)
    assert f"Asked by {team.bob.id}." in proposal.text
    team.alice.react(team.room, proposal.id, "👍")
    assert team.row(lambda row: row.text == DONE, room=chat, person=team.bob).parent_id == asked.id
    referral = "I have asked for approval in ops: Restart the web container for web-1"
    assert team.said(chat, team.bob) == [referral, DONE]
    [shown] = team.said()
    assert not any(private in shown for private in ("it is down", "Restarted"))


def test_an_approver_who_asks_in_private_decides_there(sim_team, ops):
    team = sim_team
    team.match("direct")
    team.start(quiet(ops), approval_room="ops")
    assert "go 1" in team.ask(team.alice, "restart web-1", team.alice.direct_chat(team.bot)).text
    assert team.said() == []


@pytest.mark.parametrize("settings", [{}, {"approval_room": "ops"}])
def test_if_nobody_could_approve_the_asker_is_told(sim_team, ops, settings):
    team = sim_team
    team.match("direct")
    team.start(quiet(ops), **settings)
    team.moe.remove(team.room, team.alice)
    assert team.ask(team.bob, "restart web-1", team.bob.direct_chat(team.bot)).text.endswith(
        "Tell your admin."
    )


def test_pending_lists_only_what_the_sender_may_see_there(sim_team, ops):
    team = sim_team
    team.match("direct")
    team.start(quiet(ops))
    bobs, alices = team.bob.direct_chat(team.bot), team.alice.direct_chat(team.bot)
    assert team.ask(team.bob, "pending").text == "Nothing is waiting for a decision."
    team.ask(team.bob, "restart secret-1", bobs)
    shared = team.ask(team.bob, "restart web-1")
    for person, room in [(team.alice, alices), (team.alice, team.room), (team.bob, team.room)]:
        [line] = team.ask(person, "pending", room).text.splitlines()
        assert line.startswith("- Restart the web container for web-1 ([proposal 2](")
        assert line.endswith(f"#message_{shared.id}))")
    assert "secret-1" in team.ask(team.bob, "pending", bobs).text


def test_pending_lists_what_the_sender_asked_for_over_the_api_but_only_in_private(sim_team, ops, phone_of):
    team = sim_team
    team.match("direct")
    team.start(quiet(ops))
    phone_of(team.alice)
    phone_of(team.bob).ask("ops", "restart web-1")
    assert "web-1" in team.ask(team.bob, "pending", team.bob.direct_chat(team.bot)).text
    assert team.ask(team.bob, "pending").text == "Nothing is waiting for a decision."


def test_people_are_called_by_their_display_names_and_an_asker_cannot_hide_behind_one(team, ops):
    asker = team.stage.nextcloud.create_user(f"ldap-{team.bob.id}", "The *Boss*")
    approver = team.person("dana", team.room)
    team.match("direct")
    team.start(quiet(ops), users=[asker.id], approvers=[approver.id], approval_room="ops")
    asker.post(asker.direct_chat(team.bot), "restart web-1")
    proposal = team.row(lambda row: "go 1" in row.text)
    assert rf"Asked by The \*Boss\* ({asker.id})." in proposal.text
    approver.react(team.room, proposal.id, "👎")
    assert team.ending_of(proposal) == "🚫 Not run: Dana denied it."


def test_someone_who_stops_work_is_called_by_their_display_name(team, ops):
    ops.actions["restart"].run = lambda self, context: context.stopping.wait(30) and 1 / 0
    dana = team.person("dana", team.room)
    team.start(quiet(ops), approvers=[dana.id])
    first = team.ask(dana, "restart web-1")
    dana.post(team.room, "stop")
    assert team.ending_of(first) == "🚫 Withdrawn: Dana called it off."
    team.ask(dana, "restart web-2")
    dana.post(team.room, "go 2")
    team.stage.wait_for_store(lambda store: store.proposals.get(2).state == "running")
    dana.post(team.room, "stop 2")
    assert team.row(lambda row: "it was stopped part way by Dana," in row.text)
