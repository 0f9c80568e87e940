from datetime import datetime

import pytest

from talkbridge.api import devices, signatures
from talkbridge.api.wire import Assertion, Jwk, Verdict
from talkbridge.common.clock import DAY
from talkbridge.testing import MovableClock
from talkbridge.testing.phone import EnclaveKey
from tests.support.harness import Harness
from tests.support.phones import propose, said
from tests.support.saying import saying

pytestmark = pytest.mark.no_nextcloud

NEEDS_FACE_ID = (409, saying("refusal.face_id"))
DID_NOT_CHECK_OUT = (409, saying("api_refusal.bad_assertion"))
ALREADY_SET_UP = (409, saying("api_refusal.phone_known"))

# The test vectors of the Snag agent API.
DEVICE_ID = "9C2E4B7A-1F3D-4E8B-A6C5-2D7F0B1E3A94"
DEVICE_KID = "8lKcdLsXhRTrhibzraz9XjX6sd-DFoHo0UWtm6300oI"
DEVICE_JWK = {
    "kty": "EC",
    "crv": "P-256",
    "x": "p_0ysIzG857nbAp2bgC5R63NSEvyayAHvQ1ZzBh76z4",
    "y": "IaEBtUXOV6YsUKsVZtKB-85K0CzqW4G4TqICjz7fZHc",
}
FACE_KID = "0rwAOmnJ0DVwpWiM5wpK0xFjwDTFdRAoyQVEX-1nRyY"
FACE_JWK = {
    "kty": "EC",
    "crv": "P-256",
    "x": "qS8bof3lt0_x0fQKiHQMu81aKKkm14DMbPR-r5YRJAA",
    "y": "YswsrB8RDO7tbyA8hgD9W4zKd7R9WSQlc-nTAK3X6GQ",
}
REGISTRATION_SIG = (
    "MEYCIQCJAS0QEV1RenOefIFPLwG2-1OAJCdGcbgBpSMbV2KdlAIhAKa1R5zT4itxro118iccZUY8rmrdYTHpv46MsytpKTqf"
)
APPROVAL_SIG = (
    "MEUCIQDepbGkWjG2TAwI4nRt4FO8pH61UM_ASLlPp2WaDoba9gIgL_2II96Y36pbK2xXLYTHFX7Iou4jWcBYja__SP7Tu0o"
)


@pytest.fixture
def phone(harness, ops):
    """alice's first phone, registered."""
    phone = harness.start_with_phone(ops.agent)
    phone.connect()
    return phone


def status(response):
    return response.json()["device"]["status"]


def test_the_specs_registration_is_accepted(tmp_path, ops):
    signed_at = "2026-10-17T09:00:00Z"
    keys = [
        {"use": "device", "kid": DEVICE_KID, "jwk": DEVICE_JWK},
        {"use": "face_id", "kid": FACE_KID, "jwk": FACE_JWK},
    ]
    body = {"device_id": DEVICE_ID, "keys": keys, "signed_at": signed_at, "sig": REGISTRATION_SIG}
    with Harness(MovableClock(datetime.fromisoformat(signed_at).timestamp()), tmp_path) as harness:
        response = harness.start_with_phone(ops.agent).send("POST", "devices", body)
    assert response.json() == {"device": {"device_id": DEVICE_ID, "status": "active"}}


def test_the_specs_approval_verifies():
    assertion = Assertion(
        v=1,
        method="face_id",
        device_id=DEVICE_ID,
        kid=FACE_KID,
        signed_at="2026-10-17T09:12:30Z",
        sig=APPROVAL_SIG,
    )
    verdict = Verdict(decision="approve", heard_phrase="approve")
    lines = signatures.approval_lines("ops.ap_42", verdict, assertion, "q8Zr1kV0tYw3nB6xJm2pLA")
    assert lines[4] == "dOIWgOrHOFykCMsBh4Rl_Wk7N-WOsMDDJmOi2PFdgTY"
    assert signatures.verifies(signatures.point_of(Jwk(**FACE_JWK)), lines, APPROVAL_SIG)
    assert not signatures.verifies(signatures.point_of(Jwk(**DEVICE_JWK)), lines, APPROVAL_SIG)


