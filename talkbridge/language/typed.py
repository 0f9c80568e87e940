"""Reads the commands and the small words that people type, by the catalogues' lists."""

import unicodedata
from collections.abc import Set
from functools import cache

from talkbridge.common.text import words
from talkbridge.language.catalogue import ENGLISH, FILES, Catalogue, catalogue

_HEARD_FROM_ALL = ("stop", "cancel")


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    return "".join(part for part in unicodedata.normalize("NFKD", text) if not unicodedata.combining(part))


def plain_words(text: str) -> str:
    """The text's words without capitals, accents or punctuation, with single spaces."""
    return " ".join(words(without_accents(text.replace("\u02bc", "'"))))


@cache
def typed_words(name: str, *languages: str) -> Set[str]:
    """One of the `[typed]` lists, unaccented, in English and in these languages."""
    return {plain_words(word) for each in (ENGLISH, *languages) for word in catalogue(each).typed[name]}


@cache
def translated_words() -> frozenset[str]:
    """Each unaccented word that only the lists of languages other than English have."""

    def words_of(each: Catalogue) -> set[str]:
        lists = (*each.typed.values(), *each.commands.values())
        return {word for ways in lists for way in ways for word in plain_words(way).split()}

    return frozenset().union(*(words_of(catalogue(each)) for each in FILES)) - words_of(catalogue())


def declines(answer: str) -> bool:
    """Whether the whole answer to a question is a way of saying no, stop or never mind, in any language."""
    return any(plain_words(answer) in typed_words(name, *FILES) for name in ("no", "stop", "never_mind"))


def in_english(text: str, language: str, *, borrows: bool = True) -> str | None:
    """The English for a command in this language, such as "cancel r3" for "R3 abbrechen!", or else None.

    With `borrows`, every language's words for stop and cancel count too.
    """
    said = plain_words(text)
    for way, name in _translations(catalogue(language), *(map(catalogue, FILES) if borrows else ())):
        if said == way or said.startswith(f"{way} "):
            return name + said.removeprefix(way)
        if said.endswith(f" {way}"):
            return f"{name} {said.removesuffix(f' {way}')}"
    return None


@cache
def _translations(own: Catalogue, *others: Catalogue) -> list[tuple[str, str]]:
    """Each way to type a command, with its English name. The longest come first."""
    found = {
        plain_words(way): name
        for each in (*others, own)
        for name, ways in each.commands.items()
        for way in ways
        if each.language != ENGLISH and (each is own or name in _HEARD_FROM_ALL)
    }
    return sorted(found.items(), key=lambda pair: -len(pair[0]))
