"""Lets a test name the reason for what was said, so that it does not depend on the catalogue's English."""

import re
import string
from typing import Any, TypeAlias

from talkbridge.language import Message, catalogue, english

Saying: TypeAlias = "str | Pattern"

# What a placeholder's filter may put before and after an argument that is itself a pattern.
_AROUND = {"after": (r"\s", ""), "before": ("", r"\.?\s"), "sentence": ("", r"\.?")}


def saying(reason: str, /, **arguments: Any) -> Saying:
    """What the catalogue says for this reason. An argument may be another `saying`.

    With every argument, it is a plain `str`, for `==`, `in`, `expect` and the like.
    With an argument left out, it is a `Pattern`, in which that argument matches anything.
    """
    wanted = placeholders(catalogue().entries[reason])
    if unknown := arguments.keys() - wanted:
        raise TypeError(f"{reason} has no placeholder {unknown}")
    if wanted - arguments.keys() or any(isinstance(value, Pattern) for value in arguments.values()):
        return Pattern(reason, arguments)
    return english(Message(reason, **arguments))


def failure(why: Saying) -> Saying:
    """The answer to a request that failed."""
    return saying("task_answer.failed", reason=why)


def not_run(why: Saying) -> Saying:
    """The result of an action that was not run."""
    return saying("action_result.not_run", result=why)


def ending_line(state: str, why: Saying) -> Saying:
    """The last line of a proposal in chat style that ended for this reason."""
    return saying("outcome_post.with_reason", label=saying(f"outcome_label.{state}"), why=why)


def snag_refusal(reason: str) -> str:
    """The reply to a `go` that does not count. Its first words are one of Snag style's fixed formats."""
    return f"Not run: {saying(reason)}"


class Pattern:
    """Equal to any text that the catalogue would make of a reason, whatever the missing arguments are.

    It is no `str`, so `pattern in text` raises an error and cannot pass by mistake. Use `contains`.
    """

    def __init__(self, reason: str, arguments: dict[str, Any]) -> None:
        self._reason, self._arguments = reason, arguments
        entry = catalogue().entries[reason]
        forms = [entry] if isinstance(entry, str) else entry
        self.regex = f"(?s:{'|'.join(map(self._regex_of, forms))})"

    def __eq__(self, text: object) -> bool:
        return isinstance(text, str) and re.fullmatch(self.regex, text) is not None

    def __repr__(self) -> str:
        return f"saying({self._reason!r}, {self._arguments}) ~ {catalogue().entries[self._reason]!r}"

    def __format__(self, _: str) -> str:
        raise TypeError(f"{self!r} lacks an argument, so it cannot be part of a text")

    def _regex_of(self, form: str) -> str:
        parts = string.Formatter().parse(form)
        return "".join(re.escape(literal) + self._value(name, how or "") for literal, name, how, _ in parts)

    def _value(self, name: str | None, how: str) -> str:
        if name not in self._arguments:
            return ".*?" if name else ""
        value = self._arguments[name]
        if isinstance(value, Pattern):
            before, after = _AROUND.get(how, ("", ""))
            return before + value.regex + after
        return re.escape(catalogue().format_field(tuple(value) if isinstance(value, list) else value, how))


def starts(text: str, start: Saying) -> bool:
    """Whether the text starts with `start`."""
    return re.match(regex(start), text) is not None


def contains(text: str, part: Saying) -> bool:
    """Whether the text has `part` in it."""
    return re.search(regex(part), text) is not None


def regex(wanted: Saying) -> str:
    """The regular expression for a saying, as `pytest.raises` takes one."""
    return wanted.regex if isinstance(wanted, Pattern) else re.escape(wanted)


def placeholders(entry: str | list[str]) -> set[str]:
    """The names of the arguments that a catalogue's entry takes."""
    forms = [entry] if isinstance(entry, str) else [*entry, "{count}"]
    return {name for form in forms for _, name, _, _ in string.Formatter().parse(form) if name}
