"""Matches a request to the `Ask` that it follows."""

from collections.abc import Sequence

from talkbridge.clock import HOUR
from talkbridge.request import Asked
from talkbridge.store import Store
from talkbridge.store.tasks import NewTask, Task
from talkbridge.text import words

QUESTION_LASTS = HOUR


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
    return Asked(question.text, question.state, _match_choice(request.text, question.choices))


def _match_choice(text: str, choices: Sequence[str]) -> str | None:
    """A name beats a number, and an exact name beats one that differs in case or punctuation."""
    if text.strip() in choices:
        return text.strip()
    said = words(text)
    named = [choice for choice in choices if said and "".join(words(choice)) == "".join(said)]
    if named:
        return named[0] if len(named) == 1 else None
    return next((choice for number, choice in enumerate(choices, 1) if said == [str(number)]), None)
