"""Parses decisions and commands. It finds all that could be meant as a decision, and says if it is clear."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

import regex

from talkbridge.common.number_lists import LIST, read_numbers
from talkbridge.common.text import words
from talkbridge.talk.styles.normalising import Normalised, is_disguised, normalise

Vote = Literal["approve", "deny"]
CommandName = Literal["help", "pending", "new", "stop", "all"]  # "all" is a `go all` that is no reply

LARGEST_NUMBER = 10**18  # SQLite holds it, with room to count on
_LONGEST_RANGE = 50

_SMALL = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELLED = {word: value for value, word in enumerate(_SMALL.split(), 1)}
_SPELLED |= {word: value * 10 for value, word in enumerate(_TENS.split(), 2)}

# The patterns read normalised text. Every repeat is possessive or bounded, so that reading takes linear time.
_GAP = r"[\W_]*+"
_END = r"(?![^\W_])"
_UNITS = "|".join(_SMALL.split()[:9])
_NUMBER = rf"[0-9]++|(?<![a-z])(?:(?:{'|'.join(_TENS.split())})[ -]?(?:{_UNITS})|{'|'.join(_SPELLED)}){_END}"
_COURTESY = "please|pls|plz|thanks|thank you|thx|ok|okay|sure|now"
_LEAD = (
    rf"(?:(?:{_COURTESY}|yes|yeah|yep|alright|all right|fine|good|great|well|so|then|and|just|oh|hey|hi"
    r"|sorry|actually|wait|no|nope|maybe|i|we|said|let'?s|go ahead"
    r"|(?:can|could|would|will|should|shall) (?:you|i|we)"
    rf"|(?<=@)[\w.-]{{1,64}}+){_END}{_GAP}){{0,5}}?"
)
_NOT = rf"(?:do{_GAP}n[o']?t|won'?t|can'?t|cannot|never|not){_GAP}"
_GO = r"go ahead(?: with| on)?|go|g0(?![0-9])|approved?"
_DENY = r"deny(?:ing)?|denied"
_REFUSE = (
    r"reject(?:ed)?|declined?|refused?|disapprove|veto|cancel(?:l?ed)?|abort|no[ -]?go|nope|no"
    rf"|{_NOT}(?:{_GO}|run|do)|do{_GAP}n[o']?t|\U0001f44e"
)
_AGREE = r"go (?:with|for|on)|yes|yep|ok|okay|accept|allow|confirm|run|do|\U0001f44d"
_NOUN = rf"(?:(?:the|to|on|for) )?(?:(?:proposal|decision|action|request|number|nr|no)s?{_GAP}){{1,2}}"
_VERB = (
    rf"(?:(?P<deny>{_DENY})|(?P<refuse>{_REFUSE})|(?P<go>{_GO})|(?P<agree>{_AGREE}|{_NOT}(?:deny|reject)))"
)
_ORDER = rf"{_LEAD}{_VERB}{_GAP}(?P<noun>{_NOUN})?(?P<number>{_NUMBER})(?P<gap>{_GAP})"

_DECISION = re.compile(rf"(?:{_GAP})?{_ORDER}")  # the gap is optional because a thumb is part of one
_BACKWARDS = re.compile(rf"{_GAP}(?P<noun>{_NOUN})?(?P<number>[0-9]++){_GAP}{_VERB}(?P<gap>{_GAP})")
_CLAUSE = re.compile(r"""(?:[.,;:!?\n~\u2013\u2014\u3002]| -)[ "`*_\u201c]*+(?=[a-z])""")
_DENIED_TOO = re.compile(
    rf"(?P<join>{_GAP}(?:(?:and|or|also|to|through|{_DENY}|reject){_GAP}){{0,3}})(?:{_NOUN})?"
    rf"(?P<number>{_NUMBER})(?![^\W_]|[.:][0-9])"
)
_NEXT_DENY = re.compile(rf"\b(?:deny|reject)(?={_GAP}(?:{_NOUN})?(?:{_NUMBER}))")

_HEDGE = re.compile(
    r"n't\b|\b(?:no|nope|not|never|dont|cannot|deny|denied|reject|cancel|stop|abort|wait|hold|but|if|unless"
    r"|except|only|or|maybe|perhaps|later|tomorrow|tonight|after|before|when|once|until|instead|can|could"
    r"|would|will|should|shall|g0|hundred|thousand|point)\b"
)
_SECOND_NUMBER = re.compile(rf"(?:(?:and|to|through|go|approve){_GAP}){{0,2}}(?:{_NUMBER})")
# Any other sign may turn the meaning: a question mark of any script, `~~`, `>`, a cross or a thumb down.
_ODD_SIGN = regex.compile(
    r"[^\p{L}\p{N}\s\p{Quotation_Mark}\p{Pd}.,;:!()*_`#/\u3001\u3002\u060c\u06d4\u0964\U0001f44d\u2705"
    r"\p{Emoji_Modifier}]"
)
# An override reorders what is shown. A leading word joiner is how the bridge marks an agent's words.
_MISLEADING = re.compile(r"[\u202d\u202e]|^\u2060")

