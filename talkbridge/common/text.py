"""Small text operations that every layer needs."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

FENCE = "```"  # of a code block


def storable(text: str) -> str:
    """Replace what cannot be stored: UTF-8 has no lone surrogates, and Talk cuts a message at a NUL."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "\ufffd")


def one_line(text: str) -> str:
    """The text with each run of white space, line breaks included, as one space."""
    return " ".join(text.split())


def shorten(text: str, limit: int) -> str:
    """The text cut to `limit` characters, the last of which is then an ellipsis."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def sentence(text: str) -> str:
    """End the text with a full stop, unless it has its own."""
    text = text.strip()
    return text if not text or text[-1] in ".!?…" else text + "."


def followed_by(first: str, second: str) -> str:
    """Join two texts with a space, or with a line break where either has a code fence at the join."""
    gap = "\n" if first.endswith(FENCE) or second.startswith(FENCE) else " "
    return gap.join(filter(None, [first.rstrip(" "), second]))


def words(text: str) -> list[str]:
    """The words of a phrase, without the case and punctuation that typing or dictation adds."""
    return re.findall(r"[^\W_]+", text.casefold())


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(items: Sequence[str], most: int = 3) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def how_many_fit(sizes: Iterable[int], limit: int) -> int:
    """How many of the sizes, counted from the first, add up to no more than `limit`."""
    return sum(total <= limit for total in accumulate(sizes))
