"""The patterns that read decisions, made from the catalogues' `[typed]` lists."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, cached_property

import regex

from talkbridge.common.glyphs import INVISIBLE
from talkbridge.common.number_lists import LIST
from talkbridge.language.catalogue import ENGLISH, FILES, Catalogue, catalogue
from talkbridge.talk.styles.normalising import APOSTROPHES, is_disguised, normalise

# Snag's dictation spells numbers out, and Snag style is always English.
_SMALL = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SPELLED = {word: value for value, word in enumerate(_SMALL.split(), 1)}
SPELLED |= {word: value * 10 for value, word in enumerate(_TENS.split(), 2)}

# The patterns read normalised text. Every repeat is possessive or bounded, so that reading takes linear time.
_GAP = r"[\W_]*+"
_END = r"(?![^\W_])"
_UNITS = "|".join(_SMALL.split()[:9])
NUMBER = rf"[0-9]++|(?<![a-z])(?:(?:{'|'.join(_TENS.split())})[ -]?(?:{_UNITS})|{'|'.join(SPELLED)}){_END}"

_MARKUP = r"[\s*_`\u00a1]*+"
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")


def as_spelled(text: str) -> str:
    """The text in lower case, with single spaces and plain apostrophes. Its accents stay."""
    plain = re.sub(f"[{APOSTROPHES}]", "'", unicodedata.normalize("NFC", text.lower()))
    return " ".join(plain.split())


class Grammar:
    """The patterns for the words of English and of one more language. Each is compiled at its first use."""

    def __init__(self, own: Catalogue, every: Sequence[Catalogue]) -> None:
        self._own = own
        self._heard = (catalogue(ENGLISH), own)
        self._every = every

    # These read normalised text.

    @cached_property
    def decision(self) -> re.Pattern[str]:
        """`go 5`, `deny proposal 5` and the like. The first gap is optional, as a thumb is part of one."""
        order = rf"{self._lead}{self._verb}{_GAP}(?P<noun>{self._noun})?(?P<number>{NUMBER})(?P<gap>{_GAP})"
        return re.compile(rf"(?:{_GAP})?{order}")

    @cached_property
    def backwards(self) -> re.Pattern[str]:
        """The verb comes last, as in "5: no" and "5 und 6 ablehnen"."""
        polite = rf"(?:{self._any('polite')}{_END}{_GAP})??"
        more = rf"(?P<more>(?:{_GAP}(?:{self._any('and', 'to')}{_GAP})?[0-9]++){{0,50}}+)"
        numbers = rf"(?P<noun>{self._noun})?(?P<number>[0-9]++){more}"
        return re.compile(rf"{_GAP}{polite}{numbers}{_GAP}{polite}{self._verb}(?P<gap>{_GAP})")

    @cached_property
    def denied_too(self) -> re.Pattern[str]:
        joins = f"(?:(?P<to>{self._anyones('to')})|{self._anyones('and', 'deny')}|or|also|reject)"
        return re.compile(
            rf"(?P<join>{_GAP}(?:{joins}{_GAP}){{0,3}})(?:{self._noun})?"
            rf"(?P<number>{NUMBER})(?![^\W_]|[.:][0-9])"
        )

    @cached_property
    def next_deny(self) -> re.Pattern[str]:
        return re.compile(rf"\b(?:{self._any('deny')}|reject)(?={_GAP}(?:{self._noun})?(?:{NUMBER}))")

    @cached_property
    def hedge(self) -> re.Pattern[str]:
        """A word of any language that makes an approval doubtful."""
        return re.compile(rf"n't\b|\b(?:{self._anyones('doubt', 'no', 'stop', 'deny')}|g0)\b")

    @cached_property
    def second_number(self) -> re.Pattern[str]:
        return re.compile(rf"(?:{self._anyones('and', 'to', 'approve')}{_GAP}){{0,2}}(?:{NUMBER})")

    @cached_property
    def no(self) -> re.Pattern[str]:
        word = rf"(?!{self.not_a_no.pattern})(?P<word>{self._any('no', 'stop')})"
        return re.compile(rf"{self._lead}{word}{_END}(?P<gap>{_GAP})")

    @cached_property
    def not_a_no(self) -> re.Pattern[str]:
        return re.compile(self._anyones("not_a_no"))

    @cached_property
    def stop(self) -> re.Pattern[str]:
        return re.compile(rf"\b{self._any('stop')}\b")

    @cached_property
    def yes(self) -> re.Pattern[str]:
        polite = rf"(?:{self._any('polite')}{_GAP})"
        doubtful = rf"{self._any('doubtful_yes')}{_GAP}$"
        yes = rf"(?:{self._any('yes')}{_END}{_GAP})"
        # A doubtful phrase may be made of sure words, as the weary "ja ja" is.
        return re.compile(rf"{_GAP}{polite}?(?!(?={yes}{{2}}){doubtful}){yes}{{1,2}}{polite}{{0,2}}")

    @cached_property
    def some_yes(self) -> re.Pattern[str]:
        """A yes, doubtful or not."""
        words = rf"(?P<word>(?P<doubtful>{self._any('doubtful_yes')})|{self._any('yes')})"
        return re.compile(rf"{_GAP}{words}{_END}(?P<gap>{_GAP})")

    @cached_property
    def polite(self) -> re.Pattern[str]:
        return re.compile(rf"{self._any('polite')}{_GAP}")

    @cached_property
    def needs_a_pause(self) -> re.Pattern[str]:
        return re.compile(self._any("needs_a_pause"))

    @cached_property
    def english_too(self) -> re.Pattern[str]:
        return re.compile(self._any("english_too"))

    @cached_property
    def own_word(self) -> re.Pattern[str]:
        """A small word of this language, which shows that a sentence is not English."""
        return re.compile(rf"\b{_normalised(_words([self._own], 'doubt', 'polite', 'lead', 'article'))}\b")

    # These read the text as it is spelled, so that no other script or hidden sign can change what is meant.

    @cached_property
    def several(self) -> re.Pattern[str]:
        """`go 8, 9` and the like, after `with_english_joins`."""
        go, noun = self._spelled("approve"), self._spelled("proposal")
        return re.compile(
            rf"{_MARKUP}{self._courtesy}{go} ?:? (?:{noun} )?(?P<list>{LIST})[\s*_`,.!]*+{self._courtesy}"
        )

    def with_english_joins(self, spelled: str) -> str:
        for join in ("and", "to"):
            spelled = re.sub(rf"(?<=[0-9,]) {self._spelled(join)} (?=[#0-9])", f" {join} ", spelled)
        return spelled

    @cached_property
    def all(self) -> re.Pattern[str]:
        """`go all` and `deny all`. The verb may be last, but not in English: "all approved" is a report."""
        every, own = self._spelled("all"), [] if self._own.language == ENGLISH else [self._own]
        verb = f"(?:{self._spelled('approve', 'yes_to')}|(?P<deny>{self._spelled('deny', 'no_to')}))"
        last = f"(?:{_either(_words(own, 'approve'))}|(?P<denied>{_either(_words(own, 'deny'))}))"
        doubt = rf"(?P<doubt>\?|{self._spelled('except')}\b.*)?"
        return re.compile(
            rf"(?P<asks>\u00bf)?{_MARKUP}{self._courtesy}(?:{verb} {every}|{every} {last})"
            rf"[\s*_`,.!]*+{self._courtesy}{doubt}"
        )

    def is_disguised(self, typed: str) -> bool:
        """Whether a word only looks like ASCII, and is not one of the language's own."""
        return any(is_disguised(word) and word.lower() not in self._vocabulary for word in _split(typed))

    def lacks_an_accent(self, typed: str) -> bool:
        """Whether a word needs an accent that it does not have, as "si" does to be the Spanish yes."""
        return any(word.lower() in self._needing_accents for word in _split(typed))

    def is_a_yes(self, typed: str) -> bool:
        return as_spelled(typed) in _words(self._heard, "yes")

    @cached_property
    def _vocabulary(self) -> set[str]:
        names = self._own.typed.keys() - {"doubt", "doubtful_yes", "needs_a_pause"}
        return set(_split(" ".join(_words(self._heard, *names))))

    @cached_property
    def _needing_accents(self) -> set[str]:
        return {normalise(word).text for word in _words(self._heard, "yes")} & set(
            _words(self._heard, "doubt")
        )

    @property
    def _lead(self) -> str:
        return rf"(?:(?:{self._any('polite', 'lead')}|(?<=@)[\w.-]{{1,64}}+){_END}{_GAP}){{0,5}}?"

    @property
    def _noun(self) -> str:
        return rf"(?:{self._any('article')} )?(?:{self._any('proposal')}{_GAP}){{1,2}}"

    @property
    def _verb(self) -> str:
        go, negated = rf"{self._any('approve')}|g0(?![0-9])", rf"{self._any('not')}{_GAP}"
        refuse = rf"{negated}(?:{go}|run|do)|{self._any('refuse')}|\U0001f44e"
        agree = rf"{self._any('agree')}|\U0001f44d|{negated}(?:{self._any('deny')}|reject)"
        return rf"(?:(?P<deny>{self._any('deny')})|(?P<refuse>{refuse})|(?P<go>{go})|(?P<agree>{agree}))"

    @property
    def _courtesy(self) -> str:
        return rf"(?:{self._spelled('polite', 'yes')}[\s,.!]*+){{0,2}}"

    def _any(self, *names: str) -> str:
        return _normalised(_words(self._heard, *names))

    def _anyones(self, *names: str) -> str:
        return _normalised(_words(self._every, *names))

    def _spelled(self, *names: str) -> str:
        return _either(_words(self._heard, *names))


