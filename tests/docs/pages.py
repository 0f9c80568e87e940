"""The manual's pages, and the code blocks in them."""

import re
import textwrap
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
DOCS = sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))
PAGES = ["README.md", "CHANGELOG.md", *DOCS]

_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def prose_of(page):
    return _BLOCK.sub("", text_of(page))


def blocks(page, *languages):
    found = _BLOCK.findall(text_of(page))
    return [textwrap.dedent(code) for _, language, code in found if language in languages]


def read_yaml(text):
    return YAML(typ="base").load(text)


def run_python(page):
    """The names that a page's Python defines. Each block can use those of the blocks before it."""
    names = {"__name__": __name__}
    for code in blocks(page, "python"):
        exec(code, names)
    return names
