"""Runs the README's agent, and holds it to the conversation shown there."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text("utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", README, re.DOTALL)[1]


def test_the_agent_has_that_conversation(stage, systemd):
    (systemd / "systemctl").write_text(
        '#!/bin/sh\n[ "$1" = restart ] && echo "$2" >> "$(dirname "$0")/calls"\n'
    )
    names = {"__name__": __name__}
    exec(block("python"), names)
    snag = stage.start(names["ops"])
    shown = [line.split(maxsplit=1) for line in block("text").splitlines()]
    for text in (text for speaker, text in shown if speaker == "alice"):
        snag.ask(text)
    said = [message.text for message in stage.said() if not message.silent]
    assert said == [text for speaker, text in shown if speaker == "ops-bot"]
    assert (systemd / "calls").read_text() == "nginx\n"


def test_every_link_between_the_docs_has_its_target():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
