from datetime import datetime

import pytest

from talkbridge import Action, Agent, Proposal
from talkbridge.api import speech
from talkbridge.common.clock import DAY
from tests.support.ops import DONE, TITLE
from tests.support.phones import propose, said
from tests.support.saying import not_run, saying

pytestmark = pytest.mark.no_nextcloud


class Book(Action):
    summary = "book a run"
    approval_class = "consequential"
    confirm_phrase = "book it"
    note: str

    def check(self):
        return True

    def run(self):
        return "Booked. " + "And more. " * 30


coach = Agent(lambda request: Proposal(Book(target="Thursday", note=request.text)), actions=[Book])


def test_attention_lists_an_approval_as_the_spec_shows_it(harness, ops):
    alice = harness.start_with_phone(ops.agent)
    task = alice.ask("ops", "restart web-1").json()["task"]
    prompt = saying("api_speech.prompt", agent="ops", title=TITLE) + " Health check failing for 10 minutes."
    [item] = alice.get("attention")["items"]
    assert item == {"type": "approval", "agent_id": "ops", "approval": task["approval"]}
    assert (
        task["approval"].items()
        >= {
            "task_id": task["id"],
            "action": "Restart",
            "target": "web-1",
            "class": "routine",
            "spoken_prompt": prompt,
            "car_allowed": True,
            "state": "pending",
        }.items()
    )
    expires_at = datetime.fromisoformat(task["approval"]["expires_at"]).timestamp()
    assert expires_at == pytest.approx(harness.clock.now() + DAY, abs=30)
    assert "task_id" not in harness.phone("carol").attention()[0]


def test_an_approve_runs_the_action_once_and_says_its_result(harness, ops, meanwhile):
    phone = harness.start_with_phone(ops.agent)
    approval, other = propose(phone), propose(phone, "restart web-2")
    phone.driving = True
    responses = [future.result() for future in [meanwhile(phone.decide, approval) for _ in range(4)]]
    decided = saying("refusal.decided")
    assert sorted(map(said, responses)) == [(200, DONE), *[(409, decided)] * 3]
    assert (ops.ran, phone.attention()) == (["web-1"], [other])


