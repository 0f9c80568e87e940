"""Commands on the service's config. Two scripts stand in for systemd, and run the command here."""

import os
import sys
from pathlib import Path

import pytest

from talkbridge.cli import service
from tests.support.shared_folders import SharedFolders

pytestmark = pytest.mark.simulator

DROP_IN = """
# /etc/systemd/system/talkbridge.service.d/override.conf
[Unit]
OnFailure=page-someone.service
[Service]
ExecStartPre=/bin/warm-up
StandardOutput=journal
ReadWritePaths=/srv/a \\
# a comment
  /srv/b
"""
SYSTEMCTL = """#!/bin/sh
echo "$@" >> {folder}/calls
[ "$1" != cat ] || cat {folder}/talkbridge.service {folder}/drop-in
"""
SYSTEMD_RUN = """#!/bin/sh
while [ "$1" != {program} ]; do case "$1" in --unit=*) unit=${{1#*=}};; esac; shift; done
cp {folder}/run/"$unit".d/*.conf {folder}/settings
[ -e {folder}/broken ] && exit 217
shift
CREDENTIALS_DIRECTORY={folder}/credentials exec {python} -m talkbridge "$@"
"""
AGENT = """
def ops(request):
    return repr([request.text, *((one.name, one.read()) for one in request.attachments)])
"""


@pytest.fixture
def systemd(harness, monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("systemd")
    for name in ("run", "credentials"):
        (folder / name).mkdir()
    password = harness.config["nextcloud"].pop("app_password")
    for file in (harness.folder / service.PASSWORD, folder / "credentials" / "nextcloud__app_password"):
        file.write_text(password)
    (harness.folder / "my_agents.py").write_text(AGENT)
    harness.config["agents"]["ops"]["handler"] = "my_agents:ops"
    harness.write_config()

    unit = service.unit_text().replace(str(service.FOLDER), str(harness.folder))
    (folder / "talkbridge.service").write_text(unit)
    (folder / "drop-in").write_text(DROP_IN)
    for name, script in (("systemctl", SYSTEMCTL), ("systemd-run", SYSTEMD_RUN)):
        (folder / name).write_text(
            script.format(folder=folder, program=service.program(), python=sys.executable)
        )
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setattr(service, "unit_text", lambda: unit)
    monkeypatch.setattr(service, "FOLDER", harness.folder)
    monkeypatch.setattr(service, "UNIT", folder / "talkbridge.service")
    monkeypatch.setattr(service, "RUNTIME_UNITS", folder / "run")
    monkeypatch.setattr(service, "CREDENTIALS", folder / "in-use")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    return folder


@pytest.fixture
def capsys(capfd):
    """What the `cli` fixture reads, since another process prints here."""
    return capfd


@pytest.mark.slow
def test_doctor_gets_the_units_settings_and_credentials_while_the_service_is_stopped(systemd, cli):
    ran = cli("doctor")
    assert (ran.code, ran.out.splitlines()[-1]) == (0, "The bridge is ready to run.")
    settings = (systemd / "settings").read_text().splitlines()
    assert {"User=talkbridge", "ProtectSystem=strict", "ReadWritePaths=/srv/a    /srv/b"} <= set(settings)
    lifecycle = ("Exec", "Type", "Restart", "Watchdog", "Standard", "OnFailure", "WantedBy")
    assert not [line for line in settings if line.startswith(lifecycle)]
    assert not list((systemd / "run").iterdir())
    assert (systemd / "calls").read_text().splitlines()[-1].startswith("stop talkbridge-trial-")


@pytest.mark.slow
def test_ask_hands_over_its_text_and_files_unchanged(systemd, cli, tmp_path_factory):
    file = tmp_path_factory.mktemp("root") / "a.bin"
    file.write_bytes(b"\xff\0")
    ran = cli("ask", "ops", "$HOME is 100%n", "--file", file)
    assert ran.code == 0
    assert "$HOME is 100%n" in ran.out
    assert r"('a.bin', b'\xff\x00')" in ran.out
    assert "User=talkbridge" in (systemd / "settings").read_text()


@pytest.mark.slow
def test_documents_are_indexed_and_searched_with_the_units_credentials(harness, systemd, cli):
    files = SharedFolders(harness.nextcloud.url, harness.moe, harness.bot)
    files.put("Handbook/leave.md", "You get thirty days of holiday.")
    files.share("Handbook")
    harness.agent_config["documents"] = {"Handbook": "everyone"}
    harness.write_config()
    assert "Handbook: 1 of 1 files read" in cli("documents", "rebuild").out
    assert "thirty days" in cli("documents", "search", "$holiday", "--user", harness.alice.id).out
    assert cli("documents", "search", "holiday", "--user", "nobody-at-all").code == 1


def test_no_other_config_gets_the_services_secrets(harness, systemd, cli, monkeypatch):
    monkeypatch.setattr(os, "geteuid", os.getuid)
    Path("other.yaml").write_text(harness.write_config().read_text())
    assert "app_password: is missing" in cli("doctor", "--config", "other.yaml").out
    assert not (systemd / "calls").exists()


def test_doctor_notes_an_old_unit_and_an_old_credential(systemd, cli):
    (systemd / "broken").touch()
    assert "note" not in cli("doctor").out
    service.UNIT.write_text(service.UNIT.read_text().replace("ProtectHome=read-only", "ProtectHome=yes"))
    service.CREDENTIALS.mkdir()
    (service.CREDENTIALS / "nextcloud__app_password").write_text("the one before")
    unit, credential = cli("doctor").out.splitlines()
    assert "talkbridge unit >" in unit
    assert "app-password changed: restart it" in credential


@pytest.mark.parametrize("command", [["doctor"], ["ask", "ops", "hello"]])
def test_what_keeps_the_service_from_starting_is_named(harness, systemd, cli, command, monkeypatch):
    def refusal():
        ran = cli(*command)
        assert ran.code == 1
        return ran.err

    (systemd / "broken").touch()
    assert "journalctl -u talkbridge-trial-" in refusal()
    (harness.folder / service.PASSWORD).unlink()
    assert "app-password is missing" in refusal()
    (systemd / "drop-in").write_text("[Service]\nLoadCredential=\n")
    assert "journalctl -u talkbridge-trial-" in refusal()
    service.UNIT.write_text("")
    (systemd / "drop-in").write_text("[Service]\nNice=5\n")
    assert "names no user" in refusal()
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert "use sudo" in refusal()
