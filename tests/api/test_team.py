"""What teams and the newer outputs mean over HTTP."""

import pytest

from talkbridge import Ask, File, Silence
from tests.support.doubles.proxy import Answer
from tests.support.ops import VERIFIED
from tests.support.phones import propose, said
from tests.support.saying import saying


def spoken(response):
    return response.json()["answer"]["spoken"]


@pytest.mark.no_nextcloud
def test_silence_and_a_file_have_words(harness):
    phone = harness.start_with_phone(
        lambda request: Silence() if request.text == "psst" else [File("a.csv", b"1"), "Here."]
    )
    assert spoken(phone.ask("ops", "psst")) == saying("api_speech.nothing")
    assert spoken(phone.ask("ops", "csv")) == "Here. " + saying("api_speech.file", name="a.csv")


@pytest.mark.no_nextcloud
def test_a_question_is_spoken_with_its_choices_and_answered_in_the_same_session(harness):
    def pick(request):
        assert request.conversation() == []
        return request.asked.choice if request.asked else Ask("Which host?", choices=["web1", "web2"])

    phone = harness.start_with_phone(pick)
    choices = saying("task_answer.choices", choices=["web1", "web2"])
    assert spoken(phone.ask("ops", "deploy")) == "Which host? " + choices
    assert spoken(phone.ask("ops", "Web 2.")) == "web2"


@pytest.mark.no_nextcloud
def test_half_a_quorum_is_never_reported_as_approved(harness, ops):
    ops.actions["restart"].quorum = 2
    alice = harness.start_with_phone(ops.agent)
    carol, approval = harness.phone("carol"), propose(alice)
    counted = saying("api_speech.counted", needed=saying("quorum.still_needed", count=1))
    assert said(alice.decide(approval)) == (409, counted)
    assert (said(alice.decide(approval)), ops.ran) == ((409, saying("refusal.again")), [])
    assert said(carol.decide(approval)) == (200, VERIFIED)  # the output is alice's


@pytest.mark.no_nextcloud
def test_one_user_may_send_only_so_much_a_day(harness, monkeypatch):
    monkeypatch.setattr("talkbridge.api.quota.DAILY_CHARACTERS", 70_000)
    alice = harness.start_with_phone(lambda request: "ok")
    statuses = [alice.ask("ops", "x" * 30_000).status_code for _ in range(3)]
    assert (statuses, harness.phone("bob").ask("ops", "hello").status_code) == ([200, 200, 429], 200)
    harness.clock.advance(12 * 3600)
    assert alice.ask("ops", "x" * 30_000).status_code == 200


@pytest.mark.simulator
def test_a_keys_owner_is_admitted_by_a_group_and_never_on_a_guess(harness, ops, phone_of):
    admins = harness.nextcloud.create_group("it", harness.alice)
    harness.start(ops.agent, users=[], approvers=[f"group:{admins}"])
    phone = phone_of(harness.alice)
    approval = propose(phone)
    assert phone_of(harness.bob).ask("ops", "hello").status_code == 422
    broken = harness.proxy.fail(Answer(500), method="PROPFIND", times=None)
    assert phone.decide(approval).status_code == 503
    broken.lift()
    harness.nextcloud.remove_from_group(admins, harness.alice)
    assert (phone.decide(approval).status_code, ops.ran) == (409, [])


@pytest.mark.simulator
def test_a_proposal_from_the_api_goes_to_the_approval_room(harness, ops, phone_of):
    snag = harness.start_with_snag(ops.agent, approval_room="ops")
    phone = phone_of(harness.bob)
    approval = propose(phone)
    assert snag.wait_for_proposal().evidence == "on request"
    assert snag.approve(1) == VERIFIED
    assert "Restarted web-1." in phone.task(approval["task_id"])["text"]
