"""`talkbridge connections`, and what `doctor` says of `as_asker`."""

import pytest

from tests.support.connecting import connect
from tests.support.doubles.proxy import Answer

pytestmark = pytest.mark.simulator


@pytest.fixture
def harness(harness):
    (harness.folder / "given.py").write_text("def given(request):\n    return 'hi'\n")
    harness.match_rooms("direct")
    harness.agent_config["as_asker"] = ["files"]
    harness.agents["ops"] = lambda request: "hi"
    return harness


def test_an_admin_lists_and_revokes_while_the_bridge_is_stopped(harness, cli):
    harness.start()
    alice, bob = harness.alice.id, harness.bob.id
    connect(harness, harness.alice)
    connect(harness, harness.bob)
    harness.bridge.kill()
    listed = cli("connections", "list").out
    assert [line.split()[0] for line in listed.splitlines()] == [alice, bob]
    assert not any(token in listed for token in harness.simulator.devices(alice))
    assert cli("connections", "revoke").code == cli("connections", "revoke", "nobody").code == 1
    assert cli("connections", "revoke", alice.upper()).code == 0
    assert (len(harness.simulator.devices(alice)), len(harness.simulator.devices(bob))) == (0, 1)
    harness.proxy.fail(Answer(503), "DELETE")
    assert cli("connections", "revoke", "--all").code == 1
    assert cli("connections", "list").out == f"{bob}  ended, and still to be revoked\n"
    assert cli("connections", "revoke", "--all").code == 0
    assert not harness.simulator.devices(bob)


def test_doctor_says_what_keeps_people_from_connecting(harness, cli):
    del harness.config["rooms"]["direct"]
    harness.agent_config["confine"] = False
    harness.write_config()
    lines = [line for line in cli("doctor").out.splitlines() if " connect: " in line]
    assert [line.split()[0] for line in lines] == ["FAIL", "note", "ok", "note"]
    assert "confine: false" in lines[0]
    assert "match: direct" in lines[1]
    assert harness.nextcloud.url in lines[3]
