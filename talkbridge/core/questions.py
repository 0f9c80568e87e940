"""Matches a request to the `Ask` that it follows."""

import re
from collections.abc import Sequence

from talkbridge.common.clock import HOUR
from talkbridge.language import english
from talkbridge.language.catalogue import FILES
from talkbridge.language.typed import typed_words, without_accents
from talkbridge.sdk.request import Asked
from talkbridge.store import Store
from talkbridge.store.tasks import NewTask, Task

QUESTION_LASTS = HOUR

# A number keeps its sign and what is between its digits, because 1.5 is not 15.
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|(?:(?<!\w)-)?\d+(?:[\W_]+\d+)*")


def asked_before(request: NewTask, store: Store) -> Asked | None:
    """The question that was open when the request came, and that no other request had answered."""
    at, before = (
        (request.created_at, request.id) if isinstance(request, Task) else (store.database.now(), None)
    )
    question = request.chat and store.tasks.open_question(
        request.chat, at - QUESTION_LASTS, at, before=before
    )
    if not question:
        return None
    return Asked(english(question.text), question.state, _match_choice(request.text, question.choices))


def are_numbered(choices: Sequence[str]) -> bool:
    """Whether the choices are listed with numbers. Not if they are numbers: of 2, 4 and 8, "3" would be 8."""
    return not any(_gist(choice).lstrip("-")[:1].isdigit() for choice in choices)


def _match_choice(text: str, choices: Sequence[str]) -> str | None:
    """The choice that the text names or numbers. An exact name beats one in other case, signs or accents."""
    if text.strip() in choices:
        return text.strip()
    for gist in (_gist, lambda each: _gist(without_accents(each))):
        if named := [choice for choice in choices if gist(text) and gist(choice) == gist(text)]:
            return named[0] if len(named) == 1 else None
    said, nouns = _gist(without_accents(text)), ["", *map(_gist, typed_words("choice", *FILES))]
    places = enumerate(choices if are_numbered(choices) else (), 1)
    return next((choice for number, choice in places for noun in nouns if said == f"{noun}{number}"), None)


def _gist(text: str) -> str:
    """The text without its case, spaces and punctuation."""
    return "".join(_WORD_OR_NUMBER.findall(text.casefold()))
