"""Which values an argument takes. The rules are the same for a person, an alert and a model."""

import difflib
import re
from collections.abc import Iterable
from typing import Any, Self

from pydantic import field_validator, model_validator

from talkbridge.common.fields import Names, Section, Text
from talkbridge.common.safe_display import show
from talkbridge.common.text import shorten
from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed

LONGEST_VALUE = 500

SENTENCE_END = ".!?, "  # French puts a space before some of them
# A gap between two words. One between two digits is kept, because 1-5 is not 15.
_GAP = re.compile(r"(?<=[^\W_])[\s_-]+(?=[^\W\d_])|(?<=[^\W\d_])[\s_-]+(?=\d)")


class BadValue(Failed, ValueError):
    """An argument is missing, or its value is refused. The text is for whoever gave it."""

    def __init__(self, argument: str, problem: Message) -> None:
        super().__init__(problem)
        self.argument = argument


def spoken(text: str) -> str:
    """What is left of a name when it is dictated: "Web 1." and "web-1" are the same."""
    return _GAP.sub("", text.casefold().rstrip(SENTENCE_END))


def named(text: str, names: Iterable[str]) -> str | None:
    """The one name that the text spells."""
    found = [name for name in names if spoken(name) == spoken(text)]
    return text if text in found else found[0] if len(found) == 1 else None


def closest(text: str, names: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    """The name that the text may be a misspelling of. `cutoff` is how alike they must be, from 0 to 1."""
    known = {spoken(name): name for name in names}
    close = difflib.get_close_matches(spoken(text), known, n=1, cutoff=cutoff)
    return known[close[0]] if close else None


def quoted(text: str) -> str:
    """Somebody's words, shortened and made safe to show in a sentence."""
    return show(shorten(text, 60), spaces=False)


class Argument(Section):
    """One entry of a command's `args`: the values that it takes, its default, and how to ask for it."""

    choices: Names | None = None
    pattern: Text | None = None
    default: Text | None = None
    ask: Text | None = None

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"is not a regular expression ({error}): write one like '[a-z0-9-]+'") from None
        return pattern

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, value: Any) -> Any:
        return value or {}

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if bool(self.choices) == bool(self.pattern):
            raise ValueError("needs either `choices: [a, b]` or `pattern: '[a-z0-9-]+'`, and not both")
        if self.default:
            self.default = self.accept("its default", self.default)
        return self

    def accept(self, name: str, text: str) -> str:
        """The value that the text stands for. Raises `BadValue`."""
        if len(text) > LONGEST_VALUE:
            raise BadValue(name, Message("argument.too_long", name=name, limit=LONGEST_VALUE))
        value = quoted(text)
        if self.choices:
            if choice := named(text, self.choices):
                return choice
            if close := closest(text, self.choices):
                raise BadValue(name, Message("argument.near_a_choice", value=value, name=name, choice=close))
            raise BadValue(name, Message("argument.no_choice", value=value, name=name))
        if text.startswith("-"):
            raise BadValue(name, Message("argument.dash", value=value, name=name))
        if not text.isprintable():
            raise BadValue(name, Message("argument.invisible", value=value, name=name))
        if not self.matches(text):
            raise BadValue(
                name, Message("argument.no_match", value=value, name=name, pattern=show(self.pattern))
            )
        return text

    def matches(self, text: str) -> bool:
        return bool(self.pattern and 0 < len(text) <= LONGEST_VALUE and re.fullmatch(self.pattern, text))

    def json_schema(self) -> dict[str, Any]:
        rule = {"enum": list(self.choices)} if self.choices else {"pattern": f"^(?:{self.pattern})$"}
        notes = {"description": self.ask, "default": self.default}
        return {"type": "string", **rule, **{key: note for key, note in notes.items() if note}}
