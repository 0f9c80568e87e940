"""A key or a webhook lasts only as long as its user's account, and one account is one person."""

import httpx
import pytest

from talkbridge.store.keys import SCOPES
from talkbridge.testing import Phone
from tests.support.doubles.proxy import Answer
from tests.support.ops import recording
from tests.support.phones import propose, said
from tests.support.saying import saying

SECRET = "a-long-secret-for-the-test"


def open_api(harness):
    """Returns what makes a phone, with a new key, for a user id."""
    harness.config["api"] = {"listen": "127.0.0.1:0"}

    def phone_for(user):
        with harness.store() as store:
            key = store.keys.create(f"key-{len(store.keys.all())}", user, SCOPES)
        return harness.enter_context(Phone(harness.api_url, key, now=harness.clock.now))

    return phone_for


@pytest.fixture
def phone_for(harness):
    return open_api(harness)


def add_webhook(harness, user, secret=SECRET):
    harness.config["webhooks"] = {
        "notes": {"kind": "capture", "agent": "ops", "user": user, "secret": secret}
    }


def capture(harness, name, secret=SECRET):
    url, body = f"{harness.api_url}/webhooks/notes", {"capture_id": name, "text": name}
    return httpx.post(url, json=body, headers={"X-Snag-Secret": secret}, trust_env=False).status_code


def history(request):
    return f"{request.user} after {[turn.text for turn in request.history]}"


def test_a_disabled_account_can_do_nothing_until_it_is_enabled(harness, phone_for, ops):
    add_webhook(harness, harness.alice.id)
    harness.start(ops.agent)
    phone = phone_for(harness.alice.id)
    approval = propose(phone)
    harness.nextcloud.set_enabled(harness.alice, False)
    harness.clock.advance(60)
    answers = [
        phone.ask("ops", "hi"),
        phone.decide(approval),
        phone.send("GET", "chats"),
        phone.send("GET", "attention"),
    ]
    assert ([answer.status_code for answer in answers], capture(harness, "one")) == ([401] * 4, 401)
    assert ops.ran == []
    harness.nextcloud.set_enabled(harness.alice, True)
    harness.clock.advance(60)
    assert (phone.decide(approval).status_code, capture(harness, "two")) == (200, 202)


@pytest.mark.parametrize("ending", ["disabled", "replaced"])
@pytest.mark.chat_style
def test_an_earlier_approval_stops_counting(harness, ops, ending):
    carol = harness.add_person("carol", harness.room)
    ops.actions["restart"].quorum = 2
    harness.start(ops.agent, approvers=[harness.alice.id, carol.id])
    harness.bob.post(harness.room, "restart web-1")
    harness.wait_for_row(lambda row: "go 1" in row.text)
    assert saying("quorum.still_needed", count=1) in harness.ask(carol, "go 1").text
    if ending == "disabled":
        harness.nextcloud.set_enabled(carol, False)
    else:
        harness.nextcloud.delete_user(carol)
        harness.nextcloud.create_user(carol.id)
    harness.clock.advance(60)
    assert saying("quorum.still_needed", count=1) in harness.ask(harness.alice, "go 1").text
    assert ops.ran == []


def test_a_waiting_task_of_a_disabled_account_is_not_run(harness, phone_for, gate):
    asked = []
    harness.start(recording(asked, gate.then_return(None)), concurrency=1)
    phone_for(harness.alice.id).dispatch("ops", "first")
    gate.wait()
    phone_for(harness.bob.id).dispatch("ops", "second")
    harness.nextcloud.set_enabled(harness.bob, False)
    harness.clock.advance(60)
    gate.open()
    harness.wait_for_store(lambda store: store.tasks.get(2).state == "failed")
    assert [request.text for request in asked] == ["first"]


@pytest.mark.simulator
def test_no_push_tells_of_a_disabled_accounts_work(harness, ops, gate):
    phone_for = open_api(harness)
    harness.config["api"]["ntfy_url"] = f"{harness.proxy.url}/topic"
    harness.proxy.fail(Answer(200), path="/topic", body=saying("ntfy.proposed"), times=None)
    harness.config["agents"]["slow"] = {"handler": "given:given", "users": [harness.bob.id]}
    harness.agents["slow"] = lambda request: gate.pass_through()
    harness.start(ops.agent)
    phone_for(harness.bob.id).dispatch("slow", "think")
    gate.wait()
    harness.nextcloud.set_enabled(harness.bob, False)
    harness.clock.advance(60)
    gate.open()
    harness.wait_for_store(lambda store: store.tasks.get(1).ended_at)
    propose(phone_for(harness.alice.id))
    pushes = harness.bridge.wait_until(
        lambda _: [c for c in harness.proxy.calls if "/topic" in c.path and c.status]
    )
    assert pushes[0].status == 200


