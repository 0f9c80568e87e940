"""What a failure and `doctor` say when the unit or the machine refuses a command.

The complaints are what the programs of Debian 12 printed under the unit.
"""

import os
import shlex
from pathlib import Path

import pytest

from talkbridge.agents import runbooks
from talkbridge.agents.commands.options import CommandOptions
from talkbridge.agents.commands.runbook import Runbook
from talkbridge.processes import grants, refusals
from talkbridge.processes.policy import Policy
from tests.support.saying import saying

SUDO = 'sudo: The "no new privileges" flag is set, which prevents sudo from running as root.'
JOURNAL = "No journal files were opened due to insufficient permissions."
RESTART = "Failed to restart nginx.service: Interactive authentication required.\nSee system logs."


@pytest.fixture(autouse=True)
def under_the_unit(monkeypatch):
    monkeypatch.setattr(grants, "in_service", lambda: True)


def findings(*run):
    return [(one.verdict, one.text) for one in Runbook("it", CommandOptions(run=list(run))).findings()]


@pytest.fixture
def installed(tmp_path, monkeypatch):
    for name in ("sudo", "ping", "journalctl", "systemd-run", "findmnt"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.mark.parametrize(
    ("complaint", "line"),
    [
        (JOURNAL, "`SupplementaryGroups=systemd-journal`"),
        ("dmesg: read kernel buffer failed: Operation not permitted", "`journalctl --dmesg`"),
        ("ping: socket: Operation not permitted\nping: => missing cap_net_raw+p", "ping_group_range = 0 "),
        (RESTART, 'action.lookup("verb") == "restart" && action.lookup("unit") == "nginx.service"'),
        (
            "Failed to stop wg-quick@wg0.service: Access denied",
            '"stop" && action.lookup("unit") == "wg-quick@',
        ),
        ("Failed to start transient service unit: Access denied", "`systemctl start job`"),
        (SUDO, "`systemctl start job`"),
        (
            "fatal: detected dubious ownership in repository at '/srv/a b'",
            "--system --add safe.directory '/srv/a b'",
        ),
        ("touch: cannot touch '/usr/new/a b': Read-only file system", "`ReadWritePaths=/usr`"),
        ("/bin/job: line 3: /var/a.log: Read-only file system", "`ReadWritePaths=/var`"),
        ("/bin/job: line 3: a.log: Read-only file system", "`ReadWritePaths=FOLDER`"),
        ("cat: /dev/ttyUSB0: Operation not permitted", "`DeviceAllow=/dev/ttyUSB0 rw`"),
    ],
)
def test_a_failure_gives_the_line_that_allows_it(dialogue, complaint, line):
    command = {"run": ["sh", "-c", f"echo {shlex.quote(complaint)} >&2; exit 1"], "approval": "free"}
    assert line in dialogue(runbooks, style="chat", options={"commands": {"it": command}}).say("it").reply


def test_snag_does_not_read_the_line_aloud(dialogue):
    command = {"run": ["sh", "-c", f"echo {JOURNAL} >&2; exit 1"], "approval": "free"}
    advice = saying("grant.in_unit", line="SupplementaryGroups=systemd-journal")
    assert f"\n```\n{advice}" in dialogue(runbooks, options={"commands": {"it": command}}).say("it").reply


def test_the_advice_fits_how_the_bridge_was_started(monkeypatch):
    monkeypatch.setattr(
        refusals,
        "confined",
        refusals.ConfinedWorker(
            "ops", Policy.of([]), Path("/srv/config"), Path("/srv/own"), Path("/srv/home")
        ),
    )
    assert "confine: false" not in refusals.explain(SUDO) + refusals.why_not_run(Path("sudo"))
    monkeypatch.setattr(grants, "in_service", lambda: False)
    assert "confine: false" in refusals.explain(SUDO)
    assert "usermod -aG systemd-journal" in refusals.explain(JOURNAL)
    assert refusals.explain("touch: cannot touch '/usr/a': Read-only file system") == ""


def test_a_closed_home_is_not_taken_for_a_missing_program(tmp_path, monkeypatch):
    access = os.access  # root may enter any folder
    monkeypatch.setattr(os, "access", lambda path, mode: path != tmp_path and access(path, mode))
    [(verdict, text)] = findings(f"{tmp_path}/bin/report")
    assert verdict == "FAIL"
    assert f":x {tmp_path}`" in text
    refused = saying("command_result.not_started", file=f"{tmp_path}/bin/report", error="Permission denied")
    assert refusals.explain(refused) in text


def test_nobody_is_told_to_open_the_credentials(tmp_path, monkeypatch):
    monkeypatch.setattr(grants, "SYSTEMD_CREDENTIALS", tmp_path)
    monkeypatch.setattr(os, "access", lambda path, mode: path != tmp_path)
    advice = refusals.explain(f"cat: {tmp_path}/talkbridge.service/key: Permission denied")
    assert advice == saying("grant.credentials", folder=str(tmp_path))


def test_doctor_fails_a_command_only_while_it_is_certain_to_fail(installed, tmp_path, monkeypatch):
    monkeypatch.setattr(grants, "_JOURNALS", [tmp_path])
    monkeypatch.setattr(grants, "_gains_no_privileges", lambda: True)
    (journal := tmp_path / "machine" / "system.journal").parent.mkdir()
    journal.touch()
    access = os.access
    for allowed, verdict in ((False, "FAIL"), (True, "ok")):
        monkeypatch.setattr(grants, "_may_ping", lambda may=allowed: may)
        monkeypatch.setattr(
            os, "access", lambda path, mode, may=allowed: may if path == journal else access(path, mode)
        )
        assert [findings(name)[0][0] for name in ("ping", "journalctl", "sudo")] == [verdict, verdict, "FAIL"]


def test_doctor_notes_what_may_fail_or_mislead(installed):
    assert "systemctl start job" in dict(findings("systemd-run", "backup"))["note"]
    assert "findmnt --task 1" in dict(findings("findmnt", "/"))["note"]
    assert "note" not in dict(findings("findmnt", "--task", "1", "/"))
