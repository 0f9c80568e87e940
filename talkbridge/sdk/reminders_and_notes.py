"""What the bridge keeps for an asker: reminders and notes, as actions and queries for the daemon."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from talkbridge.sdk.action import Action
from talkbridge.sdk.queries import Query

REMINDER_AND_NOTE_PREFIX = "reminders_and_notes."  # in front of a class's name in its terms

LARGEST_NOTES = 5000  # characters of JSON, for one person and one agent


class SetReminder(Action):
    """A `Reminder` whose text is the `target`."""

    at: datetime | None = None
    cron: str = ""
    ask: bool = False


class KeepNote(Action):
    """Keep a text in the asker's notes under the key `target`. An empty text removes that key."""

    text: str


REMINDER_AND_NOTE_ACTIONS: dict[str, type[Action]] = {kind.__name__: kind for kind in (SetReminder, KeepNote)}


@dataclass(frozen=True, slots=True)
class TryReminder(Query[str | None]):
    """Sets a reminder, and answers with what the asker was told. None means that it has to be proposed."""

    fields: str


@dataclass(frozen=True, slots=True)
class TryNote(Query[str | None]):
    """As `TryReminder`, for a `KeepNote`."""

    fields: str


@dataclass(frozen=True, slots=True)
class ShowNotes(Query[None]):
    """Says that a model is about to be shown the asker's notes."""

    is_personal = True


@dataclass(frozen=True, slots=True)
class SaveNotes(Query[None]):
    """Saves what a task has changed in `request.notes`."""

    before: dict[str, Any]
    after: dict[str, Any]
