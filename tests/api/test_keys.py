import re

import httpx
import pytest
from typer.testing import CliRunner

from talkbridge.cli import app
from talkbridge.common.clock import DAY
from tests.support.ops import recording
from tests.support.phones import propose

pytestmark = pytest.mark.no_nextcloud


@pytest.fixture
def cli(harness):
    return lambda *words: CliRunner().invoke(app, [*words, "--config", str(harness.write_config())])


def test_a_key_is_printed_once_works_at_once_and_is_revoked_at_once(harness, ops, cli):
    harness.start_with_phone(ops.agent)
    printed = cli("keys", "create", "script", "--user", "alice").stdout
    assert re.fullmatch(r"tb_[0-9a-f]+_[0-9a-f]{48}\n", printed)
    phone, secret = harness.phone(key=printed.strip()), printed.strip().split("_")[2]
    assert phone.connect()[0]["can"] == ["ask", "dispatch"]
    listed = cli("keys", "list").stdout
    assert "script" in listed
    assert secret not in listed
    assert not any(secret.encode() in file.read_bytes() for file in (harness.folder / "state").glob("*.db*"))
    assert cli("keys", "revoke", "script").exit_code == 0
    assert phone.send("GET", "agents").status_code == 401
    assert "revoked" in cli("keys", "list").stdout
    assert cli("keys", "create", "script", "--user", "alice", "--scopes", "Approve, ask").exit_code == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("keys create taken --user bob", "a key named taken exists"),
        ("keys create k --user alise", "did you mean `alice`?"),
        ("keys create k --user bob --scopes approve", "bob is not an approver"),
        ("keys create k --user bob --scopes aks", "did you mean `ask`?"),
        ("keys create k --user bob --agents opz", "did you mean `ops`?"),
        ("keys create k --user bob --agents=", "--agents is empty"),
        ("keys create a/b --user bob", "a key's name takes"),
        ("keys revoke takn", "did you mean `taken`?"),
        ("devices trust X", "no phone has the id X"),
    ],
)
def test_a_mistaken_command_names_the_cause_and_prints_no_key(cli, words, message):
    cli("keys", "create", "taken", "--user", "bob")
    result = cli(*words.split())
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_phones_are_listed_trusted_and_revoked_beside_the_running_bridge(harness, ops, cli):
    first = harness.start_with_phone(ops.agent)
    second = harness.phone()
    first.connect(), second.connect()
    assert f"{second.device_id}  pending" in cli("devices", "list").stdout
    assert cli("devices", "trust", second.device_id).exit_code == 0
    assert cli("devices", "revoke", first.device_id).exit_code == 0
    assert cli("devices", "trust", first.device_id).exit_code == 1
    approval = propose(first, "wipe web-1")
    assert first.decide(approval, method="face_id").status_code == 409
    assert second.decide(approval, method="face_id").status_code == 200
    cli("keys", "revoke", "key-1")
    assert f"{second.device_id}  revoked" in cli("devices", "list").stdout


def test_only_a_valid_key_in_the_authorization_header_gets_in(harness, ops):
    key = harness.start_with_phone(ops.agent).key
    with httpx.Client(base_url=f"{harness.api_url}/snag/v1/", trust_env=False) as client:
        for wrong in (key, f"Basic {key}", f"Bearer {key}0", "Bearer", "Bearer tb__", "Bearer é"):
            response = client.get("agents", headers={"Authorization": wrong.encode()})
            assert response.status_code == 401
        response = client.get("agents", params={"token": key}, headers={"Cookie": f"token={key}"})
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (
            401,
            'Bearer realm="talkbridge"',
        )
        assert response.headers["X-API-Version"] == "2026-12-31"
        assert client.get("agents", headers={"Authorization": f"bearer  {key}"}).status_code == 200


def test_a_key_does_only_what_its_scopes_and_its_user_may(harness, ops):
    alice = harness.start_with_phone(ops.agent)
    asker, approver, bob = (
        harness.phone(scopes=["ask"]),
        harness.phone(scopes=["approve"]),
        harness.phone("bob"),
    )
    approval = propose(alice)
    refused = [
        asker.dispatch("ops", "x"),
        asker.register(),
        approver.ask("ops", "x"),
        approver.send("GET", "chats"),
    ]
    assert [response.status_code for response in refused] == [403] * 4
    for phone in (asker, bob, harness.phone(agents=["other"])):
        assert phone.attention() == []
        assert phone.decide(approval).status_code == 409
    harness.config["agents"]["ops"] |= {"users": [], "approvers": ["carol"]}
    assert harness.reload()
    assert (bob.ask("ops", "x").status_code, alice.decide(approval).status_code) == (422, 409)
    assert ops.ran == []


def test_a_repeated_request_gets_the_first_response_even_after_a_restart(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    approval = propose(phone)
    calls = [
        lambda: phone.ask("ops", "hello", once="a"),
        lambda: phone.dispatch("ops", "job", once="b"),
        lambda: phone.send("POST", f"approvals/{approval['id']}", {"decision": "approve"}, once="c"),
    ]
    first = [call() for call in calls]
    harness.wait_until_idle()
    harness.restart()
    for before, after in zip(first, [call() for call in calls], strict=True):
        assert (after.status_code, after.json()) == (before.status_code, before.json())
        assert ("X-Idempotency-Replayed" in before.headers, after.headers["X-Idempotency-Replayed"]) == (
            False,
            "true",
        )
    assert (ops.asked, ops.ran) == (["restart web-1", "hello", "job"], ["web-1"])


def test_an_idempotency_key_is_bound_to_its_api_key_and_request_for_a_day(harness, ops):
    phone = harness.start_with_phone(ops.agent)
    phone.ask("ops", "one", once="k")
    for reused in (phone.ask("ops", "two", once="k"), phone.dispatch("ops", "one", once="k")):
        assert (reused.status_code, reused.json()["code"]) == (422, "IDEMPOTENCY_KEY_REUSED")
    assert harness.phone("bob").ask("ops", "two", once="k").status_code == 200
    assert [phone.ask("ops", "x", once=bad).status_code for bad in ("a b", "k" * 129)] == [400, 400]
    harness.clock.advance(DAY + 1)
    assert phone.ask("ops", "three", once="k").status_code == 200
    assert ops.asked == ["one", "two", "three"]
    harness.prune()
    with harness.store() as store:
        assert store.database.value("SELECT count(*) FROM responses") == 1


def test_a_repeat_of_an_ask_in_flight_gets_202_with_the_same_task(harness, gate, meanwhile):
    asked = []
    phone = harness.start_with_phone(recording(asked, gate.then_return("Done.")))
    first = meanwhile(phone.ask, "ops", "slow", once="k")
    gate.wait()
    repeat = phone.ask("ops", "slow", once="k")
    gate.open()
    assert (repeat.status_code, first.result().status_code) == (202, 200)
    assert phone.task(repeat.json()["task"]["id"])["state"] == "completed"
    assert len(asked) == 1