_NO = re.compile(
    rf"{_LEAD}(?:no(?! problem| worries)|nope|nah|{_DENY}|stop|cancel(?:l?ed)?|abort|reject(?:ed)?|declined?"
    rf"|do ?n[o']?t|not now|not yet){_END}{_GAP}"
)
_YES = re.compile(
    rf"{_GAP}(?:(?:{_COURTESY}){_GAP})?"
    rf"(?:(?:go ahead|go|yes|yep|yeah|approved?){_END}{_GAP}){{1,2}}(?:(?:{_COURTESY}){_GAP}){{0,2}}"
)
_COMMAND = re.compile(
    rf"[\s/*_`]*+(?:(?P<word>help|pending|new|stop)|stop[\s,:#]*+(?P<number>{_NUMBER}))"
    r"[\s*_`.,;:!?\u3002\u061f]*+"
)
# These two read the text as it was typed, so that no other script or hidden sign can change what is meant.
_POLITE = rf"(?:(?:{_COURTESY}|yes)[\s,.!]*+){{0,2}}"
_MARKUP = r"[\s*_`]*+"
_GO_SEVERAL = re.compile(
    rf"{_MARKUP}{_POLITE}(?:go|approve):? (?:proposals? )?(?P<list>{LIST})[\s*_`,.!]*+{_POLITE}"
)
_ALL = re.compile(
    rf"{_MARKUP}{_POLITE}(?:go|go ahead with|approve|yes to|(?P<deny>deny|reject|no to)) (?:them )?"
    rf"(?:all|both|everything)(?: of them| proposals)?[\s*_`,.!]*+{_POLITE}(?P<doubt>\?|(?:but|except)\b.*)?"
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


def read_decision(text: str, confirm_phrase: str = "") -> Phrase | None:
    """Whatever a person could mean as `go N` or `deny N`.

    The proposal's own `confirm_phrase` raises no doubt, even if it is "no way back" or "3 disks".
    """
    message = normalise(text)
    opening = _DECISION.match(message.text)
    phrase = opening and _read_opening(message, opening, confirm_phrase)
    if phrase and phrase.verb == "deny":
        return phrase
    aside = _read_aside(message)
    # "go 5, no wait, deny 5" ends in a deny.
    changed_mind = phrase and aside and aside.verb == "deny" and aside.number == phrase.number
    return aside if changed_mind else phrase or aside


def more_denied(phrase: Phrase) -> list[int]:
    """The further numbers in `deny 5, 6 and 7`, `deny 5-7` or `deny 5 deny 6`."""
    if phrase.verb != "deny":
        return []
    rest, numbers, place = normalise(phrase.rest).text, [phrase.number], 0
    while len(numbers) <= _LONGEST_RANGE:
        if (more := _DENIED_TOO.match(rest, place)) and not (place == 0 and rest.startswith(".")):
            number, place = _value(more["number"]), more.end()
            is_range = more["join"] in ("-", "\u2013") or more["join"].strip() in ("to", "through")
            if is_range and number - numbers[-1] <= _LONGEST_RANGE:
                numbers += range(numbers[-1] + 1, number)
            numbers.append(number)
        elif again := _NEXT_DENY.search(rest, place):
            place = again.end()
        else:
            break
    return list(dict.fromkeys(numbers))[1:]


def several_approved(text: str) -> list[int]:
    """The numbers in `go 8, 9` or `go 8-10`, if that is the whole message. Otherwise it is empty."""
    match = _GO_SEVERAL.fullmatch(_plain(text))
    numbers = read_numbers(match["list"]) if match else []
    return numbers if len(numbers) > 1 else []


def read_all(text: str) -> tuple[Vote, bool] | None:
    """`go all` or `deny all` as the whole message, and whether it is beyond doubt, as "all but 9" is not."""
    match = _ALL.fullmatch(_plain(text))
    return ("deny" if match["deny"] else "approve", not match["doubt"]) if match else None


def _plain(text: str) -> str:
    return " ".join(text.lower().split())


def read_answer(text: str) -> tuple[Vote, str] | None:
    """A reply to a proposal. A no may give its reason; a yes counts only as the whole message."""
    message = normalise(text)
    start = next((at for at, char in enumerate(message.text) if char.isalnum()), len(message.text))
    if "\U0001f44e" in message.text[:start]:
        return "deny", message.as_typed(start, len(message.text)).strip()
    if no := _NO.match(message.text, start):
        return "deny", message.as_typed(no.end(), len(message.text)).strip()
    thumb = "\U0001f44d" in message.text and re.fullmatch(
        rf"(?:(?:{_COURTESY}){_GAP})?", message.text[start:]
    )
    if (thumb or _YES.fullmatch(message.text)) and not (is_disguised(text) or _has_odd_signs(message)):
        return "approve", ""
    return None


def starts_with_yes(text: str) -> bool:
    """Such as "yes, but later" or "ok": an attempt at an approval that is not one."""
    first = next(iter(words(text)), "")
    return first in ("ok", "okay", "sure") or read_answer(first) is not None


def read_reaction(emoji: str) -> Vote | None:
    return _THUMBS.get(_SKIN_TONE.sub("", normalise(emoji).text).strip())


def read_command(text: str) -> tuple[CommandName, int | None] | None:
    """One of the bridge's own commands as a whole message, and the number of `stop N`."""
    match = _COMMAND.fullmatch(normalise(text).text)
    if not match:
        return None
    return _COMMAND_NAMES.get(match["word"], "stop"), _value(match["number"]) if match["number"] else None


def _read_opening(message: Normalised, match: re.Match[str], confirm_phrase: str) -> Phrase | None:
    if _is_small_talk(match):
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
        exact=_is_certain(message, match, expected),
        is_loose=not (match["go"] or match["noun"]),
    )