def test_each_spelling_of_a_key_has_the_same_kid():
    x = DEVICE_JWK["x"]
    for spelling in (x, x + "=", x[:-1] + "5"):  # the last character has two spare bits
        assert signatures.thumbprint(signatures.point_of(Jwk(**DEVICE_JWK | {"x": spelling}))) == DEVICE_KID


def test_a_registration_that_fails_a_check_gets_400_and_claims_nothing(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    good = phone.registration()
    device, face = good["keys"]
    bodies = [
        good | change
        for change in (
            {"keys": [device | {"kid": face["kid"]}, face]},
            {"keys": [device | {"jwk": device["jwk"] | {"y": face["jwk"]["y"]}}, face]},
            {"keys": [device | {"jwk": device["jwk"] | {"x": "!" + device["jwk"]["x"]}}, face]},
            {"keys": [face]},
            {"keys": [device, face | {"use": "device"}]},
            {"keys": [device]},
            {"sig": phone.face_id_key.sign("x")},
            {"sig": "A"},
            {"device_id": "a\nb"},
        )
    ]
    for offset in (-360, 360):
        phone.now = lambda offset=offset: harness.clock.now() + offset
        bodies.append(phone.registration())
    phone.now, phone.face_id_key = harness.clock.now, phone.device_key
    bodies.append(phone.registration())
    assert [phone.send("POST", "devices", body).status_code for body in bodies] == [400] * 12
    phone.face_id_key = None
    assert status(phone.register()) == "active"


def test_until_a_phone_is_registered_the_phrase_is_enough(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    assert phone.decide(propose(phone, "wipe web-1"), heard="wipe it").status_code == 200


def test_once_claimed_face_id_is_needed_on_every_key_of_that_user(harness, phone, ops):
    approval = propose(phone, "wipe web-1")
    harness.restart()
    for caller in (phone, harness.phone()):
        response = caller.decide(approval, heard="wipe it")
        assert (said(response), response.json()["requires"]) == (NEEDS_FACE_ID, "face_id")
    assert said(phone.decide(approval, method="screen")) == NEEDS_FACE_ID
    assert phone.decide(approval, "hold").status_code == 200
    assert (phone.decide(approval, method="face_id").status_code, ops.ran) == (200, ["web-1"])


def test_the_face_id_setting_can_cover_routine_actions(harness, ops):
    phone = harness.start_with_phone(ops.agent, face_id=["routine"])
    phone.connect()
    approval = propose(phone)
    assert (approval["requires"], approval["car_allowed"]) == ("face_id", False)
    assert said(phone.decide(approval)) == NEEDS_FACE_ID


def test_an_assertion_that_does_not_verify_is_refused_and_leaves_the_nonce(harness, phone, ops):
    approval, other = propose(phone, "wipe web-1"), propose(phone, "wipe web-2")
    good = phone.verdict(approval, method="face_id")
    changes = [{"v": 2}, {"v": True}, {"device_id": "other"}, {"kid": phone.device_key.kid}, {"sig": "AAAA"}]
    bodies = [good | {"auth": good["auth"] | change} for change in changes]
    bodies += [
        good | {"auth": "signed"},
        good | {"heard_phrase": "wipe it"},
        phone.verdict(approval, method="face_id", key=phone.device_key),
        phone.verdict(approval, method="screen", key=phone.face_id_key),
        phone.verdict(approval, method="screen\n"),
        phone.verdict(approval, method="face_id", key=EnclaveKey()),
        phone.verdict(other, method="face_id"),
        phone.verdict(approval, "hold", method="face_id") | {"decision": "approve"},
    ]
    path = f"approvals/{approval['id']}"
    responses = [phone.send("POST", path, body) for body in bodies] + [
        harness.phone().send("POST", path, good)
    ]
    assert {said(response) for response in responses} == {DID_NOT_CHECK_OUT}
    assert {response.json()["auth_nonce"] for response in responses} == {approval["auth_nonce"]}
    assert (phone.send("POST", path, good).status_code, ops.ran) == (200, ["web-1"])
    assert phone.send("POST", path, good).json()["auth_nonce"] != approval["auth_nonce"]


def test_a_verified_approve_spends_the_nonce_even_if_it_is_refused(harness, phone, ops):
    approval = propose(phone, "wipe web-1")
    path = f"approvals/{approval['id']}"
    phone.driving = True
    in_the_car = phone.verdict(approval, method="face_id")
    assert phone.send("POST", path, in_the_car).json()["auth_nonce"] != approval["auth_nonce"]
    harness.restart()
    assert said(phone.send("POST", path, in_the_car | {"context": {}})) == DID_NOT_CHECK_OUT
    [approval] = phone.attention()
    phone.driving, phone.now, nonce = False, lambda: harness.clock.now() - 360, approval["auth_nonce"]
    assert said(phone.decide(approval, method="face_id")) == DID_NOT_CHECK_OUT
    assert approval["auth_nonce"] != nonce
    phone.now = harness.clock.now
    assert (phone.decide(approval, method="face_id", heard=None).status_code, ops.ran) == (200, ["web-1"])


def test_a_bad_assertion_counts_as_none_where_none_is_needed(phone):
    assert phone.decide(propose(phone), method="face_id", key=EnclaveKey()).status_code == 200


def test_a_new_face_is_pending_until_trusted_and_the_old_one_stops_at_once(harness, phone):
    approval, old = propose(phone, "wipe web-1"), phone.face_id_key
    assert status(phone.register()) == "active"
    phone.face_id_key = EnclaveKey()
    assert [status(phone.register()), status(phone.register())] == ["pending", "pending"]
    assert said(phone.decide(approval, method="face_id")) == DID_NOT_CHECK_OUT
    harness.set_device_status(phone, "active")
    assert said(phone.decide(approval, method="face_id", key=old)) == DID_NOT_CHECK_OUT
    assert phone.decide(approval, method="face_id").status_code == 200
    with harness.store() as store:
        assert len(store.audit.entries(event="device pending", user="alice")) == 1


def test_a_device_key_never_changes(harness, phone):
    thief = harness.phone(key=phone.key)
    thief.device_id = phone.device_id
    assert said(thief.register()) == ALREADY_SET_UP
    body = thief.registration()
    lines = (
        "snag-device-v1",
        phone.device_id,
        thief.device_key.kid,
        thief.face_id_key.kid,
        body["signed_at"],
    )
    assert (
        said(phone.send("POST", "devices", body | {"sig": phone.device_key.sign(*lines)})) == ALREADY_SET_UP
    )
    assert said(phone.send("POST", "devices", phone.registration() | {"sig": body["sig"]})) == ALREADY_SET_UP


def test_a_stolen_key_cannot_revoke_the_phone_and_become_the_first(harness, phone, ops):
    thief = harness.phone(key=phone.key)
    assert harness.phone("carol").send("DELETE", f"devices/{phone.device_id}").status_code == 404
    assert thief.send("DELETE", f"devices/{phone.device_id}").status_code == 204
    harness.clock.advance(31 * DAY)
    harness.prune()
    assert status(thief.register()) == "pending"
    approval = propose(thief, "wipe web-1")
    for caller in (thief, phone):
        assert said(caller.decide(approval, method="face_id")) == DID_NOT_CHECK_OUT
    assert said(thief.decide(approval, heard="wipe it")) == NEEDS_FACE_ID
    assert (status(harness.phone("carol").register()), ops.ran) == ("active", [])


def test_a_phone_that_was_removed_or_has_a_new_key_comes_back_pending(harness, phone):
    phone.remove_server()
    assert status(phone.register()) == "pending"
    harness.set_device_status(phone, "active")
    phone.key = harness.phone().key
    assert status(phone.register()) == "pending"


def test_a_key_cannot_register_phones_without_end(harness, phone, monkeypatch):
    monkeypatch.setattr(devices, "MOST_DEVICES", 2)
    assert [harness.phone(key=phone.key).register().status_code for _ in range(2)] == [200, 409]
    assert phone.register().status_code == 200
