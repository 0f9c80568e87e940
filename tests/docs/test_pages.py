"""The manual holds together, and names what the product has."""

import dataclasses
import re
from typing import get_args

import pytest
import typer.main

import talkbridge
import talkbridge.testing
from talkbridge.cli import app
from talkbridge.cli.audit import Event
from talkbridge.common.fields import Section
from talkbridge.config import sections
from tests.docs.pages import DOCS, PAGES, ROOT, blocks, prose_of, text_of

COMMANDS = {name: one for name, one in typer.main.get_command(app).commands.items() if not one.hidden}


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def missing_from(page, names):
    code = " ".join(re.findall(r"`([^`\n]+)`", prose_of(page)))
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", code)]


@pytest.mark.parametrize("page", PAGES)
def test_every_link_has_its_target(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        assert not anchor or anchor in anchors_in(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", DOCS)
def test_each_page_is_in_the_readme_and_says_whom_it_is_for(page):
    assert f"]({page})" in text_of("README.md")
    assert re.match(r"# .*\n\nFor (an admin|an author|anyone|a contributor)", text_of(page))


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_flag_that_is_shown_exists(page):
    shell = "\n".join(blocks(page, "sh", "console")).replace("\\\n", "")
    lines = re.findall(r"(?m)(?:^|\$ |sudo |bin/|\| )talkbridge ([a-z][^|&#\n]*)", shell)
    for line in lines + re.findall(r"`(?:sudo )?talkbridge ([a-z][^`]*)`", prose_of(page)):
        name, *words = line.split()
        command = COMMANDS[name]
        command = command.commands[words[0]] if words and hasattr(command, "commands") else command
        flags = {flag for option in command.params for flag in option.opts}
        assert {word for word in words if word.startswith("--")} <= flags, line


def test_the_reference_has_every_command_flag_and_audit_event():
    flags = {flag for command in COMMANDS.values() for option in command.params for flag in option.opts}
    names = [*COMMANDS, *(flag for flag in flags if flag.startswith("--")), *get_args(Event)]
    assert not missing_from("docs/commands.md", names)


def test_the_reference_has_every_config_key():
    models = [model for model in vars(sections).values() if model in Section.__subclasses__()]
    keys = {key.removesuffix("_file") for model in models for key in model.model_fields}
    assert "approval_room" in keys
    assert not missing_from("docs/configuration.md", keys - {"ca"} | {"ca_file"})


def test_the_reference_has_every_public_name_and_field():
    public = [getattr(talkbridge, name) for name in talkbridge.__all__] + [talkbridge.testing.Exchange]
    fields = [
        field.name for kind in filter(dataclasses.is_dataclass, public) for field in dataclasses.fields(kind)
    ]
    names = [*talkbridge.__all__, *talkbridge.testing.__all__, *fields, *vars(talkbridge.testing.Dialogue)]
    wanted = [name for name in names if not name.startswith("_") and name != "of_config"]
    assert not missing_from("docs/agents.md", wanted)
