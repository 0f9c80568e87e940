"""Reads the commands and the small words that people type, by the catalogues' lists."""

import unicodedata
from functools import cache

from talkbridge.common.text import words
from talkbridge.language.catalogue import ENGLISH, FILES, Catalogue, catalogue

_HEARD_FROM_ALL = ("stop", "cancel")


def unaccented(text: str) -> str:
    """The text's words without capitals, accents or punctuation, with single spaces."""
    parts = unicodedata.normalize("NFKD", text.replace("\u02bc", "'"))
    return " ".join(words("".join(part for part in parts if not unicodedata.combining(part))))


def typed_words(name: str, *languages: str) -> set[str]:
    """One of the `[typed]` lists, unaccented, in English and in these languages."""
    return {unaccented(word) for each in (ENGLISH, *languages) for word in catalogue(each).typed[name]}


@cache
def translated_words() -> frozenset[str]:
    """Each unaccented word that only the lists of languages other than English have."""

    def words_of(each: Catalogue) -> set[str]:
        lists = (*each.typed.values(), *each.commands.values())
        return {word for ways in lists for way in ways for word in unaccented(way).split()}

    return frozenset().union(*(words_of(catalogue(each)) for each in FILES)) - words_of(catalogue())


def is_a_no(text: str) -> bool:
    """Whether the whole text is a way of saying no, stop or cancel, in any language."""
    return unaccented(text) in typed_words("no", *FILES) | typed_words("stop", *FILES)


def in_english(text: str, language: str, *, borrows: bool = True) -> str | None:
    """The English for a command in this language, such as "cancel r3" for "R3 abbrechen!", or else None.

    With `borrows`, every language's words for stop and cancel count too.
    """
    said = unaccented(text)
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
        unaccented(way): name
        for each in (*others, own)
        for name, ways in each.commands.items()
        for way in ways
        if each.language != ENGLISH and (each is own or name in _HEARD_FROM_ALL)
    }
    return sorted(found.items(), key=lambda pair: -len(pair[0]))
