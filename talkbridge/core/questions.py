"""Matches a request to the `Ask` that it follows."""

import re
from collections.abc import Sequence

from talkbridge.common.clock import HOUR
from talkbridge.language import english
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
    """The choice that the text names or numbers. An exact name beats one with other case or punctuation."""
    if text.strip() in choices:
        return text.strip()
    said = _gist(text)
    if named := [choice for choice in choices if said and _gist(choice) == said]:
        return named[0] if len(named) == 1 else None
    places = enumerate(choices if are_numbered(choices) else (), 1)
    return next((choice for number, choice in places if said == str(number)), None)


def _gist(text: str) -> str:
    """The text without its case, spaces and punctuation."""
    return "".join(_WORD_OR_NUMBER.findall(text.casefold()))
