"""The config and agents in config/."""

import os
import re
import shutil
from pathlib import Path

import pytest
from pydantic_ai.models.test import TestModel

from config.backup_agent import backups
from config.model_agent import assistant, model
from config.ops_agent import ops
from talkbridge.config import load_config
from tests.support.loading import load_agents

SYSTEMCTL = """#!/bin/sh
cd "$(dirname "$0")"
echo "$*" >> calls
case "$2" in
list-units) cat failed ;;
restart) if [ -e broken ]; then echo "Access denied" >&2; exit 1; fi; : > failed ;;
is-active) [ ! -s failed ] ;;
esac
"""


@pytest.fixture
def systemd(tmp_path, monkeypatch):
    """The folder of a stand-in systemctl. It lists `failed`, records `calls`, and obeys `broken`."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "systemctl").write_text(SYSTEMCTL)
    (folder / "systemctl").chmod(0o755)
    (folder / "failed").touch()
    (folder / "calls").touch()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


def restarts(systemd):
    return [call.split()[-1] for call in (systemd / "calls").read_text().splitlines() if " restart " in call]


def test_the_config_loads_with_and_without_its_commented_parts(folder):
    shutil.copytree(Path(__file__).parents[2] / "config", folder, dirs_exist_ok=True)
    for secret in ("app-password", "model-key"):
        (folder / secret).write_text("secret\n")
    path = folder / "talkbridge.yaml"
    assert list(load_agents(load_config(path))) == ["ops", "backups", "chat"]
    path.write_text(re.sub(r"(?m)^( *)# ( *\w+:( |$))", r"\1\2", path.read_text()))
    assert "assistant" in load_agents(load_config(path))


def test_ops_reports_and_proposes_only_a_listed_unit(dialogue, systemd):
    (systemd / "failed").write_text(
        "nginx.service loaded failed failed Web\nsshd.service loaded failed failed SSH\n"
    )
    chat = dialogue(ops, options={"units": ["nginx"]})
    said = chat.say("status").expect("GB free", proposal="restart the unit for nginx")
    said.expect("Failed units: nginx.service, sshd.service.")
    assert restarts(systemd) == []
    chat.approve().expect("Restarted nginx. Verified: unit active.")
    assert restarts(systemd) == ["nginx"]
    chat.say("status").expect("No unit has failed.")


@pytest.mark.parametrize("text", ["restart sshd", "restart nginx; reboot", "restart"])
def test_ops_refuses_any_other_unit(dialogue, systemd, text):
    assert dialogue(ops, options={"units": ["nginx"]}).say(text).expect("only: nginx").proposals == []


def test_ops_says_why_a_restart_failed(dialogue, systemd):
    (systemd / "broken").touch()
    chat = dialogue(ops, options={"units": ["nginx"]})
    chat.say("Restart Nginx.")
    chat.approve().expect("Failed: Access denied")


def test_the_backup_check_speaks_only_when_it_has_news(dialogue, tmp_path):
    backup = tmp_path / "backup.tar"
    backup.write_text("data")
    chat = dialogue(backups, options={"folder": tmp_path, "command": ["touch", str(backup)]})
    chat.schedule("check").expect_silence()
    os.utime(backup, (0, 0))
    chat.schedule("check").expect(notice="failed - no backup in the last 26 hours", proposal="run the backup")
    chat.approve().expect("Verified: a fresh backup exists.")
    chat.schedule("check").expect(notice="Done: The backups are up to date.")
    chat.schedule("check").expect_silence()
    chat.say("well?").expect("up to date")


def test_the_model_looks_by_itself_and_restarts_once_approved(dialogue, systemd):
    with model.override(model=TestModel(custom_output_text="nginx is back.")):
        chat = dialogue(assistant)
        chat.say("fix it").expect(step="checking the disk", proposal='{"unit": "nginx"}')
        assert restarts(systemd) == []
        chat.approve().expect(notice="Done: nginx is back.")
    assert restarts(systemd) == ["nginx"]