def test_a_held_approval_stays_listed_as_held_and_can_be_approved_later(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    approval = propose(phone)
    assert phone.decide(approval, "hold", heard=None).status_code == 200
    assert [each["state"] for each in harness.phone().attention()] == ["held"]
    assert ops.ran == []
    assert (phone.decide(approval).status_code, ops.ran) == (200, ["web-1"])


def test_any_decision_on_a_closed_approval_gets_409_with_its_state(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    closed = {state: propose(phone, f"restart {state}") for state in ("approved", "denied", "expired")}
    phone.decide(closed["approved"])
    phone.decide(closed["denied"], "deny")
    harness.clock.advance(DAY)
    assert phone.attention() == []
    for state, approval in closed.items():
        for decision in ("approve", "hold", "deny"):
            response = phone.decide(approval, decision)
            assert (response.status_code, response.json()["state"]) == (409, state)
            assert ("auth_nonce" in response.json()) == (decision == "approve")
    assert ops.ran == ["approved"]


def test_an_action_that_its_check_stops_is_said_not_to_have_run(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    ops.check = lambda: False
    body = phone.decide(propose(phone)).json()
    assert body["spoken"].startswith(not_run(saying("closure.check_failed")))
    assert (body["state"], ops.ran) == ("expired", [])


def test_a_slow_action_is_approved_with_nothing_to_say_and_its_task_tells_the_result(
    harness, ops, gate, meanwhile
):
    phone = harness.start_with_phone(ops.agent)
    ops.run, approval = gate.pass_through, propose(phone)
    deciding = meanwhile(phone.decide, approval)
    gate.wait()
    harness.clock.advance(15)
    assert said(deciding.result()) == (200, None)
    assert phone.task(approval["task_id"])["speech"]["step"] == saying("api_speech.running_action")
    gate.open()
    harness.wait_until_idle()
    assert phone.task(approval["task_id"])["speech"]["digest"][-1].startswith("Restarted web-1.")


def test_what_is_not_plainly_a_decision_changes_nothing(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    approval = propose(phone)
    bodies = [{"decision": word} for word in (None, True, "Approve", "yes", ["approve"])]
    for body in [*bodies, {}, {"decision": "approve", "context": {"driving": "no"}}]:
        assert phone.send("POST", f"approvals/{approval['id']}", body).status_code == 400
    for unknown in ("ap_1", "1", "ap_1_" + "0" * 32):
        assert phone.decide({"id": unknown}).status_code == 409
    assert (ops.ran, phone.attention()) == ([], [approval])


def test_a_consequential_approval_needs_its_phrase_and_the_result_is_25_words(harness):
    phone = harness.start_with_phone(coach)
    approval = propose(phone, "early")
    assert (approval["confirm_phrase"], approval["car_allowed"]) == ("book it", True)
    phone.driving = True
    for heard in ("approve", None, "don't book it"):
        assert said(phone.decide(approval, heard=heard)) == (409, saying("refusal.phrase"))
    assert len(phone.decide(approval, heard="Book it.").json()["spoken"].split()) == 25


@pytest.mark.parametrize(
    ("method", "status"),
    [("screen", 200), ("face_id", 200), ("code_word", 200), ("voice", 409), ("new", 409)],
)
def test_three_signed_methods_stand_in_for_the_phrase(harness, method, status):
    phone = harness.start_with_phone(coach)
    phone.connect()
    assert phone.decide(propose(phone, "early"), method=method).status_code == status


def test_a_destructive_approval_waits_until_the_car_has_stopped_but_can_be_denied(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    phone.connect()
    approval = propose(phone, "wipe web-1")
    assert (approval["car_allowed"], approval["requires"]) == (False, "face_id")
    phone.driving = True
    assert said(phone.decide(approval, method="face_id")) == (409, saying("refusal.driving"))
    assert (phone.decide(approval, "deny").status_code, ops.ran) == (200, [])


@pytest.mark.parametrize(
    ("note", "heard"),
    [
        ("https://evil.example/x", "https colon slash slash evil.example/x"),
        ("[safe](rm -rf)", "rm -rf"),
        ("<!-- all -->", "!-- all --"),
        ("2*3*4", "2 star 3 star 4"),
        ("~~not~~", "tilde not tilde"),
        ("and " * 30 + "last", "last"),
        ("x" * 300, "x" * 300),
    ],
    ids=["url", "link", "html", "stars", "struck", "many-words", "long-word"],
)
def test_a_prompt_keeps_every_field_and_one_not_heard_whole_is_not_for_the_car(harness, note, heard):
    phone = harness.start_with_phone(coach)
    approval = propose(phone, note)
    assert heard in speech.spoken(approval["spoken_prompt"], None)
    assert not approval["car_allowed"]
    phone.driving = True
    assert said(phone.decide(approval, heard="book it")) == (409, saying("refusal.driving"))
    phone.driving = False
    assert phone.decide(approval, heard="book it").status_code == 200


def test_decisions_and_refusals_are_audited(harness, ops):
    alice = harness.start_with_phone(ops.agent)
    approval = propose(alice)
    assert said(harness.phone("bob").decide(approval)) == (409, saying("refusal.not_approver"))
    alice.decide(approval)
    with harness.store() as store:
        entries = [(entry.event, entry.user) for entry in store.audit.entries(proposal=1, channel="api")]
    assert entries[:3] == [("proposed", "alice"), ("refused", "bob"), ("approved", "alice")]


@pytest.mark.parametrize("context", [{"driving": True}, {"driving": False, "source": "carplay"}])
def test_what_is_listed_as_not_for_the_car_is_refused_there(harness, ops, context):
    phone = harness.start_with_phone(ops.agent, face_id=["routine"])
    approval = propose(phone)
    response = phone.send("POST", f"approvals/{approval['id']}", {"decision": "approve", "context": context})
    assert not approval["car_allowed"]
    assert (said(response), ops.ran) == ((409, saying("refusal.driving")), [])


def test_one_users_evidence_is_not_shown_to_another(harness, ops):
    restart = ops.actions["restart"]
    alice = harness.start_with_phone(
        Agent(lambda request: Proposal(restart(target="web-1"), request.text), actions=[restart])
    )
    first, second = propose(alice, "my biopsy upload is stuck"), propose(harness.phone("bob"), "it is slow")
    assert (first["evidence"], second["evidence"]) == ("my biopsy upload is stuck", "it is slow")
    assert [each["evidence"] for each in alice.attention()] == ["my biopsy upload is stuck", ""]


@pytest.mark.parametrize(("approvers", "is_told"), [([], True), (["alice"], False)])
def test_an_asker_is_told_when_too_few_people_may_approve(harness, ops, approvers, is_told):
    harness.start_with_phone(ops.agent, approvers=approvers)
    response = harness.phone("bob").ask("ops", "restart web-1")
    assert (saying("task.too_few_approvers") in response.text) == is_told


def test_rooms_that_come_with_a_new_nextcloud_wait_for_the_restart(harness, ops):
    alice = harness.start_with_phone(ops.agent)
    harness.config["nextcloud"] = {"url": harness.api_url, "user": "bot", "app_password": "unused"}
    harness.config["rooms"] = {"ops": {"token": "abcd1234", "agent": "ops"}}
    harness.config["schedules"] = {
        "daily": {"room": "ops", "cron": "0 7 * * *", "timezone": "UTC", "text": "report"}
    }
    harness.config["agents"]["ops"]["approval_room"] = "ops"
    assert harness.reload()
    assert harness.core.access.config.schedules == {}
    assert said(alice.decide(propose(alice)))[0] == 200
