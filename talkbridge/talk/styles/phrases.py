"""Parses decisions and commands. It finds all that could be meant as a decision, and says if it is clear.

Every language is heard from everyone, and `language` is the writer's. `approves_in` says whether an approval
counts for a proposal in a given language.
"""

import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Literal

import regex

from talkbridge.common.number_lists import read_numbers
from talkbridge.common.text import words
from talkbridge.language.catalogue import ENGLISH
from talkbridge.language.typed import in_english
from talkbridge.talk.styles.grammar import NUMBER, SPELLED, Grammar, as_spelled, grammars
from talkbridge.talk.styles.normalising import Normalised, normalise

Vote = Literal["approve", "deny"]
CommandName = Literal["help", "pending", "new", "stop", "all"]  # "all" is a `go all` that is no reply

LARGEST_NUMBER = 10**18  # SQLite holds it, with room to count on
_LONGEST_RANGE = 50
LONGEST_COMMAND = 80  # of a feature's, or of a translated one

_NUMBER = re.compile(NUMBER)
_CLAUSE = re.compile(r"""(?:[.,;:!?\n~\u2013\u2014\u3002]| -)[ "`*_\u201c\u00a1\u00bf]*+(?=[^\W\d_])""")
# Any other sign may turn the meaning: a question mark of any script, `~~`, `>`, a cross or a thumb down.
_ODD_SIGN = regex.compile(
    r"[^\p{L}\p{N}\s\p{Quotation_Mark}\p{Pd}.,;:!\u00a1()*_`#/\u3001\u3002\u060c\u06d4\u0964\U0001f44d\u2705"
    r"\p{Emoji_Modifier}]"
)
# An override reorders what is shown. A leading word joiner is how the bridge marks an agent's words.
_MISLEADING = re.compile(r"[\u202d\u202e]|^\u2060")

_COMMAND = re.compile(
    rf"[\s/*_`]*+(?:(?P<word>help|pending|new|stop)|stop[\s,:#]*+(?P<number>{NUMBER}))"
    r"[\s*_`.,;:!?\u3002\u061f]*+"
)
_COMMAND_NAMES: dict[str | None, CommandName] = {"help": "help", "pending": "pending", "new": "new"}
_THUMBS: dict[str, Vote] = {"\U0001f44d": "approve", "\U0001f44e": "deny"}
_SKIN_TONE = re.compile(r"[\U0001f3fb-\U0001f3ff]")


@dataclass(frozen=True, slots=True)
class Phrase:
    """A decision as it was read from a message."""

    verb: Vote
    number: int
    rest: str
    """The words that follow, as typed."""
    exact: bool
    """An approval is beyond doubt, or a deny cannot be small talk."""
    is_loose: bool = False
    """Its verb has everyday uses too, as in "cancel 4711" or "run 7"."""


def read_decision(text: str, confirm_phrase: str = "", language: str = ENGLISH) -> Phrase | None:
    """Whatever a person could mean as `go N` or `deny N`. A deny in any language wins.

    The proposal's own `confirm_phrase` raises no doubt, even if it is "no way back" or "3 disks".
    """
    message = normalise(text)
    if not _NUMBER.search(message.text):
        return None
    own, *others = grammars(language)
    found = [_read_decision(message, own, confirm_phrase)]
    for grammar in others:
        phrase = _read_decision(message, grammar, confirm_phrase)
        if phrase and not (phrase.rest and _starts_like_english(message, grammar)):
            found.append(replace(phrase, is_loose=phrase.is_loose or not found[0]))
    return max(filter(None, found), key=lambda each: (each.verb == "deny", each.exact), default=None)


def more_denied(phrase: Phrase) -> list[int]:
    """The further numbers in `deny 5, 6 and 7`, `deny 5-7` or `deny 5 deny 6`."""
    if phrase.verb != "deny":
        return []
    rest = normalise(phrase.rest).text
    return max((_more_denied(phrase.number, rest, grammar) for grammar in grammars()), key=len)


