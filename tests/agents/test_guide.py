"""Runs the examples in docs/agents.md."""

import inspect
import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from talkbridge.config import Config, ScheduleConfig
from tests.loading import load_agents

GUIDE = (Path(__file__).parents[2] / "docs" / "agents.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


@pytest.fixture(scope="module")
def guide():
    names = {"__name__": __name__}
    for block in blocks("python"):
        exec(block, names)
    return names


@pytest.mark.parametrize("name", re.findall(r"def (test_\w+)", GUIDE))
def test_its_own_tests_pass(guide, request, name):
    guide[name](*map(request.getfixturevalue, inspect.signature(guide[name]).parameters))


def test_its_agents_do_what_it_says(guide, dialogue, tmp_path):
    dialogue(guide["hello"]).say("hi").expect("Hello, alice. You said: hi")

    disks = dialogue(guide["disks"])
    disks.say("all").expect("nearly full", card="93%", step="measuring")
    disks.say("nas").expect("Failed: the NAS is switched off.")

    (tmp_path / "app.log").write_text("x" * 2000)
    [proposal] = dialogue(guide["logs"], options={"folder": tmp_path}).schedule("tidy up").proposals
    assert f"`{proposal.text}`" in GUIDE

    notes = dialogue(guide["notes"])
    notes.say("milk")
    notes.say("list.txt", files={"list.txt": b"eggs"}).expect("2 saved, 2 earlier turns.")

    assistant = dialogue(guide["assistant"])
    assistant.say("go on").expect(
        step="looking up the accounts", proposal="(destructive): disable the account"
    )
    assistant.approve().expect("It's done.", notice="is disabled")


def test_its_yaml_loads(folder):
    (folder / "hello.py").write_text(blocks("python")[0])
    hello, schedules, chat = map(YAML(typ="base").load, blocks("yaml"))
    assert list(load_agents(Config(agents=hello["agents"] | chat["agents"]))) == ["hello", "chat"]
    assert ScheduleConfig(**schedules["schedules"]["logs"]).text == "tidy up"
