"""Reads what a person typed or dictated, such as `restart nginx` or `logs unit=redis lines=20`."""

import re
from collections.abc import Collection, Iterable, Sequence

from talkbridge.agents.commands.arguments import SENTENCE_END, Argument, named
from talkbridge.agents.commands.options import CommandOptions
from talkbridge.language.catalogue import ENGLISH
from talkbridge.language.typed import plain_words, typed_words

LONGEST_PHRASE = 4000

_MOST_WORDS = 8  # in one name or choice, as dictation splits it
# A phone's keyboard curls the quotes, in the way of its language.
_CURLED = r"[“„”]([^“”]*)[“”]|[\u2018\u201a](.*?)[\u2018\u2019]|«\s?([^»]*?)\s?»"
_WORD = re.compile(rf"""(\w+=)?(?:"([^"]*)"|'([^']*)'|`([^`]*)`|{_CURLED})(?:[.!?,]?(?!\S))|(\S+)""")
_PROSE = re.compile(r"\u00a1?[^\W\d_](?:[^\W\d_]|[\u0300-\u036f '\u2019])*+[ ,:.!]*")


def split(text: str) -> list[str]:
    """Words, where quotes keep several together."""
    return ["".join(parts) for parts in _WORD.findall(text)]


def command_words(text: str) -> list[str]:
    """The words of a message that may have a slash in front, or be pasted from `help` as code."""
    code = re.fullmatch(r"`+([^`]+)`+", text.strip())
    return split((code[1] if code else text).strip().removeprefix("/"))


def split_reason(text: str, language: str = ENGLISH) -> tuple[str, str]:
    """The words before the first `because` that is not in quotes, and the reason that follows it."""
    found = list(_WORD.finditer(text))
    for start in range(1, len(found)):
        if count := _count_opening(
            [word[0] for word in found[start : start + _MOST_WORDS]], "because", language
        ):
            return text[: found[start].start()].rstrip(", \n"), text[found[start + count - 1].end() :].strip()
    return text, ""


def without_courtesy(text: str, language: str) -> str:
    """The text without a "please" or a "thanks" at its start and at its end."""
    found, polite = list(_WORD.finditer(text)), typed_words("polite", language)
    found = found[_count_opening([word[0] for word in found], "polite", language) :]
    for start in range(max(len(found) - _MOST_WORDS, 1), len(found)):
        if _as_listed(word[0] for word in found[start:]) in polite:
            found = found[:start]
            break
    return text[found[0].start() : found[-1].end()].rstrip(",") if found else text


def _count_opening(words: Sequence[str], name: str, language: str) -> int:
    """How many of the first words make an entry of one of the catalogue's `[typed]` lists."""
    counts = range(1, min(len(words), _MOST_WORDS) + 1)
    return next((count for count in counts if _as_listed(words[:count]) in typed_words(name, language)), 0)


def _as_listed(words: Iterable[str]) -> str:
    """The words as `typed_words` has them, or "" if they have quotes or other signs, as a value may."""
    text = " ".join(words)
    return plain_words(text) if _PROSE.fullmatch(text) else ""


def take_name(words: Sequence[str], names: Collection[str]) -> tuple[str | None, Sequence[str]]:
    """The longest name that the first words spell, and the words after it."""
    for count in range(min(len(words), _MOST_WORDS), 0, -1):
        if name := named(" ".join(words[:count]), names):
            return name, words[count:]
    return None, words


def assign(command: CommandOptions, words: Sequence[str]) -> tuple[dict[str, str], Sequence[str]]:
    """The text given for each argument, by name or in order, and the words that are left over."""
    given: dict[str, str] = {}
    unnamed: list[str] = []
    for word in words:
        key, equals, text = word.partition("=")
        if equals and (name := named(key, command.args)) and name not in given:
            given[name] = text
        else:
            unnamed.append(word)
    rest: Sequence[str] = unnamed
    waiting = [name for name in command.args if name not in given]
    for name in waiting:
        if rest:
            given[name], rest = _take_value(command.args[name], rest, last=name == waiting[-1])
    return given, rest


def as_meant(argument: Argument, text: str, message: str) -> str:
    """A pattern's value, without the capital and the punctuation that a keyboard or dictation adds."""
    readings = [text, text.rstrip(SENTENCE_END)]
    # Most patterns for a host or a file take dots, so they would let the message's own full stop in.
    if re.fullmatch(r"\S*\w\.", text) and message.rstrip().endswith(text):
        readings.reverse()
    readings += [reading.lower() for reading in readings if reading == reading.capitalize()]
    return next(filter(argument.matches, readings), text)


def _take_value(argument: Argument, words: Sequence[str], *, last: bool) -> tuple[str, Sequence[str]]:
    if last:
        return " ".join(words), ()
    choice, rest = take_name(words, argument.choices or ())
    return (choice, rest) if choice else (words[0], words[1:])
