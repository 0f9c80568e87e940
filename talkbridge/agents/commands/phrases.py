"""Reads what a person typed or dictated, such as `restart nginx` or `logs unit=redis lines=20`."""

import re
from collections.abc import Collection, Sequence

from talkbridge.agents.commands.arguments import SENTENCE_END, Argument, named
from talkbridge.agents.commands.options import CommandOptions

LONGEST_PHRASE = 4000

_MOST_WORDS = 8  # in one name or choice, as dictation splits it
# A phone's keyboard curls the quotes, in the way of its language.
_CURLED = r"[“„”]([^“”]*)[“”]|[\u2018\u201a](.*?)[\u2018\u2019]|«\s?([^»]*?)\s?»"
_WORD = re.compile(rf"""(\w+=)?(?:"([^"]*)"|'([^']*)'|`([^`]*)`|{_CURLED})(?:[.!?,]?(?!\S))|(\S+)""")


def split(text: str) -> list[str]:
    """Words, where quotes keep several together."""
    return ["".join(parts) for parts in _WORD.findall(text)]


def command_words(text: str) -> list[str]:
    """The words of a message that may have a slash in front, or be pasted from `help` as code."""
    code = re.fullmatch(r"`+([^`]+)`+", text.strip())
    return split((code[1] if code else text).strip().removeprefix("/"))


def split_reason(text: str) -> tuple[str, str]:
    """The words before the first `because` that is not in quotes, and the reason that follows it."""
    for word in _WORD.finditer(text):
        if word.start() and word[0].casefold().rstrip(",:") == "because":
            return text[: word.start()].rstrip(", \n"), text[word.end() :].strip()
    return text, ""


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
