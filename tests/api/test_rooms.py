"""Where the API meets Talk."""

import hashlib
import hmac
import json
from contextlib import ExitStack

import httpx
import pytest

from talkbridge.store.keys import SCOPES
from talkbridge.testing.phone import Phone
from tests.support.doubles.proxy import Answer
from tests.support.ops import DONE
from tests.support.phones import propose, said
from tests.support.saying import saying


@pytest.fixture
def start(ops):
    """Starts a harness's bridge with the API, and returns alice's phone."""

    def start(harness):
        harness.config["api"] = {"listen": "127.0.0.1:0"}
        harness.start(ops.agent)
        with harness.store() as store:
            key = store.keys.create("phone", harness.alice.id, SCOPES)
        return phones.enter_context(Phone(harness.api_url, key, now=harness.clock.now))

    with ExitStack() as phones:
        yield start


def propose_in_room(harness, phone, text="restart web-1"):
    """The message that shows the proposal in the room, and the phone's approval."""
    asked = harness.bob.post(harness.room, text)
    harness.wait_for_message("I proposed it.", after=asked.id)
    harness.wait_for_store(lambda store: not store.posts.counts()["waiting"])
    shown = next(message for message in harness.bot_messages() if "health check failing" in message.text)
    return shown, phone.attention()[-1]


def test_a_proposal_made_in_a_room_is_approved_on_the_phone_and_closed_in_the_room(harness, start, ops):
    phone = start(harness)
    shown, approval = propose_in_room(harness, phone)
    assert "task_id" not in approval
    assert said(phone.decide(approval)) == (200, DONE)
    harness.wait_for_message(f"{approval['number']}: ", after=shown.id)
    assert ops.ran == ["web-1"]


def test_two_gos_and_the_phone_together_run_it_once(harness, start, ops, meanwhile):
    phone = start(harness)
    _, other = propose_in_room(harness, phone, "restart web-1")
    _, approval = propose_in_room(harness, phone, "restart web-2")
    racing = [meanwhile(harness.alice.post, harness.room, f"go {approval['number']}") for _ in range(2)]
    racing.append(meanwhile(phone.decide, approval))
    assert [future.result() for future in racing][-1].status_code in (200, 409)
    harness.wait_until_caught_up()
    assert (ops.ran, phone.attention()) == (["web-2"], [other])


def test_a_claimed_user_needs_face_id_and_cannot_go_round_it_in_the_room(harness, start, ops):
    phone = start(harness)
    phone.connect()
    card, approval = propose_in_room(harness, phone, "wipe web-1")
    go = harness.alice.post(harness.room, f"go {approval['number']} wipe it", reply_to=card.id)
    assert saying("refusal.face_id") in harness.wait_for_message("Not run", after=go.id).text
    assert (phone.decide(approval, method="face_id").status_code, ops.ran) == (200, ["web-1"])


def test_someone_who_has_left_the_room_neither_sees_nor_decides_its_proposals(harness, start, ops):
    phone = start(harness)
    _, approval = propose_in_room(harness, phone)
    harness.moe.remove(harness.room, harness.alice)
    assert phone.attention() == []
    for decision in ("approve", "deny"):
        assert said(phone.decide(approval, decision)) == (409, saying("api_refusal.not_in_room"))
    assert ops.ran == []


@pytest.mark.simulator
def test_a_room_that_narrows_its_approvers_binds_the_phone_too(harness, start, ops):
    phone = start(harness)
    _, approval = propose_in_room(harness, phone)
    harness.config["rooms"]["ops"]["approvers"] = []
    harness.reload()
    assert (phone.attention(), phone.decide(approval).status_code, ops.ran) == ([], 409, [])


def test_a_proposal_that_was_tampered_with_in_its_room_is_not_approved(harness, start, ops):
    phone = start(harness)
    shown, approval = propose_in_room(harness, phone)
    harness.moe.edit(harness.room, shown.id, shown.text.replace("web-1", "test-1"))
    response = phone.decide(approval)
    assert (response.status_code, response.json()["state"], ops.ran) == (409, "expired", [])


@pytest.mark.simulator
def test_while_talk_is_down_a_rooms_proposal_waits_and_the_rest_go_on(harness, start, ops):
    phone = start(harness)
    _, approval = propose_in_room(harness, phone)
    own = propose(phone, "restart web-2")
    rule = harness.proxy.fail(Answer(503), path="participants", times=None)
    assert phone.attention() == [own]
    assert said(phone.decide(approval)) == (409, saying("api_refusal.talk_unreachable"))
    assert (phone.decide(own).status_code, ops.ran) == (200, ["web-2"])
    rule.lift()
    assert phone.decide(approval).status_code == 200


@pytest.mark.simulator
def test_a_webhook_with_a_room_posts_there_and_an_ask_does_not(harness, start):
    webhook = {"kind": "capture", "agent": "ops", "user": harness.bob.id, "room": "ops", "secret": "s"}
    harness.config["webhooks"] = {"notes": webhook}
    phone = start(harness)
    propose(phone, "restart web-2")
    phone.capture("notes", "s", "restart web-1")
    harness.wait_for_message("Done: I proposed it.")
    harness.wait_for_message("2: restart the web container for web-1")
    assert len(harness.bot_messages()) == 2


@pytest.mark.simulator
def test_only_a_wake_up_that_talk_signed_is_taken(harness, start):
    harness.config["nextcloud"]["wake_secret"] = secret = "s" * 40
    url, body = start(harness).url + "/talk/wake", json.dumps({"target": {"id": harness.room}}).encode()

    def wake(key):
        signature = hmac.new(key.encode(), b"random" + body, hashlib.sha256).hexdigest()
        headers = {"X-Nextcloud-Talk-Random": "random", "X-Nextcloud-Talk-Signature": signature}
        status = httpx.post(url, content=body, headers=headers, trust_env=False).status_code
        return status, harness.bridge.call(lambda bridge: bridge.health().wakeups)

    assert [wake("other"), wake(secret)] == [(401, False), (200, True)]


@pytest.mark.simulator
def test_health_and_metrics_follow_the_rooms_and_name_nothing(harness, start):
    phone = start(harness)
    propose(phone)
    assert phone.fetch(f"{phone.url}/health").status_code == 200
    harness.moe.remove(harness.room, harness.bot)
    harness.bridge.wait_until(lambda bridge: not bridge.health().healthy or harness.clock.advance(1))
    health, metrics = phone.fetch(f"{phone.url}/health"), phone.fetch(f"{phone.url}/metrics").text
    assert (health.status_code, health.json()) == (503, {"healthy": False})
    assert {
        "talkbridge_healthy 0.0",
        "talkbridge_rooms 1.0",
        "talkbridge_proposals_open 1.0",
        'talkbridge_proposal_changes_total{state="pending"} 1.0',
        'talkbridge_task_seconds_count{channel="api",state="completed"} 1.0',
    } <= set(metrics.splitlines())
    assert not any(private in metrics for private in (harness.room, harness.alice.id, "ops", "web-1"))
