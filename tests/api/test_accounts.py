"""A key or a webhook lasts only as long as its user's account, and one account is one person."""

import httpx
import pytest

from talkbridge.store.keys import SCOPES
from talkbridge.testing import Phone
from tests.support.desk import propose, said
from tests.support.doubles.proxy import Answer

SECRET = "a-long-secret-for-the-test"


def open_api(stage):
    """Returns what makes a phone, with a new key, for a user id."""
    stage.config["api"] = {"listen": "127.0.0.1:0"}

    def phone_for(user):
        with stage.store() as store:
            key = store.keys.create(f"key-{len(store.keys.all())}", user, SCOPES)
        return stage.enter_context(Phone(stage.bridge.bridge.api.url, key, now=stage.clock.now))

    return phone_for


@pytest.fixture
def phone_for(stage):
    return open_api(stage)


def add_webhook(stage, user, secret=SECRET):
    stage.config["webhooks"] = {"notes": {"kind": "capture", "agent": "ops", "user": user, "secret": secret}}


def capture(stage, name, secret=SECRET):
    url, body = f"{stage.bridge.bridge.api.url}/webhooks/notes", {"capture_id": name, "text": name}
    return httpx.post(url, json=body, headers={"X-Snag-Secret": secret}, trust_env=False).status_code


def history(request):
    return f"{request.user} after {[turn.text for turn in request.history]}"


def test_a_disabled_account_can_do_nothing_until_it_is_enabled(stage, phone_for, ops):
    add_webhook(stage, stage.alice.id)
    stage.start(ops.agent)
    phone = phone_for(stage.alice.id)
    approval = propose(phone)
    stage.nextcloud.set_enabled(stage.alice, False)
    stage.clock.advance(60)
    answers = [
        phone.ask("ops", "hi"),
        phone.decide(approval),
        phone.send("GET", "chats"),
        phone.send("GET", "attention"),
    ]
    assert ([answer.status_code for answer in answers], capture(stage, "one")) == ([401] * 4, 401)
    assert ops.ran == []
    stage.nextcloud.set_enabled(stage.alice, True)
    stage.clock.advance(60)
    assert (phone.decide(approval).status_code, capture(stage, "two")) == (200, 202)


@pytest.mark.parametrize("ending", ["disabled", "replaced"])
def test_an_earlier_approval_stops_counting(team, ops, ending):
    carol = team.person("carol", team.room)
    ops.actions["restart"].quorum = 2
    team.start(ops.agent, approvers=[team.alice.id, carol.id])
    team.bob.post(team.room, "restart web-1")
    team.row(lambda row: "go 1" in row.text)
    assert "one more" in team.ask(carol, "go 1").text
    if ending == "disabled":
        team.stage.nextcloud.set_enabled(carol, False)
    else:
        team.stage.nextcloud.delete_user(carol)
        team.stage.nextcloud.create_user(carol.id)
    team.clock.advance(60)
    assert "one more" in team.ask(team.alice, "go 1").text
    assert ops.ran == []


def test_a_waiting_task_of_a_disabled_account_is_not_run(stage, phone_for, gate):
    asked = []
    stage.start(lambda request: asked.append(request.text) or gate.pass_through(), concurrency=1)
    phone_for(stage.alice.id).dispatch("ops", "first")
    gate.wait()
    phone_for(stage.bob.id).dispatch("ops", "second")
    stage.nextcloud.set_enabled(stage.bob, False)
    stage.clock.advance(60)
    gate.open()
    stage.wait_for_store(lambda store: store.tasks.get(2).state == "failed")
    assert asked == ["first"]


def test_no_push_tells_of_a_disabled_accounts_work(sim, ops, gate):
    phone_for = open_api(sim)
    sim.config["api"]["ntfy_url"] = f"{sim.proxy.url}/topic"
    sim.proxy.fail(Answer(200), path="/topic", body="An approval is waiting.", times=None)
    sim.config["agents"]["slow"] = {"handler": "given:given", "users": [sim.bob.id]}
    sim.agents["slow"] = lambda request: gate.pass_through()
    sim.start(ops.agent)
    phone_for(sim.bob.id).dispatch("slow", "think")
    gate.wait()
    sim.nextcloud.set_enabled(sim.bob, False)
    sim.clock.advance(60)
    gate.open()
    sim.wait_for_store(lambda store: store.tasks.get(1).ended_at)
    propose(phone_for(sim.alice.id))
    pushes = sim.bridge.wait_until(lambda _: [c for c in sim.proxy.calls if "/topic" in c.path and c.status])
    assert pushes[0].status == 200


