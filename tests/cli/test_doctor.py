import os
import socket

import pytest

from talkbridge.cli import service
from tests.doubles.proxy import Answer


@pytest.fixture
def doctor(cli):
    """The failures that doctor finds on this stage, as one text."""

    def run(stage, handler="my_agents:ops", source="def ops(request): return 'hi'"):
        (stage.folder / "my_agents.py").write_text(source)
        stage.config["agents"]["ops"]["handler"] = handler
        ran = cli("doctor", "--config", stage.write_config())
        failures = [line for line in ran.out.splitlines() if line.startswith("FAIL")]
        assert ran.code == bool(failures)
        assert stage.bot.app_password not in ran.out + ran.err
        return "\n".join(failures)

    return run


def test_a_sound_bridge_passes_and_nothing_is_posted(stage, doctor):
    assert doctor(stage) == ""
    assert stage.said() == []


def test_each_rooms_fault_is_named_in_one_run(stage, doctor):
    stage.moe.set_lobby(stage.add_room("lobby"), True)
    stage.moe.set_read_only(stage.add_room("locked"), True)
    stage.moe.set_may_post(stage.add_room("muted"), stage.bot, False)
    stage.moe.remove(stage.add_room("left"), stage.bot)
    hosted = stage.add_room("hosted")
    stage.moe.promote(hosted, stage.bot)
    stage.moe.set_lobby(hosted, True)
    lobby, locked, muted, left = doctor(stage).splitlines()
    assert "room lobby" in lobby
    assert "lobby is on" in lobby
    assert "is locked" in locked
    assert "may not post" in muted
    assert f"add {stage.bot.id} to it" in left
    assert not [call for call in stage.proxy.calls if stage.config["rooms"]["left"]["token"] in call.path]


def test_a_listed_user_fails_only_if_they_can_reach_the_agent_nowhere(sim, doctor):
    sim.moe.remove(sim.add_room("small"), sim.bob)
    assert doctor(sim) == ""
    sim.config["agents"]["ops"]["approvers"] = [sim.alice.id.title()]
    assert f"did you mean {sim.alice.id}?" in doctor(sim)


def test_a_wrong_password_is_tried_once(sim, doctor):
    sim.add_room("second")
    sim.config["nextcloud"]["app_password"] = "wrong"
    assert f"sign-in as {sim.bot.login}: HTTP 401" in doctor(sim)
    assert sim.simulator.failed_logins == 1


def test_the_bot_is_known_for_a_user_even_under_another_login_name(sim, doctor):
    password = sim.simulator.add_user("u-77", login="carol@example.test")
    sim.config["nextcloud"] |= {"user": "carol@example.test", "app_password": password}
    sim.config["agents"]["ops"]["users"] = ["u-77"]
    assert "u-77 is the bridge's own account" in doctor(sim)


@pytest.mark.parametrize(
    ("path", "answer", "reason"),
    [
        ("status.php", Answer(301, headers={"Location": "https://cloud.invalid/"}), "https://cloud.invalid/"),
        ("status.php", Answer(404), "no Nextcloud here"),
        ("status.php", Answer(400), "trusted_domains"),
        ("status.php", Answer(200, "<html>Sign in"), "login page"),
        ("status.php", Answer(200, '{"versionstring": "29", "maintenance": true}'), "maintenance"),
        ("capabilities", Answer(200, '{"ocs": {"data": {"capabilities": {}}}}'), "Talk is not enabled"),
        ("capabilities", Answer(200, '{"ocs": {"data": []}}'), "not Nextcloud's"),
        ("/chat/", Answer(200, '{"ocs": {"data": [{"id": 1}]}}'), "X-Chat-Last-Given"),
    ],
)
def test_a_server_that_would_not_do_is_explained(sim, doctor, path, answer, reason):
    sim.proxy.fail(answer, path=path)
    assert reason in doctor(sim)


def test_a_clock_that_is_far_off_fails(sim, doctor):
    sim.clock.advance(600)
    assert "s behind the server's" in doctor(sim)


@pytest.mark.parametrize(
    ("source", "reason"),
    [("import no_such_thing", "my_agents.py:1"), ("def ops(): ...", "request"), ("opps = 1", "`opps`")],
)
def test_an_agent_that_cannot_be_loaded_fails(sim, doctor, source, reason):
    assert reason in doctor(sim, source=source)


def test_a_busy_port_and_a_damaged_database_fail(sim, doctor):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        sim.config["api"] = {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}
        assert "api.listen" in doctor(sim)
    (sim.folder / "state" / "talkbridge.db").write_text("not a database" * 100)
    assert "damaged" in doctor(sim)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may read a service's credentials")
def test_the_services_credential_is_used_for_the_services_config_alone(sim, doctor, monkeypatch):
    credentials = sim.folder / "credentials"
    credentials.mkdir()
    (credentials / "nextcloud__app_password").write_text(sim.config["nextcloud"].pop("app_password"))
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(service, "CREDENTIALS", credentials)
    monkeypatch.setattr(service, "UNIT", credentials)
    assert "app_password: is missing" in doctor(sim)
    monkeypatch.setattr(service, "FOLDER", sim.folder)
    assert doctor(sim) == ""
