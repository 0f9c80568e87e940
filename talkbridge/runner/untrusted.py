"""Checks each `Message` that a worker sends, so that whoever shows or stores it later cannot fail on it."""

import json
from dataclasses import replace

from talkbridge.boundary import Attempt, Emitted, Proposed, Shared, Traits
from talkbridge.common.text import storable
from talkbridge.language import Message, english
from talkbridge.language.message import to_json
from talkbridge.sdk.outputs import Failed

LARGEST_MESSAGE = 250_000  # characters of JSON, which is room for the longest answer that the core takes
DEEPEST_MESSAGE = 10  # levels of messages and lists inside one another

_UNSHOWABLE = Message("output.bad_message")


def checked_output(output: Emitted) -> Emitted:
    """The output itself. Raises `Failed` if it holds a message that cannot be shown."""
    match output:
        case Proposed():
            texts = [output.outline, output.evidence, output.terms.summary, output.terms.verification]
        case Shared():
            texts = [output.caption]
        case _:
            texts = [getattr(output, "text", None)]
    if not all(map(_can_be_shown, texts)):
        raise Failed(_UNSHOWABLE)
    return output


def checked_attempt(attempt: Attempt) -> Attempt:
    """The attempt, with a text that can be shown. It keeps its ending, since an action may well have run."""
    return attempt if _can_be_shown(attempt.text) else replace(attempt, text=_UNSHOWABLE)


def checked_traits(traits: Traits) -> Traits:
    """The traits, without a description that cannot be shown."""
    return traits if _can_be_shown(traits.description) else replace(traits, description="")


def _can_be_shown(text: object) -> bool:
    if not isinstance(text, Message):
        return True
    try:
        if not _is_within(DEEPEST_MESSAGE, text):
            return False
        if len(json.dumps(to_json(text), ensure_ascii=False, allow_nan=False)) > LARGEST_MESSAGE:
            return False
        return len(english(text)) <= LARGEST_MESSAGE
    except Exception:  # an unknown reason, a missing argument, or one of the wrong type
        return False


def _is_within(depth: int, value: object) -> bool:
    """Whether the value is nested no deeper than this, and all its words can be stored."""
    if isinstance(value, Message):
        value = (*value.arguments, *value.arguments.values())
    if isinstance(value, tuple):
        return depth > 0 and all(_is_within(depth - 1, item) for item in value)
    return not isinstance(value, str) or storable(value) == value
