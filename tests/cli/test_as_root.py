"""Commands that root runs on another user's state. Each gets a new process, with no module loaded yet."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from talkbridge.cli import ask, owner
from talkbridge.testing import Dialogue

pytestmark = [pytest.mark.skipif(os.geteuid() != 0, reason="needs root"), pytest.mark.simulator]

NOBODY = 65534
# As if the Python were root's own, from pyenv or pipx, wherever this one is.
ROOTS_OWN = """
import os, sys
def refuse(event, details):
    if event == "import" and os.geteuid():
        raise ImportError(details[0])
sys.addaudithook(refuse)
from talkbridge.__main__ import main
main()
"""


@pytest.fixture
def theirs():
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        yield Path(folder)


@pytest.fixture
def sudo(harness, theirs):
    harness.folder.chmod(0o700)
    harness.config["state_dir"] = str(theirs)

    def run(command):
        arguments = [sys.executable, "-c", ROOTS_OWN, *command.split(), "--config", harness.write_config()]
        return subprocess.run(arguments, cwd=harness.folder, capture_output=True, text=True, timeout=60)

    return run


def owners(folder):
    return {(path.stat().st_uid, path.stat().st_gid) for path in folder.rglob("*")}


@pytest.mark.slow
@pytest.mark.parametrize("inside", ["", "state"], ids=["an empty state folder", "none yet"])
def test_root_leaves_the_state_to_its_owner(harness, sudo, theirs, inside):
    harness.config["state_dir"] = str(theirs / inside)
    assert sudo("notify ops hello").returncode == 0
    assert "not as root" in sudo("run").stderr
    assert owners(theirs) == {(NOBODY, NOBODY)}


@pytest.mark.slow
def test_root_keeps_the_backup_and_leaves_the_state_to_its_owner(harness, sudo, theirs):
    harness.config["api"] = {"listen": "127.0.0.1:0"}
    for command in (f"keys create phone --user {harness.bob.id}", "backup a.db", "restore a.db", "audit"):
        ran = sudo(command)
        assert ran.returncode == 0, ran.stderr
    assert owners(theirs) == {(NOBODY, NOBODY)}
    assert (harness.folder / "a.db").stat().st_uid == 0


def test_doctor_says_when_the_owner_could_not_run_this_install(harness, sudo, cli, monkeypatch):
    monkeypatch.setattr(owner, "__file__", str(harness.write_config()))
    ran = cli("doctor")
    assert ran.code == 1
    assert "FAIL  the state's owner cannot read" in ran.out


def test_ask_starts_the_agent_as_the_states_owner(harness, sudo, cli, monkeypatch):
    harness.write_config()
    monkeypatch.setattr(ask, "check_install_readable", lambda: None)  # this Python may be root's own
    monkeypatch.setattr(Dialogue, "of_config", lambda *_: sys.exit(os.getresuid()[:2]))
    assert cli("ask", "ops", "hello").code == (NOBODY, NOBODY)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_what_root_starts_as_the_states_owner_cannot_become_root_again(theirs):
    with owner.as_owner(theirs):
        ids = subprocess.check_output(["/bin/sh", "-c", "grep '^[UG]id' /proc/self/status"], text=True)
    assert set(ids.split()) == {"Uid:", "Gid:", str(NOBODY)}
    assert os.getresuid() == (0, 0, 0)