def several_approved(text: str) -> list[int]:
    """The numbers in `go 8, 9` or `go 8-10`, if that is the whole message. Otherwise it is empty."""
    if len(re.findall("[0-9]+", text)) < 2:
        return []
    return max((_several(as_spelled(text), grammar) for grammar in grammars()), key=len)


def read_all(text: str) -> tuple[Vote, bool] | None:
    """`go all` or `deny all` as the whole message, and whether it is beyond doubt, as "all but 9" is not."""
    spelled = as_spelled(text)
    return next(filter(None, (_read_all(spelled, grammar) for grammar in grammars())), None)


def read_answer(text: str, language: str = ENGLISH) -> tuple[Vote, str] | None:
    """A reply to a proposal. A no may give its reason; a yes counts only as the whole message."""
    message, heard = normalise(text), grammars(language)
    start = _first_word(message)
    if "\U0001f44e" in message.text[:start]:
        return "deny", message.as_typed(start, len(message.text)).strip()
    noes = (_match_no(message, start, grammar, is_own=grammar is heard[0]) for grammar in heard)
    if end := max((no.end() for no in noes if no), default=0):
        return "deny", message.as_typed(end, len(message.text)).strip()
    return ("approve", "") if any(_is_yes(message, grammar) for grammar in heard) else None


def approves_in(language: str, text: str, confirm_phrase: str) -> bool:
    """Whether the text is a clear approval of some kind, in this language or in English."""
    grammar, message, spelled = grammars(language)[0], normalise(text), as_spelled(text)
    phrase = _read_decision(message, grammar, confirm_phrase)
    return (
        (phrase is not None and phrase.verb == "approve" and phrase.exact)
        or (_is_yes(message, grammar) and not grammar.lacks_an_accent(text))
        or _read_all(spelled, grammar) == ("approve", True)
        or bool(_several(spelled, grammar))
    )


def starts_with_yes(text: str, language: str = ENGLISH) -> bool:
    """Whether it is a doubtful approval, such as "yes, but later", "ok" or "no problem"."""
    message, heard = normalise(text), grammars(language)
    for grammar in heard:
        if not (yes := grammar.some_yes.match(message.text)):
            continue
        if grammar is not heard[0] and yes["doubtful"]:  # "Dale, is this right?" is English
            if not _after(yes, 1) or grammar.own_word.search(message.text, yes.end()):
                return True
        elif (
            _pauses(yes)
            or not grammar.needs_a_pause.fullmatch(yes["word"])
            or grammar.is_a_yes(message.as_typed(*yes.span("word")))
        ):
            return True
    return bool(heard[0].not_a_no.match(message.text, _first_word(message)))


def says_stop(text: str) -> bool:
    """Whether a no has a word that stops an action which has begun, among its first two."""
    opening = " ".join(words(normalise(text).text)[:2])
    return any(grammar.stop.search(opening) for grammar in grammars())


def read_reaction(emoji: str) -> Vote | None:
    return _THUMBS.get(_SKIN_TONE.sub("", normalise(emoji).text).strip())


def read_command(
    text: str, language: str = ENGLISH, *, borrows: bool = True
) -> tuple[CommandName, int | None] | None:
    """One of the bridge's own commands as a whole message, and the number of `stop N`.

    With `borrows`, every language's words for stop count, and not only the writer's.
    """
    plain = normalise(text).text
    match = _COMMAND.fullmatch(plain)
    if not match and len(plain) <= LONGEST_COMMAND:
        match = _COMMAND.fullmatch(in_english(plain, language, borrows=borrows) or "")
    if not match:
        return None
    return _COMMAND_NAMES.get(match["word"], "stop"), _value(match["number"]) if match["number"] else None


def _read_decision(message: Normalised, grammar: Grammar, confirm_phrase: str) -> Phrase | None:
    opening = grammar.decision.match(message.text)
    phrase = opening and _read_opening(message, opening, grammar, confirm_phrase)
    if phrase and phrase.verb == "deny":
        return phrase
    aside = _read_aside(message, grammar)
    # "go 5, no wait, deny 5" ends in a deny.
    changed_mind = phrase and aside and aside.verb == "deny" and aside.number == phrase.number
    return aside if changed_mind else phrase or aside


