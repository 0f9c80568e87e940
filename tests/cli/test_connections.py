"""`talkbridge connections`, and what `doctor` says of `as_asker`."""

import pytest

from tests.support.connecting import connect, grant, link_in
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


def test_revoking_all_also_cancels_a_link_that_has_not_been_used(harness, cli):
    harness.start()
    link = link_in(harness.ask(harness.bob, "connect", harness.bob.direct_chat(harness.bot)))
    assert cli("connections", "revoke", "--all").code == 0
    grant(harness, harness.bob, link)
    assert not cli("connections", "list").out.count("connected")


@pytest.mark.parametrize("command", [["doctor"], ["ask", "ops", "hi"]])
def test_no_command_starts_an_agent_that_could_read_the_tokens(harness, cli, command):
    started = harness.folder / "started"
    (harness.folder / "given.py").write_text(f"open({str(started)!r}, 'w').close()\ngiven = lambda _: 'hi'\n")
    harness.agent_config["confine"] = False
    harness.write_config()
    with harness.store() as store:
        store.connections.connect("alice", "token")
    done = cli(*command)
    assert done.code
    assert "connections revoke --all" in done.out + done.err
    assert not started.exists()
