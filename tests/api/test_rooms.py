"""Where the API meets Talk."""

import hashlib
import hmac
import json
from contextlib import ExitStack

import httpx
import pytest

from talkbridge.store.keys import SCOPES
from talkbridge.testing.phone import Phone
from tests.support.desk import propose, said
from tests.support.doubles.proxy import Answer


@pytest.fixture
def start(ops):
    """Starts a stage's bridge with the API, and returns alice's phone."""

    def start(stage):
        stage.config["api"] = {"listen": "127.0.0.1:0"}
        stage.start(ops.agent)
        with stage.store() as store:
            key = store.keys.create("phone", stage.alice.id, SCOPES)
        return phones.enter_context(Phone(stage.bridge.bridge.api.url, key, now=stage.clock.now))

    with ExitStack() as phones:
        yield start


def propose_in_room(stage, phone, text="restart web-1"):
    """The message that shows the proposal in the room, and the phone's approval."""
    asked = stage.bob.post(stage.room, text)
    stage.wait_for("I proposed it.", after=asked.id)
    stage.wait_for_store(lambda store: not store.posts.counts()["waiting"])
    shown = next(message for message in stage.said() if "health check failing" in message.text)
    return shown, phone.attention()[-1]


def test_a_proposal_made_in_a_room_is_approved_on_the_phone_and_closed_in_the_room(stage, start, ops):
    phone = start(stage)
    shown, approval = propose_in_room(stage, phone)
    assert "task_id" not in approval
    assert said(phone.decide(approval)) == (200, "Restarted web-1. Verified: health check green.")
    stage.wait_for(f"{approval['number']}: ", after=shown.id)
    assert ops.ran == ["web-1"]


def test_two_gos_and_the_phone_together_run_it_once(stage, start, ops, meanwhile):
    phone = start(stage)
    _, other = propose_in_room(stage, phone, "restart web-1")
    _, approval = propose_in_room(stage, phone, "restart web-2")
    racing = [meanwhile(stage.alice.post, stage.room, f"go {approval['number']}") for _ in range(2)]
    racing.append(meanwhile(phone.decide, approval))
    assert [future.result() for future in racing][-1].status_code in (200, 409)
    stage.settle()
    assert (ops.ran, phone.attention()) == (["web-2"], [other])


def test_a_claimed_user_needs_face_id_and_cannot_go_round_it_in_the_room(stage, start, ops):
    phone = start(stage)
    phone.connect()
    card, approval = propose_in_room(stage, phone, "wipe web-1")
    go = stage.alice.post(stage.room, f"go {approval['number']} wipe it", reply_to=card.id)
    assert "Face ID" in stage.wait_for("Not run", after=go.id).text
    assert (phone.decide(approval, method="face_id").status_code, ops.ran) == (200, ["web-1"])


def test_someone_who_has_left_the_room_neither_sees_nor_decides_its_proposals(stage, start, ops):
    phone = start(stage)
    _, approval = propose_in_room(stage, phone)
    stage.moe.remove(stage.room, stage.alice)
    assert phone.attention() == []
    for decision in ("approve", "deny"):
        assert said(phone.decide(approval, decision)) == (409, "You are not in that room.")
    assert ops.ran == []


def test_a_room_that_narrows_its_approvers_binds_the_phone_too(sim, start, ops):
    phone = start(sim)
    _, approval = propose_in_room(sim, phone)
    sim.config["rooms"]["ops"]["approvers"] = []
    sim.reload()
    assert (phone.attention(), phone.decide(approval).status_code, ops.ran) == ([], 409, [])


def test_a_proposal_that_was_tampered_with_in_its_room_is_not_approved(stage, start, ops):
    phone = start(stage)
    shown, approval = propose_in_room(stage, phone)
    stage.moe.edit(stage.room, shown.id, shown.text.replace("web-1", "test-1"))
    response = phone.decide(approval)
    assert (response.status_code, response.json()["state"], ops.ran) == (409, "expired", [])


def test_while_talk_is_down_a_rooms_proposal_waits_and_the_rest_go_on(sim, start, ops):
    phone = start(sim)
    _, approval = propose_in_room(sim, phone)
    own = propose(phone, "restart web-2")
    rule = sim.proxy.fail(Answer(503), path="participants", times=None)
    assert phone.attention() == [own]
    assert said(phone.decide(approval)) == (409, "Talk can't be reached to check that.")
    assert (phone.decide(own).status_code, ops.ran) == (200, ["web-2"])
    rule.lift()
    assert phone.decide(approval).status_code == 200


def test_a_webhook_with_a_room_posts_there_and_an_ask_does_not(sim, start):
    webhook = {"kind": "capture", "agent": "ops", "user": sim.bob.id, "room": "ops", "secret": "s"}
    sim.config["webhooks"] = {"notes": webhook}
    phone = start(sim)
    propose(phone, "restart web-2")
    phone.capture("notes", "s", "restart web-1")
    sim.wait_for("Done: I proposed it.")
    sim.wait_for("2: restart the web container for web-1")
    assert len(sim.said()) == 2


def test_only_a_wake_up_that_talk_signed_is_taken(sim, start):
    sim.config["nextcloud"]["wake_secret"] = secret = "s" * 40
    url, body = start(sim).url + "/talk/wake", json.dumps({"target": {"id": sim.room}}).encode()

    def wake(key):
        signature = hmac.new(key.encode(), b"random" + body, hashlib.sha256).hexdigest()
        headers = {"X-Nextcloud-Talk-Random": "random", "X-Nextcloud-Talk-Signature": signature}
        status = httpx.post(url, content=body, headers=headers, trust_env=False).status_code
        return status, sim.bridge.call(lambda bridge: bridge.health().wakeups)

    assert [wake("other"), wake(secret)] == [(401, False), (200, True)]


def test_health_and_metrics_follow_the_rooms_and_name_nothing(sim, start):
    phone = start(sim)
    propose(phone)
    assert phone.fetch(f"{phone.url}/health").status_code == 200
    sim.moe.remove(sim.room, sim.bot)
    sim.bridge.wait_until(lambda bridge: not bridge.health().healthy or sim.clock.advance(1))
    health, metrics = phone.fetch(f"{phone.url}/health"), phone.fetch(f"{phone.url}/metrics").text
    assert (health.status_code, health.json()) == (503, {"healthy": False})
    assert {
        "talkbridge_healthy 0.0",
        "talkbridge_rooms 1.0",
        "talkbridge_proposals_open 1.0",
        'talkbridge_proposal_changes_total{state="pending"} 1.0',
        'talkbridge_task_seconds_count{channel="api",state="completed"} 1.0',
    } <= set(metrics.splitlines())
    assert not any(private in metrics for private in (sim.room, sim.alice.id, "ops", "web-1"))
