"""Finds characters that are invisible or that look like ASCII, from Unicode's own data."""

import json
import unicodedata
from functools import cache
from importlib.resources import files

import regex

INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\p{Cs}\u2800--\s]", regex.V1)
"""A character that is drawn as nothing or as a blank, and is no space. U+2800 is an empty Braille cell."""


def ascii_twin(char: str) -> str | None:
    """The ASCII letters, digits or separator that a reader could mistake this character for, if any."""
    if char.isascii() or char == "ß":  # it has no twin, and German's typed words would load the table
        return None
    plain = unicodedata.normalize("NFKC", char)
    return plain if plain.isascii() and plain.isalnum() else _twins().get(char)


@cache
def _twins() -> dict[str, str]:
    # The package's own module would keep the whole table, 16 MB of it, for the life of the process.
    data = files("confusable_homoglyphs").joinpath("confusables.json").read_bytes()
    table = json.loads(data, object_hook=lambda entry: entry["c"] if len(entry) == 2 else entry)
    return {
        char.strip("\u200e"): twin  # the table wraps right-to-left letters in direction marks
        for char, twins in table.items()
        for twin in twins
        if twin.isascii() and (twin.isalnum() or twin in ("-", ".", "/", ":", "_"))
    }
