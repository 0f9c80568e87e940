"""Finds text that could pass for a proposal, in any style and any language.

Every room is guarded against all of these forms, because its style or language may have changed since a
proposal was posted, and because a reader need not know which one it has.
"""

import re
from functools import cache

from talkbridge.common.number_lists import LIST, read_numbers
from talkbridge.common.text import one_line
from talkbridge.language import Message
from talkbridge.language.catalogue import ENGLISH, FILES, catalogue
from talkbridge.language.typed import without_accents
from talkbridge.talk.styles.phrases import Phrase

_GO = r"\bgo\W{1,3}([0-9]{1,9})\b"
_NUMBERED = re.compile(r"\W*(?:decision |proposal )?([0-9]{1,9})\W*[:(]", re.IGNORECASE)
_INSTRUCTIONS = {  # each sentence on how to approve, and what must hold at its `go N`
    "proposal_post.approve_by_reaction": "",
    "proposal_post.approve_by_reply": "",
    # A colleague may say these words too. A copy also has the command as code, or goes on to the thumb.
    "batch_post.approve_by_number": r"(?:(?<=`)|(?=go(?s:.{0,200})👎))",
}
_SLACK = 40  # characters that may stand between an instruction's first words and its `go N`


def numbered(text: str) -> int | None:
    """The number of a message that starts with it and asks for `go` with it, as Snag's proposals do."""
    line = one_line(text)
    match = _NUMBERED.match(line[:100])
    if match and re.search(rf"\bgo 0*{int(match[1])}\b", line, re.IGNORECASE):
        return int(match[1])
    return None


def copied(text: str) -> int | None:
    """The number in a message that has a proposal's own sentence on how to approve, as a forgery would."""
    instruction = _patterns(*FILES)[0].search(without_accents(text))
    return int(instruction[1]) if instruction else None


def suggested(text: str) -> int | None:
    """The number in a message that has `go N` and speaks of approving, or shows a thumb."""
    go = re.search(_GO, text, re.IGNORECASE)
    return int(go[1]) if go and _patterns(*FILES)[1].search(without_accents(text)) else None


def listed(text: str) -> set[int]:
    """Every number that follows a `go` in the message, as in the `go 8-10` of one with several proposals."""
    lists = re.findall(rf"\bgo\W{{1,3}}({LIST})", text, re.IGNORECASE)
    return {number for each in lists for number in read_numbers(each)}


def spent_number(text: str, phrase: Phrase | None) -> int:
    """The number that a message uses as a proposal or a decision would, or else 0.

    `phrase` is what `read_decision` found in the text.
    """
    if phrase and phrase.exact:
        return phrase.number
    return numbered(text) or copied(text) or 0


def language_shown(text: str) -> str | None:
    """The language of a proposal's message, going by its last sentence on how to approve."""
    text = without_accents(text)
    found = [(match.start(), each) for each in FILES for match in _patterns(each)[0].finditer(text)]
    return max(found, key=lambda pair: (pair[0], pair[1] == ENGLISH))[1] if found else None


@cache
def _patterns(*languages: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The patterns for `copied` and `suggested`, made from the sentences that proposals really use."""
    whole, openings = [], ["👍", "👎"]
    for language in languages:
        for reason, condition in _INSTRUCTIONS.items():
            lead, command, _ = (
                catalogue(language).render(Message(reason, command="{command}")).partition("{command}")
            )
            if not command or not (words := re.findall(r"\w+", without_accents(lead))):
                raise ValueError(f"{reason} in the catalogue {language} must have words before {{command}}")
            gap = max(_SLACK, len(lead))
            whole.append(r"\W{1,3}".join(words[:3]) + rf"\b.{{0,{gap}}}?{condition}")
            openings.append(r"\W{1,3}".join(words[:2]))
    return (
        re.compile(f"(?:{'|'.join(whole)}){_GO}", re.IGNORECASE),
        re.compile("|".join(openings), re.IGNORECASE),
    )
