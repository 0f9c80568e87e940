"""Lets a test assert the reason for what was said, and not its English."""

import re
import string

from talkbridge.language import catalogue


class saying:
    """Equal to any text that the catalogue would make of this reason. An argument left out matches anything.

    An argument may be another `saying`.
    """

    def __init__(self, reason, /, **arguments):
        self._reason, self._arguments = reason, arguments
        entry = catalogue().entries[reason]
        forms = [entry] if isinstance(entry, str) else entry
        if unknown := arguments.keys() - placeholders(entry):
            raise TypeError(f"{reason} has no placeholder {unknown}")
        self.pattern = f"(?:{'|'.join(map(self._pattern_of, forms))})"

    def __eq__(self, text):
        return isinstance(text, str) and re.fullmatch(self.pattern, text, re.DOTALL) is not None

    def __repr__(self):
        return f"saying({self._reason!r}, {self._arguments}) ~ {catalogue().entries[self._reason]!r}"

    def is_in(self, text):
        return re.search(self.pattern, text, re.DOTALL) is not None

    def starts(self, text):
        return re.match(self.pattern, text, re.DOTALL) is not None

    def _pattern_of(self, form):
        parts = string.Formatter().parse(form)
        return "".join(re.escape(literal) + self._value(name, how) for literal, name, how, _ in parts)

    def _value(self, name, how):
        if name not in self._arguments:
            return ".*?" if name else ""
        value = self._arguments[name]
        if isinstance(value, saying):
            return f"(?i:{value.pattern})" + (r"\.?" if how == "sentence" else "")
        return re.escape(catalogue().format_field(tuple(value) if isinstance(value, list) else value, how))


def placeholders(entry):
    """The names of the arguments that a catalogue's entry takes."""
    forms = [entry] if isinstance(entry, str) else [*entry, "{count}"]
    return {name for form in forms for _, name, _, _ in string.Formatter().parse(form) if name}
