"""A catalogue: one language's words for every message. `en.toml` describes the format."""

import gettext
import string
import tomllib
from collections.abc import Callable, Mapping
from functools import cache, cached_property, reduce
from pathlib import Path
from typing import Any

from talkbridge.common.text import FENCE, capitalised, followed_by, one_line, sentence
from talkbridge.language.message import Message, Text

ENGLISH = "en"

FILES = {file.stem: file for file in sorted(Path(__file__).parent.glob("[!.]*.toml"))}
"""Each language's catalogue, by its code."""


def _before(text: str) -> str:
    """The text as a sentence, with the gap that parts it from the next. A closing fence ends its line."""
    if text.endswith(FENCE):
        return f"{text}\n"
    return f"{sentence(text)} ".lstrip()


def _after(text: str) -> str:
    """The text, with the gap that parts it from what came before. An opening fence keeps its own line."""
    return text and ("\n" if text.startswith(FENCE) else " ") + text


_FILTERS: dict[str, Callable[[str], str]] = {
    "before": _before,
    "after": _after,
    "clause": lambda text: text.removesuffix("."),
    "sentence": sentence,
    "capitalised": capitalised,
    "line": one_line,
}


class Catalogue(string.Formatter):
    """Turns messages into the words of one language, and has the words that people type in it."""

    def __init__(self, file: Path) -> None:
        self._source = file.read_bytes()  # now, since a sandbox or an upgrade may take the file away
        sections = self._sections()
        rules = sections["language"]
        self._plural_form = gettext.c2py(rules["plural"])
        self._number_signs = str.maketrans({",": rules["thousands"], ".": rules["decimal"]})
        self._separators: dict[str, str] = {
            "lines": "\n",
            "paragraphs": "\n\n",
            "semicolons": rules["semicolon"],
        }
        self.language = file.stem
        self.typed: Mapping[str, list[str]] = sections.get("typed", {})
        self.commands: Mapping[str, list[str]] = sections.get("typed_command", {})
        """The ways to type each of the bridge's commands, by its English name."""

    @cached_property
    def entries(self) -> Mapping[str, str | list[str]]:
        """The words by reason. They are parsed only for a language that the bridge answers in."""
        return {
            f"{section}.{name}": entry
            for section, entries in self._sections().items()
            if section not in ("language", "typed", "typed_command")
            for name, entry in entries.items()
        }

    def render(self, text: Text) -> str:
        """The words for a message. Somebody's own words come back as they are."""
        if not isinstance(text, Message):
            return text
        entry = self.entries[text.reason]
        if isinstance(entry, list):
            count = text.arguments["count"]
            assert isinstance(count, int)
            entry = entry[self._plural_form(count)]
        return self.vformat(entry, (), text.arguments)

    def format_field(self, value: Any, format_spec: str) -> str:
        """One placeholder's words. `string.Formatter` calls it."""
        if isinstance(value, tuple):
            return self._joined([self.render(item) for item in value], format_spec)
        if isinstance(value, int | float):
            return format(value, format_spec).translate(self._number_signs)
        words = self.render(value)
        return _FILTERS[format_spec](words) if format_spec else words

    def _sections(self) -> dict[str, Any]:
        return tomllib.loads(self._source.decode())

    def _joined(self, items: list[str], how: str) -> str:
        if how in ("and", "or") and len(items) > 1:
            return self.render(Message(f"list.{how}", first=", ".join(items[:-1]), last=items[-1]))
        if how == "spaces":
            return reduce(followed_by, filter(None, items), "")
        return self._separators.get(how, ", ").join(filter(None, items))


_load = cache(Catalogue)


def catalogue(language: str = ENGLISH) -> Catalogue:
    """The catalogue of a language, or the English one if it has none."""
    return _load(FILES.get(language) or FILES[ENGLISH])


def english(text: Text) -> str:
    """The text in English, which is the language of agents, the API, the commands and the logs."""
    return catalogue().render(text)
