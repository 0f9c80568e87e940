"""Turns text in any language into the terms that a search compares.

A word gives itself and each run of four letters in it, so that its other forms and its compounds match too.
Text in a script with no spaces gives its runs of two or three characters.
"""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

VERSION = f"1, Unicode {unicodedata.unidata_version}"
"""Changes whenever a text could give other terms."""

# Chinese, Japanese and Korean.
_IDEOGRAPHS = "\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
_UNSPACED_LETTERS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # whose vowel signs are not letters to `re`
_WORD = re.compile(
    f"[{_IDEOGRAPHS}]+|[{_UNSPACED_LETTERS}]+|[{_INDIC}]+|[^\\W_{_IDEOGRAPHS}{_UNSPACED_LETTERS}{_INDIC}]+"
)
_IS_IDEOGRAPH = re.compile(f"[{_IDEOGRAPHS}]").match
_IS_UNSPACED = re.compile(f"[{_IDEOGRAPHS}{_UNSPACED_LETTERS}]").match
# Accents, the vowel points of Hebrew and Arabic, soft hyphens and joiners: people leave them out.
_OPTIONAL = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\xad\u200c\u200d]")
# Unicode decomposes none of these. The first is an i without its dot.
_PLAIN = {"\u0131": "i", "ł": "l", "ø": "o", "đ": "d", "æ": "ae", "œ": "oe"}
_NOT_PLAIN = re.compile(f"[{''.join(_PLAIN)}]")
_EDGE = "_"
_LONGEST_WORD = 60
_RUN = 4
_STRETCH = 200  # characters


def words_of(text: str) -> list[str]:
    """The words without case or accents. In a script with no spaces, each short run of characters is one."""
    words: list[str] = []
    for word in _folded_words(text):
        if word.isascii() or not _IS_UNSPACED(word):
            words.append(word[:_LONGEST_WORD])
        else:
            words += _runs(word, 2 if _IS_IDEOGRAPH(word) else 3)
    return words


@lru_cache(maxsize=8192)
def terms_of(word: str) -> str:
    """The terms of one of `words_of`, with spaces between them."""
    if _IS_IDEOGRAPH(word):
        return f"{word} {word[0]}" if len(word) > 1 else word
    if _IS_UNSPACED(word) or word.isdecimal():
        return word
    whole = f"{_EDGE}{word}{_EDGE}"
    return " ".join([whole, *_runs(whole, _RUN)]) if len(whole) > _RUN else whole


def is_long(word: str) -> bool:
    """Whether it is long enough to name a subject. In most languages the shortest words name none."""
    return len(word) >= (2 if _IS_UNSPACED(word) else _RUN)


def shared_words(text: str, other: str) -> set[str]:
    """The long words of `text` that `other` has too, if only in another form or inside a compound."""
    within = " ".join(words_of(other))
    return {word for word in words_of(text) if is_long(word) and word[: max(5, len(word) - 3)] in within}


def best_stretch(text: str, weights: Mapping[str, float]) -> float:
    """The most weight that any sentence or two of the text has, given each term's."""
    joined = _EDGE.join(["", *_folded_words(text), ""])
    present = [(term, weight) for term, weight in weights.items() if term in joined]
    stretches = (joined[start : start + _STRETCH] for start in range(0, len(joined), _STRETCH // 2))
    return max(sum(weight for term, weight in present if term in each) for each in stretches)


def _folded_words(text: str) -> list[str]:
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _WORD.findall(unicodedata.normalize("NFC", _NOT_PLAIN.sub(lambda each: _PLAIN[each[0]], bare)))


def _runs(word: str, length: int) -> list[str]:
    return [word[start : start + length] for start in range(max(len(word) - length, 0) + 1)]