def test_while_nextcloud_is_down_each_key_stays_as_it_was_last_seen(sim):
    phone_for = open_api(sim)
    sim.start(history)
    alice, bob = phone_for(sim.alice.id), phone_for(sim.bob.id)
    sim.nextcloud.set_enabled(sim.bob, False)
    sim.clock.advance(60)
    assert [phone.ask("ops", "hi").status_code for phone in (alice, bob)] == [200, 401]
    sim.bridge.kill()
    sim.proxy.fail(Answer(503), times=None)
    sim.start()
    alice.url = bob.url = sim.bridge.bridge.api.url
    assert [phone.ask("ops", "hi").status_code for phone in (alice, bob)] == [200, 401]


def test_an_account_that_only_seems_to_be_missing_loses_nothing(sim):
    phone_for = open_api(sim)
    sim.start(history)
    phone = phone_for(sim.alice.id)
    phone.ask("ops", "first")
    faults = [sim.proxy.fail(Answer(404), path=part, times=None) for part in ("principals", "avatar")]
    sim.clock.advance(60)
    assert phone.ask("ops", "hi").status_code == 401
    for fault in faults:
        fault.lift()
    sim.clock.advance(60)
    assert "first" in phone.ask("ops", "again").json()["answer"]["text"]


def test_a_key_whose_user_never_had_an_account_works(stage, phone_for):
    stage.start(history, users=["nightly-script"])
    assert phone_for("nightly-script").ask("ops", "hi").json()["answer"]["text"] == "nightly-script after []"


def test_a_talk_message_costs_no_look_up(sim_team):
    sim_team.start(history)
    for text in ("one", "two"):
        sim_team.ask(sim_team.bob, text)
        sim_team.clock.advance(120)
    assert [sim_team.stage.simulator.request_count(kind=kind) for kind in ("avatar", "groups")] == [0, 0]


@pytest.mark.parametrize("seen_missing", [True, False])
def test_a_newcomer_with_a_deleted_id_gets_nothing_over_the_api(stage, phone_for, ops, seen_missing):
    user = stage.alice.id
    add_webhook(stage, user)
    stage.start(ops.agent)
    old = phone_for(user)
    old.register()
    approval = propose(old, "restart secret-host")
    stage.bridge.kill()
    stage.nextcloud.delete_user(stage.alice)
    if seen_missing:
        stage.start()
        stage.wait_for_store(lambda store: not store.keys.live())
        stage.bridge.kill()
    stage.nextcloud.create_user(user)
    stage.start()
    old.url = stage.bridge.bridge.api.url
    assert (old.ask("ops", "hi").status_code, capture(stage, "one")) == (401, 401)
    new = phone_for(user)
    assert (new.get("chats"), new.attention()) == ({"chats": []}, [])
    assert new.send("GET", f"tasks/{approval['task_id']}").status_code == 404
    assert stage.state_of(1) == "withdrawn"
    assert new.register().json()["device"]["status"] == "active"
    add_webhook(stage, user, secret=SECRET + "2")
    assert stage.reload()
    assert capture(stage, "two", SECRET + "2") == 202


def test_a_newcomers_key_outlasts_a_deletion_that_is_found_later(sim):
    phone_for = open_api(sim)
    sim.start(history)
    old = phone_for(sim.bob.id)
    old.ask("ops", "first")
    sim.bridge.kill()
    sim.nextcloud.delete_user(sim.bob)
    sim.nextcloud.create_user(sim.bob.id)
    sim.clock.advance(5)
    new = phone_for(sim.bob.id)
    sim.start()
    new.url = old.url = sim.bridge.bridge.api.url
    assert [phone.ask("ops", "hi").status_code for phone in (new, old)] == [200, 401]