def grammars(language: str = ENGLISH) -> Sequence[Grammar]:
    """The grammar of each language. That of this one, which is the writer's, comes first."""
    return _in_order(catalogue(language).language, *FILES)


@cache
def _in_order(first: str, *languages: str) -> Sequence[Grammar]:
    return [_grammar(each, *languages) for each in sorted(languages, key=lambda each: each != first)]


@cache
def _grammar(language: str, *languages: str) -> Grammar:
    return Grammar(catalogue(language), [catalogue(each) for each in languages])


def _words(catalogues: Iterable[Catalogue], *names: str) -> list[str]:
    return [as_spelled(word) for each in catalogues for name in names for word in each.typed[name]]


def _split(typed: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFC", INVISIBLE.sub("", typed).replace("\u02bc", "'")))


def _either(words: Iterable[str]) -> str:
    """The pattern for any of these words. It tries the longest first, and never matches if there are none."""
    return (
        f"(?:{'|'.join(map(re.escape, sorted(set(words), key=lambda word: (-len(word), word)))) or '(?!)'})"
    )


def _normalised(words: Iterable[str]) -> str:
    """The same for normalised text, in which people swap or leave out spaces, hyphens and apostrophes."""
    pattern = _either(normalise(word).text for word in words)
    return re.sub(r"\\[ -]|'", lambda _: r"(?:\s{1,3}+|['-])?", pattern)