def _read_aside(message: Normalised) -> Phrase | None:
    """A decision that does not open the message: "wrong host, deny 5", "looks good. go 5" or "5: no"."""
    found = None
    later = (_DECISION.match(message.text, clause.end()) for clause in _CLAUSE.finditer(message.text))
    for match in filter(None, later):
        if match["deny"] or (match["refuse"] and match["refuse"].startswith("reject")):
            return Phrase("deny", _value(match["number"]), _rest(message, match), exact=False)
        if (
            (match["go"] or match["refuse"])
            and _after(match, 20) in ("", "confirm")
            and not _is_small_talk(match)
        ):
            found = match
    if not (found := found or _BACKWARDS.fullmatch(message.text)):
        return None
    verb: Vote = "deny" if found["deny"] or found["refuse"] else "approve"
    return Phrase(
        verb,
        _value(found["number"]),
        _rest(message, found),
        exact=False,
        is_loose=not (found["go"] or found["deny"]),
    )


def _is_small_talk(match: re.Match[str]) -> bool:
    """Whether it is an everyday sentence, such as "run 5 tests", "no one knows" or "go one step back"."""
    if match["deny"] or match["noun"]:
        return False
    goes_on = _after(match, 1) and not re.fullmatch(rf"(?:{_COURTESY}|confirm){_GAP}", _after(match, 20))
    if match["agree"]:
        return bool(goes_on)
    if match["number"] == "one" and match["refuse"] == "no":
        return True
    counts_things = match["number"] == "one" or (match["refuse"] == "no" and match["number"].isalpha())
    return bool(goes_on and counts_things and match["gap"] in (" ", "-"))


def _is_certain(message: Normalised, match: re.Match[str], expected: str) -> bool:
    start, end = match.span("number")
    return not (
        match["agree"]
        or _value(match["number"]) == LARGEST_NUMBER
        or _runs_on(match)
        or re.search(r"\s[.,\-\u2013]$", message.text[max(start - 2, 0) : start])  # "go -5" and "go .5"
        or not _is_one_number(message.typed[message.origins[start] : message.origins[end - 1] + 1])
        or is_disguised(message.as_typed(0, match.end()))
        or _has_odd_signs(message, expected)
        or _HEDGE.search(message.text[: end if expected else None].replace("_", " "))
        or (not expected and _SECOND_NUMBER.match(message.text, match.end()))
    )


def _has_odd_signs(message: Normalised, expected: str = "") -> bool:
    odd = set(_ODD_SIGN.findall(message.text)) - set(expected)
    return bool(odd or _MISLEADING.search(message.typed))


def _is_one_number(typed: str) -> bool:
    """Digits of two scripts, or with a direction mark between them, may be shown in another order."""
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
    return sum(_SPELLED[word] for word in re.split(r"[ -]|(?<=ty)", number) if word)
