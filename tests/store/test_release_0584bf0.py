"""Today's bridge carries on from what 0584bf0 left. See released/0584bf0/README.md."""

import json
from unittest import mock

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from talkbridge.testing.phone import Phone
from tests.store.upgrade import Upgrade, recording_of

RECORDING = recording_of("0584bf0")
ROOM = "a2b3c4d5"


@pytest.fixture
def upgrade(tmp_path, clock, monkeypatch):
    with Upgrade("0584bf0", tmp_path, clock, monkeypatch) as upgrade:
        upgrade.replay([row | {"room": ROOM} for row in RECORDING["room"]])
        upgrade.start()
        yield upgrade


def recorded_phone(upgrade, key=RECORDING["key"]):
    private_keys = [ec.derive_private_key(number, ec.SECP256R1()) for number in (1, 2)]
    with mock.patch.object(ec, "generate_private_key", side_effect=private_keys):
        phone = upgrade.enter_context(Phone(upgrade.api_url, key, now=upgrade.clock.now))
    phone.device_id, phone.session_id = RECORDING["device_id"], RECORDING["session_id"]
    return phone


@pytest.mark.slow
def test_the_room_carries_on_and_nothing_happens_twice(upgrade):
    unfinished = ("the disks are fine", "That makes 3.", "Restarted mail.")
    for text in unfinished:
        upgrade.wait_for_new_text(ROOM, text)
    assert upgrade.ask(upgrade.alice, "go 1", ROOM).text.startswith("Restarted web.")
    upgrade.start()
    assert upgrade.ask(upgrade.alice, "go 1", ROOM).text.startswith(("Not run", "Already"))
    upgrade.ask(upgrade.alice, "restart dns", ROOM)
    upgrade.wait_for_new_text(ROOM, "5: restart the service for dns")
    assert upgrade.restarted() == ["mail", "web"]
    for text in (*unfinished, "Restarted web.", "I slept.", "That makes 1."):
        assert upgrade.times_said(ROOM, text) == 1, text


def test_the_phone_carries_on(upgrade):
    phone, approval = recorded_phone(upgrade), dict(RECORDING["approval"])
    assert recorded_phone(upgrade, RECORDING["revoked_key"]).send("GET", "agents").status_code == 401
    assert "That makes 2." in json.dumps(phone.task(RECORDING["task_id"]))
    assert phone.dispatch("ops", "count", once="counted").json()["task"]["id"] == RECORDING["task_id"]
    assert approval["id"] in [waiting["id"] for waiting in phone.attention()]
    assert phone.decide(approval, heard="confirm").status_code == 409  # she has a phone, so she must sign
    assert (
        phone.decide(approval, method="face_id", heard="confirm").json()["spoken"].startswith("Restarted db.")
    )
    phone.decide(approval, method="face_id", heard="confirm")
    assert upgrade.restarted().count("db") == 1
