"""Makes a text from an agent or a person fit to store and show."""

from collections.abc import Callable

from talkbridge.common.safe_display import visible
from talkbridge.common.text import one_line, shorten, storable
from talkbridge.language import Text, english

LONGEST_NAME = 200  # characters, of a step, a file, a tool or a model
LONGEST_REASON = 2000  # characters, of the evidence for a proposal or the words after a deny


def cleaned(text: Text, clean: Callable[[str], str]) -> Text:
    """The text after `clean`. A message stays one if its words need no change, and otherwise becomes them."""
    words = english(text)
    clean_words = clean(words)
    return text if clean_words and clean_words == words else clean_words


def as_name(text: str) -> str:
    return shorten(one_line(storable(text)), LONGEST_NAME)


def as_reason(text: str) -> str:
    """The text on one line, with invisible characters spelt out, since an approver relies on it."""
    return shorten(visible(one_line(storable(text))[: LONGEST_REASON + 1]), LONGEST_REASON)