@pytest.mark.simulator
def test_while_nextcloud_is_down_each_key_stays_as_it_was_last_seen(harness):
    phone_for = open_api(harness)
    harness.start(history)
    alice, bob = phone_for(harness.alice.id), phone_for(harness.bob.id)
    harness.nextcloud.set_enabled(harness.bob, False)
    harness.clock.advance(60)
    assert [phone.ask("ops", "hi").status_code for phone in (alice, bob)] == [200, 401]
    harness.bridge.kill()
    harness.proxy.fail(Answer(503), times=None)
    harness.start()
    alice.url = bob.url = harness.api_url
    assert [phone.ask("ops", "hi").status_code for phone in (alice, bob)] == [200, 401]


@pytest.mark.simulator
def test_an_account_that_only_seems_to_be_missing_loses_nothing(harness):
    phone_for = open_api(harness)
    harness.start(history)
    phone = phone_for(harness.alice.id)
    phone.ask("ops", "first")
    paths = [f"{place}/{harness.alice.id}" for place in ("principals/users", "avatar")]
    faults = [harness.proxy.fail(Answer(404), path=path, times=None) for path in paths]
    harness.clock.advance(60)
    assert phone.ask("ops", "hi").status_code == 401
    for fault in faults:
        fault.lift()
    harness.clock.advance(60)
    assert "first" in phone.ask("ops", "again").json()["answer"]["text"]


def test_a_key_whose_user_never_had_an_account_works(harness, phone_for):
    harness.start(history, users=["nightly-script"])
    assert phone_for("nightly-script").ask("ops", "hi").json()["answer"]["text"] == "nightly-script after []"


@pytest.mark.chat_style
@pytest.mark.simulator
def test_a_talk_message_costs_no_look_up(harness):
    harness.start(history)
    for text in ("one", "two", "three"):
        harness.ask(harness.bob, text)
        harness.clock.advance(120)
    # Only the first message has bob's language read, from the same address as his groups.
    assert [harness.simulator.request_count(kind=kind) for kind in ("avatar", "groups")] == [0, 1]


@pytest.mark.parametrize("seen_missing", [True, False])
def test_a_newcomer_with_a_deleted_id_gets_nothing_over_the_api(harness, phone_for, ops, seen_missing):
    user = harness.alice.id
    add_webhook(harness, user)
    harness.start(ops.agent)
    old = phone_for(user)
    old.register()
    approval = propose(old, "restart secret-host")
    harness.bridge.kill()
    harness.nextcloud.delete_user(harness.alice)
    if seen_missing:
        harness.start()
        harness.wait_for_store(lambda store: not store.keys.live())
        harness.bridge.kill()
    harness.nextcloud.create_user(user)
    harness.start()
    old.url = harness.api_url
    assert (old.ask("ops", "hi").status_code, capture(harness, "one")) == (401, 401)
    new = phone_for(user)
    assert (new.get("chats"), new.attention()) == ({"chats": []}, [])
    assert new.send("GET", f"tasks/{approval['task_id']}").status_code == 404
    assert harness.proposal_state(1) == "withdrawn"
    assert new.register().json()["device"]["status"] == "active"
    add_webhook(harness, user, secret=SECRET + "2")
    assert harness.reload()
    assert capture(harness, "two", SECRET + "2") == 202


@pytest.mark.simulator
def test_a_newcomers_key_outlasts_a_deletion_that_is_found_later(harness):
    phone_for = open_api(harness)
    harness.start(history)
    old = phone_for(harness.bob.id)
    old.ask("ops", "first")
    harness.bridge.kill()
    harness.nextcloud.delete_user(harness.bob)
    harness.nextcloud.create_user(harness.bob.id)
    harness.clock.advance(5)
    new = phone_for(harness.bob.id)
    harness.start()
    new.url = old.url = harness.api_url
    assert [phone.ask("ops", "hi").status_code for phone in (new, old)] == [200, 401]


@pytest.mark.parametrize("away", [True, False])
@pytest.mark.chat_style
def test_a_newcomer_with_a_deleted_id_gets_no_history_in_a_room(harness, away):
    harness.start(history)
    harness.ask(harness.bob, "my password is swordfish")
    if away:
        harness.bridge.kill()
    harness.nextcloud.delete_user(harness.bob)
    newcomer = harness.nextcloud.create_user(harness.bob.id)
    harness.moe.add(harness.room, newcomer)
    if away:
        harness.start()
    assert harness.ask(newcomer, "hello").text == f"{newcomer.id} after []"
    assert "hello" in harness.ask(newcomer, "again").text
    with harness.store() as store:
        assert store.tasks.get(1).text == ""


@pytest.mark.slow
@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.chat_style
@pytest.mark.simulator
def test_a_backlog_in_many_rooms_shares_its_checks_and_a_later_newcomer_is_still_found(harness, is_deleted):
    rooms = [harness.add_room(f"room-{n}", style="chat") for n in range(8)]
    harness.start(history)
    for room in rooms:
        harness.ask(harness.bob, "swordfish", room)
    harness.bridge.kill()
    *busy, quiet = rooms
    backlog, before = [harness.bob.post(room, "hello") for room in busy], len(harness.proxy.calls)
    harness.start()
    for room, request in zip(busy, backlog, strict=True):
        assert "swordfish" in harness.answer_to(request, room=room).text
    assert sum("includeLastKnown=1" in call.path for call in harness.proxy.calls[before:]) <= 2
    asker = harness.bob
    if is_deleted:
        harness.nextcloud.delete_user(asker)
        harness.moe.add(quiet, asker := harness.nextcloud.create_user(asker.id))
    assert ("swordfish" in harness.ask(asker, "hello", quiet).text) != is_deleted