def _starts_like_english(message: Normalised, grammar: Grammar) -> bool:
    """Whether its verb may be an English word, as in "non 5 star hotels"."""
    opening = grammar.decision.match(message.text)
    return bool(opening and grammar.english_too.fullmatch(opening["refuse"] or ""))


def _more_denied(first: int, rest: str, grammar: Grammar) -> list[int]:
    numbers, place = [first], 0
    while len(numbers) <= _LONGEST_RANGE:
        if (more := grammar.denied_too.match(rest, place)) and not (place == 0 and rest.startswith(".")):
            number, place = _value(more["number"]), more.end()
            is_range = more["join"] in ("-", "\u2013") or more["join"].strip() == more["to"]
            if is_range and number - numbers[-1] <= _LONGEST_RANGE:
                numbers += range(numbers[-1] + 1, number)
            numbers.append(number)
        elif again := grammar.next_deny.search(rest, place):
            place = again.end()
        else:
            break
    return list(dict.fromkeys(numbers))[1:]


def _several(spelled: str, grammar: Grammar) -> list[int]:
    match = grammar.several.fullmatch(grammar.with_english_joins(spelled))
    numbers = read_numbers(match["list"]) if match else []
    return numbers if len(numbers) > 1 else []


def _read_all(spelled: str, grammar: Grammar) -> tuple[Vote, bool] | None:
    if not (match := grammar.all.fullmatch(spelled)):
        return None
    return "deny" if match["deny"] or match["denied"] else "approve", not (match["doubt"] or match["asks"])


def _first_word(message: Normalised) -> int:
    return next((at for at, char in enumerate(message.text) if char.isalnum()), len(message.text))


def _match_no(message: Normalised, start: int, grammar: Grammar, *, is_own: bool) -> re.Match[str] | None:
    """The no that opens the message, unless its word only begins a sentence, as in "non-root users"."""
    no = grammar.no.match(message.text, start)
    if not no or _pauses(no):
        return no
    if grammar.needs_a_pause.fullmatch(no["word"]):
        return no if grammar.polite.fullmatch(message.text, no.end()) or _repeats(no) else None
    if not grammar.english_too.fullmatch(no["word"]) or _repeats(no):
        return no
    is_foreign = is_own or grammar.own_word.search(message.text, no.end())
    return no if is_foreign and no["gap"] != "-" else None


def _pauses(match: re.Match[str]) -> bool:
    """Whether the message ends after the matched word, or has a comma or the like there."""
    return not _after(match, 1) or (match["gap"].strip(" ") not in ("", "'") and match["gap"] != "-")


def _repeats(match: re.Match[str]) -> bool:
    return words(_after(match, 20))[:1] == [match["word"]]


def _is_yes(message: Normalised, grammar: Grammar) -> bool:
    start = _first_word(message)
    is_thumb = "\U0001f44d" in message.text and (
        start == len(message.text) or grammar.polite.fullmatch(message.text, start)
    )
    if not (is_thumb or grammar.yes.fullmatch(message.text)):
        return False
    return not (grammar.is_disguised(message.typed) or _has_odd_signs(message))


def _read_opening(
    message: Normalised, match: re.Match[str], grammar: Grammar, confirm_phrase: str
) -> Phrase | None:
    if _is_small_talk(match, grammar):
        return None
    number, rest = _value(match["number"]), _rest(message, match)
    if match["deny"]:
        return Phrase("deny", number, rest, exact=not _runs_on(match))
    if match["refuse"]:
        corrects = re.match(r"no[,.]", match.string[match.start("refuse") :])  # "No, 5." and "No. 5"
        return Phrase(
            "deny",
            number,
            rest,
            exact=bool(match["noun"]) or not (rest or corrects),
            is_loose=not match["noun"],
        )
    expected = confirm_phrase if words(rest) == words(confirm_phrase) else ""
    return Phrase(
        "approve",
        number,
        rest,
        exact=_is_certain(message, match, grammar, expected),
        is_loose=not (match["go"] or match["noun"]),
    )


