"""The example config and the docs' YAML, with a stand-in for systemctl."""

import os
import re
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from talkbridge.agents import runbooks
from talkbridge.config import load_config
from tests.support.harness import Harness
from tests.support.loading import load_agents

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "config/runbooks.yaml"


def options_in(path):
    text = path.read_text()
    if path.suffix == ".md":
        text = re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)[0]
    return YAML(typ="base").load(text)["agents"]["ops"]["options"]


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """The file in which the stand-in records its arguments."""
    program = tmp_path / "systemctl"
    program.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return tmp_path / "calls"


def test_the_example_loads(tmp_path):
    for secret in ("app-password", "alert-token"):
        (tmp_path / secret).write_text("a long random text")
    loaded = load_agents(load_config(Path(shutil.copy(EXAMPLE, tmp_path))))
    assert list(loaded["ops"].options.commands) == ["disk", "logs", "restart", "reboot"]


@pytest.mark.parametrize("page", ["config/runbooks.yaml", "docs/runbooks.md", "docs/how-to-alert-to-fix.md"])
def test_each_restart_runs_and_is_verified(dialogue, calls, page):
    chat = dialogue(runbooks, options=options_in(ROOT / page))
    [proposal] = chat.say("restart nginx").proposals
    assert proposal.text.replace("1", "12") in (ROOT / "docs/runbooks.md").read_text()
    chat.approve().expect(outcome="1: done")
    assert calls.read_text() == "--no-ask-password restart nginx\nis-active nginx\n"


def test_the_example_works_over_the_api(clock, tmp_path, calls):
    with Harness(clock, tmp_path) as harness:
        alice = harness.start_with_phone(runbooks, options=options_in(EXAMPLE))
        assert "Which unit?" in alice.ask("ops", "Restart.").text
        approval = alice.ask("ops", "Redis.").json()["task"]["approval"]
        assert (approval["target"], approval["car_allowed"]) == ("redis", True)
        assert "restart finished" in alice.decide(approval).text
    assert calls.read_text() == "--no-ask-password restart redis\nis-active redis\n"