@pytest.mark.chat_style
def test_a_deleted_accounts_running_task_is_stopped_and_erased_with_no_newcomer(harness, gate):
    harness.start(gate.before(lambda request: request.text))
    harness.bob.post(harness.room, "swordfish")
    gate.wait()
    harness.nextcloud.delete_user(harness.bob)
    harness.wait_for_store(lambda store: store.tasks.get(1).erased)
    gate.open()
    assert "swordfish" not in " ".join(harness.bot_texts())
    with harness.store() as store:
        assert (store.tasks.get(1).state, store.tasks.get(1).text) == ("stopped", "")
    assert harness.ask(harness.alice, "hello").text == "hello"


@pytest.mark.chat_style
def test_leaving_a_room_and_coming_back_keeps_the_history(harness):
    harness.start(history)
    harness.ask(harness.bob, "first")
    harness.moe.remove(harness.room, harness.bob)
    harness.moe.add(harness.room, harness.bob)
    assert "first" in harness.ask(harness.bob, "again").text


def test_two_spellings_of_an_account_are_one_approver(harness, phone_for, ops):
    ops.actions["restart"].quorum = 2
    group = harness.nextcloud.create_group(f"it-{harness.alice.id}", harness.alice, harness.moe)
    harness.start(ops.agent, approvers=[f"group:{group}"])
    phone_for(harness.moe.id)
    lower, upper = phone_for(harness.alice.id), phone_for(harness.alice.id.upper())
    approval = propose(upper)
    counted = saying("api_speech.counted", needed=saying("quorum.still_needed", count=1))
    assert said(upper.decide(approval)) == (409, counted)
    assert (said(lower.decide(approval)), ops.ran) == ((409, saying("refusal.again")), [])
    assert lower.task(approval["task_id"])["state"] == "needs_approval"


def test_a_list_admits_an_account_in_any_case_and_the_agent_gets_nextclouds(harness, phone_for):
    harness.start(history, users=[harness.bob.id.upper()])
    answer = phone_for(harness.bob.id.title()).ask("ops", "hi").json()["answer"]
    assert answer["text"] == f"{harness.bob.id} after []"


@pytest.mark.no_nextcloud
def test_two_spellings_are_one_person_without_nextcloud(harness, ops):
    alice = harness.start_with_phone(ops.agent)
    other = harness.phone("ALICE")
    assert [phone.register().json()["device"]["status"] for phone in (other, alice)] == ["active", "pending"]
    propose(other)
    [chat] = alice.get("chats")["chats"]
    assert alice.get(f"chats/{chat['id']}")["chat"] == chat


@pytest.mark.no_nextcloud
def test_a_webhook_that_goes_to_someone_else_shows_nothing_of_its_past(harness, ops):
    hook = {"kind": "command", "agent": "ops", "user": "alice", "secret": SECRET}
    harness.config["webhooks"] = {"do": hook}
    phone = harness.start_with_phone(ops.agent)
    call = phone.signed_command(SECRET, "restart web-1")
    first = phone.post_webhook("do", *call).json()["status_url"]
    hook["user"] = "bob"
    assert harness.reload()
    assert phone.fetch(first).status_code == 404
    assert phone.post_webhook("do", *call).json()["status_url"] != first


def test_a_capture_from_someone_who_has_left_the_group_is_refused_and_not_lost(harness, phone_for):
    group = harness.nextcloud.create_group(f"staff-{harness.bob.id}", harness.bob)
    add_webhook(harness, harness.bob.id)
    harness.start(history, users=[f"group:{group}"])
    assert capture(harness, "one") == 202
    harness.nextcloud.remove_from_group(group, harness.bob)
    harness.clock.advance(60)
    assert capture(harness, "two") == 401


@pytest.mark.simulator
def test_a_proxys_404_for_every_address_costs_nobody_their_key_or_their_group(harness):
    phone_for = open_api(harness)
    staff = harness.add_group("staff", harness.bob)
    harness.proxy.fail(Answer(403), "POST", "/v4/room", times=None)  # so no chat shows that bob still exists
    harness.start(history, users=[f"group:{staff}"])
    phone = phone_for(harness.bob.id)
    assert phone.ask("ops", "first").status_code == 200
    faults = [harness.proxy.fail(Answer(404), path=part, times=None) for part in ("principals", "avatar")]
    harness.clock.advance(600)
    assert phone.ask("ops", "hi").status_code == 503
    for fault in faults:
        fault.lift()
    harness.clock.advance(60)
    assert "first" in phone.ask("ops", "again").json()["answer"]["text"]