def _read_aside(message: Normalised, grammar: Grammar) -> Phrase | None:
    """A decision that does not open the message: "wrong host, deny 5", "looks good. go 5" or "5: no"."""
    found = None
    later = (grammar.decision.match(message.text, clause.end()) for clause in _CLAUSE.finditer(message.text))
    for match in filter(None, later):
        if match["deny"] or (match["refuse"] and match["refuse"].startswith("reject")):
            return Phrase("deny", _value(match["number"]), _rest(message, match), exact=False)
        if (
            (match["go"] or match["refuse"])
            and _after(match, 20) in ("", "confirm")
            and not _is_small_talk(match, grammar)
        ):
            found = match
    if not (found := found or grammar.backwards.fullmatch(message.text)):
        return None
    verb: Vote = "deny" if found["deny"] or found["refuse"] else "approve"
    return Phrase(
        verb,
        _value(found["number"]),
        message.as_typed(*found.span("more")).strip()
        if "more" in found.groupdict()
        else _rest(message, found),
        exact=False,
        is_loose=not (found["go"] or found["deny"]),
    )


def _is_small_talk(match: re.Match[str], grammar: Grammar) -> bool:
    """Whether it is an everyday sentence, such as "run 5 tests", "no one knows" or "go one step back"."""
    if match["deny"] or match["noun"]:
        return False
    rest = _after(match, 20)
    goes_on = rest and not grammar.polite.fullmatch(rest) and words(rest) != ["confirm"]
    if match["agree"]:
        return bool(goes_on)
    if match["number"] == "one" and match["refuse"] == "no":
        return True
    counts_things = match["number"] == "one" or (match["refuse"] == "no" and match["number"].isalpha())
    return bool(goes_on and counts_things and match["gap"] in (" ", "-"))


def _is_certain(message: Normalised, match: re.Match[str], grammar: Grammar, expected: str) -> bool:
    start, end = match.span("number")
    return not (
        match["agree"]
        or _value(match["number"]) == LARGEST_NUMBER
        or _runs_on(match)
        or re.search(r"\s[.,\-\u2013]$", message.text[max(start - 2, 0) : start])  # "go -5" and "go .5"
        or not _is_one_number(message.typed[message.origins[start] : message.origins[end - 1] + 1])
        or grammar.is_disguised(message.as_typed(0, match.end()))
        or _has_odd_signs(message, expected)
        or _hedges(message, grammar, end if expected else None)
        or (not expected and grammar.second_number.match(message.text, match.end()))
    )


def _hedges(message: Normalised, grammar: Grammar, end: int | None) -> bool:
    hedges = grammar.hedge.finditer(message.text[:end].replace("_", " "))
    return any(not grammar.is_a_yes(message.as_typed(*each.span())) for each in hedges)


def _has_odd_signs(message: Normalised, expected: str = "") -> bool:
    odd = set(_ODD_SIGN.findall(message.text)) - set(expected)
    return bool(odd or _MISLEADING.search(message.typed))


def _is_one_number(typed: str) -> bool:
    """Whether the digits read one way. Mixed scripts or a direction mark may show them reordered."""
    if not any(map(str.isdecimal, typed)):
        return True
    return typed.isdecimal() and len({ord(digit) - unicodedata.decimal(digit) for digit in typed}) == 1


def _runs_on(match: re.Match[str]) -> bool:
    """Whether the number is only the start of something, as in "5km", "5.5" or "10.0.0.1"."""
    following = _after(match, 1)
    return bool(following) and (not match["gap"] or (match["gap"] in (".", ":") and following.isdigit()))


def _rest(message: Normalised, match: re.Match[str]) -> str:
    # In "5-7" and "5.5" the sign belongs to the numbers.
    joins_numbers = match["gap"] in ("-", "\u2013", ".") and _after(match, 1).isdigit()
    return message.as_typed(match.start("gap") if joins_numbers else match.end(), len(message.text)).strip()


def _after(match: re.Match[str], length: int) -> str:
    return match.string[match.end() : match.end() + length]


def _value(number: str) -> int:
    if number.isdigit():
        return min(int(number.lstrip("0")[:20] or 0), LARGEST_NUMBER)
    return sum(SPELLED[word] for word in re.split(r"[ -]|(?<=ty)", number) if word)
