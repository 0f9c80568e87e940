"""Reduces a message to what its writer sees, so that one pattern can read every way of typing it."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from talkbridge.common.glyphs import INVISIBLE, ascii_twin

APOSTROPHES = "\u2018\u2019\u02bc\u00b4"  # what keyboards offer as one


@dataclass(frozen=True, slots=True)
class Normalised:
    """A message in its plain form, with the way back to what was typed."""

    typed: str
    text: str
    """In lower case, without accents and invisible characters, and in ASCII wherever it looks like it."""
    origins: list[int]
    """For each place in `text`, and for its end, the place in `typed`."""

    def as_typed(self, start: int, end: int) -> str:
        return self.typed[self.origins[start] : self.origins[end]]


def normalise(typed: str) -> Normalised:
    pieces = [_normalise(char) for char in typed]
    origins = [place for place, piece in enumerate(pieces) for _ in piece]
    return Normalised(typed, "".join(pieces), [*origins, len(typed)])


def is_disguised(typed: str) -> bool:
    """Whether a letter or digit only looks like ASCII. Full-width forms come from real keyboards."""
    return any(
        unicodedata.category(char)[0] in "LMN"
        and not (char.isascii() or char.isdecimal() or INVISIBLE.match(char))
        and not unicodedata.decomposition(char).startswith("<wide>")
        for char in typed
    )


@lru_cache(maxsize=1024)
def _normalise(char: str) -> str:
    if INVISIBLE.match(char):
        return ""
    if char.isascii():
        return char.lower()
    if char.isdigit():
        return str(unicodedata.digit(char))
    if char in APOSTROPHES:
        return "'"
    parts = [part for part in unicodedata.normalize("NFKD", char) if unicodedata.category(part)[0] != "M"]
    return "".join(map(_latin, parts)).lower()


def _latin(char: str) -> str:
    twin = ascii_twin(char) if char.isalpha() else None
    return twin if twin and twin.isalpha() else char
