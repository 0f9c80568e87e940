"""Runs the examples in the two pages on models."""

import re
from pathlib import Path

from ruamel.yaml import YAML

from talkbridge.agents import openai
from talkbridge.config import Config

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_how_to_needs_fifteen_lines_at_most():
    [text] = blocks("how-to-model-with-tools.md", "yaml")
    assert len(text.splitlines()) <= 15
    options = openai.options(**Config(**YAML(typ="base").load(text)).agents["assistant"].options)
    levels = [options.mcp["git"].level(tool) for tool in ("git_diff_staged", "git_commit", "git_add")]
    assert levels == ["free", "routine", "consequential"]


def test_the_wrapped_agent_does_what_the_page_says(dialogue):
    names = {"__name__": __name__}
    for block in blocks("models.md", "python"):
        exec(block, names)
    chat = dialogue(names["assistant"])
    chat.say("go on").expect(step="looking up the accounts", proposal="(destructive): disable the account")
    chat.approve().expect(notice="is disabled")