@pytest.mark.parametrize("away", [True, False])
def test_a_newcomer_with_a_deleted_id_gets_no_history_in_a_room(team, away):
    team.start(history)
    team.ask(team.bob, "my password is swordfish")
    if away:
        team.stage.bridge.kill()
    team.stage.nextcloud.delete_user(team.bob)
    newcomer = team.stage.nextcloud.create_user(team.bob.id)
    team.moe.add(team.room, newcomer)
    if away:
        team.start()
    assert team.ask(newcomer, "hello").text == f"{newcomer.id} after []"
    assert "hello" in team.ask(newcomer, "again").text
    with team.stage.store() as store:
        assert store.tasks.get(1).text == ""


def test_a_deleted_accounts_running_task_is_stopped_and_erased_with_no_newcomer(team, gate):
    team.start(lambda request: gate.pass_through() or request.text)
    team.bob.post(team.room, "swordfish")
    gate.wait()
    team.stage.nextcloud.delete_user(team.bob)
    team.stage.wait_for_store(lambda store: store.tasks.get(1).erased)
    gate.open()
    assert "swordfish" not in " ".join(team.said())
    with team.stage.store() as store:
        assert (store.tasks.get(1).state, store.tasks.get(1).text) == ("stopped", "")
    assert team.ask(team.alice, "hello").text == "hello"


def test_leaving_a_room_and_coming_back_keeps_the_history(team):
    team.start(history)
    team.ask(team.bob, "first")
    team.moe.remove(team.room, team.bob)
    team.moe.add(team.room, team.bob)
    assert "first" in team.ask(team.bob, "again").text


def test_two_spellings_of_an_account_are_one_approver(stage, phone_for, ops):
    ops.actions["restart"].quorum = 2
    group = stage.nextcloud.create_group(f"it-{stage.alice.id}", stage.alice, stage.moe)
    stage.start(ops.agent, approvers=[f"group:{group}"])
    phone_for(stage.moe.id)
    lower, upper = phone_for(stage.alice.id), phone_for(stage.alice.id.upper())
    approval = propose(upper)
    assert said(upper.decide(approval)) == (409, "Counted. It needs one more approver.")
    assert (said(lower.decide(approval)), ops.ran) == ((409, "You have already approved that one."), [])
    assert lower.task(approval["task_id"])["state"] == "needs_approval"


def test_a_list_admits_an_account_in_any_case_and_the_agent_gets_nextclouds(stage, phone_for):
    stage.start(history, users=[stage.bob.id.upper()])
    answer = phone_for(stage.bob.id.title()).ask("ops", "hi").json()["answer"]
    assert answer["text"] == f"{stage.bob.id} after []"


def test_two_spellings_are_one_person_without_nextcloud(desk, ops):
    alice = desk.start(ops.agent)
    other = desk.phone("ALICE")
    assert [phone.register().json()["device"]["status"] for phone in (other, alice)] == ["active", "pending"]
    propose(other)
    [chat] = alice.get("chats")["chats"]
    assert alice.get(f"chats/{chat['id']}")["chat"] == chat


def test_a_webhook_that_goes_to_someone_else_shows_nothing_of_its_past(desk, ops):
    hook = {"kind": "command", "agent": "ops", "user": "alice", "secret": SECRET}
    desk.config["webhooks"] = {"do": hook}
    phone = desk.start(ops.agent)
    call = phone.signed_command(SECRET, "restart web-1")
    first = phone.post_webhook("do", *call).json()["status_url"]
    hook["user"] = "bob"
    desk.reload()
    assert phone.fetch(first).status_code == 404
    assert phone.post_webhook("do", *call).json()["status_url"] != first


def test_a_capture_from_someone_who_has_left_the_group_is_refused_and_not_lost(stage, phone_for):
    group = stage.nextcloud.create_group(f"staff-{stage.bob.id}", stage.bob)
    add_webhook(stage, stage.bob.id)
    stage.start(history, users=[f"group:{group}"])
    assert capture(stage, "one") == 202
    stage.nextcloud.remove_from_group(group, stage.bob)
    stage.clock.advance(60)
    assert capture(stage, "two") == 401
